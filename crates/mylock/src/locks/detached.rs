//! Locks that outlive their process.

use std::time::Duration;

use super::spec::LockSpec;
use crate::client::Client;
use crate::error::{Error, ErrorKind, Loss, Result};
use crate::guard::Guard;
use crate::input::{validate_holder, validate_name, validate_span};
use crate::proto::Keep;
use crate::proto::rule::Limit;
use crate::store::{Amendment, Claim, ClaimKind, Row, Selection};

/// An exclusive lock that lasts for a fixed TTL, or for ever, whatever becomes of its process.
/// Nothing renews it, and nothing tells its holder of a loss.
///
/// A request that is cancelled just as it is granted stays for its TTL, but only if the client ends
/// before it can reach the database.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let ten_minutes = std::time::Duration::from_secs(600);
/// let token = client.detached("migration", ten_minutes).lock().await?.token();
/// // Later, in any process that has the token:
/// client.detached_lock("migration", token).release().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this takes no lock until it is asked to"]
pub struct Detached {
    pub(super) spec: LockSpec,
}

/// A [`Detached`] lock's name and token. Dropping it releases nothing.
#[derive(Clone, Debug)]
#[must_use = "only the token can release the lock"]
pub struct DetachedLock {
    client: Client,
    name: String,
    token: u64,
}

impl Client {
    /// The detached lock of this name, for `ttl` (1 ms to ten years) from its grant, or with
    /// `None` for ever.
    pub fn detached(&self, name: impl Into<String>, ttl: impl Into<Option<Duration>>) -> Detached {
        let mut spec = LockSpec::new(self, [name], Limit::EXCLUSIVE);
        spec.keep = Some(Keep::Detached(ttl.into()));
        Detached { spec }
    }

    /// A handle on a detached lock that was taken elsewhere. Its methods ask the database.
    pub fn detached_lock(&self, name: impl Into<String>, token: u64) -> DetachedLock {
        DetachedLock {
            client: self.clone(),
            name: name.into(),
            token,
        }
    }

    /// Releases the detached lock on `name` if exactly the label `holder` has it.
    ///
    /// # Errors
    ///
    /// As for [`DetachedLock::release`].
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the lock may or may not be released.
    pub async fn release_by_holder(&self, name: &str, holder: &str) -> Result<()> {
        validate_holder(holder)?;
        let queue = self.queue(name).await?;
        let is_theirs =
            |claim: &&Claim| claim.kind == ClaimKind::Detached && claim.holder == holder;
        let Some(claim) = queue.iter().find(is_theirs) else {
            let message = format!("{holder:?} has no detached lock on {name:?}; see `mylock show`");
            return Err(Error::new(ErrorKind::Lost, message));
        };
        self.detached_lock(name, claim.token).release().await
    }
}

impl Detached {
    ways_to_lock!(
        "the lock": lock, try_lock, try_lock_for -> DetachedLock;
        |detached| detached.spec; DetachedLock::from_guard
    );
}

impl DetachedLock {
    /// The claim has left the client's lease, so dropping its guard does not touch it.
    fn from_guard(guard: Guard) -> Self {
        guard.client.detached_lock(guard.name(), guard.token())
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The fencing token, which also renews and releases the lock.
    pub fn token(&self) -> u64 {
        self.token
    }

    /// Asks the database whether the token holds the lock now.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Lost`] if not, and [`ErrorKind::Unavailable`] if it cannot be asked.
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn check(&self) -> Result<()> {
        self.find_current().await.map(drop)
    }

    /// Makes the lock last for its original TTL, from now.
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check). A lock that has expired or been broken cannot be renewed.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the lock may or may not be renewed.
    pub async fn renew(&self) -> Result<()> {
        self.extend(None).await
    }

    /// Makes the lock last for `ttl` from now, even if that is sooner than it would have ended.
    ///
    /// # Errors
    ///
    /// As for [`renew`](Self::renew).
    ///
    /// # Cancel safety
    ///
    /// As for [`renew`](Self::renew).
    pub async fn renew_for(&self, ttl: Duration) -> Result<()> {
        validate_span("a detached lock's TTL", ttl)?;
        self.extend(Some(ttl)).await
    }

    /// Releases the lock. An open fenced transaction keeps it until it ends.
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check). A later holder is left alone (G8).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the lock may or may not be released.
    pub async fn release(self) -> Result<()> {
        let claim = self.find().await?.claim;
        let (name, token) = (self.name.as_str().into(), self.token);
        let released = self.client.driver.inbox.run(async move |link| {
            let tries = std::cell::Cell::new(0);
            let release = link.persist(async |store| {
                tries.set(tries.get() + 1);
                store.amend(&name, token, Amendment::Release).await
            });
            // A second try finds nothing if the first was applied, and only its reply was lost.
            Ok(release.await? || (tries.get() > 1 && claim.is_current()))
        });
        if released.await? {
            Ok(())
        } else {
            Err(self.not_held().await)
        }
    }

    /// As [`Guard::fence_sql`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`] on the embedded store.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn fence_sql(&self) -> Result<String> {
        validate_name(&self.name)?;
        self.client
            .fence_statement(&[(&self.name, self.token.min(i64::MAX.cast_unsigned()))])
    }

    /// A renewal names the state of the lease that it saw, so that a late copy does nothing.
    async fn extend(&self, ttl: Option<Duration>) -> Result<()> {
        let mut seq = self.find_current().await?.seq;
        loop {
            let renewal = Amendment::Renew { ttl, seq };
            if self.client.amend(&self.name, self.token, renewal).await? {
                return Ok(());
            }
            let tried = std::mem::replace(&mut seq, self.find_current().await?.seq);
            if tried == seq {
                return Err(self.not_held().await);
            }
        }
    }

    /// The token's claim, if it is detached.
    async fn find(&self) -> Result<Row> {
        validate_name(&self.name)?;
        let rows = self.client.rows(Selection::name(&self.name)).await?;
        let is_own =
            |row: &Row| row.claim.token == self.token && row.claim.kind == ClaimKind::Detached;
        match rows.into_iter().find(is_own) {
            Some(row) => Ok(row),
            None => Err(self.not_held().await),
        }
    }

    async fn find_current(&self) -> Result<Row> {
        match self.find().await? {
            row if row.claim.is_current() => Ok(row),
            _ => Err(self.not_held().await),
        }
    }

    /// Nothing tells this lock of a break, so it looks in the history.
    async fn not_held(&self) -> Error {
        let Self { name, token, .. } = self;
        let runs = self.client.history().name(name).token(*token).read().await;
        if let Some(breakage) = runs.ok().and_then(|mut it| it.pop()?.breakage) {
            return Error::lost(Loss::Broken).with_breakage(Some(breakage.into()));
        }
        let message = format!(
            "token {token} does not hold {name:?} as a detached lock: it has ended, or never did; see `mylock show`"
        );
        Error::new(ErrorKind::Lost, message)
    }
}
