//! The CI files for each forge. They install a released binary, and never compile one.

use std::fs;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::layout::Layout;
use super::toolchain::Toolchain;
use crate::forge::Kind;
use crate::jobs::Project;
use crate::pattern;

const ACTION: &str = include_str!("../../../action.yml");
const INSTALLER: &str = include_str!("../../../install.sh");
/// Where this binary's own release is, if it was built for one.
const RELEASES: Option<&str> = option_env!("DEPUTY_RELEASES");
const RELAY: &str = "deputy review";
const GITLAB_INCLUDE: &str = "include:\n  - local: .gitlab/ci/deputy.yml\n";

const CHECKOUT: &str = "      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
";

const MODEL: &str = "        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
";

pub struct Plan {
    /// Paths and contents.
    pub files: Vec<(String, String)>,
    pub next: Vec<String>,
}

pub fn plan(project: &Project, layout: &Layout, kind: Kind) -> Result<Plan> {
    let mut plan = match kind {
        Kind::Gitlab => gitlab(project, layout)?,
        Kind::Github | Kind::Gitea => actions(project, layout, kind),
    };
    if RELEASES.is_none() {
        let step = "This binary was built from source, so CI does not know where to fetch one: set the CI variable \
            DEPUTY_RELEASES to the address of deputy's releases, or put deputy on the runners' PATH.";
        plan.next.push(step.to_owned());
    }
    Ok(plan)
}

fn actions(project: &Project, layout: &Layout, kind: Kind) -> Plan {
    let has_workflows = |home: &&str| project.repo.root().join(home).join("workflows").is_dir();
    // Gitea reads only the first of these folders that exists, so a new one would hide the others.
    let home = match kind {
        Kind::Gitea => [".forgejo", ".gitea", ".github"]
            .into_iter()
            .find(has_workflows)
            .unwrap_or(".gitea"),
        _ => ".github",
    };
    let mut watched = workflow_names(project, home, kind);
    let mut next = Vec::new();
    if watched.is_empty() {
        next.push(format!("No CI workflow was found, so one named `ci` is watched for red builds: see {home}/workflows/deputy.yml."));
        watched.push("ci".to_owned());
    }
    let mut files = vec![
        (
            format!("{home}/actions/deputy/action.yml"),
            ACTION.to_owned(),
        ),
        (
            format!("{home}/actions/deputy/install.sh"),
            INSTALLER.to_owned(),
        ),
    ];
    let (template, token) = if kind == Kind::Github {
        watched.push(RELAY.to_owned());
        files.push((
            format!("{home}/workflows/deputy-review.yml"),
            include_str!("templates/github-review.yml").to_owned(),
        ));
        next.push("Add the secret ANTHROPIC_API_KEY, and under Settings, Actions, General let Actions create pull requests.".to_owned());
        (
            include_str!("templates/github.yml"),
            "secrets.DEPUTY_FORGE_TOKEN || github.token",
        )
    } else {
        next.push("Give the agent an account with write access. Add its token as the secret DEPUTY_FORGE_TOKEN, and the secret ANTHROPIC_API_KEY.".to_owned());
        (
            include_str!("templates/gitea.yml"),
            "secrets.DEPUTY_FORGE_TOKEN",
        )
    };

    let releases = RELEASES
        .map(|address| format!(" || '{address}'"))
        .unwrap_or_default();
    let action = format!(
        "      - uses: ./{home}/actions/deputy\n        with:\n          token: ${{{{ {token} }}}}\n          releases: ${{{{ vars.DEPUTY_RELEASES{releases} }}}}\n"
    );
    let workflow = fill(
        template,
        &[
            ("WORKFLOWS", &json!(watched).to_string()),
            ("BASE", &json!(project.base.name).to_string()),
            ("CHECKOUT", CHECKOUT),
            ("TOOLCHAIN", &toolchain_steps(&layout.toolchain)),
            ("ACTION", &action),
            ("MODEL", MODEL),
        ],
    );
    files.push((format!("{home}/workflows/deputy.yml"), workflow));
    Plan { files, next }
}

fn toolchain_steps(toolchain: &Toolchain) -> String {
    let setup = toolchain.platform.action.map(|(action, inputs)| {
        format!("      - uses: {action}\n        with:\n          {inputs}\n")
    });
    format!(
        "{}      - name: Install the project's dependencies\n        run: {}\n",
        setup.unwrap_or_default(),
        json!(toolchain.install)
    )
}

