//! Fetches and pushes. A `remote` is a remote's name or a URL.

use std::time::Duration;

use anyhow::Result;

use super::{Oid, Repo};

/// How long a remote may take to list its refs, and to take or send commits.
const ANSWER: Duration = Duration::from_secs(60);
const TRANSFER: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Push {
    Done,
    /// The remote ref was not where the caller expected: someone else came first.
    Stale,
}

impl Repo {
    pub(super) fn with_setting(&self, key: &str, value: &str) -> Self {
        let mut repo = self.clone();
        repo.settings.push((key.to_owned(), value.to_owned()));
        repo
    }

    /// The same repository, sending `header` to URLs below `url` and to no others.
    pub fn with_http_header(&self, url: &str, header: &str) -> Self {
        let key = format!("http.{url}.extraHeader");
        // The empty value drops a header that a CI checkout left in the configuration.
        self.with_setting(&key, "")
            .with_setting(&key, header)
            // After a redirect, git would go on sending the header to the new host.
            .with_setting(&format!("http.{url}.followRedirects"), "false")
    }

    /// May hold a password: never show it.
    pub fn remote_url(&self, remote: &str) -> Result<Option<String>> {
        self.setting(&format!("remote.{remote}.url"))
    }

    /// Where a ref, given by its full name, is on the remote now.
    pub fn remote_ref(&self, remote: &str, name: &str) -> Result<Option<Oid>> {
        self.remote_ref_within(remote, name, ANSWER)
    }

    pub fn remote_ref_within(
        &self,
        remote: &str,
        name: &str,
        limit: Duration,
    ) -> Result<Option<Oid>> {
        let listing = self
            .git(["ls-remote", "--", remote, name])
            .within(limit)
            .text()?;
        let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
        refs.find(|(_, found)| *found == name)
            .map(|(id, _)| id.parse())
            .transpose()
    }

    /// The branch that the remote's HEAD names.
    pub fn remote_default_branch(&self, remote: &str) -> Result<Option<String>> {
        let listing = self
            .git(["ls-remote", "--symref", "--", remote, "HEAD"])
            .within(ANSWER)
            .text()?;
        let name = listing.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        Ok(name.map(str::to_owned))
    }

    /// Fetches a ref or a commit id into the local ref `into`, and returns where it is.
    pub fn fetch(&self, remote: &str, what: &str, into: &str) -> Result<Oid> {
        self.fetch_to_depth(remote, what, into, None)
    }

    /// As [`Self::fetch`], with at most `depth` commits of history.
    pub fn fetch_to_depth(
        &self,
        remote: &str,
        what: &str,
        into: &str,
        depth: Option<u32>,
    ) -> Result<Oid> {
        let depth = depth.map(|depth| format!("--depth={depth}"));
        let refspec = format!("+{what}:{into}");
        self.fetch_with(&Vec::from_iter(
            depth.as_deref().into_iter().chain(["--", remote, &refspec]),
        ))?;
        self.resolve(into)
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Fetches `more` commits of history behind `tip`, in a shallow clone.
    pub fn deepen(&self, remote: &str, tip: &Oid, more: u32) -> Result<()> {
        self.fetch_with(&[&format!("--deepen={more}"), "--", remote, tip.as_str()])
    }

    /// The merge base, with as much history fetched from `origin` as it takes to find one.
    pub fn deepened_merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        for more in [32, 512, 8192, 1 << 30] {
            let base = self.merge_base(one, other)?;
            if base.is_some() || !self.is_shallow() {
                return Ok(base);
            }
            self.fetch_with(&[
                &format!("--deepen={more}"),
                "--",
                "origin",
                one.as_str(),
                other.as_str(),
            ])?;
        }
        self.merge_base(one, other)
    }

    /// Sets a ref on the remote if it is at `expected`. None means that it must not exist yet.
    pub fn push(
        &self,
        remote: &str,
        commit: &Oid,
        name: &str,
        expected: Option<&Oid>,
    ) -> Result<Push> {
        let lease = format!(
            "--force-with-lease={name}:{}",
            expected.map_or("", Oid::as_str)
        );
        let mut push = self
            .transfer(&[
                "push",
                "--porcelain",
                "--no-verify",
                "--no-follow-tags",
                "--recurse-submodules=no",
            ])
            .args([&lease, "--", remote, &format!("{commit}:{name}")]);
        let output = push.output()?;
        if output.status.success() {
            return Ok(Push::Done);
        }
        let report = String::from_utf8_lossy(&output.stdout);
        // Servers word a lost race in many ways, so look at where the ref is.
        if report.contains("(stale info)")
            || self
                .remote_ref(remote, name)
                .is_ok_and(|now| now.as_ref() != expected)
        {
            return Ok(Push::Stale);
        }
        let reason = report
            .lines()
            .find_map(|line| line.strip_prefix("!\t")?.rsplit('\t').next());
        Err(push.failure(&output).context(format!(
            "cannot push {name} {}",
            reason.unwrap_or("to the remote")
        )))
    }

    fn fetch_with(&self, args: &[&str]) -> Result<()> {
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ];
        self.transfer(&fetch).args(args).bytes().map(drop)
    }

    /// Over HTTP, git can tell a stall from a long transfer, and ends the call sooner.
    fn transfer(&self, args: &[&str]) -> super::command::Git {
        // Packing and unpacking do come back to objects, so they get git's usual cache.
        self.with_setting("core.deltaBaseCacheLimit", "96m")
            .git(args)
            .within(TRANSFER)
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", ANSWER.as_secs().to_string())
    }
}
