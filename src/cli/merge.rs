//! `deputy merge`

use anyhow::Result;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::{Project, merge};

#[derive(clap::Args)]
pub struct Args {
    branch: String,
    /// The branch to merge into
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// The command that must pass, in place of the policy's
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(args.base.as_deref())?;
    let merged = merge::merge(&project, &args.branch, &args.command)?;
    let mut value = serde_json::to_value(&merged.proof)?;
    value["merged"] = json!(true);
    value["into"] = json!(merged.target);
    value["commit"] = json!(merged.commit);
    out.redacted(&project.redactor, value, || {
        format!(
            "Merged {} into {} as {}. The result is green, and has not been pushed.",
            args.branch,
            merged.target,
            merged.commit.short()
        )
    })?;
    Ok(Status::Done)
}
