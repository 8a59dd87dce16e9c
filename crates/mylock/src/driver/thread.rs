//! Starts and ends the background thread.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::link::{self, Profile};
use super::{Command, Grant, Inbox, Link, Options, event_loop};
use crate::application::{telemetry, wake};
use crate::error::{Error, Result};
use crate::proto::{Request, Wait};

/// How long dropping the last handle waits for the releases, the log and the metrics to go out.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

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
            wake::meet_tokio().await;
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
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        Grant::request(&self.inbox, id, request, wait).await
    }

    pub fn close_lease_when_empty(&self) {
        self.inbox.send(Command::CloseWhenEmpty);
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
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        self.inbox.send(Command::Close(None));
        let ended = self.ended.get_mut().unwrap_or_else(PoisonError::into_inner);
        _ = ended.recv_timeout(CLOSE_TIMEOUT);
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
    let run = move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        if let Ok(runtime) = builder.enable_all().build() {
            runtime.block_on(telemetry::silenced(main()));
            // A name lookup that hangs must not keep the thread.
            runtime.shutdown_background();
        }
    };
    let thread = std::thread::Builder::new().name("mylock".into()).spawn(run);
    thread.map(drop).map_err(|_| thread_failed())
}

fn thread_failed() -> Error {
    Error::unavailable(
        "mylock's background thread could not run; check the limits on threads and open files",
    )
}
