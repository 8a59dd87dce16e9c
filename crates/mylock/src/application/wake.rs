//! Wakes the application's tasks from threads that have nothing else to do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::{Context, Poll, RawWakerVTable, Wake, Waker};

use futures_util::FutureExt;
use futures_util::task::AtomicWaker;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// Only for its blocking threads, which start when all others are busy and end when idle.
type Pool = LazyLock<Option<Runtime>>;

static ANSWERS: Pool = LazyLock::new(|| pool(4));
/// Apart and large, so that no other task's waker stands before the news of a loss.
static LOSSES: Pool = LazyLock::new(|| pool(512));

/// Waking a task of Tokio's only queues it. That runs none of the application's code, and needs no pool.
static TOKIO_TASK: OnceLock<&'static RawWakerVTable> = OnceLock::new();

/// Notes what the wakers of Tokio's tasks look like.
pub(crate) async fn meet_tokio() {
    let vtable = std::future::poll_fn(|context| Poll::Ready(context.waker().vtable()));
    if let Ok(vtable) = tokio::spawn(vtable).await {
        _ = TOKIO_TASK.set(vtable);
    }
}

fn pool(threads: usize) -> Option<Runtime> {
    Builder::new_current_thread()
        .thread_name("mylock-wake")
        .max_blocking_threads(threads)
        .build()
        .ok()
}

/// A future whose own wakers only hand the task's waker to a pool.
pub(crate) struct Relayed<F> {
    future: F,
    relay: Arc<Relay>,
}

struct Relay {
    task: AtomicWaker,
    pool: &'static Pool,
}

/// A channel from the background thread to a caller.
pub(crate) fn channel<T>() -> (oneshot::Sender<T>, Relayed<oneshot::Receiver<T>>) {
    let (sender, receiver) = oneshot::channel();
    (sender, Relayed::new(receiver, &ANSWERS))
}

/// Relays a wait for the loss of a lock.
pub(crate) fn on_loss<F>(future: F) -> Relayed<F> {
    Relayed::new(future, &LOSSES)
}

impl<F> Relayed<F> {
    fn new(future: F, pool: &'static Pool) -> Self {
        let task = AtomicWaker::new();
        let relay = Arc::new(Relay { task, pool });
        Self { future, relay }
    }
}

impl<F: Future + Unpin> Future for Relayed<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        if (TOKIO_TASK.get()).is_some_and(|it| std::ptr::eq(*it, context.waker().vtable())) {
            return self.future.poll_unpin(context);
        }
        self.relay.task.register(context.waker());
        let waker = Waker::from(self.relay.clone());
        self.future.poll_unpin(&mut Context::from_waker(&waker))
    }
}

impl<F> Drop for Relayed<F> {
    /// A waker's destructor can drop its whole task, so that must not be left to the sender.
    fn drop(&mut self) {
        self.relay.task.take();
    }
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let relay = self.clone();
        let spawn = |pool: &Runtime| {
            // It panics if the system refuses the pool its first thread.
            catch_unwind(AssertUnwindSafe(|| {
                pool.spawn_blocking(move || relay.task.wake())
            }))
            .ok()
        };
        if self.pool.as_ref().and_then(spawn).is_none() {
            self.task.wake();
        }
    }
}
