//! The jobs that take lease locks.

use std::slice::from_ref;
use std::time::Duration;

use futures_util::future::join_all;
use mylock::ClaimState;
use mylock_conformance::adapter::{Kind, Spec};
use mylock_torture::history::{self, RELAY};
use tokio::time::sleep;

use super::Worker;
use super::dice::{Dice, Wait, answer};
use crate::held::{Guard, Held};
use crate::journal::exclusive;

/// Few enough for a queue on each.
pub(super) const MIXED_NAMES: usize = 6;
/// About as many as there are tasks for them, so that a name is often free and soon wanted.
const LONG_NAMES: usize = 32;
const OWNED_NAMES: usize = 5;
const RUNNERS: usize = 8;
const MIN_HOLD: Duration = Duration::from_millis(500);

fn mutex(name: String) -> Spec {
    Spec::new(Kind::Mutex, [name])
}

impl Worker {
    /// Fills batches. It waits only briefly, or the names of one frozen worker would stop all others.
    pub(super) async fn churn(&self, dice: &mut Dice) {
        let wait = if dice.one_in(8) {
            Wait::Never
        } else {
            Wait::For(Duration::from_secs(1))
        };
        drop(self.take(mutex(dice.name("spread", 20_000)), wait).await);
    }

    /// Churns with no tries, since the server takes a batch with a try and a busy name one claim at a time.
    pub(super) async fn bulk(&self, dice: &mut Dice) {
        let wait = Wait::For(Duration::from_secs(1));
        drop(self.take(mutex(dice.name("spread", 100_000)), wait).await);
    }

    /// Many tasks of one client on few names. Local hand-offs meet cancels and read tokens here.
    pub(super) async fn hot(&self, dice: &mut Dice) {
        let mut spec = mutex(dice.name("hot", 2));
        if self.hands_off() && dice.bool() {
            spec.kind = Kind::Tokenless;
        }
        let granted = self.take(spec, dice.wait()).await;
        let time = if dice.one_in(4) {
            dice.millis(0..3)
        } else {
            Duration::ZERO
        };
        use_for(granted, time, dice).await;
    }

    /// Requests that join together, and so follow one another. None gives up, so hand-offs can be counted.
    pub(super) async fn relay(&self, dice: &mut Dice) {
        let runner = async |mut dice: Dice| {
            let granted = self
                .take(Spec::new(Kind::Tokenless, [RELAY]), Wait::Forever)
                .await;
            let time = dice.millis(0..3) * u32::from(dice.one_in(4));
            use_for(granted, time, &mut dice).await;
        };
        join_all((0..RUNNERS).map(|_| runner(Dice::new(dice.fork())))).await;
    }

    /// Readers, writers, semaphores and several names at once, all in the same queues.
    pub(super) async fn mixed(&self, dice: &mut Dice) {
        let names = dice
            .pair(MIXED_NAMES)
            .map(|number| format!("mixed/{number}"));
        let (one, limit) = (&names[..1], dice.u32(2..5));
        let spec = match dice.u8(..9) {
            0 | 1 => Spec::new(Kind::Read, one),
            2 => Spec::new(Kind::Write, one),
            3..6 => Spec::new(Kind::Semaphore(limit), one),
            6 => Spec::new(Kind::Multi(Some(1)), names),
            7 => Spec::new(Kind::Multi(None), names),
            _ => Spec::new(Kind::Multi(Some(limit)), names),
        };
        let granted = self.take(spec, dice.wait()).await;
        use_for(granted, dice.hold(), dice).await;
    }

    /// Elections whose terms are long enough for faults to strike in them.
    pub(super) async fn long(&self, dice: &mut Dice) {
        let election = Spec::new(Kind::Election, [dice.name("long", LONG_NAMES)]);
        let granted = self.take(election, Wait::For(dice.millis(0..150))).await;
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

    /// Two locks in any order. A deadlock that is not detected shows as starvation. They are
    /// recorded, so that the history's writes meet every fault too.
    pub(super) async fn owned(&self, dice: &mut Dice) {
        let mut owner = self.client.owner();
        let mut held = Vec::new();
        for name in dice
            .pair(OWNED_NAMES)
            .map(|number| format!("owned/{number}"))
        {
            let request = exclusive(from_ref(&name), history::Kind::Lease);
            let wait = dice.wait();
            let answer = answer!(owner.mutex(name).recorded(), wait);
            held.push(Held::new(self.journal.ask(request, wait.patience(), answer).await).await);
            sleep(dice.millis(0..20)).await;
        }
        for granted in held {
            use_for(granted, dice.millis(0..10), dice).await;
        }
    }

    pub(super) async fn min_hold(&self, dice: &mut Dice) {
        let spec = mutex(dice.name("period", 4)).min_hold(MIN_HOLD);
        let granted = self.take(spec, dice.wait()).await;
        use_for(granted, dice.hold(), dice).await;
    }
}

/// Holds a guard for `time`, then drops or releases it.
async fn use_for(granted: Option<Held<'_, impl Guard>>, time: Duration, dice: &mut Dice) {
    let Some(held) = granted else {
        return;
    };
    held.hold(time).await;
    if dice.bool() {
        held.release().await;
    }
}
