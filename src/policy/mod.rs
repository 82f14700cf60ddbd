//! The rules: settings, tickets, scopes and identities. Nothing here does I/O.

pub mod autonomy;
mod command;
mod config;
pub mod gate;
mod identity;
mod path;
mod scope;
pub mod settings;
mod ticket;

pub use command::TestCommand;
pub use config::{Config, POLICY_FILE};
pub use identity::Identity;
pub use path::RepoPath;
pub use scope::Scope;
pub use ticket::{Criterion, Ticket};
