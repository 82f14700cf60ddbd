//! The forge layer.
