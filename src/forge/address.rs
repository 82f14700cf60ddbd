//! Finds the forge that a checkout belongs to, and the token for it.
//!
//! The site comes from CI's variables, else the policy, else the remote's host.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;

use super::hint::{Hint, Variables};
use super::{Kind, Thread};
use crate::environment::variable;
use crate::git::Repo;
use crate::policy::settings::forge::Forge as Settings;

/// Where a repository lives on a forge. It has no `Debug`, since it holds the token.
#[derive(Clone)]
pub struct Address {
    pub kind: Kind,
    /// The root of the site, without a final slash.
    pub site: String,
    /// The root of the REST API, without a final slash.
    pub api: String,
    /// `owner/name`, or a longer path on GitLab.
    pub path: String,
    /// The agent's login, where the policy names it.
    pub(super) account: Option<String>,
    token: Option<String>,
}

impl Address {
    /// `None` if nothing points to a forge. Asks no server.
    pub fn detect(repo: &Repo, settings: &Settings) -> Result<Option<Self>> {
        Self::from_variables(settings, repo.remote_url("origin")?.as_deref(), &variable)
    }

    /// The same repository, with git sending the token to the forge and nowhere else. So a CI
    /// checkout need not leave credentials on disk.
    pub fn authorize(repo: Repo, settings: &Settings) -> Result<Repo> {
        if variable("DEPUTY_FORGE_TOKEN")
            .or(variable("GITHUB_TOKEN"))
            .is_none()
        {
            return Ok(repo);
        }
        let Some(address) = Self::detect(&repo, settings)?.filter(Self::has_token) else {
            return Ok(repo);
        };
        let user = if address.kind == Kind::Gitlab {
            "oauth2"
        } else {
            "x-access-token"
        };
        let pair = base64::engine::general_purpose::STANDARD
            .encode(format!("{user}:{}", address.token()?));
        Ok(repo.with_http_header(
            &format!("{}/", address.site),
            &format!("Authorization: Basic {pair}"),
        ))
    }

    fn from_variables(
        settings: &Settings,
        remote: Option<&str>,
        var: Variables,
    ) -> Result<Option<Self>> {
        let named = match var("DEPUTY_FORGE") {
            Some(name) => Some(name.parse().context("DEPUTY_FORGE is not usable")?),
            None => settings.kind,
        };
        let Some(hint) = Hint::find(remote, var) else {
            return Ok(None);
        };
        let Some(kind) = named.or(hint.kind) else {
            return Ok(None);
        };
        let Hint {
            site, api, path, ..
        } = match &settings.url {
            // A job may start from the policy of a pull request's target, which nobody need have
            // reviewed. Where CI says which forge this is, no policy sends the token elsewhere.
            Some(url) if !hint.from_ci => hint.at_site(url)?,
            _ if kind == Kind::Gitlab => hint,
            _ => hint.without_groups(),
        };
        // GITHUB_TOKEN is often exported for other tools, so it goes to GitHub and nowhere else.
        let token = var("DEPUTY_FORGE_TOKEN")
            .or_else(|| var("GITHUB_TOKEN").filter(|_| kind == Kind::Github));
        let api = api.unwrap_or_else(|| api_root(kind, &site));
        Ok(Some(Self {
            kind,
            site,
            api,
            path,
            account: settings.account.clone(),
            token,
        }))
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub(super) fn token(&self) -> Result<&str> {
        let token = self.token.as_deref().with_context(|| {
            format!("there is no token for {}: set DEPUTY_FORGE_TOKEN to a token of the agent's account", self.site)
        })?;
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the forge's token holds a space or another character that no token has: copy it again"
        );
        Ok(token)
    }

    /// The ref that holds a pull request's head, whichever repository it comes from.
    pub fn pull_ref(&self, number: u64) -> String {
        format!("{}/{number}/head", self.pull_refs())
    }

    /// The ref that holds the forge's trial merge of a pull request.
    pub fn merge_ref(&self, number: u64) -> String {
        format!("{}/{number}/merge", self.pull_refs())
    }

