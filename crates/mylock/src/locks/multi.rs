use super::spec::LockSpec;
use crate::client::Client;
use crate::guard::Guard;
use crate::proto::rule::Limit;

kind_of_lock! {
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
    pub struct Multi;
}

impl Client {
    /// The lock on all of `names`: from 1 to [`MAX_NAMES`](crate::MAX_NAMES) of them, once
    /// duplicates are merged.
    pub fn multi(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Multi {
        Multi::new(LockSpec::new(self, names, Limit::EXCLUSIVE))
    }
}

impl<By> Multi<By> {
    /// Takes each name as a reader of its [`RwLock`](crate::RwLock).
    pub fn shared(self) -> Self {
        Self::new(self.spec.with_limit(Limit::SHARED))
    }

    /// Takes each name as a [`Semaphore`](crate::Semaphore) of `limit` holders.
    pub fn limit(self, limit: u32) -> Self {
        Self::new(self.spec.with_limit(Limit::new(Some(limit))))
    }

    ways_to_lock!("all the names": lock, try_lock, try_lock_for -> Guard; |multi| multi.spec);
    run_under_lock!();
}
