//! MySQL and MariaDB. The protocol is in the procedures of `sql/mysql`; this side only calls them.

mod advisory;
mod calls;
mod errors;
mod history;
mod hosts;
mod login;
mod row;
pub(crate) mod schema;
mod server;
mod session;
mod statements;
mod tls;

pub(crate) use calls::fence_statement;
#[cfg(feature = "sqlx-0_9")]
pub(crate) use errors::classify_reply;
pub(crate) use hosts::{find_any, find_writer};
pub(crate) use server::Server;
pub(crate) use session::Session;
pub(crate) use statements::sql;
