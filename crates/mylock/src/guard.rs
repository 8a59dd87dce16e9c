//! [`Guard`]: a held lease lock, of any kind.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, join_all, select, select_all};

use crate::client::Client;
use crate::driver::Grant;
use crate::error::{Error, ErrorKind, Loss, Result};
use crate::input::validate_span;
use crate::proto::{Ending, Name, PATIENCE, Step, Token};

/// A held lock. It is renewed in the background, and released when dropped.
///
/// A lock can be lost while its guard lives: when the database is out of reach for most of the
/// TTL, or someone breaks it. The guard knows before anyone else can be granted the lock (G2). A
/// frozen process can still wake and act before it looks, so pass the [`token`](Self::token) to
/// what the lock protects, or write under a [`fence`](Self::fence).
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// # async fn work(_token: u64) {}
/// let guard = client.mutex("report").lock().await?;
/// tokio::select! {
///     () = work(guard.token()) => {}
///     why = guard.lost() => eprintln!("stopped: {why}"),
/// }
/// guard.release().await?;
/// # Ok(()) }
/// ```
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard {
    /// More than one only where an owner has re-entered some of the names.
    pub(crate) grants: Vec<Arc<Grant>>,
    /// In the caller's order, and never empty. A token leaves only through `tokens`, or once fenced.
    pub(crate) claims: Vec<(Name, Token)>,
    /// Last, so that the releases are sent before the client ends.
    pub(crate) client: Client,
}

impl Guard {
    /// The lock's name; the first, if it has several.
    pub fn name(&self) -> &str {
        &self.claims[0].0
    }

    /// The fencing token of [`name`](Self::name). Each exclusive grant of a name has a larger
    /// token than every grant before it (G3). Tokens fit in 53 bits.
    ///
    /// With [local hand-off](crate::ClientBuilder::local_handoff), await
    /// [`fence_sql`](Self::fence_sql) before you pass it to `mylock_fence`.
    pub fn token(&self) -> u64 {
        self.forbid_handoff();
        self.claims[0].1
    }

    /// The token of one of the guard's names.
    pub fn token_of(&self, name: &str) -> Option<u64> {
        self.tokens()
            .find_map(|(own, token)| (own == name).then_some(token))
    }

    /// Each name with its token, in the order given.
    pub fn tokens(&self) -> impl Iterator<Item = (&str, u64)> {
        self.forbid_handoff();
        self.claims.iter().map(|(name, token)| (&**name, *token))
    }

    /// Whether the lock can still be trusted. It reads a local clock, and makes no round trip.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) if not. A lost guard never revives. After a break,
    /// [`Error::breakage`] tells who broke it and why.
    pub fn check(&self) -> Result<()> {
        self.grants
            .iter()
            .try_for_each(|grant| grant.check().map(drop))
            .map_err(|error| error.with_cause(self.last_failure()))
    }

    /// What last kept the client from the database, within one TTL: the likely cause if the lock
    /// expires, or [`trusted_for`](Self::trusted_for) runs low.
    pub fn last_failure(&self) -> Option<Error> {
        let ttl = self.client.ttl();
        self.grants
            .iter()
            .find_map(|grant| grant.failure_within(ttl))
    }

    /// How much longer the lock is trusted if no renewal gets through. Zero once it is lost.
    ///
    /// Nobody else is granted the lock within that time, unless it is released, broken with
    /// [`now`](crate::Break::now), or its client is closed.
    pub fn trusted_for(&self) -> Duration {
        self.grants
            .iter()
            .map(|grant| grant.check().unwrap_or_default())
            .min()
            .unwrap_or_default()
    }

