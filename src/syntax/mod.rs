//! Reads source files with tree-sitter: their symbols, tests, imports and calls.
//!
//! Nothing here runs code or resolves types. What a runner really ran is for a trial to say.

mod calls;
mod discovery;
mod graft;
mod imports;
mod language;
mod routines;
mod symbols;
mod tokens;
mod tree;

pub use calls::Call;
pub use discovery::TestCase;
pub use graft::graft_tests;
pub use imports::Import;
pub use language::{Language, is_other_source, is_test_path};
pub use routines::{Demand, Expectation, Guard, Relation, Routine, Switch, SwitchKind};
pub use symbols::{Symbol, SymbolKind};
pub use tokens::Tokens;
pub use tree::{Node, Source};
