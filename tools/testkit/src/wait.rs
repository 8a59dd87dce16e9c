//! Waiting for conditions.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

/// How long to wait for something that must happen, allowing for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Awaits `future`, and panics naming `what` if that takes longer than `limit`.
pub async fn within<T>(limit: Duration, what: &str, future: impl Future<Output = T>) -> T {
    match timeout(limit, future).await {
        Ok(output) => output,
        Err(_) => panic!("gave up after {limit:?} of waiting until {what}"),
    }
}

/// Polls until `condition` holds, and panics naming `what` after [`PATIENCE`].
pub async fn eventually(what: &str, condition: impl AsyncFnMut() -> bool) {
    eventually_within(PATIENCE, what, condition).await;
}

/// Polls until `condition` holds, and panics naming `what` after `limit`.
pub async fn eventually_within(
    limit: Duration,
    what: &str,
    mut condition: impl AsyncFnMut() -> bool,
) {
    within(limit, what, poll(async || condition().await.then_some(()))).await;
}

/// Polls until `probe` finds something, and panics naming `what` after [`PATIENCE`].
pub async fn eventually_some<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, what, poll(probe)).await
}

/// Paces a retry loop whose future must be `Send`, which an async closure's cannot be shown to be.
pub(crate) struct Retry {
    what: &'static str,
    started: Instant,
}

impl Retry {
    pub(crate) fn until(what: &'static str) -> Self {
        Self {
            what,
            started: Instant::now(),
        }
    }

    /// Waits a moment, or panics with `detail` once it has been too long.
    pub(crate) async fn pause(&self, detail: impl FnOnce() -> String) {
        let hopeful = self.started.elapsed() < 2 * PATIENCE;
        assert!(hopeful, "gave up waiting until {}\n{}", self.what, detail());
        sleep(2 * POLL_INTERVAL).await;
    }
}

async fn poll<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        sleep(POLL_INTERVAL).await;
    }
}