    /// Waits until the lock is lost, and says why. A late caller gets the same answer.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn lost(&self) -> Loss {
        select_all(self.grants.iter().map(|grant| Box::pin(grant.lost())))
            .await
            .0
    }

    /// Keeps the lock for at least `hold` from now, even if it is released or its holder dies sooner,
    /// as [`Mutex::min_hold`](crate::Mutex::min_hold) does from the grant. It never shortens a hold.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// let guard = client.mutex("report").lock().await?;
    /// guard.raise_min_hold(std::time::Duration::from_secs(3600)).await?;
    /// guard.release().await?;
    /// assert!(client.mutex("report").try_lock().await?.is_none());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) if the lock is no longer held.
    /// [`Unavailable`](crate::ErrorKind::Unavailable) after five seconds of an outage, or of an open
    /// fenced transaction. The client then keeps trying for as long as the lock is held.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the hold may or may not be raised.
    pub async fn raise_min_hold(&self, hold: Duration) -> Result<()> {
        validate_span("a minimum hold", hold)?;
        self.change_min_hold(hold).await
    }

    /// Takes the minimum hold back, so that the lock is free once it is released. After a job has
    /// failed, another host can then try again within the period.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// let hourly = client.mutex("report").min_hold(std::time::Duration::from_secs(3600));
    /// let guard = hourly.lock().await?;
    /// guard.clear_min_hold().await?;
    /// guard.release().await?;
    /// assert!(hourly.try_lock().await?.is_some());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`raise_min_hold`](Self::raise_min_hold).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the hold may or may not be taken back.
    pub async fn clear_min_hold(&self) -> Result<()> {
        self.change_min_hold(Duration::ZERO).await
    }

    /// Waits until the database has heard that this [recorded](crate::Mutex::recorded) run has started, or
    /// the lock is lost. That is at once, unless the request had to wait: then its start follows the grant
    /// by a round trip, and a process that dies meanwhile leaves no record.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn until_recorded(&self) {
        self.step(Step::Recorded, Duration::ZERO).await;
    }

    /// Says how a [recorded](crate::Mutex::recorded) run has ended. The history gets that as the guard
    /// is released or dropped. A lock that was lost or broken is recorded so, whatever is said here.
    pub fn set_ending(&self, ending: Ending) {
        self.grants.iter().for_each(|it| it.set_ending(ending));
    }

    /// Gives a [recorded](crate::Mutex::recorded) run an exit code. It does not change the ending.
    pub fn set_exit_code(&self, code: i32) {
        self.grants.iter().for_each(|it| it.set_exit_code(code));
    }

    /// Releases the lock, and waits until the database has recorded that. Dropping the guard
    /// releases too, without waiting. An open fenced transaction keeps the lock until it ends.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) if the lock was no longer held; a later holder is left
    /// alone (G8). [`Unavailable`](crate::ErrorKind::Unavailable) if it was held to the end but the
    /// database could not be told in time; the client keeps trying.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future still releases.
    pub async fn release(mut self) -> Result<()> {
        let held = self.check();
        // A grant that another guard of the same owner shares stays.
        let last_shares = self.grants.drain(..).filter_map(Arc::into_inner);
        let released = join_all(last_shares.map(Grant::release)).await;
        held.and(released.into_iter().collect())
    }

    /// One statement that fences a transaction, for drivers other than sqlx. Run it first in the
    /// transaction, on any database of the locks' server. It does what [`fence`](Self::fence) does,
    /// and raises error 30076 where that would fail. After any error from it, roll back: until then
    /// the connection cannot write.
    ///
    /// After a [local hand-off](crate::ClientBuilder::local_handoff), this waits until the database
    /// has deleted the claims ahead.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost), or [`Unsupported`](crate::ErrorKind::Unsupported) on the
    /// embedded store.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn fence_sql(&self) -> Result<String> {
        let claims: Vec<_> = self.tokens().collect();
        let statement = self.client.fence_statement(&claims)?;
        if self.client.driver.profile.handoff {
            self.step(Step::Settled, Duration::ZERO).await;
        }
        self.check().map(|()| statement)
    }

    /// Whoever knows a token can fence with it unseen, and only the server can wait for that (G4).
    pub(crate) fn forbid_handoff(&self) {
        if self.client.driver.profile.handoff {
            self.grants.iter().for_each(|grant| grant.forbid_handoff());
        }
    }

    /// Runs `work`, which a loss cancels, and releases.
    pub(crate) async fn run<T>(self, work: impl AsyncFnOnce(&Self) -> T) -> Result<T> {
        let value = match select(pin!(self.lost()), pin!(work(&self))).await {
            Either::Left((loss, _)) => {
                return Err(self.check().err().unwrap_or_else(|| Error::lost(loss)));
            }
            Either::Right((value, _)) => value,
        };
        self.end_work().await.map(|()| value)
    }

    /// Only a loss is an error: the work was done under the lock, and a release that has failed
    /// goes on in the background.
    pub(crate) async fn end_work(self) -> Result<()> {
        match self.release().await {
            Err(error) if error.kind() == ErrorKind::Lost => Err(error),
            _ => Ok(()),
        }
    }

    async fn change_min_hold(&self, hold: Duration) -> Result<()> {
        self.check()?;
        let patience = pin!(self.client.driver.inbox.sleep(PATIENCE));
        let changing = pin!(self.step(Step::Kept, hold));
        let first = select(changing, patience).await;
        self.check()?;
        match first {
            Either::Left(_) => Ok(()),
            Either::Right(_) => Err(Error::unavailable(
                "the minimum hold is not changed yet; end the lock's fenced transaction first, and check the database",
            )),
        }
    }

    async fn step(&self, step: Step, hold: Duration) {
        let start = |grant: &Arc<Grant>| self.client.driver.inbox.step(grant.id(), step, hold);
        join_all(self.grants.iter().map(start)).await;
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tokens: Vec<_> = self.tokens().collect();
        (f.debug_struct("Guard").field("tokens", &tokens)).finish_non_exhaustive()
    }
}
