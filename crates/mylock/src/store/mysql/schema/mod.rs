//! Installs, upgrades and removes the schema.

mod catalog;
mod definitions;
mod grants;
mod install;
mod migration;
mod online;
mod plan;
mod probe;
mod script;
mod uninstall;

pub(crate) use catalog::Differences;
pub(crate) use definitions::REVISION;
pub use grants::Role;
pub(crate) use grants::{grants, history_grants};
pub use migration::Migration;
pub(crate) use plan::Plan;
use plan::{drop_procedure, raise_revision, sql};
pub(crate) use script::uninstall_script;

use super::statements::quote_identifier;
