//! Distributed locks on the MySQL or MariaDB that you already run.
//!
//! ```
//! # #[tokio::main] async fn main() -> mylock::Result<()> {
//! # let url = "sqlite::memory:";
//! mylock::install(url).await?; // once, as `mylock init` does
//! let client = mylock::Client::connect(url).await?;
//!
//! let guard = client.mutex("invoice/42").lock().await?;
//! println!("holding, with fencing token {}", guard.token());
//! guard.release().await?;
//! # Ok(()) }
//! ```
//!
//! # Kinds of lock
//!
//! | For | Use |
//! |---|---|
//! | One holder at a time | [`Mutex`] |
//! | Readers and a writer, N holders, several names at once | [`RwLock`], [`Semaphore`], [`Multi`] |
//! | A leader that others can find | [`Election`] |
//! | One run per period | [`Mutex::min_hold`] |
//! | A record of what ran, and how it ended | [`Mutex::recorded`], [`History`] |
//! | Re-entry and deadlock detection | [`Owner`] |
//! | Writes that a stale holder must not make | [`Guard::fence`], [`Mutex::begin`] |
//! | A lock that outlives its process | [`Detached`] |
//! | Excluding programs that use `GET_LOCK` | [`Advisory`] |
//! | Any of these without async | [`blocking`] |
//!
//! # Guarantees
//!
//! These pages refer to them by number: G1 exclusion, G2 loss comes first, G3 rising tokens, G4 the
//! fence, G5 order, G6 recovery, G7 no ghosts, G8 honest answers and G9 exact names. The project's
//! `docs/guarantees.md` states each, and what it rests on.
//!
//! # Features
//!
//! - `sqlite`: the embedded store, for `sqlite:` URLs. It has no fence and no advisory lock.
//! - `sqlx-0_9`: [`Guard::fence`] and [`Mutex::begin`] for sqlx 0.9.
//! - `vendored-openssl`: builds OpenSSL from source, with Perl and make. Without it, the build needs
//!   the system's, with its headers.
//!
//! # Logs and metrics
//!
//! Events go to `tracing`: grants at `info`, outages and losses at `warn`. These go to the
//! `metrics` facade, and none has a lock's name as a label:
//!
//! | Metric | Kind | Label |
//! |---|---|---|
//! | `mylock_wait_seconds` | histogram | `outcome`: `granted`, `busy` or `error` |
//! | `mylock_hold_seconds` | histogram | |
//! | `mylock_losses_total` | counter | `reason`: a [`Loss`], in lower case |
//! | `mylock_renewals_total` | counter | |
//! | `mylock_batch_size` | histogram | |
//!
//! The global subscriber and the global recorder are each called from a thread of their own, so one
//! that blocks or panics delays no lock. Up to 65,536 events and as many measurements wait for them,
//! with as much room again for warnings and losses; a warning counts what is dropped beyond that.
//! Closing or dropping a client waits briefly for what is queued, so do either before the program ends.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod admin;
mod application;
pub mod blocking;
mod client;
mod clock;
mod config;
mod driver;
mod error;
mod guard;
mod input;
mod locks;
mod plain_hosts;
mod proto;
mod store;

pub use admin::breaking::Break;
pub use admin::history::History;
pub use client::{Client, ClientBuilder};
pub use config::with_url_option;
pub use error::{Breakage, Error, ErrorKind, Loss, Result};
pub use guard::Guard;
pub use input::{MAX_NAMES, validate_name};
pub use locks::{
    Advisory, AdvisoryGuard, Detached, DetachedLock, Election, Leader, LockedTransaction, Multi,
    Mutex, Observer, Owner, Pool, RwLock, Semaphore, Transaction,
};
pub use proto::Ending;
pub use store::{Claim, ClaimKind, ClaimState, Job, Outcome, Run, Status};

/// Installs or upgrades the schema with no change of settings. [`admin::Install`] has the options.
///
/// # Errors
///
/// As for [`admin::Install::run`].
///
/// # Cancel safety
///
/// Once polled, the installation goes on without the future.
pub async fn install(url: &str) -> Result<()> {
    admin::Install::new().run(url).await
}

/// Runs the Rust examples of the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/coordination.md")]
#[doc = include_str!("../../../docs/history.md")]
struct Manual;
