//! A coding agent that checks every claim by running it and enforces every rule in code.
//!
//! Modules are listed from the top layer down, and import only from those below them.
//! `docs/architecture.md` says what each one owns.

pub mod cli;

mod jobs;

pub mod agent;

pub mod proof;

pub mod verdict;

pub mod forge;

pub mod model;

pub mod ledger;

pub mod trial;

pub mod logs;

pub mod syntax;

pub mod git;

pub mod policy;

mod backoff;
mod bounded;
mod count;
mod disk;
mod environment;
mod http;
pub mod interrupt;
mod pattern;
pub mod quote;
pub mod refusal;
