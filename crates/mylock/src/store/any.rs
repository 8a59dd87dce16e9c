//! One connection to either store.

use std::time::Duration;

use super::{Amendment, Breaking, Job, Page, Row, Run, Selection, Status, mysql, sqlite};
use crate::config::Config;
use crate::error::Result;
use crate::proto::call::{Call, Reply};
use crate::proto::{Name, Token};

/// One connection to an installation that takes writes.
pub(crate) enum Store {
    MySql(mysql::Server),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::File),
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

    /// `seen` is the last token that this client was given, with its name.
    pub async fn call(
        &mut self,
        call: &Call,
        holder: &str,
        ttl: Duration,
        seen: Option<&(Name, Token)>,
    ) -> Result<Reply> {
        #[allow(clippy::infallible_destructuring_match, reason = "without SQLite")]
        let server = match self {
            Self::MySql(server) => server,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(file) => return file.call(call, holder, ttl).await,
        };
        match call {
            Call::Open => server.open(holder, ttl, seen).await,
            Call::Show => server.open(holder, Duration::ZERO, seen).await,
            Call::Sync(batch) => server.sync(batch, holder).await,
            Call::Close(lease) => server.close_lease(*lease).await,
            Call::Ping => (server.session.ping().await).map(|()| Reply::Done { more: false }),
        }
    }

    /// Whether the claim was there, and in a state that allows the change.
    pub async fn amend(&mut self, name: &Name, token: Token, amendment: Amendment) -> Result<bool> {
        on_either!(self, store => store.amend(name, token, amendment).await)
    }

    /// Returns whether the history has it, if there was a claim to break.
    pub async fn break_claim(&mut self, name: &str, token: Token, how: &Breaking) -> Result<bool> {
        on_either!(self, store => store.break_claim(name, token, how).await)
    }

    pub async fn runs(&mut self, page: &Page) -> Result<Vec<Run>> {
        on_either!(self, store => store.runs(page).await)
    }

    pub async fn jobs(&mut self, selection: &Selection) -> Result<Vec<Job>> {
        on_either!(self, store => store.jobs(selection).await)
    }

    pub async fn status(&mut self) -> Result<Status> {
        on_either!(self, store => store.status().await)
    }

    /// One snapshot, by name and then by token.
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
