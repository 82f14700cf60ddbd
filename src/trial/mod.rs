//! The trial layer.
