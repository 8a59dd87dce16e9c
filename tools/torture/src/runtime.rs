//! The runtime of a run, or of a worker.

use anyhow::Result;
use tokio::runtime::Builder;
use tokio::task::LocalSet;

/// Runs `future`, and the tasks that it spawns, on this thread.
pub fn block_on(future: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let outcome = LocalSet::new().block_on(&runtime, future);
    // A read of the standard input cannot be cancelled.
    runtime.shutdown_background();
    outcome
}
