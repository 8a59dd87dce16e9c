//! The embedded store: one SQLite file, for the processes of one machine.

mod file;
mod files;
mod folder_lock;
mod history;
mod sync;
mod tables;

pub(crate) use file::{File, install, uninstall};
#[cfg(test)]
pub(crate) use {sync::news, tables::Tables};
