//! Installs, upgrades and removes the schema.

mod catalog;
mod definitions;
mod install;
mod online;
mod plan;
mod script;
mod uninstall;

pub(crate) use definitions::REVISION;
pub(crate) use plan::Plan;
use plan::{drop_procedure, raise_revision, sql};
pub(crate) use script::{grants, uninstall_script};

use super::statements::quote_identifier;
