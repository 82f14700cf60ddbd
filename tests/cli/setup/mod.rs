//! `init`, `doctor`, the Action and the installer.

mod action;
mod docs;
mod doctor;
mod init;
