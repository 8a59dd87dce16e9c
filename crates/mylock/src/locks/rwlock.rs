use std::marker::PhantomData;

use super::spec::LockSpec;
use crate::client::Client;
use crate::proto::rule::Limit;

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
#[derive(Clone, Debug)]
#[must_use = "this takes no lock until it is asked to"]
pub struct RwLock<By = Client> {
    pub(super) spec: LockSpec,
    pub(super) by: PhantomData<By>,
}

impl Client {
    /// The read-write lock of this name.
    pub fn rwlock(&self, name: impl Into<String>) -> RwLock {
        RwLock {
            spec: LockSpec::new(self, [name], Limit::EXCLUSIVE),
            by: PhantomData,
        }
    }
}

impl<By> RwLock<By> {
    min_hold!();
    ways_to_lock!("a read lock": read, try_read, try_read_for; |lock| lock.spec.with_limit(Limit::SHARED));
    ways_to_lock!("the write lock": write, try_write, try_write_for; |lock| lock.spec);
}
