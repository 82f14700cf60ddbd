//! Checks a set-up by trying it, and says how to put each fault right.

mod forge;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::Project;
use super::init::Layout;
use crate::count::grouped;
use crate::ledger::Budget;
use crate::logs::{self, CauseKind};
use crate::model::Choice;
use crate::pattern;
use crate::policy::POLICY_FILE;
use crate::trial::{Backend, Lab, Outcome, Trial};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Something is missing that not everyone needs, or could not be checked.
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Health,
    pub message: String,
    pub fix: Option<String>,
}

impl Check {
    fn ok(name: &'static str, message: impl Into<String>) -> Self {
        Self {
            name,
            status: Health::Ok,
            message: message.into(),
            fix: None,
        }
    }

    fn warn(name: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            name,
            status: Health::Warn,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }

    fn fail(name: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            status: Health::Fail,
            ..Self::warn(name, message, fix)
        }
    }

    /// An error's own text names the way out.
    fn broken(name: &'static str, error: &anyhow::Error) -> Self {
        Self {
            status: Health::Fail,
            ..Self::ok(name, format!("{error:#}"))
        }
    }
}

pub fn examine(project: &Project) -> Result<Vec<Check>> {
    let or_broken =
        |name, check: Result<Check>| check.unwrap_or_else(|error| Check::broken(name, &error));
    let lab = project.lab();
    let mut checks = vec![
        or_broken("policy", policy(project)),
        or_broken(
            "identity",
            project
                .config
                .agent_identity()
                .map(|agent| Check::ok("identity", agent.to_string())),
        ),
        lab.as_ref()
            .map_or_else(|error| Check::broken("sandbox", error), sandbox),
    ];
    checks.extend(
        lab.iter()
            .map(|lab| or_broken("tests", tests(project, lab))),
    );
    checks.extend([
        or_broken("model", model(project)),
        or_broken("ledger", ledger(project)),
    ]);
    checks.extend(
        forge::examine(project).unwrap_or_else(|error| vec![Check::broken("forge", &error)]),
    );
    crate::interrupt::check()?;
    for check in &mut checks {
        check.message = project.redactor.redact(&check.message).into();
    }
    Ok(checks)
}

fn policy(project: &Project) -> Result<Check> {
    let base = &project.base.name;
    Ok(
        if project
            .repo
            .entry(&project.base.commit, POLICY_FILE)?
            .is_some()
        {
            Check::ok("policy", format!("{POLICY_FILE} on {base}"))
        } else if project.repo.root().join(POLICY_FILE).exists() {
            Check::warn(
                "policy",
                format!("{POLICY_FILE} is not on {base}, so CI will not see it"),
                format!("commit it to {base}"),
            )
        } else {
            Check::ok("policy", format!("the defaults, with {base} as base"))
        },
    )
}

fn sandbox(lab: &Lab) -> Check {
    match lab.admit_untrusted() {
        Err(refusal) => Check::broken("sandbox", &refusal.into()),
        Ok(()) if lab.backend() != Backend::None => Check::ok("sandbox", lab.describe()),
        Ok(()) => Check::warn(
            "sandbox",
            format!(
                "{}, and the policy lets a model's code run all the same",
                lab.describe()
            ),
            "install bubblewrap",
        ),
    }
}

fn tests(project: &Project, lab: &Lab) -> Result<Check> {
    let (command, base) = (project.test_command(&[])?, &project.base);
    log::info!("Running `{command}` on {} in the sandbox", base.name);
    let outcome = lab.run(&Trial::new(&base.commit, &command))?;
    let seconds = outcome.duration.as_secs_f64();
    Ok(match (outcome.passed(), outcome.tests.len()) {
        (false, _) => {
            let (reason, fix) = diagnose(project, &outcome)?;
            let message = format!("`{command}` {} on {}: {reason}", outcome.exit, base.name);
            Check::fail("tests", message, fix)
        }
        (true, 0) => Check::warn(
            "tests",
            format!(
                "`{command}` passes in {seconds:.1} s, and gives only an exit status: verdicts, fixes and \
                 proofs work, but criteria are left to the reviewer, so `work` ends with a draft"
            ),
            "if it should start pytest, cargo test or another runner that deputy reads, see what it \
             runs with `deputy trial`",
        ),
        (true, count) => Check::ok(
            "tests",
            format!(
                "`{command}` passes on {}: {count} tests in {seconds:.1} s",
                base.name
            ),
        ),
    })
}

/// Why the suite is red on base, and what to do about it.
fn diagnose(project: &Project, outcome: &Outcome) -> Result<(String, String)> {
    let causes = logs::distill(outcome.log.as_bytes(), &Default::default())?.causes;
    let lacks = |kind| matches!(kind, CauseKind::MissingTool | CauseKind::Dependency);
    let lack = causes.iter().find(|cause| lacks(cause.kind));
    // A runner that is missing runs no test, and neither does a tool that wants its registry.
    let did_not_start = outcome.tests.is_empty()
        && pattern!(r"No module named|(?i)\boffline\b|GOPROXY=off|No matching distribution")
            .is_match(&outcome.log);
    let failed = outcome.failures().map(|test| &test.id).collect_vec();
    let reason = match (lack, &failed[..], causes.first()) {
        (Some(cause), ..) | (None, [], Some(cause)) => cause.text.trim().to_owned(),
        (None, [], None) => outcome.last_line(),
        (None, [only], _) => format!("`{only}` fails"),
        (None, [first, rest @ ..], _) => format!("`{first}` and {} more fail", rest.len()),
    };
    let fix = if lack.is_some() || did_not_start {
        format!(
            "trials have no network, so install what the tests need first, as with `{}`. If the \
             command is wrong, set `test` in {POLICY_FILE}",
            Layout::of(project)?.toolchain.install
        )
    } else {
        format!(
            "see why with `deputy trial`. If `deputy trial --unconfined` passes, open what the \
             tests need under [sandbox] in {POLICY_FILE}"
        )
    };
    Ok((reason, fix))
}

fn model(project: &Project) -> Result<Check> {
    let Some(choice) = Choice::of(&project.config)? else {
        return Ok(Check::warn(
            "model",
            "none: verdicts and proofs work, tickets and repairs do not",
            "set ANTHROPIC_API_KEY, start Ollama, or set DEPUTY_MODEL",
        ));
    };
    choice.verify()?;
    Ok(Check::ok("model", format!("{} answers", choice.name())))
}

fn ledger(project: &Project) -> Result<Check> {
    let ledger = project.ledger()?;
    if let Some(damage) = ledger.damage()? {
        anyhow::bail!("{damage}");
    }
    let Ok(agent) = project.config.agent_identity() else {
        return Ok(Check::ok("ledger", "verifies"));
    };
    Ok(
        match Budget::new(&ledger, &project.config, &agent).remaining()? {
            0 => Check::warn(
                "ledger",
                "verifies, and the budget is spent",
                "see `deputy budget`, and raise the limit under [budget] in deputy.toml",
            ),
            left => Check::ok(
                "ledger",
                format!("verifies, and a run may spend {} tokens", grouped(left)),
            ),
        },
    )
}
