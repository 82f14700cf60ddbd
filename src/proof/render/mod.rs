//! A proof as people read it: in a terminal, and as the description of a pull request.

mod checklist;
mod markdown;
mod rows;
mod terminal;

pub use self::markdown::{Narrative, describe};
pub use self::terminal::summary;
