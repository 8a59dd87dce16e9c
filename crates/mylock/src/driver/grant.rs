//! The caller's end of one request: dropping it, at any moment, takes the claims away (G7).

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

use super::trust::Fate;
use super::{Command, Inbox};
use crate::application::telemetry::{event, measure};
use crate::application::wake;
use crate::clock;
use crate::error::{Error, Loss, Result};
use crate::proto::rule::Limit;
use crate::proto::{Ending, Name, Request, RequestId, Step, Time, Token, Wait};

#[derive(Debug)]
struct Releaser {
    id: RequestId,
    /// Whether a caller has been given the lock. If not, nothing may keep it.
    had: bool,
    /// How the run has ended, and its exit code, as far as the holder has said.
    said: Mutex<(Option<Ending>, Option<i32>)>,
    /// `None` once there is nothing left to release.
    inbox: Option<Inbox>,
}

impl Releaser {
    fn said(&self) -> MutexGuard<'_, (Option<Ending>, Option<i32>)> {
        self.said.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn release(&mut self, unless_said: Ending, outcome: Option<oneshot::Sender<Result<()>>>) {
        if let Some(inbox) = self.inbox.take() {
            let (ending, exit_code) = *self.said();
            let verdict = (ending.unwrap_or(unless_said), exit_code);
            inbox.send(Command::Release(
                self.id,
                self.had.then_some(verdict),
                outcome,
            ));
        }
    }
}

impl Drop for Releaser {
    fn drop(&mut self) {
        self.release(Ending::Failed, None);
    }
}

/// A granted request.
#[derive(Debug)]
pub(crate) struct Grant {
    releaser: Releaser,
    names: Arc<[Name]>,
    pub limit: Limit,
    tokens: Vec<Token>,
    is_handoff_forbidden: AtomicBool,
    fate: Arc<Fate>,
    since: Time,
}

impl Grant {
    pub(super) async fn request(
        inbox: &Inbox,
        id: RequestId,
        request: Request,
        wait: Wait,
    ) -> Result<Option<Arc<Self>>> {
        let (names, limit, asked) = (request.names.clone(), request.limit, clock::now());
        let mut releaser = Releaser {
            id,
            had: false,
            said: Mutex::default(),
            inbox: Some(inbox.clone()),
        };
        let (sender, receiver) = wake::channel();
        inbox.send(Command::Request(id, request, wait, sender));
        let decision = receiver.await.unwrap_or_else(|_| Err(Error::closed()));

        let since = clock::now();
        let outcome = match &decision {
            Ok(Some(_)) => "granted",
            Ok(None) => "busy",
            Err(_) => "error",
        };
        let waited = since.saturating_sub(asked);
        measure(move || {
            metrics::histogram!("mylock_wait_seconds", "outcome" => outcome).record(waited)
        });
        Ok(decision?.map(|(tokens, fate)| {
            releaser.had = fate.check().is_ok();
            let (name, token) = (names.first().cloned(), tokens.first().copied());
            event!(INFO, name = ?name.unwrap_or_default(), token, "granted");
            Arc::new(Self {
                releaser,
                names,
                limit,
                tokens,
                is_handoff_forbidden: AtomicBool::new(false),
                fate,
                since,
            })
        }))
    }

    /// Fails if it was lost before its caller had it.
    pub fn check_arrival(&self) -> Result<()> {
        if self.releaser.had {
            Ok(())
        } else {
            self.check().map(drop)
        }
    }

    pub fn id(&self) -> RequestId {
        self.releaser.id
    }

    pub fn claims(&self) -> impl Iterator<Item = (&Name, Token)> {
        self.names.iter().zip(self.tokens.iter().copied())
    }

    /// Has it treated as fenced. The release needs `self`, and so reaches the thread after this.
    pub fn forbid_handoff(&self) {
        if !self.is_handoff_forbidden.swap(true, Ordering::Relaxed)
            && let Some(inbox) = &self.releaser.inbox
        {
            drop(inbox.step(self.id(), Step::Settled, Duration::ZERO));
        }
    }

    /// What is left of trust.
    pub fn check(&self) -> Result<Duration> {
        let breakage = || self.fate.breakage.get().cloned().flatten();
        (self.fate.check()).map_err(|loss| Error::lost(loss).with_breakage(breakage()))
    }

    pub fn set_ending(&self, ending: Ending) {
        self.releaser.said().0 = Some(ending);
    }

    pub fn set_exit_code(&self, code: i32) {
        self.releaser.said().1 = Some(code);
    }

    pub fn failure_within(&self, span: Duration) -> Option<Error> {
        self.fate.trust.failure_within(span)
    }

    pub async fn lost(&self) -> Loss {
        self.fate.lost().await
    }

    /// Sends the release now. The future says whether the lock was still held (G8).
    pub fn release(mut self) -> impl Future<Output = Result<()>> {
        let (sender, receiver) = wake::channel();
        let held = self.check();
        self.releaser
            .release(Ending::Ok, held.is_ok().then_some(sender));
        async move {
            held?;
            (receiver.await).unwrap_or_else(|_| Err(Error::lost(Loss::Closed)))
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        let name = self.names.first().cloned();
        let held = clock::now().saturating_sub(self.since);
        measure(move || metrics::histogram!("mylock_hold_seconds").record(held));
        event!(INFO, name = ?name.unwrap_or_default(), "released");
    }
}
