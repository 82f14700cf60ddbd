//! What GitLab's protected branches let the token do.

use anyhow::Result;

use super::{GitLab, wire};
use crate::forge::client::Tolerate;
use crate::forge::{BranchRules, Forge};

impl GitLab {
    pub(super) fn read_rules(&self, branch: &str) -> Result<BranchRules> {
        let project: wire::Project = self.client.get("")?;
        Ok(BranchRules {
            requires_gate: Some(project.only_allow_merge_if_pipeline_succeeds),
            ..self.protection(branch)?
        })
    }

    fn protection(&self, branch: &str) -> Result<BranchRules> {
        let listed = self
            .client
            .list::<wire::ProtectedBranch>("protected_branches");
        let Some(mut rules) = listed.unless(&[403])? else {
            return Ok(BranchRules::default());
        };
        rules.retain(|rule| {
            globset::Glob::new(&rule.name).is_ok_and(|glob| glob.compile_matcher().is_match(branch))
        });
        if rules.is_empty() {
            return Ok(BranchRules::unprotected());
        }
        let me = self.account()?;
        let level = self.access_level(&me)?;
        let admits = |access: &wire::Access| match access.user_id {
            Some(user) => user == me.id,
            None if access.group_id.or(access.deploy_key_id).is_some() => false,
            // Level 0 stands for no one.
            None => (1..=level).contains(&access.access_level.unwrap_or(0)),
        };
        // Where several rules match, the most permissive one holds.
        let mut pushers = rules.iter().flat_map(|rule| &rule.push_access_levels);
        let mut mergers = rules.iter().flat_map(|rule| &rule.merge_access_levels);
        let can_push = pushers.any(admits);
        Ok(BranchRules {
            can_push: Some(can_push),
            can_merge_alone: Some(can_push || mergers.any(admits)),
            can_rewrite: Some(rules.iter().any(|rule| rule.allow_force_push)),
            ..BranchRules::default()
        })
    }
}
