//! `init`, `doctor`, the Action and the installer.

mod action;
mod architecture;
mod docs;
mod doctor;
mod init;
