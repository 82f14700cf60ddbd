//! The sections of `deputy.toml`, a file each.

pub mod agent;
pub mod autofix;
pub mod autonomy;
pub mod budget;
pub mod forge;
pub mod ledger;
pub mod proof;
pub mod review;
pub mod sandbox;
pub mod secrets;
pub mod triage;
pub mod trial;
