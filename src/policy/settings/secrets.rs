//! The `[secrets]` section: what must not leave the machine.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::Scope;

const NEVER_SEND: &[&str] = &[
    "**/{.env,.env.*,*.env,.envrc}",
    "**/*.{pem,key,p8,p12,pfx,jks,keystore,ppk,kdbx}",
    "**/id_{rsa,dsa,ecdsa,ed25519}",
    "**/{.netrc,.npmrc,.pypirc,.pgpass,.htpasswd,.git-credentials}",
    "**/{.ssh,.aws,.gnupg,.kube}",
    "**/{credentials,secrets}.{json,toml,yaml,yml}",
    "**/*.{tfstate,tfstate.backup,tfvars}",
];

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Secrets {
    /// Variables whose values are redacted, besides those with a name such as `*_TOKEN`.
    pub variables: Vec<String>,
    /// Paths that are never sent to a model, besides `.env` files, keys and credential stores.
    never_send: Scope,
}

impl Secrets {
    pub fn never_send(&self) -> Scope {
        self.never_send.denied_with(NEVER_SEND)
    }
}

#[cfg(test)]
mod tests {
    use crate::policy::Config;

    #[test]
    fn listed_paths_add_to_the_defaults() {
        let config = Config::parse("[secrets]\nnever_send = [\"customers/\"]").unwrap();
        let scope = config.secrets.never_send();
        for path in [
            ".env",
            "api/.env.production",
            "tls/Site.PEM",
            ".ssh/config",
            "customers/a.csv",
        ] {
            assert!(scope.contains(path), "{path}");
        }
        for path in ["src/secrets.py", "src/env.rs", "keys.go"] {
            assert!(!scope.contains(path), "{path}");
        }
    }
}
