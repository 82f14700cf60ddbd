//! The jobs that commands start. Each reads as its steps in order.

mod admission;
mod base;
mod branch;
pub mod doctor;
pub mod events;
pub mod init;
pub mod intake;
pub mod merge;
mod project;
pub mod prove;
pub mod review;
pub mod revise;
mod rework;
pub mod run;
mod submission;
pub mod triage;
pub mod work;

pub use base::Base;
pub use project::Project;
