use super::spec::LockSpec;
use crate::client::Client;
use crate::guard::Guard;
use crate::proto::rule::Limit;

kind_of_lock! {
    /// A lock with many readers or one writer. A waiting writer is never passed by later readers.
    ///
    /// Its write lock is the [`Mutex`](crate::Mutex) of the same name.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// let catalog = client.rwlock("catalog");
    /// let _readers = (catalog.read().await?, catalog.read().await?);
    /// assert!(catalog.try_write().await?.is_none());
    /// # Ok(()) }
    /// ```
    pub struct RwLock;
}

impl Client {
    /// The read-write lock of this name.
    pub fn rwlock(&self, name: impl Into<String>) -> RwLock {
        RwLock::new(LockSpec::new(self, [name], Limit::EXCLUSIVE))
    }
}

impl<By> RwLock<By> {
    ways_to_lock!("a read lock": read, try_read, try_read_for -> Guard; |lock| lock.spec.clone().with_limit(Limit::SHARED));
    ways_to_lock!("the write lock": write, try_write, try_write_for -> Guard; |lock| lock.spec);
}
