//! What a CI job's variables and a remote's URL say about where a repository lives.

use anyhow::{Context, Result};
use url::Url;

use super::Kind;

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Hint {
    pub kind: Option<Kind>,
    pub site: String,
    pub api: Option<String>,
    pub path: String,
    /// Whether CI names this site as its own.
    pub from_ci: bool,
}

impl Hint {
    pub fn find(remote: Option<&str>, var: Variables) -> Option<Self> {
        match (from_ci(var), remote.and_then(from_remote)) {
            // A job may check out another repository than the one that it belongs to.
            (Some(ci), Some(remote)) if !ends_with_path(&remote.path, &ci.path) => {
                Some(if ci.site == remote.site {
                    Self {
                        path: remote.path,
                        ..ci
                    }
                } else {
                    remote
                })
            }
            (ci, remote) => ci.or(remote),
        }
    }

    /// The same repository, on the site whose root the policy states.
    pub fn at_site(self, url: &str) -> Result<Self> {
        let root = Url::parse(url).with_context(|| format!("forge.url is not a URL: {url}"))?;
        let folder = format!("{}/", root.path().trim_matches('/'));
        let path = self.path.strip_prefix(&folder).unwrap_or(&self.path);
        Ok(Self {
            site: url.trim_end_matches('/').to_owned(),
            api: None,
            path: path.to_owned(),
            ..self
        })
    }

    /// Where groups do not nest, what comes before `owner/name` is the folder that the site is served from.
    pub fn without_groups(self) -> Self {
        let Some((at, _)) = self.path.rmatch_indices('/').nth(1) else {
            return self;
        };
        Self {
            site: format!("{}/{}", self.site, &self.path[..at]),
            api: None,
            path: self.path[at + 1..].to_owned(),
            ..self
        }
    }
}

fn ends_with_path(long: &str, short: &str) -> bool {
    let segments = |path: &str| format!("/{}", path.to_lowercase());
    segments(long).ends_with(&segments(short))
}

fn from_ci(var: Variables) -> Option<Hint> {
    const ACTIONS: [&str; 3] = ["GITHUB_SERVER_URL", "GITHUB_API_URL", "GITHUB_REPOSITORY"];
    // Gitea's and Forgejo's runners also set GITHUB_ACTIONS, so they come first.
    let (kind, [site, api, path]) = if var("GITEA_ACTIONS").or(var("FORGEJO_ACTIONS")).is_some() {
        (Kind::Gitea, ACTIONS)
    } else if var("GITHUB_ACTIONS").is_some() {
        (Kind::Github, ACTIONS)
    } else {
        var("GITLAB_CI")?;
        (
            Kind::Gitlab,
            ["CI_SERVER_URL", "CI_API_V4_URL", "CI_PROJECT_PATH"],
        )
    };
    let root = |name| var(name).map(|url| url.trim_end_matches('/').to_owned());
    Some(Hint {
        kind: Some(kind),
        site: root(site)?,
        api: root(api),
        path: var(path)?,
        from_ci: true,
    })
}

fn from_remote(remote: &str) -> Option<Hint> {
    let url = if remote.contains("://") {
        Url::parse(remote).ok()?
    } else {
        let (host, path) = remote
            .split_once(':')
            .filter(|(host, _)| !host.contains('/'))?;
        Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()?
    };
    let host = match url.host_str()? {
        "ssh.github.com" | "www.github.com" => "github.com",
        "altssh.gitlab.com" => "gitlab.com",
        host => host,
    };
    let site = match (url.scheme(), url.port()) {
        (scheme @ ("http" | "https"), Some(port)) => format!("{scheme}://{host}:{port}"),
        ("http", None) => format!("http://{host}"),
        _ => format!("https://{host}"),
    };
    let kind = match host {
        "github.com" => Some(Kind::Github),
        "codeberg.org" => Some(Kind::Gitea),
        _ if host.ends_with(".ghe.com") => Some(Kind::Github),
        _ if host.starts_with("gitlab.") => Some(Kind::Gitlab),
        _ if host.starts_with("gitea.") || host.starts_with("forgejo.") => Some(Kind::Gitea),
        _ => None,
    };
    let path = url.path().trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    path.contains('/').then(|| Hint {
        kind,
        site,
        api: None,
        path: path.to_owned(),
        from_ci: false,
    })
}
