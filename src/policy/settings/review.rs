//! The `[review]` section: whose decisions count.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who may approve a change, confirm a promotion or accept a damaged ledger.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// Each reviewer's git e-mail address, with a list of their public SSH keys.
    /// Once any is listed, only decisions signed with one of them count.
    pub keys: BTreeMap<String, Vec<PublicKey>>,
}

impl Review {
    /// Whether decisions must be signed.
    pub fn needs_signature(&self) -> bool {
        !self.keys.is_empty()
    }

    /// The keys listed for `email`, in any letter case.
    pub fn keys_of(&self, email: &str) -> impl Iterator<Item = &PublicKey> {
        let listed = self
            .keys
            .iter()
            .filter(move |(owner, _)| owner.eq_ignore_ascii_case(email));
        listed.flat_map(|(_, keys)| keys)
    }
}

/// A public SSH key: the line in a `.pub` file.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct PublicKey(String);

impl PublicKey {
    /// The key's type and data, without its comment.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            // The data opens with the length of the type's name, whose first three bytes are zero.
            [kind, data, ..] if data.starts_with("AAAA") => Ok(Self(format!("{kind} {data}"))),
            _ => Err("expected the line in a public SSH key file, such as \"ssh-ed25519 AAAA...\""),
        }
    }
}
