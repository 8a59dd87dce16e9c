//! Installing, examining and removing the schema.

pub(crate) mod breaking;
mod doctor;
pub(crate) mod history;
mod install;
mod listing;

pub use crate::store::mysql::schema::{Migration, Role};
pub use doctor::{Finding, Level, Report, doctor, examine};
pub use install::{Install, create_database, grants, grants_for, uninstall, uninstall_script};
