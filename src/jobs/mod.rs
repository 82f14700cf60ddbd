//! The jobs that commands start. Each reads as its steps in order.
