//! The command line: a file per command, for arguments, printing and exit status.

mod autonomy;
mod budget;
mod check;
mod demo;
mod distill;
mod doctor;
mod event;
mod generate;
mod init;
mod input;
mod job_page;
mod ledger;
mod merge;
mod output;
mod progress;
mod prove;
mod report;
mod review;
mod revise;
mod run;
mod triage;
mod trial;
mod work;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::output::Output;
use crate::interrupt;
use crate::refusal::Refusal;

/// A coding agent that checks every claim by running it.
#[derive(Parser)]
#[command(name = "deputy", version, max_term_width = 100)]
struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Diagnose a real red build in a sample repository, with no set-up
    Demo(demo::Args),
    /// Write a policy, a ticket template and CI workflows
    Init(init::Args),
    /// Check the model, the sandbox, the tests, the token and the branch rules
    Doctor(doctor::Args),
    /// Show how a ticket was read, or what it lacks
    Check(check::Args),
    /// Check any branch by running its tests with and without the change
    Prove(prove::Args),
    /// Run a build step, and triage it if it fails
    Run(run::Args),
    /// Find out why a build is red, and offer a proven fix
    Triage(triage::Args),
    /// Turn tickets into proven branches
    Work(work::Args),
    /// Answer a request for changes with new, proven commits
    Revise(revise::Args),
    /// Show a branch's diff and proof, and record your decision
    Review(review::Args),
    /// Merge an approved branch, if the result is proven
    Merge(merge::Args),
    /// In CI: do what the triggering event asks for
    Event(event::Args),
    /// Print the lines of a log that explain its failure
    Distill(distill::Args),
    /// List, verify or mend the record of every action
    Ledger(ledger::Args),
    /// Show what is left of the budget, and when it resets
    Budget(budget::Args),
    /// Show the agent's autonomy level, why, and what the next one needs
    Autonomy(autonomy::Args),
    /// Sum up a month of the agent's work, here and as an HTML page
    Report(report::Args),
    /// Run a command on a commit in the sandbox, as the other commands do
    Trial(trial::Args),
    /// Print shell completions, the manual page or the policy's JSON schema
    Generate(generate::Args),
}

/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Done,
    /// Refused, or not proven.
    Refused,
    /// Wrong usage or set-up.
    Broken,
    /// The status of a command that was run for the user, or of a signal.
    Code(u8),
}

impl Status {
    fn done_if(holds: bool) -> Self {
        if holds { Self::Done } else { Self::Refused }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let out = Output::new(cli.json);
    progress::install();
    let status = interrupt::install().and_then(|()| match cli.command {
        Command::Demo(args) => demo::run(args, &out),
        Command::Init(args) => init::run(args, &out),
        Command::Doctor(args) => doctor::run(args, &out),
        Command::Check(args) => check::run(args, &out),
        Command::Prove(args) => prove::run(args, &out),
        Command::Work(args) => work::run(args, &out),
        Command::Revise(args) => revise::run(args, &out),
        Command::Event(args) => event::run(args, &out),
        Command::Review(args) => review::run(args, &out),
        Command::Merge(args) => merge::run(args, &out),
        Command::Ledger(args) => ledger::run(args, &out),
        Command::Budget(args) => budget::run(args, &out),
        Command::Autonomy(args) => autonomy::run(args, &out),
        Command::Report(args) => report::run(args, &out),
        Command::Run(args) => run::run(args, &out),
        Command::Triage(args) => triage::run(args, &out),
        Command::Distill(args) => distill::run(args, &out),
        Command::Trial(args) => trial::run(args, &out),
        Command::Generate(args) => generate::run(args, &out),
    });
    progress::clear();
    let status = status.unwrap_or_else(|error| {
        if interrupt::requested() {
            out.error("stopped", "interrupted");
            Status::Code(INTERRUPTED)
        } else if error.is::<Refusal>() {
            out.error("refused", &format!("{error:#}"));
            Status::Refused
        } else {
            out.error("error", &format!("{error:#}"));
            Status::Broken
        }
    });
    ExitCode::from(match status {
        Status::Done => 0,
        Status::Refused => 1,
        Status::Broken => 2,
        Status::Code(code) => code,
    })
}
