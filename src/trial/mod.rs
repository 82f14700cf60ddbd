//! The trial layer.

pub mod runner;

pub use runner::{TestId, TestResult, TestStatus};
