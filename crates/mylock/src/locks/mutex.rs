use std::marker::PhantomData;

use super::spec::LockSpec;
use crate::client::Client;
use crate::error::Result;
use crate::guard::Guard;
use crate::proto::rule::Limit;

/// A lock with one holder at a time. It is not re-entrant, unless it comes from an
/// [`Owner`](crate::Owner), which `By` then borrows.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let invoice = client.mutex("invoice/42");
/// let guard = invoice.lock().await?;
/// assert!(invoice.try_lock().await?.is_none());
/// guard.release().await?;
/// assert_eq!(invoice.run(async |_guard| 6 * 7).await?, 42);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this takes no lock until it is asked to"]
pub struct Mutex<By = Client> {
    pub(super) spec: LockSpec,
    pub(super) by: PhantomData<By>,
}

impl Client {
    /// The mutex of this name: 1 to 512 bytes, compared exactly (G9).
    pub fn mutex(&self, name: impl Into<String>) -> Mutex {
        Mutex {
            spec: LockSpec::new(self, [name], Limit::EXCLUSIVE),
            by: PhantomData,
        }
    }
}

impl<By> Mutex<By> {
    min_hold!();
    ways_to_lock!("the lock": lock, try_lock, try_lock_for; |mutex| mutex.spec);

    /// Waits for the lock, runs `work`, and releases. If the lock is lost, `work` is cancelled.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock), and [`Lost`](crate::ErrorKind::Lost) if the lock was lost
    /// before `work` had ended.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future cancels `work`, and then releases.
    pub async fn run<T>(&self, work: impl AsyncFnOnce(&Guard) -> T) -> Result<T> {
        self.spec.run(work).await
    }
}
