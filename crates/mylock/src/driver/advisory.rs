//! Takes a `GET_LOCK` on a connection of its own, and watches that connection while it is held.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::link::{pause_after, within};
use super::trust::{Fate, Trust};
use super::{Inbox, Link};
use crate::application::telemetry::event;
use crate::application::wake;
use crate::clock;
use crate::error::{Error, Loss, Result};
use crate::proto::{PATIENCE, Wait};
use crate::store::mysql::Server;

const PING_EVERY: Duration = Duration::from_millis(250);
/// A longer wait is made in pieces, so that a server that has vanished is noticed.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// For the last fraction of a second, which MySQL cannot wait for.
const POLL_EVERY: Duration = Duration::from_millis(10);

/// A held `GET_LOCK`. Dropping it releases.
#[derive(Debug)]
pub(crate) struct AdvisoryHold {
    fate: Arc<Fate>,
    release: oneshot::Sender<oneshot::Sender<bool>>,
}

impl AdvisoryHold {
    /// `name` is what the server is given.
    pub async fn request(inbox: &Inbox, name: String, wait: Wait) -> Result<Option<Self>> {
        let (mut decision, receiver) = wake::channel();
        drop(inbox.run(async move |link| {
            let taken = tokio::select! {
                // Closing the connection withdraws the request.
                () = decision.closed() => return Ok(()),
                taken = link.until_closed(take(link, &name, wait)) => taken?,
            };
            match taken {
                Ok(Some((server, trust))) => {
                    let (release, released) = oneshot::channel();
                    let own = Fate::new(Arc::new(trust), Loss::Disconnected);
                    let fate = own.clone();
                    _ = decision.send(Ok(Some(Self { fate, release })));
                    hold(link, server, &name, &own, released).await;
                }
                other => _ = decision.send(other.map(|_| None)),
            }
            Ok(())
        }));
        receiver.await.unwrap_or_else(|_| Err(Error::closed()))
    }

    pub fn check(&self) -> Result<()> {
        self.fate.check().map(drop).map_err(Error::lost)
    }

    pub async fn lost(&self) -> Loss {
        self.fate.lost().await
    }

    pub async fn release(self) -> Result<()> {
        self.check()?;
        let (sender, receiver) = wake::channel();
        _ = self.release.send(sender);
        if receiver.await == Ok(true) {
            Ok(())
        } else {
            Err(Error::lost(self.fate.lose(Loss::Disconnected)))
        }
    }
}

async fn take(link: &Link, name: &str, wait: Wait) -> Result<Option<(Server, Trust)>> {
    let left = || match wait {
        Wait::Never => Duration::ZERO,
        Wait::Until(deadline) => deadline.saturating_sub(clock::now()),
        Wait::Forever => Duration::MAX,
    };
    let mut failures = 0;
    loop {
        let error = match take_once(link, name, left).await {
            Err(error) if error.is_transient() && !left().is_zero() => error,
            result => return result,
        };
        failures += 1;
        sleep(pause_after(&error, failures).min(left())).await;
    }
}

async fn take_once(
    link: &Link,
    name: &str,
    left: impl Fn() -> Duration,
) -> Result<Option<(Server, Trust)>> {
    let mut server = link.connect_apart().await?;
    within(PATIENCE, server.prepare_for_advisory()).await?;
    loop {
        let piece = left().min(LONGEST_WAIT);
        let taking = server.advisory_take(name, piece.as_secs() as u32);
        if within(piece + PATIENCE, taking).await? {
            // The grant may have come at any moment of the wait, so trust starts from a fresh check.
            let trust = Trust::new(clock::now() + PATIENCE);
            if within(PATIENCE, server.advisory_is_held(name)).await? {
                return Ok(Some((server, trust)));
            }
        } else if piece.is_zero() {
            server.close().await;
            return Ok(None);
        }
        sleep(left().min(POLL_EVERY)).await;
    }
}

async fn hold(
    link: &Link,
    mut server: Server,
    name: &str,
    fate: &Fate,
    mut released: oneshot::Receiver<oneshot::Sender<bool>>,
) {
    let caller = loop {
        match link.until_closed(timeout(PING_EVERY, &mut released)).await {
            Ok(Ok(caller)) => break caller.ok(),
            Ok(Err(_)) => {}
            Err(_) => {
                fate.lose(Loss::Closed);
                break None;
            }
        }
        let sent = clock::now();
        let is_held = within(fate.trust.left(), server.advisory_is_held(name)).await;
        if !(is_held.unwrap_or(false) && fate.trust.extend(sent + PATIENCE)) {
            // Not inside the macro, which evaluates nothing when nobody listens.
            let loss = fate.lose(Loss::Disconnected);
            event!(WARN, "{}", Error::lost(loss));
            return;
        }
    };
    let Ok(was_held) = within(PATIENCE, server.advisory_release(name)).await else {
        return;
    };
    _ = caller.map(|caller| caller.send(was_held));
    server.close().await;
}
