//! The background thread, which owns a client's connections and timers.
//!
//! It has its own small runtime, so a blocked or finished application runtime stops neither
//! renewal nor release. Callers only put commands in its inbox.

mod advisory;
mod crowd;
mod event_loop;
mod grant;
mod link;
mod spares;
mod trust;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

pub(crate) use advisory::AdvisoryHold;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
pub(crate) use grant::Grant;
use grant::Granted;
pub(crate) use link::Link;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::application::{telemetry, wake};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::proto::{Request, RequestId, Wait};

/// How long dropping the last handle waits for the releases, the log and the metrics to go out.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Options {
    pub config: Config,
    /// `None` for the default.
    pub ttl: Option<Duration>,
    pub holder: String,
    pub handoff: bool,
}

/// What a client learns when it first connects.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub ttl: Duration,
    pub holder: String,
    pub handoff: bool,
    /// `None` on the embedded store.
    pub database: Option<String>,
    pub galera: bool,
}

type Task = Box<dyn for<'a> FnOnce(&'a Link) -> LocalBoxFuture<'a, ()> + Send>;

enum Command {
    Request(
        RequestId,
        Request,
        Wait,
        oneshot::Sender<Result<Option<Granted>>>,
    ),
    Release(RequestId, Option<oneshot::Sender<Result<()>>>),
    Fence(RequestId, oneshot::Sender<()>),
    Unpin(RequestId, oneshot::Sender<()>),
    /// It must end soon once the link is closing.
    Run(Task),
    Close(Option<oneshot::Sender<Result<()>>>),
}

/// The way to the thread. Unlike a [`Driver`], it does not keep the thread running.
#[derive(Clone, Debug)]
pub(crate) struct Inbox(UnboundedSender<Command>);

impl Inbox {
    /// A command that comes after the end is dropped, and its caller sees its channel close.
    fn send(&self, command: Command) {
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

    /// Says that the transaction which fenced `id` has ended, or is about to. The future waits
    /// until the claims are gone, if they have been released.
    pub fn unpin(&self, id: RequestId) -> impl Future<Output = ()> + use<> {
        let (sender, receiver) = wake::channel();
        self.send(Command::Unpin(id, sender));
        receiver.map(drop)
    }

    /// A timer that needs nothing of the caller's runtime.
    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        self.run(async move |link| link.until_closed(tokio::time::sleep(duration)).await)
            .await
    }
}

/// Keeps the thread running.
#[derive(Debug)]
pub(crate) struct Driver {
    pub inbox: Inbox,
    pub profile: Profile,
    next_id: AtomicU64,
    /// Disconnects when the thread has ended.
    ended: Mutex<mpsc::Receiver<()>>,
}

impl Driver {
    pub async fn start(options: Options) -> Result<Self> {
        let (inbox, commands) = tokio::sync::mpsc::unbounded_channel();
        let (connected, profile) = wake::channel();
        let (running, ended) = mpsc::channel();
        spawn(async move || {
            let _running = running;
            match Link::connect(options).await {
                Ok(link) => {
                    _ = connected.send(Ok(link.profile.clone()));
                    event_loop::run(&link, commands).await;
                }
                Err(error) => _ = connected.send(Err(error)),
            }
        })?;
        let profile = profile.await.map_err(|_| thread_failed())??;
        Ok(Self {
            inbox: Inbox(inbox),
            profile,
            next_id: AtomicU64::new(1),
            ended: Mutex::new(ended),
        })
    }

    /// `None` for busy. Dropping the future withdraws the request (G7).
    pub async fn request(&self, request: Request, wait: Wait) -> Result<Option<Arc<Grant>>> {
        Grant::request(
            &self.inbox,
            self.next_id.fetch_add(1, Ordering::Relaxed),
            request,
            wait,
        )
        .await
    }

    pub async fn close(&self) -> Result<()> {
        let (sender, receiver) = wake::channel();
        self.inbox.send(Command::Close(Some(sender)));
        // If the thread has ended, someone else has closed the client already.
        receiver.await.unwrap_or(Ok(()))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let deadline = Instant::now() + LINGER;
        self.inbox.send(Command::Close(None));
        _ = self
            .ended
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .recv_timeout(LINGER);
        telemetry::flush(deadline);
    }
}

/// Runs `task` on a thread and a runtime of its own, for work that needs no client.
pub(crate) async fn run_alone<T: Send + 'static>(
    task: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = wake::channel();
    spawn(async move || _ = sender.send(link::unless_it_panics(task()).await))?;
    receiver.await.map_err(|_| thread_failed())?
}

fn spawn(main: impl AsyncFnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new()
        .name("mylock".into())
        .spawn(move || {
            if let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
            {
                runtime.block_on(telemetry::silenced(main()));
                // A name lookup that hangs must not keep the thread.
                runtime.shutdown_background();
            }
        });
    thread.map(drop).map_err(|_| thread_failed())
}

fn thread_failed() -> Error {
    Error::unavailable(
        "mylock's background thread could not run; check the limits on threads and open files",
    )
}
