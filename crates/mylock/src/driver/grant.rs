//! The caller's end of one request: dropping it, at any moment, takes the claims away (G7).

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::trust::{Fate, Trust};
use super::{Command, Inbox};
use crate::application::telemetry::{event, measure};
use crate::application::wake;
use crate::clock;
use crate::error::{Error, Loss, Result};
use crate::proto::rule::Limit;
use crate::proto::{Name, Request, RequestId, Ticket, Time, Wait};

#[derive(Debug)]
pub(super) struct Granted {
    pub tickets: Vec<Ticket>,
    pub trust: Arc<Trust>,
    pub fate: Arc<Fate>,
}

#[derive(Debug)]
struct Stake {
    id: RequestId,
    /// `None` once there is nothing left to release.
    inbox: Option<Inbox>,
}

impl Stake {
    fn release(&mut self, outcome: Option<oneshot::Sender<Result<()>>>) {
        if let Some(inbox) = self.inbox.take() {
            inbox.send(Command::Release(self.id, outcome));
        }
    }
}

impl Drop for Stake {
    fn drop(&mut self) {
        self.release(None);
    }
}

/// A granted request.
#[derive(Debug)]
pub(crate) struct Grant {
    stake: Stake,
    names: Arc<[Name]>,
    pub limit: Limit,
    granted: Granted,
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
        let stake = Stake {
            id,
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
        Ok(decision?.map(|granted| {
            let (name, token) = (names.first().cloned(), granted.tickets.first().copied());
            event!(INFO, name = ?name.unwrap_or_default(), token, "granted");
            Arc::new(Self {
                stake,
                names,
                limit,
                granted,
                since,
            })
        }))
    }

    pub fn id(&self) -> RequestId {
        self.stake.id
    }

    pub fn claims(&self) -> impl Iterator<Item = (&Name, Ticket)> {
        self.names.iter().zip(self.granted.tickets.iter().copied())
    }

    /// What is left of trust.
    pub fn check(&self) -> Result<Duration> {
        self.granted
            .fate
            .check(&self.granted.trust, Loss::Expired)
            .map_err(Error::lost)
    }

    pub fn failure_within(&self, span: Duration) -> Option<Error> {
        self.granted.trust.failure_within(span)
    }

    pub async fn lost(&self) -> Loss {
        self.granted
            .fate
            .lost(&self.granted.trust, Loss::Expired)
            .await
    }

    /// Rules out a hand-off from this grant, and waits for the deletes that one to it skipped.
    pub async fn settle(&self) {
        let (sender, receiver) = wake::channel();
        if let Some(inbox) = &self.stake.inbox {
            inbox.send(Command::Fence(self.stake.id, sender));
            // If the thread has gone, the check that follows says so.
            _ = receiver.await;
        }
    }

    /// Sends the release now. The future says whether the lock was still held (G8).
    pub fn release(mut self) -> impl Future<Output = Result<()>> {
        let (sender, receiver) = wake::channel();
        let held = self.check();
        self.stake.release(held.is_ok().then_some(sender));
        async move {
            held?;
            receiver
                .await
                .unwrap_or_else(|_| Err(Error::lost(Loss::Closed)))
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        let (name, held) = (
            self.names.first().cloned(),
            clock::now().saturating_sub(self.since),
        );
        measure(move || metrics::histogram!("mylock_hold_seconds").record(held));
        event!(INFO, name = ?name.unwrap_or_default(), "released");
    }
}
