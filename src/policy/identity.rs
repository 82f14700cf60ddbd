//! Who did something: the agent or a person.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

const AGENT_DOMAIN: &str = "@agents.local";

impl Identity {
    pub fn agent(name: &str, email: Option<&str>) -> Result<Self> {
        let name = name.trim();
        let email = email.map_or_else(
            || format!("{}{AGENT_DOMAIN}", name.replace(' ', "-")),
            str::to_owned,
        );
        for part in [name, &email] {
            ensure!(
                part.contains(char::is_alphanumeric)
                    && !part.contains(|c: char| c.is_control() || c == '<' || c == '>'),
                "{part:?} cannot be the agent's identity: use a plain name such as \"deputy-bot\", \
                 and set `email` in deputy.toml if it needs an address of its own"
            );
        }
        Ok(Self {
            name: name.to_owned(),
            email,
        })
    }

    /// Whether either the name or the address is shared, in any letter case.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name) || self.email.eq_ignore_ascii_case(&other.email)
    }

    pub fn has_agent_address(&self) -> bool {
        self.email.to_lowercase().ends_with(AGENT_DOMAIN)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}
