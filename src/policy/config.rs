//! `deputy.toml`, and the variables that override it.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Identity, Scope, settings};

pub const POLICY_FILE: &str = "deputy.toml";

const PROTECTED: &[&str] = &[
    POLICY_FILE,
    "**/CODEOWNERS",
    ".github/workflows/",
    ".github/actions/",
    ".gitea/workflows/",
    ".gitea/actions/",
    ".forgejo/actions/",
    ".forgejo/workflows/",
    ".gitlab-ci.yml",
    ".gitlab/ci/",
    ".circleci/",
    ".buildkite/",
    ".travis.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
];

/// The policy of one repository. Every key is optional.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The agent's name in commits and in the ledger.
    pub identity: Option<String>,
    /// The agent's address. The default is `NAME@agents.local`.
    pub email: Option<String>,
    /// `anthropic/NAME`, `ollama/NAME`, `openai/NAME` or `none`.
    pub model: Option<String>,
    /// The command that must pass, run from the repository's root. The default is detected.
    pub test: Option<String>,
    /// The branch that tickets start from and merge into.
    pub base: Option<String>,
    /// Paths that no ticket can open, besides the policy, CI workflows and CODEOWNERS.
    protected: Scope,
    pub agent: settings::agent::Agent,
    pub autofix: settings::autofix::Autofix,
    pub autonomy: settings::autonomy::Autonomy,
    pub budget: settings::budget::Budget,
    pub forge: settings::forge::Forge,
    pub ledger: settings::ledger::Ledger,
    pub proof: settings::proof::Proof,
    pub review: settings::review::Review,
    pub sandbox: settings::sandbox::Sandbox,
    pub secrets: settings::secrets::Secrets,
    pub triage: settings::triage::Triage,
    pub trial: settings::trial::Trial,
}

impl Config {
    pub const MAX_BYTES: usize = 1 << 20;

    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text)?;
        ensure!(
            config
                .test
                .as_ref()
                .is_none_or(|line| !line.trim().is_empty()),
            "`test` is empty: name the command that must pass, or remove the key"
        );
        Ok(config)
    }

    /// Applies the operator's `DEPUTY_*` variables.
    pub fn overridden_by(mut self, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        self.identity = variable("DEPUTY_IDENTITY").or(self.identity);
        self.model = variable("DEPUTY_MODEL").or(self.model);
        if let Some(tokens) = variable("DEPUTY_TOKEN_BUDGET") {
            let tokens = tokens.replace('_', "").parse().with_context(|| {
                format!("DEPUTY_TOKEN_BUDGET is {tokens:?}: give a whole number, such as 200000")
            })?;
            self.budget.override_tokens(tokens);
        }
        if let Some(name) = variable("DEPUTY_SANDBOX") {
            let backend = toml::Value::String(name).try_into();
            self.sandbox.backend = backend.context("DEPUTY_SANDBOX names no back end")?;
        }
        Ok(self)
    }

    pub fn agent_identity(&self) -> Result<Identity> {
        let name = self.identity.as_deref().context(
            "the agent has no identity, and it never acts under yours: set DEPUTY_IDENTITY=deputy-bot, \
             or `identity = \"deputy-bot\"` in deputy.toml",
        )?;
        Identity::agent(name, self.email.as_deref())
    }

    /// Whether `who` is this policy's agent, or any agent with a default address.
    pub fn is_agent(&self, who: &Identity) -> bool {
        who.has_agent_address() || self.agent_identity().is_ok_and(|agent| agent.overlaps(who))
    }

    pub fn protected(&self) -> Scope {
        self.protected.denied_with(PROTECTED)
    }
}
