//! `deputy doctor`

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::jobs::doctor::{self, Check, Health};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, out: &Output) -> Result<Status> {
    let checks = doctor::examine(&Project::open(None)?)?;
    let healthy = checks.iter().all(|check| check.status != Health::Fail);
    out.result(&json!({"healthy": healthy, "checks": checks}), || {
        checks.iter().map(line).join("\n")
    })?;
    Ok(Status::done_if(healthy))
}

fn line(check: &Check) -> String {
    let mark = match check.status {
        Health::Ok => "ok",
        Health::Warn => "warn",
        Health::Fail => "FAIL",
    };
    let fix = check
        .fix
        .as_ref()
        .map(|fix| format!("\n{:16}Fix: {fix}", ""));
    format!(
        "{mark:6}{:10}{}{}",
        check.name,
        check.message,
        fix.unwrap_or_default()
    )
}
