//! The subcommands.

pub mod admin;
pub mod detached;
pub mod doctor;
mod expect_success;
pub mod history;
mod holds;
pub mod inspect;
pub mod manual;
pub mod metrics;
pub mod run;
pub mod watch;
