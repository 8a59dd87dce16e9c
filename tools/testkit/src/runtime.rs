//! The runtimes that tests and the kit's background work run on.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Proxies and clean-up run here, so that a test which blocks its own runtime stops neither.
pub(crate) static BACKGROUND: LazyLock<Runtime> = LazyLock::new(runtime);

/// Runs `future` on a multi-threaded runtime of its own, as the test macros do.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

fn runtime() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("start a runtime")
}
