//! What callers send to the background thread.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot::Sender;

use super::Link;
use super::trust::Granted;
use crate::application::wake;
use crate::error::{Error, Result};
use crate::proto::{Request, RequestId, Step, Verdict, Wait};

type Task = Box<dyn for<'a> FnOnce(&'a Link) -> LocalBoxFuture<'a, ()> + Send>;

pub(super) enum Command {
    Request(RequestId, Request, Wait, Sender<Result<Option<Granted>>>),
    /// With a verdict if its caller ever had the lock.
    Release(RequestId, Option<Verdict>, Option<Sender<Result<()>>>),
    /// The duration is the minimum hold, for [`Step::Kept`].
    Step(RequestId, Step, Duration, Sender<()>),
    /// It must end soon once the link is closing.
    Run(Task),
    /// From now on, the release of the last claim closes the lease too.
    CloseWhenEmpty,
    Close(Option<Sender<Result<()>>>),
}

/// The way to the thread. Unlike a `Driver`, it does not keep the thread running.
#[derive(Clone, Debug)]
pub(crate) struct Inbox(pub(super) UnboundedSender<Command>);

impl Inbox {
    /// A command that comes after the end is dropped, and its caller sees its channel close.
    pub(super) fn send(&self, command: Command) {
        _ = self.0.send(command);
    }

    /// Runs `task` on the thread, to its end, whether or not the result is awaited.
    pub fn run<T, F>(&self, task: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&Link) -> Result<T> + Send + 'static,
    {
        let (sender, receiver) = wake::channel();
        self.send(Command::Run(Box::new(move |link| {
            async move { _ = sender.send(task(link).await) }.boxed_local()
        })));
        receiver.map(|result| result.unwrap_or_else(|_| Err(Error::closed())))
    }

    /// Starts a step of a granted request. The future waits until that is done, or cannot be.
    pub fn step(
        &self,
        id: RequestId,
        step: Step,
        hold: Duration,
    ) -> impl Future<Output = ()> + use<> {
        let (sender, receiver) = wake::channel();
        self.send(Command::Step(id, step, hold, sender));
        receiver.map(drop)
    }

    /// A timer that needs nothing of the caller's runtime.
    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        self.run(async move |link| link.until_closed(tokio::time::sleep(duration)).await)
            .await
    }
}
