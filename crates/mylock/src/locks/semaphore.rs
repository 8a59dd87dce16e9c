use std::marker::PhantomData;

use super::spec::LockSpec;
use crate::client::Client;
use crate::proto::rule::Limit;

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
#[derive(Clone, Debug)]
#[must_use = "this takes no permit until it is asked to"]
pub struct Semaphore<By = Client> {
    pub(super) spec: LockSpec,
    pub(super) by: PhantomData<By>,
}

impl Client {
    /// The semaphore of this name, for at most `limit` holders at once. `limit` is at least 1.
    pub fn semaphore(&self, name: impl Into<String>, limit: u32) -> Semaphore {
        Semaphore {
            spec: LockSpec::new(self, [name], Limit::new(Some(limit))),
            by: PhantomData,
        }
    }
}

impl<By> Semaphore<By> {
    min_hold!();
    ways_to_lock!("a permit": acquire, try_acquire, try_acquire_for; |semaphore| semaphore.spec);
}
