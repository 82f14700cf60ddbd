//! The `[forge]` section: where the repository lives, and what asks the agent to act there.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::bail;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Forge {
    /// The kind of forge, where neither the remote nor CI tells. `DEPUTY_FORGE` overrides it.
    pub kind: Option<Kind>,
    /// The root of the forge's site, where the remote's URL does not lead to it.
    pub url: Option<String>,
    /// The agent's login. Needed for a GitHub App, whose token cannot ask for it: `NAME[bot]`.
    pub account: Option<String>,
    /// The label that hands an issue to the agent.
    pub label: String,
    /// Accounts whose approvals and requests never count, besides those that the forge marks as bots.
    pub bots: Vec<String>,
    /// The command that reproduces each CI job, by the job's name.
    pub jobs: BTreeMap<String, String>,
    /// Whether a job that failed on a flake is started again, once.
    pub retry_flakes: bool,
    /// How many days back a scheduled run looks for requests, reviews, builds and merges.
    pub poll_days: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Github,
    Gitlab,
    /// Forgejo too.
    #[serde(alias = "forgejo")]
    Gitea,
}

impl Default for Forge {
    fn default() -> Self {
        Self {
            kind: None,
            url: None,
            account: None,
            label: "deputy".into(),
            bots: Vec::new(),
            jobs: BTreeMap::new(),
            retry_flakes: true,
            poll_days: 3,
        }
    }
}

impl FromStr for Kind {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "github" => Self::Github,
            "gitlab" => Self::Gitlab,
            "gitea" | "forgejo" => Self::Gitea,
            _ => bail!("{name:?} is not a forge: use github, gitlab or gitea"),
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Github => "GitHub",
            Self::Gitlab => "GitLab",
            Self::Gitea => "Gitea",
        })
    }
}
