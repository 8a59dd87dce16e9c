//! The client's part in a lock that ends with a transaction.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;

use crate::client::Client;
use crate::driver::Grant;
use crate::guard::Guard;
use crate::proto::{RequestId, Step};

/// After this, only the fence holds a transaction's lock, so that the end of its connection frees
/// it. Until then the guard does too, and its release wakes the next waiter at once.
const GUARDED_FOR: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Hold {
    grants: Arc<Mutex<Vec<Arc<Grant>>>>,
    requests: Vec<RequestId>,
    client: Client,
}

impl Hold {
    pub fn new(Guard { grants, client, .. }: Guard, guarded_throughout: bool) -> Self {
        let requests = grants.iter().map(|grant| grant.id()).collect();
        let grants = Arc::new(Mutex::new(grants));
        if !guarded_throughout {
            let grants = grants.clone();
            drop(client.driver.inbox.run(async move |link| {
                link.until_closed(tokio::time::sleep(GUARDED_FOR)).await?;
                release(&grants);
                Ok(())
            }));
        }
        Self {
            grants,
            requests,
            client,
        }
    }

    /// The transaction has ended, or is about to. The future waits until others can see that the
    /// lock is free (G8). It cannot fail: the fence held the lock, whatever became of the lease.
    pub fn end(&mut self) -> impl Future + use<> {
        release(&self.grants);
        let inbox = &self.client.driver.inbox;
        let unpin = |id| inbox.step(id, Step::Unpinned, Duration::ZERO);
        join_all(self.requests.drain(..).map(unpin).collect::<Vec<_>>())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        drop(self.end());
    }
}

/// Under the lock, so that whoever finds no grants knows that their releases have been sent.
fn release(grants: &Mutex<Vec<Arc<Grant>>>) {
    let mut grants = grants.lock().unwrap_or_else(PoisonError::into_inner);
    grants.clear();
}
