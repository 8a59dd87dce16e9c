//! Runs the protocol on MySQL or SQLite, and sorts their errors into kinds.

mod any;
mod common;
mod history;
mod listing;
pub(crate) mod mysql;
#[cfg_attr(not(feature = "sqlite"), path = "no_sqlite.rs")]
pub(crate) mod sqlite;

pub(crate) use any::Store;
pub(crate) use common::{Amendment, Breaking, SCHEMA_VERSION};
use common::{check_version, from_micros, micros, refuse_if_claimed, statement};
pub(crate) use history::Page;
pub use history::{Job, Outcome, Run, Status};
pub use listing::{Claim, ClaimKind, ClaimState};
pub(crate) use listing::{Row, Selection};
