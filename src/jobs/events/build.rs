//! A build on the forge's own CI has ended: triages its failed jobs, and retries flakes once.

use anyhow::Result;
use itertools::Itertools;

use super::desk::Desk;
use super::handled::{Handled, Journal};
use super::retry::retry;
use super::subject::Subject;
use super::{Occasion, attend, job, verdict};
use crate::forge::{Build, BuildCause, BuildsOf, Job, Pull};
use crate::jobs::triage;
use crate::{interrupt, quote};

const MOST_TRIAGES: usize = 3;

pub(super) fn on_event(desk: &Desk, id: u64, journal: &mut Journal) -> Result<()> {
    let build = desk.forge.build(id)?;
    if build.cause == BuildCause::Other {
        return Ok(());
    }
    // Events of a fork's build name no pull request, so it is found by its head.
    let pull = desk.find_open_pull(|pull| {
        let is_its_push = !pull.from_fork && build.branch.as_ref() == Some(&pull.branch);
        pull.head == build.commit && (build.cause != BuildCause::Push || is_its_push)
    })?;
    let subject = match (build.cause, pull, &build.branch) {
        (BuildCause::Review, Some(pull), _) => {
            return attend(desk, pull, Occasion::Routine, journal);
        }
        (_, Some(pull), _) => Subject::of(&pull),
        (BuildCause::Push, None, Some(branch))
            if desk.fetch_branch(branch)?.as_ref() == Some(&build.commit) =>
        {
            Subject::of_branch(branch, &build.commit)
        }
        _ => {
            log::info!(
                "Skipping the build of {}, which is no longer a head",
                build.commit.short()
            );
            return Ok(());
        }
    };
    journal.note(examine(desk, &subject, &build))
}

pub(super) fn on_pull(desk: &Desk, pull: &Pull) -> Result<Vec<Handled>> {
    examine_all(desk, &Subject::of(pull), BuildsOf::Pull(pull))
}

pub(super) fn on_base(desk: &Desk) -> Result<Vec<Handled>> {
    let base = &desk.project.base;
    let subject = Subject::of_branch(&base.name, &base.commit);
    examine_all(desk, &subject, BuildsOf::Branch(&base.name, &base.commit))
}

fn examine_all(desk: &Desk, subject: &Subject, of: BuildsOf) -> Result<Vec<Handled>> {
    let builds = desk.forge.builds(of)?.into_iter();
    builds
        .map(|id| examine(desk, subject, &desk.forge.build(id)?))
        .flatten_ok()
        .collect()
}

fn examine(desk: &Desk, subject: &Subject, build: &Build) -> Result<Vec<Handled>> {
    let key = |job: &Job| format!("{} {}", build.workflow, job.name);
    // Not the job's id: one commit is often built twice, for its push and for its pull request.
    let state = |job: &Job| format!("{} {}", subject.head, job.attempt);
    let (failed, passed): (Vec<&Job>, Vec<&Job>) = build.jobs.iter().partition(|job| job.failed);
    let mut notes = if failed.is_empty() {
        subject.notes(desk)?
    } else {
        subject.notes_of_failure(desk)?
    };
    let mut done = Vec::new();
    let mut fresh = failed.clone();
    if let Some(notes) = &mut notes {
        for job in passed {
            done.extend(verdict::clear(desk, subject, notes, &key(job), &job.name)?);
        }
        fresh.retain(|job| {
            notes
                .find(&key(job))
                .is_none_or(|note| note.state != state(job))
        });
    }
    if fresh.is_empty() {
        return Ok(done);
    }

    // What was found before an error is published, so that the next run does not pay for it again.
    let mut findings = Vec::new();
    let ended = triage_jobs(desk, subject, build, &fresh, &mut findings);
    interrupt::check()?;
    // A forge reruns all failed jobs at once, and a real defect never gets a retry.
    let all_flakes =
        findings.len() == failed.len() && findings.iter().all(|finding| finding.is_flake);
    let retried = all_flakes.then(|| retry(desk, subject, build, &failed));
    for (job, finding) in fresh.iter().zip(findings).rev() {
        let text = match (&retried, &finding.handled) {
            (Some(sentence), Some(_)) => verdict::below_headline(&finding.text, sentence),
            _ => finding.text,
        };
        if let Some(notes) = &mut notes {
            notes.keep(&key(job), &state(job), &text)?;
        }
        let report = Some(text);
        done.extend(finding.handled.map(|handled| Handled { report, ..handled }));
    }
    ended.map(|()| done)
}

/// What there is to say about one failed job.
struct Finding {
    text: String,
    is_flake: bool,
    /// `None` for a job that was not triaged itself.
    handled: Option<Handled>,
}

fn triage_jobs(
    desk: &Desk,
    subject: &Subject,
    build: &Build,
    jobs: &[&Job],
    findings: &mut Vec<Finding>,
) -> Result<()> {
    if let Some(pull) = &subject.pull {
        desk.fetch_head(pull)?;
    }
    // Whether each way of failing, a command and its failed tests, was a flake.
    let mut triaged_ways = Vec::new();
    for job in jobs {
        let (title, head) = (quote::code(&job.name), subject.head.short());
        let name = format!("[{title}](<{}>) on {head}", job.url);
        let mention = |what: &str, is_flake| Finding {
            text: format!("{name} {what}"),
            is_flake,
            handled: None,
        };
        if triaged_ways.len() == MOST_TRIAGES {
            findings.push(mention("failed too, and was not examined.", false));
            continue;
        }
        let request = job::request(desk, subject, build, job)?;
        let tests = request.log.failures.iter().map(|test| test.id.clone());
        let way = (request.command.clone(), tests.sorted().collect_vec());
        if !request.log.failures.is_empty()
            && let Some(&(_, is_flake)) = triaged_ways.iter().find(|(other, _)| *other == way)
        {
            findings.push(mention("failed in the same tests.", is_flake));
            continue;
        }
        let triaged = triage::triage(&desk.project, &request)?;
        let is_flake = triaged.verdict.retry_recommended;
        triaged_ways.push((way, is_flake));
        let mut handled = verdict::publish(desk, subject, &triaged, &name)?;
        findings.push(Finding {
            text: handled.report.take().unwrap_or_default(),
            is_flake,
            handled: Some(handled),
        });
    }
    Ok(())
}
