use std::marker::PhantomData;

use super::spec::LockSpec;
use crate::client::Client;
use crate::error::Result;
use crate::guard::Guard;
use crate::proto::rule::Limit;

/// Several names at once: all or none, with a token for each and one fence for all.
///
/// A request joins all its queues in one transaction, so such requests cannot deadlock each other,
/// in whatever order they give their names.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let guard = client.multi(["account/1", "account/2"]).lock().await?;
/// assert!(guard.token_of("account/2").is_some());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this takes no lock until it is asked to"]
pub struct Multi<By = Client> {
    pub(super) spec: LockSpec,
    pub(super) by: PhantomData<By>,
}

impl Client {
    /// The lock on all of `names`: from 1 to [`MAX_NAMES`](crate::MAX_NAMES) of them, once
    /// duplicates are merged.
    pub fn multi(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Multi {
        Multi {
            spec: LockSpec::new(self, names, Limit::EXCLUSIVE),
            by: PhantomData,
        }
    }
}

impl<By> Multi<By> {
    /// Takes each name as a reader of its [`RwLock`](crate::RwLock).
    pub fn shared(mut self) -> Self {
        self.spec.limit = Limit::SHARED;
        self
    }

    /// Takes each name as a [`Semaphore`](crate::Semaphore) of `limit` holders.
    pub fn limit(mut self, limit: u32) -> Self {
        self.spec.limit = Limit::new(Some(limit));
        self
    }

    min_hold!();
    ways_to_lock!("all the names": lock, try_lock, try_lock_for; |multi| multi.spec);

    /// As [`Mutex::run`](crate::Mutex::run), for all the names.
    ///
    /// # Errors
    ///
    /// As for [`Mutex::run`](crate::Mutex::run).
    ///
    /// # Cancel safety
    ///
    /// Dropping the future cancels `work`, and then releases.
    pub async fn run<T>(&self, work: impl AsyncFnOnce(&Guard) -> T) -> Result<T> {
        self.spec.run(work).await
    }
}
