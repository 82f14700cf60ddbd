//! What the tests share: sample repositories, runs of the binary, and a scripted model.

#[macro_use]
pub mod tools;
pub mod model;
mod run;
mod sample;

pub use run::Run;
pub use sample::Sample;
