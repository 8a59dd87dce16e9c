//! The connections that block in `mylock_wait`. They only make waking faster, so any trouble with
//! one is simply a reason to poll.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::timeout;

use super::Link;
use super::link::within;
use crate::proto::call::{News, Target};
use crate::proto::{Engine, LeaseId, Time};
use crate::store::mysql::Server;

const IDLE_FOR: Duration = Duration::from_secs(5);
const AFTER_TROUBLE: Duration = Duration::from_secs(2);
/// The procedure waits for a second.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct WaitConnections {
    /// With when each is to be closed, soonest first.
    idle: Vec<(Server, Time)>,
    busy: usize,
    opening: bool,
    /// No new one is opened before this.
    resting_until: Time,
    /// None is used or kept before this.
    unwanted_until: Time,
    /// When the first of those that are there now was opened.
    since: Time,
}

/// A connection that has been opened or has waited, unless it failed; and a wait's claim and rows.
type Back = (Option<Server>, Option<((LeaseId, Target), Vec<News>)>);

impl WaitConnections {
    /// Starts a wait that `engine` wants, or opens a connection for one. A login can take longer than
    /// many turns of a queue, so the waiter goes on polling meanwhile.
    pub fn start_next<'a>(
        &mut self,
        link: &'a Link,
        engine: &mut Engine,
        now: Time,
    ) -> Option<LocalBoxFuture<'a, Back>> {
        if now < self.unwanted_until || !engine.wants_to_wait() {
            return None;
        }
        let host = link.host.get();
        self.idle.retain(|(server, _)| server.session.host == host);
        let work = if !self.idle.is_empty() {
            let wanted = engine.next_wait(now)?;
            wait(self.idle.pop()?.0, wanted).boxed_local()
        } else if !self.opening
            && self.busy < link.most_wait_connections()
            && now >= self.resting_until
        {
            self.opening = true;
            if self.busy == 0 {
                self.since = now;
            }
            open(link).map(|server| (server, None)).boxed_local()
        } else {
            return None;
        };
        self.busy += 1;
        Some(work)
    }

    pub fn take_back(&mut self, (server, waited): Back, engine: &mut Engine, now: Time) {
        self.busy -= 1;
        match waited {
            Some((claim, rows)) => engine.on_waited(&claim, &rows, now),
            None => self.opening = false,
        }
        match server {
            Some(server) if now < self.unwanted_until => self.idle.push((server, Time::ZERO)),
            Some(server) => self.idle.push((server, now + IDLE_FOR)),
            None => self.resting_until = now + AFTER_TROUBLE,
        }
    }

    /// Whether there are any, and the server has had time to fill since.
    pub fn are_settled(&self, now: Time) -> bool {
        self.busy + self.idle.len() > 0 && now >= self.since + AFTER_TROUBLE
    }

    /// Closes each as soon as it is idle, and opens none before `until`.
    pub fn give_way(&mut self, until: Time) {
        self.unwanted_until = until;
        for (_, close_at) in &mut self.idle {
            *close_at = Time::ZERO;
        }
    }

    /// When the oldest idle one is due to be closed.
    pub fn close_at(&self) -> Option<Time> {
        self.idle.first().map(|(_, close_at)| *close_at)
    }

    pub fn take_unused(&mut self, now: Time) -> Option<Server> {
        (self.close_at()? <= now).then(|| self.idle.remove(0).0)
    }
}

async fn wait(mut server: Server, claim: (LeaseId, Target)) -> Back {
    match within(DEADLINE, server.wait(&claim.1)).await {
        Ok(rows) => (Some(server), Some((claim, rows))),
        Err(_) => (None, Some((claim, Vec::new()))),
    }
}

/// A crowded server's connections are left to those who need them.
async fn open(link: &Link) -> Option<Server> {
    let mut server = link.connect_beside().await?;
    if within(DEADLINE, server.is_crowded()).await.ok()? {
        _ = timeout(DEADLINE, server.close()).await;
        return None;
    }
    Some(server)
}
