//! Records that a merged change proved faulty: on someone's word, or because it was reverted.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::{Action, Change, Changes, Entry, Ledger};
use crate::git::{Commit, Oid};
use crate::pattern;
use crate::policy::Identity;
use crate::refusal::Refusal;

impl Ledger {
    /// Records that the merged change `name`, a branch or a commit, has a defect, and returns it.
    pub fn report_defect(&self, reporter: &Identity, name: &str, what: &str) -> Result<Change> {
        let changes = self.changes()?;
        let by_branch = changes.all().iter().rfind(|change| {
            change.branch == name && change.merged.is_some() && self.is_ours(&change.repository)
        });
        let commit = self.repo.try_resolve(name)?;
        let change = by_branch.or_else(|| changes.with_commit(&commit?));
        let Some((change, (_, merge))) = change.and_then(|it| Some((it, it.merged.as_ref()?)))
        else {
            bail!(Refusal::new(format!(
                "the ledger has no merged change of an agent named `{name}`: give its branch or its commit, \
                 as `deputy ledger --action merged` lists them"
            )));
        };
        let entry = Entry::new(Action::Defect, what);
        self.record(reporter, entry.branch(&change.branch).commit(merge))?;
        Ok(change.clone())
    }

    /// Records a defect for each merged change that a commit in the history of `base` reverts.
    pub fn notice_reverts(&self, base: &Oid) -> Result<()> {
        let changes = self.changes()?;
        let naming = pattern!(r"This reverts commit ([0-9a-f]{7,64})");
        let mut recorded = HashSet::new();
        for revert in self.since_merges(&changes, base, &["--grep=This reverts commit"])? {
            for named in naming.captures_iter(&revert.message) {
                if let Some((commit, change)) = changes.with_prefix(&named[1])
                    && let (Some((_, merge)), None) = (&change.merged, change.defect)
                    && recorded.insert(merge)
                {
                    self.record_revert(change, commit, &revert.id)?;
                }
            }
        }
        Ok(())
    }

    /// The commits of `base` that `selection` picks, among those that could revert a change: older
    /// history, which is most of it, is not read.
    pub fn since_merges(
        &self,
        changes: &Changes,
        base: &Oid,
        selection: &[&str],
    ) -> Result<Vec<Commit>> {
        let sound = changes
            .all()
            .iter()
            .filter(|change| change.defect.is_none() && self.is_ours(&change.repository));
        let Some((_, oldest)) = sound.filter_map(|change| change.merged.as_ref()).min() else {
            return Ok(Vec::new());
        };
        let since = ["--ignore-missing", base.as_str(), &format!("^{oldest}")];
        self.repo.log(&[selection, &since].concat())
    }

    /// Records that `revert` undid `commit`, which belongs to `change`.
    pub fn record_revert(&self, change: &Change, commit: &Oid, revert: &Oid) -> Result<()> {
        let detail = format!("{} was reverted by {}", change.branch, revert.short());
        let entry = Entry::new(Action::Defect, detail);
        self.record(&change.agent, entry.branch(&change.branch).commit(commit))
    }
}
