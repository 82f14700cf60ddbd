//! The checks that read code, and the outlines that they are built on.

mod edits;
mod outlines;
mod proofs;
