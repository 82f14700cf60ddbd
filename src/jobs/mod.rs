//! The jobs that commands start. Each reads as its steps in order.

mod base;
mod project;
pub mod prove;
pub mod triage;

pub use base::Base;
pub use project::Project;
