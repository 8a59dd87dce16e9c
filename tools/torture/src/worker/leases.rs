//! The jobs that take lease locks.

use std::slice::from_ref;
use std::time::Duration;

use mylock::{ClaimState, Guard};
use mylock_torture::history::{Kind, Micros, Request, SECOND};
use tokio::time::sleep;

use super::Worker;
use super::dice::{Dice, Wait, answer};
use crate::journal::{Entry, Held, duration, exclusive};

/// Few enough for a queue on each.
pub(super) const MIXED_NAMES: usize = 6;
/// About as many as there are tasks for them, so that a name is often free and soon wanted.
const LONG_NAMES: usize = 32;
const OWNED_NAMES: usize = 5;
const MIN_HOLD: Micros = SECOND / 2;

type Granted<'a> = Option<(Entry<'a>, Guard)>;

impl Worker {
    async fn mutex(&self, name: String, wait: Wait) -> Granted<'_> {
        let request = exclusive(from_ref(&name), Kind::Lease);
        self.journal
            .ask(
                request,
                wait.patience(),
                answer!(self.client.mutex(name), wait),
            )
            .await
    }

    /// Fills batches. It waits only briefly, or the names of one frozen worker would stop all others.
    pub(super) async fn churn(&self, dice: &mut Dice) {
        let wait = if dice.one_in(8) {
            Wait::Never
        } else {
            Wait::For(Duration::from_secs(1))
        };
        drop(
            self.mutex(dice.name("spread", 20_000), wait)
                .await
                .map(Held::new),
        );
    }

    /// Many tasks of one client on few names, which is where local hand-off happens.
    pub(super) async fn hot(&self, dice: &mut Dice) {
        let granted = self.mutex(dice.name("hot", 2), dice.wait()).await;
        let time = if dice.one_in(4) {
            dice.millis(0..3)
        } else {
            Duration::ZERO
        };
        use_for(granted, time, dice).await;
    }

    /// Readers, writers, semaphores and several names at once, all in the same queues.
    pub(super) async fn mixed(&self, dice: &mut Dice) {
        let (client, wait) = (&self.client, dice.wait());
        let names = dice
            .pair(MIXED_NAMES)
            .map(|number| format!("mixed/{number}"));
        let (name, limit) = (&names[0], dice.u32(2..5));
        macro_rules! ask {
            ($count:expr, $limit:expr, $($face:tt)+) => {{
                let request = Request { names: names[..$count].to_vec(), kind: Kind::Lease, limit: $limit };
                self.journal.ask(request, wait.patience(), answer!($($face)+)).await
            }};
        }
        let granted = match dice.u8(..9) {
            0 | 1 => ask!(
                1,
                None,
                client.rwlock(name),
                wait,
                read,
                try_read,
                try_read_for
            ),
            2 => ask!(
                1,
                Some(1),
                client.rwlock(name),
                wait,
                write,
                try_write,
                try_write_for
            ),
            3..6 => ask!(
                1,
                Some(limit),
                client.semaphore(name, limit),
                wait,
                acquire,
                try_acquire,
                try_acquire_for
            ),
            6 => ask!(2, Some(1), client.multi(names.clone()), wait),
            7 => ask!(2, None, client.multi(names.clone()).shared(), wait),
            _ => ask!(
                2,
                Some(limit),
                client.multi(names.clone()).limit(limit),
                wait
            ),
        };
        use_for(granted, dice.hold(), dice).await;
    }

    /// Elections whose terms are long enough for faults to strike in them.
    pub(super) async fn long(&self, dice: &mut Dice) {
        let name = dice.name("long", LONG_NAMES);
        let (request, election) = (
            exclusive(from_ref(&name), Kind::Lease),
            self.client.election(name),
        );
        let campaign = election.try_campaign_for(&self.orders.name, dice.millis(0..150));
        let granted = self.journal.ask(request, Duration::MAX, campaign).await;
        use_for(granted, dice.millis(100..1500), dice).await;
    }

    /// Takes an elected leader's lock away, which must keep G1 and G2.
    pub(super) async fn break_one(&self, dice: &mut Dice) {
        sleep(dice.millis(500..1500)).await;
        let name = dice.name("long", LONG_NAMES);
        let queue = self.client.queue(&name).await.unwrap_or_default();
        if let Some(claim) = queue.iter().find(|claim| claim.state == ClaimState::Held) {
            // Only what the holders then see is judged.
            self.client
                .break_lock(name)
                .token(claim.token)
                .run()
                .await
                .ok();
        }
    }

    /// Two locks in any order. A deadlock that is not detected shows as starvation.
    pub(super) async fn owned(&self, dice: &mut Dice) {
        let mut owner = self.client.owner();
        let mut held = Vec::new();
        for name in dice
            .pair(OWNED_NAMES)
            .map(|number| format!("owned/{number}"))
        {
            let (request, wait) = (exclusive(from_ref(&name), Kind::Lease), dice.wait());
            held.push(
                self.journal
                    .ask(request, wait.patience(), answer!(owner.mutex(name), wait))
                    .await,
            );
            sleep(dice.millis(0..20)).await;
        }
        for granted in held {
            use_for(granted, dice.millis(0..10), dice).await;
        }
    }

    pub(super) async fn min_hold(&self, dice: &mut Dice) {
        let (name, wait) = (dice.name("period", 4), dice.wait());
        let request = exclusive(from_ref(&name), Kind::MinHold(MIN_HOLD));
        let answer = answer!(self.client.mutex(name).min_hold(duration(MIN_HOLD)), wait);
        let granted = self.journal.ask(request, wait.patience(), answer).await;
        use_for(granted, dice.hold(), dice).await;
    }
}

/// Holds a guard for `time`, then drops or releases it.
async fn use_for(granted: Granted<'_>, time: Duration, dice: &mut Dice) {
    let Some(mut held) = granted.map(Held::new) else {
        return;
    };
    held.hold(time).await;
    if dice.bool() {
        held.release().await;
    }
}
