//! Checks a set-up by trying it, and says how to put each fault right.

mod forge;

use anyhow::Result;
use serde::Serialize;

use super::Project;
use crate::count::grouped;
use crate::ledger::Budget;
use crate::model::Choice;
use crate::policy::POLICY_FILE;
use crate::trial::{Backend, Lab, Trial};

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
        (false, _) => Check::fail(
            "tests",
            format!(
                "`{command}` {} on {}: {}",
                outcome.exit,
                base.name,
                outcome.last_line()
            ),
            "see why with `deputy trial`. If `deputy trial --unconfined` passes, open what the tests need under [sandbox] in deputy.toml",
        ),
        (true, 0) => Check::warn(
            "tests",
            format!(
                "`{command}` passes in {seconds:.1} s, but reports no single tests, so no criterion can be proven"
            ),
            "set `test` in deputy.toml to a command that starts a runner which deputy reads, such as pytest, cargo test or go test",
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
