//! The logs layer.
