//! Locks on the server's own `GET_LOCK`.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::spec::wait_for;
use crate::client::Client;
use crate::driver::AdvisoryHold;
use crate::error::{Error, Loss, Result};
use crate::input::require;
use crate::proto::Wait;

/// A lock that lives as long as one connection, built on `GET_LOCK`. It writes nothing, and passes
/// on the moment its holder dies.
///
/// It has none of the queue's guarantees: there is no token and no fence, a restart or a failover
/// drops it, and its holder learns of a loss only afterwards. Its names are apart from those of
/// the other locks. Each request has a connection of its own, besides `max-connections`. It is
/// refused on a replica and on Galera, where it would exclude nobody.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let url = std::env::var("MYLOCK_URL")?;
/// # mylock::install(&url).await?;
/// # let client = mylock::Client::connect(&url).await?;
/// let guard = client.advisory("cache warm-up").lock().await?;
/// assert!(client.advisory("cache warm-up").try_lock().await?.is_none());
/// guard.release().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this takes no lock until it is asked to"]
pub struct Advisory {
    client: Client,
    /// What the server is given.
    key: Result<String>,
}

/// A held [`Advisory`] lock. Dropping it releases.
#[derive(Debug)]
#[must_use = "the lock is released when the guard is dropped"]
pub struct AdvisoryGuard {
    hold: AdvisoryHold,
    _client: Client,
}

impl Client {
    /// The advisory lock of this name in this database. Names of any length are compared exactly.
    pub fn advisory(&self, name: impl Into<String>) -> Advisory {
        let name = name.into();
        let database = self.driver.profile.database.as_deref().unwrap_or_default();
        let digest = Sha256::digest(format!("{database}\0{name}"));
        let message = || "a lock's name cannot be empty; choose another".into();
        let key = require(!name.is_empty(), message)
            .map(|()| format!("mylock:{}", hex::encode(&digest[..28])));
        Advisory {
            client: self.clone(),
            key,
        }
    }

    /// The advisory lock that other programs take with `GET_LOCK(name, …)`. The name is then
    /// server-wide, and MySQL ignores its case. It has 1 to 64 characters, with no NUL or emoji.
    pub fn advisory_raw(&self, name: impl Into<String>) -> Advisory {
        let name = name.into();
        let fits = (1..=64).contains(&name.chars().count())
            && name.chars().all(|c| ('\u{1}'..='\u{ffff}').contains(&c));
        let message = || {
            "a raw GET_LOCK name must be 1 to 64 characters, with no NUL or emoji; use `advisory` for any other".into()
        };
        Advisory {
            client: self.clone(),
            key: require(fits, message).map(|()| name),
        }
    }
}

impl Advisory {
    /// Waits for the lock for as long as it takes. It rides out outages.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad name, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) on Galera and the embedded store.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future closes its connection, which withdraws the request.
    pub async fn lock(&self) -> Result<AdvisoryGuard> {
        self.acquire(Wait::Forever).await?.ok_or_else(Error::closed)
    }

    /// Takes the lock if nobody holds it.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock), and [`Unavailable`](crate::ErrorKind::Unavailable) if no server
    /// that takes writes can be reached.
    ///
    /// # Cancel safety
    ///
    /// As for [`lock`](Self::lock).
    pub async fn try_lock(&self) -> Result<Option<AdvisoryGuard>> {
        self.acquire(Wait::Never).await
    }

    /// Waits up to `wait` for the lock. Fractions of a second count, on both servers.
    ///
    /// # Errors
    ///
    /// As for [`try_lock`](Self::try_lock).
    ///
    /// # Cancel safety
    ///
    /// As for [`lock`](Self::lock).
    pub async fn try_lock_for(&self, wait: Duration) -> Result<Option<AdvisoryGuard>> {
        self.acquire(wait_for(wait)).await
    }

    async fn acquire(&self, wait: Wait) -> Result<Option<AdvisoryGuard>> {
        let hold =
            AdvisoryHold::request(&self.client.driver.inbox, self.key.clone()?, wait).await?;
        Ok(hold.map(|hold| AdvisoryGuard {
            hold,
            _client: self.client.clone(),
        }))
    }
}

impl AdvisoryGuard {
    /// Whether the lock was held at the last poll. The guard polls four times a second, and gives
    /// up after five seconds of silence.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) if not.
    pub fn check(&self) -> Result<()> {
        self.hold.check()
    }

    /// Waits until the lock is known to be lost, and says why.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn lost(&self) -> Loss {
        self.hold.lost().await
    }

    /// Releases the lock.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) unless the server confirms that it was still held.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future still releases.
    pub async fn release(self) -> Result<()> {
        self.hold.release().await
    }
}
