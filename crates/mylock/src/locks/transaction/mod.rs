//! The fence, and locks that end with a transaction.

mod begin;
mod fence;
mod hold;
#[cfg(feature = "sqlx-0_9")]
mod sqlx_0_9;

pub use begin::LockedTransaction;
pub use fence::{Pool, Transaction};
