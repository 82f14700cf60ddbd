//! `deputy report`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::civil::Date;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::ledger::Report;

#[derive(clap::Args)]
pub struct Args {
    /// The month to report on [default: this one]
    #[arg(long, value_name = "YYYY-MM", value_parser = month)]
    month: Option<Date>,
    /// Where to write the page [default: .deputy/report.html]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The agent to report on [default: the policy's, else the last one to act]
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
}

fn month(text: &str) -> Result<Date, &'static str> {
    format!("{text}-01")
        .parse()
        .map_err(|_| "give a year and a month, such as 2027-01")
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let ledger = project.ledger()?;
    ledger.notice_reverts(&project.base.commit)?;
    let agent = ledger.agent(args.identity.as_deref())?;
    let report = Report::of(&ledger, &agent, args.month)?;
    let page = match args.html {
        None => project.write_report("report.html", &report.to_html())?,
        Some(path) => {
            fs::write(&path, report.to_html())
                .with_context(|| format!("cannot write {}", path.display()))?;
            path
        }
    };
    let mut value = serde_json::to_value(&report)?;
    value["html"] = json!(page.display().to_string());
    out.result(&value, || {
        format!("{}\n\nThe page is {}", report.to_text(), page.display())
    })?;
    Ok(Status::Done)
}
