//! The subcommands.

pub mod admin;
pub mod detached;
pub mod doctor;
pub mod inspect;
pub mod manual;
pub mod run;
pub mod watch;