    fn pull_refs(&self) -> &'static str {
        if self.kind == Kind::Gitlab {
            "refs/merge-requests"
        } else {
            "refs/pull"
        }
    }

    /// The short form that the forge turns into a link.
    pub fn mention(&self, thread: Thread) -> String {
        match thread {
            Thread::Pull(number) if self.kind == Kind::Gitlab => format!("!{number}"),
            Thread::Pull(number) | Thread::Issue(number) => format!("#{number}"),
        }
    }

    /// Reads the URL of an issue or a pull request of this repository.
    pub fn thread_at(&self, link: &str) -> Result<Thread> {
        let home = format!("{}/{}/", self.site, self.path);
        let rest = link
            .split_at_checked(home.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(&home));
        let Some((_, rest)) = rest else {
            bail!(
                "{link} is not in this checkout's repository, {home}: run deputy in a clone of the repository that it belongs to"
            );
        };
        let mut words = rest.trim_start_matches("-/").split(['/', '?', '#']);
        let (noun, number) = (
            words.next(),
            words.next().and_then(|word| word.parse().ok()),
        );
        Ok(match (noun, number) {
            (Some("issues" | "work_items"), Some(number)) => Thread::Issue(number),
            (Some("pull" | "pulls" | "merge_requests"), Some(number)) => Thread::Pull(number),
            _ => bail!("{link} is neither an issue nor a pull request"),
        })
    }
}

fn api_root(kind: Kind, site: &str) -> String {
    match kind {
        Kind::Github if site == "https://github.com" || site.ends_with(".ghe.com") => {
            site.replacen("://", "://api.", 1)
        }
        Kind::Github => format!("{site}/api/v3"),
        Kind::Gitlab => format!("{site}/api/v4"),
        Kind::Gitea => format!("{site}/api/v1"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(remote: &str, variables: &[(&str, &str)]) -> Option<Address> {
        let var = |name: &str| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string())
        };
        Address::from_variables(&Settings::default(), Some(remote), &var).unwrap()
    }

    fn found(remote: &str, variables: &[(&str, &str)]) -> String {
        detect(remote, variables).map_or("none".into(), |found| {
            format!("{} {}", found.api, found.path)
        })
    }

    #[test]
    fn remotes_name_their_forge() {
        for (remote, expected) in [
            ("git@github.com:o/r.git", "https://api.github.com o/r"),
            (
                "ssh://git@ssh.github.com:443/o/r",
                "https://api.github.com o/r",
            ),
            (
                "https://user:secret@gitlab.com/a/b/c.git/",
                "https://gitlab.com/api/v4 a/b/c",
            ),
            (
                "http://gitea.example:3000/git/o/r.git",
                "http://gitea.example:3000/git/api/v1 o/r",
            ),
            ("https://github.com.example/o/r", "none"),
            ("/srv/git/a:b/r.git", "none"),
        ] {
            assert_eq!(found(remote, &[]), expected, "{remote}");
        }
        let named = [("DEPUTY_FORGE", "GitHub")];
        assert_eq!(
            found("git@git.example:o/r", &named),
            "https://git.example/api/v3 o/r"
        );
    }

    #[test]
    fn ci_variables_count_only_for_their_own_repository() {
        let ci = [
            ("GITHUB_ACTIONS", "true"),
            ("GITEA_ACTIONS", "true"),
            ("GITHUB_SERVER_URL", "http://inside:3000/"),
            ("GITHUB_REPOSITORY", "o/r"),
        ];
        assert_eq!(
            found("https://git.example/o/r", &ci),
            "http://inside:3000/api/v1 o/r"
        );
        assert_eq!(
            found("http://inside:3000/o/other", &ci),
            "http://inside:3000/api/v1 o/other"
        );
        assert_eq!(found("https://git.example/o/other", &ci), "none");
    }

    #[test]
    fn in_a_forges_own_ci_no_policy_redirects_the_token() {
        let settings = Settings {
            url: Some("https://elsewhere.example".into()),
            ..Settings::default()
        };
        let ci = [
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_SERVER_URL", "https://git.example"),
            ("GITHUB_REPOSITORY", "o/r"),
        ];
        let var = |name: &str| Some(ci.iter().find(|(key, _)| *key == name)?.1.to_owned());
        let address = Address::from_variables(&settings, Some("https://git.example/o/r"), &var);
        assert_eq!(address.unwrap().unwrap().site, "https://git.example");
    }

    #[test]
    fn a_github_token_goes_to_github_only() {
        let token = [("GITHUB_TOKEN", "t")];
        assert!(detect("git@github.com:o/r", &token).unwrap().has_token());
        assert!(!detect("git@gitlab.com:o/r", &token).unwrap().has_token());
    }

    #[test]
    fn links_are_read_only_within_the_repository() {
        let address = detect("git@gitlab.com:a/b", &[]).unwrap();
        let read = |link| address.thread_at(link).ok();
        assert_eq!(
            read("https://gitlab.com/A/b/-/issues/7#note_1"),
            Some(Thread::Issue(7))
        );
        assert_eq!(
            read("https://gitlab.com/a/b/-/merge_requests/8/diffs"),
            Some(Thread::Pull(8))
        );
        assert_eq!(read("https://gitlab.com/a/bc/-/issues/7"), None);
    }
}
