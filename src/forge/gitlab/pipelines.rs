//! GitLab's pipelines, and the gate's place in them.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use ureq::http::Method;

use super::{GitLab, wire};
use crate::forge::GATE;
use crate::forge::client::{Rejected, encode};
use crate::forge::types::*;
use crate::git::Oid;

impl GitLab {
    pub(super) fn read_build(&self, id: u64) -> Result<Build> {
        let pipeline: wire::Pipeline = self.client.get(&format!("pipelines/{id}"))?;
        let attempts = self
            .client
            .list::<wire::Job>(&format!("pipelines/{id}/jobs?include_retried=true"))?;
        let counts = attempts.iter().counts_by(|job| job.name.clone());
        let latest = attempts
            .into_iter()
            .sorted_by_key(|job| job.id)
            .rev()
            .unique_by(|job| job.name.clone());
        let read = |job: wire::Job| {
            let failed = job.status == "failed" && !job.allow_failure;
            (failed || job.status == "success").then(|| Job {
                id: job.id,
                failed,
                attempt: counts[&job.name] as u32,
                name: job.name,
                runner: job.tag_list.unwrap_or_default(),
                url: job.web_url,
            })
        };
        let cause = match pipeline.source.as_deref() {
            Some("push") => BuildCause::Push,
            Some("merge_request_event") => BuildCause::Pull,
            _ => BuildCause::Other,
        };
        Ok(Build {
            id,
            workflow: String::new(),
            cause,
            commit: self.head_of(&pipeline)?,
            on_merge: pipeline.on_merge(),
            branch: (cause == BuildCause::Push).then_some(pipeline.reference),
            jobs: latest
                .filter_map(read)
                .sorted_by_key(|job| job.id)
                .collect(),
        })
    }

    fn head_of(&self, pipeline: &wire::Pipeline) -> Result<Oid> {
        if !pipeline.on_merge() {
            return Ok(pipeline.sha.clone());
        }
        let mut merge: wire::Commit = self
            .client
            .get(&format!("repository/commits/{}", pipeline.sha))?;
        Ok(merge
            .parent_ids
            .pop()
            .unwrap_or_else(|| pipeline.sha.clone()))
    }

    /// The pipeline that decides whether this head can be merged, if it ran in this project.
    pub(super) fn head_pipeline(&self, pull: &Pull) -> Result<Option<wire::Pipeline>> {
        let request: wire::MergeRequest = self
            .client
            .get(&format!("merge_requests/{}", pull.number))?;
        match request.head_pipeline {
            Some(pipeline)
                if pipeline.project_id == request.target_project_id
                    && self.head_of(&pipeline)? == pull.head =>
            {
                Ok(Some(pipeline))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn read_gate(&self, pull: &Pull) -> Result<Option<PostedStatus>> {
        let (commit, filter) = match self.head_pipeline(pull)? {
            Some(pipeline) => (pipeline.sha, format!("&pipeline_id={}", pipeline.id)),
            None => (pull.head.clone(), String::new()),
        };
        let path = format!(
            "repository/commits/{commit}/statuses?name={}{filter}",
            encode(GATE)
        );
        let latest = self
            .client
            .list::<wire::Status>(&path)?
            .into_iter()
            .max_by_key(|status| status.id);
        Ok(latest.map(|status| PostedStatus {
            by: wire::account(status.author),
            at: status.created_at,
            description: status.description.unwrap_or_default(),
        }))
    }

    pub(super) fn post_gate(&self, pull: &Pull, state: GateState, description: &str) -> Result<()> {
        // A pending status would keep the pipeline running for as long as the review takes.
        let word = match state {
            GateState::Checking => "running",
            GateState::Passed => "success",
            GateState::Waiting | GateState::Failed => "failed",
        };
        let mut fields = json!({"name": GATE, "state": word, "description": description, "target_url": pull.url});
        // On its own, a status makes a new pipeline, whose green would hide the real one's red.
        let (commit, reference) = match self.head_pipeline(pull)? {
            Some(pipeline) => {
                fields["pipeline_id"] = pipeline.id.into();
                (pipeline.sha, pipeline.reference)
            }
            None if pull.from_fork => (
                pull.head.clone(),
                format!("refs/merge-requests/{}/head", pull.number),
            ),
            None => (pull.head.clone(), pull.branch.clone()),
        };
        fields["ref"] = reference.into();
        let posted = self
            .client
            .change(Method::POST, &format!("statuses/{commit}"), fields);
        // A run that was killed left the status running, and GitLab will not set the same state twice.
        let repeated = |error: &anyhow::Error| {
            error
                .downcast_ref::<Rejected>()
                .is_some_and(|no| no.message.contains("cannot transition"))
        };
        match posted {
            Err(error) if state == GateState::Checking && repeated(&error) => Ok(()),
            other => other,
        }
    }
}
