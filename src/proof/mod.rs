//! The proof layer.
