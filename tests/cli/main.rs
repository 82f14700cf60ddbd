//! Tests through the binary, on real git, real test runners and a real sandbox.

#[macro_use]
mod support;

mod faults;
mod forge;
mod ledger;
mod limits;
mod logs;
mod model;
mod proof;
mod runners;
mod sandbox;
mod setup;
mod syntax;
mod trees;
mod verdict;
mod work;
