//! Installing, examining and removing the schema.

mod doctor;
mod install;

pub use doctor::{Finding, Level, Report, doctor, examine};
pub use install::{Install, create_database, grants, uninstall, uninstall_script};
