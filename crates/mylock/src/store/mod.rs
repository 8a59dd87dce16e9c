//! Runs the protocol's SQL on MySQL or SQLite, and sorts their errors into kinds.

mod listing;
pub(crate) mod mysql;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;

use std::time::Duration;

pub(crate) use listing::{Row, Selection};

use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::proto::call::{Call, Reply};
use crate::proto::{Name, Ticket};

/// The version of the schema that this code installs and speaks.
pub(crate) const SCHEMA_VERSION: i64 = 1;

/// One connection to an installation that takes writes.
pub(crate) enum Store {
    MySql(mysql::Server),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::File),
}

/// The rarer changes to one claim. Each is safe to repeat.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Amendment {
    /// Makes a client's claim stay for this long. Zero takes that back.
    Keep(Duration),
    /// Moves a client's claim to a lease of its own, which may never expire.
    Detach(Option<Duration>),
    /// Extends a detached lock by `ttl` or else its own, if its lease is still at `seq`.
    Renew {
        ttl: Option<Duration>,
        seq: i64,
    },
    /// Ends a detached lock.
    Release,
    Break {
        now: bool,
    },
}

macro_rules! on_either {
    ($store:expr, $inner:ident => $body:expr) => {
        match $store {
            Store::MySql($inner) => $body,
            #[cfg(feature = "sqlite")]
            Store::Sqlite($inner) => $body,
        }
    };
}

impl Store {
    /// Connects, to `installation` if one is given.
    pub async fn connect(
        config: &Config,
        installation: Option<&str>,
        timeout: Duration,
    ) -> Result<Self> {
        match config {
            Config::MySql(config) => mysql::find_writer(config, installation, timeout)
                .await
                .map(Self::MySql),
            #[cfg(feature = "sqlite")]
            Config::Sqlite(path) => sqlite::File::open(path.as_deref()).await.map(Self::Sqlite),
            #[cfg(not(feature = "sqlite"))]
            Config::Sqlite(_) => Err(sqlite::absent()),
        }
    }

    pub fn as_mysql(&mut self) -> Option<&mut mysql::Server> {
        match self {
            Self::MySql(server) => Some(server),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => None,
        }
    }

    /// Whether the embedded store's files have been deleted or replaced.
    pub fn is_replaced(&self) -> bool {
        match self {
            Self::MySql(_) => false,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(file) => file.is_replaced(),
        }
    }

    pub fn max_ttl(&self) -> Duration {
        on_either!(self, store => store.max_ttl())
    }

    pub async fn call(&mut self, call: &Call, holder: &str, ttl: Duration) -> Result<Reply> {
        on_either!(self, store => match call {
            Call::Open => store.open_lease(holder, ttl).await,
            Call::Batch(batch) => store.batch(batch).await,
            Call::Retire(lease) => store.retire(*lease).await,
        })
    }

    /// Whether the claim was there, and in a state that allows the change.
    pub async fn amend(
        &mut self,
        name: &Name,
        ticket: Ticket,
        amendment: Amendment,
    ) -> Result<bool> {
        on_either!(self, store => store.amend(name, ticket, amendment).await)
    }

    /// One snapshot, by name and then by ticket.
    pub async fn list(&mut self, selection: &Selection) -> Result<Vec<Row>> {
        on_either!(self, store => store.list(selection).await)
    }

    /// Clears some of what has expired: how many claims, and whether there may be more.
    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        on_either!(self, store => store.sweep().await)
    }

    pub async fn close(self) {
        on_either!(self, store => store.close().await);
    }
}

#[cfg(not(feature = "sqlite"))]
pub(crate) mod sqlite {
    use super::*;

    pub fn absent() -> Error {
        Error::new(
            ErrorKind::Unsupported,
            "this build has no embedded store; turn on mylock's `sqlite` feature",
        )
    }

    pub async fn install(_: Option<&std::path::Path>, _: Option<Duration>) -> Result<()> {
        Err(absent())
    }

    pub async fn uninstall(_: Option<&std::path::Path>) -> Result<()> {
        Err(absent())
    }
}

/// Refuses a schema that no longer serves this code.
fn check_version(version: i64, serves_older: i64) -> Result<()> {
    if version.saturating_sub(serves_older) <= SCHEMA_VERSION {
        return Ok(());
    }
    let message = format!(
        "the schema has version {version}, too new for this mylock ({SCHEMA_VERSION}); upgrade mylock"
    );
    Err(Error::new(ErrorKind::Schema, message))
}

fn refuse_if_claimed(claims: i64) -> Result<()> {
    if claims == 0 {
        return Ok(());
    }
    let message = format!(
        "locks are still held or awaited (claims: {claims}); see `mylock list`, and release or break them first"
    );
    Err(Error::new(ErrorKind::Busy, message))
}

/// The statement that follows the line `-- name: NAME` in `file`.
fn statement(file: &'static str, name: &str) -> &'static str {
    let mut sections = file.split("\n-- name: ");
    sections
        .find_map(|section| {
            section
                .strip_prefix(name)
                .filter(|sql| sql.starts_with(['\n', '\r']))
        })
        .unwrap_or_default()
        .trim()
}

/// Durations are checked at the edge, and far below the point where this would saturate.
fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

fn from_micros(micros: i64) -> Duration {
    Duration::from_micros(micros.try_into().unwrap_or(0))
}
