//! Installing, examining and removing the schema.

pub(crate) mod breaking;
mod doctor;
mod install;
mod listing;

pub use doctor::{Finding, Level, Report, doctor, examine};
pub use install::{Install, create_database, grants, uninstall, uninstall_script};
