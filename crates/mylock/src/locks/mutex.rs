use super::spec::LockSpec;
use crate::client::Client;
use crate::guard::Guard;
use crate::proto::rule::Limit;

kind_of_lock! {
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
    pub struct Mutex;
}

impl Client {
    /// The mutex of this name: 1 to 512 bytes, compared exactly (G9).
    pub fn mutex(&self, name: impl Into<String>) -> Mutex {
        Mutex::new(LockSpec::new(self, [name], Limit::EXCLUSIVE))
    }
}

impl<By> Mutex<By> {
    ways_to_lock!("the lock": lock, try_lock, try_lock_for -> Guard; |mutex| mutex.spec);
    run_under_lock!();
}
