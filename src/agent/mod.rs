//! The agent layer.
