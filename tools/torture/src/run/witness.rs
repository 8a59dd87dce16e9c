//! The run's own client. No fault strikes it or its traffic.

use std::rc::Rc;
use std::time::Duration;

use mylock::{ClaimState, Client};
use mylock_torture::check::PATIENCE;
use mylock_torture::history::{Event, Kind, Sighted, now};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::process::Process;
use super::stage::{Stage, WITNESS};
use crate::held::Held;
use crate::journal::{Journal, duration, exclusive};
use crate::worker::{AUDIT, seat};

const LOOK_INTERVAL: Duration = Duration::from_millis(400);
const PULSE_INTERVAL: Duration = Duration::from_millis(50);

impl Stage<'_> {
    /// Lists the claims and adds up the accounts, for ever.
    pub(super) async fn watch(&self) {
        loop {
            self.list().await;
            self.audit().await;
            sleep(LOOK_INTERVAL).await;
        }
    }

    /// Takes a lock of its own over and over, which shows when the servers are at its service.
    pub(super) async fn pulse(&self) {
        loop {
            take_turn(&self.journal, &self.client, "pulse/0").await;
            sleep(PULSE_INTERVAL).await;
        }
    }

    /// Stands in line behind a worker, to be granted its seat whenever it loses that or dies.
    pub(super) fn await_seat(&self, worker: &Process) {
        let (journal, client) = (Rc::clone(&self.journal), self.client.clone());
        let (seat, name) = (seat(&worker.name), Rc::downgrade(&worker.name));
        spawn_local(async move {
            // The name lives as long as the worker does.
            while name.strong_count() > 0 {
                sleep(LOOK_INTERVAL).await;
                take_turn(&journal, &client, &seat).await;
            }
        });
    }

    /// Watches until nothing is left but the seats and its own claims, or it is clear that more is.
    pub(super) async fn see_claims_go(&self) {
        let started = now();
        let is_expected =
            |claim: &Sighted| claim.holder == WITNESS || claim.name == seat(&claim.holder);
        while now() - started < PATIENCE {
            if self
                .list()
                .await
                .is_some_and(|claims| claims.iter().all(is_expected))
            {
                break;
            }
            sleep(LOOK_INTERVAL).await;
        }
        self.audit().await;
    }

    async fn list(&self) -> Option<Vec<Sighted>> {
        let sent = now();
        let claims = timeout(duration(PATIENCE), self.client.list(""))
            .await
            .ok()?
            .ok()?;
        let alive = claims
            .into_iter()
            .filter(|claim| claim.state != ClaimState::Expired);
        let claims: Vec<_> = alive
            .map(|claim| Sighted {
                name: claim.name,
                token: claim.token,
                holder: claim.holder,
            })
            .collect();
        self.journal.record(Event::Sight {
            sent,
            claims: claims.clone(),
        });
        Some(claims)
    }

    /// Every node must have the right sum at every moment, however far behind it is.
    async fn audit(&self) {
        for node in self.servers.nodes() {
            let rows = timeout(
                LOOK_INTERVAL,
                node.using(self.database.name()).try_rows(AUDIT),
            )
            .await;
            if let Ok(Ok(rows)) = rows
                && let Ok(money) = rows.concat().concat().parse()
            {
                self.journal.record(Event::Audit { money });
            }
        }
    }
}

/// Waits for the mutex `name` for as long as it takes, and lets it go.
async fn take_turn(journal: &Journal, client: &Client, name: &str) {
    let request = exclusive(&[name.to_owned()], Kind::Lease);
    let answer = async { client.mutex(name).lock().await.map(Some) };
    drop(Held::new(journal.ask(request, Duration::MAX, answer).await).await);
}
