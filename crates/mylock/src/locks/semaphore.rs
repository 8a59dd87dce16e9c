use super::spec::LockSpec;
use crate::client::Client;
use crate::guard::Guard;
use crate::proto::rule::Limit;

kind_of_lock! {
    /// A lock with up to a number of holders. Callers that disagree on the number each get their own
    /// promise: while one holds, there are no more holders than it asked for.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// let exports = client.semaphore("exports", 2);
    /// let _permits = (exports.acquire().await?, exports.acquire().await?);
    /// assert!(exports.try_acquire().await?.is_none());
    /// # Ok(()) }
    /// ```
    pub struct Semaphore;
}

impl Client {
    /// The semaphore of this name, for at most `limit` holders at once. `limit` is at least 1.
    pub fn semaphore(&self, name: impl Into<String>, limit: u32) -> Semaphore {
        Semaphore::new(LockSpec::new(self, [name], Limit::new(Some(limit))))
    }
}

impl<By> Semaphore<By> {
    ways_to_lock!("a permit": acquire, try_acquire, try_acquire_for -> Guard; |semaphore| semaphore.spec);
}
