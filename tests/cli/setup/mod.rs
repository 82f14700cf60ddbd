//! `init`, `doctor`, the Action and the installer.

mod action;
mod doctor;
mod init;