fn gitlab(project: &Project, layout: &Layout) -> Result<Plan> {
    let own = fs::read_to_string(project.repo.root().join(".gitlab-ci.yml")).ok();
    let job = fill(
        include_str!("templates/gitlab.yml"),
        &[
            (
                "STAGE",
                &json!(gitlab_stage(own.as_deref().unwrap_or_default())).to_string(),
            ),
            ("IMAGE", layout.toolchain.platform.image),
            ("INSTALL", &shlex::try_quote(&layout.toolchain.install)?),
            ("RELEASES", RELEASES.unwrap_or_default()),
            ("VERSION", env!("CARGO_PKG_VERSION")),
        ],
    );
    let mut next = vec![
        "Make a project access token (Developer; api and write_repository). Add it as the protected variable DEPUTY_FORGE_TOKEN, and add ANTHROPIC_API_KEY.".to_owned(),
        format!("Add a pipeline schedule for {}, such as every 10 minutes.", project.base.name),
    ];
    if own.is_some_and(|own| !own.contains(".gitlab/ci/deputy.yml")) {
        next.push("That schedule also starts your other jobs. To spare them, give them a rule that skips `$CI_PIPELINE_SOURCE == \"schedule\"`.".to_owned());
        next.insert(
            0,
            "Add `- local: .gitlab/ci/deputy.yml` under `include:` in .gitlab-ci.yml.".to_owned(),
        );
    }
    let files = [
        (".gitlab/ci/deputy.yml", &*job),
        (".gitlab/ci/install-deputy.sh", INSTALLER),
        (".gitlab-ci.yml", GITLAB_INCLUDE),
    ];
    Ok(Plan {
        files: files
            .map(|(path, text)| (path.to_owned(), text.to_owned()))
            .into(),
        next,
    })
}

/// A stage that the pipeline has. A job in any other makes GitLab reject the whole configuration,
/// and a pipeline with jobs in `.pre` and `.post` alone does not run.
fn gitlab_stage(configuration: &str) -> String {
    let text = pattern!(r"(?m)#.*$").replace_all(configuration, "");
    let list = pattern!(r"(?m)^\u{feff}?stages:\s*(?:&\S+\s*)?(\[[^\]]*\]|(?:\s*-[ \t].*)+)")
        .captures(&text);
    let items = list
        .iter()
        .flat_map(|list| list[1].split(['[', ']', ',', '\n']));
    let mut stages = items.map(|item| {
        item.trim()
            .trim_start_matches('-')
            .trim()
            .trim_matches(['"', '\''])
    });
    let first = stages.find(|stage| !stage.is_empty() && !stage.starts_with('.'));
    first.unwrap_or("test").to_owned()
}

/// The project's workflows that build pushes or pull requests, as `workflow_run` wants them named.
fn workflow_names(project: &Project, home: &str, kind: Kind) -> Vec<String> {
    let name = |entry: fs::DirEntry| {
        let (file, text) = (
            entry.file_name().into_string().ok()?,
            fs::read_to_string(entry.path()).ok()?,
        );
        if file.starts_with("deputy")
            || !pattern!(r"\.ya?ml$").is_match(&file)
            || !pattern!(r"\b(push|pull_request|merge_group)\b").is_match(&text)
        {
            return None;
        }
        let named = pattern!(r#"(?mR)^\u{feff}?name:\s*(?:"(.*)"|'(.*)'|(.*?))\s*(?:\s#.*)?$"#)
            .captures(&text);
        let named = named
            .and_then(|found| (1..=3).find_map(|group| found.get(group)))
            .map(|name| name.as_str().to_owned());
        let name = named.unwrap_or(if kind == Kind::Github {
            format!("{home}/workflows/{file}")
        } else {
            file
        });
        // The names are read as patterns.
        Some(
            pattern!(r"[*+?!\[\]]")
                .replace_all(&name, r"\$0")
                .into_owned(),
        )
    };
    let entries = fs::read_dir(project.repo.root().join(home).join("workflows"))
        .into_iter()
        .flatten()
        .flatten();
    entries.filter_map(name).sorted().collect()
}

fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let value = |found: &regex::Captures| {
        values
            .iter()
            .find(|(name, _)| *name == &found[1])
            .map_or("", |(_, value)| value)
    };
    pattern!("%([A-Z]+)%")
        .replace_all(template, value)
        .trim_end()
        .to_owned()
        + "\n"
}
