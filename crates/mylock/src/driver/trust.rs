//! What the background thread shares with guards, so that `check` needs no round trip.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use crate::clock;
use crate::error::Loss;
use crate::proto::Time;

/// Until when a lease is trusted. Once anyone has seen that pass, it is over for good (G2).
#[derive(Debug)]
pub(super) struct Trust(Mutex<Time>);

impl Trust {
    pub fn new(until: Time) -> Self {
        Self(Mutex::new(until))
    }

    /// The clock is read under the lock, so that no extension can follow a reading past the end.
    fn read(&self) -> (MutexGuard<'_, Time>, Duration) {
        let until = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let left = until.saturating_sub(clock::now());
        (until, left)
    }

    pub fn left(&self) -> Duration {
        self.read().1
    }

    /// Returns false if it is too late.
    pub fn extend(&self, to: Time) -> bool {
        let (mut until, left) = self.read();
        if !left.is_zero() {
            *until = to.max(*until);
        }
        !left.is_zero()
    }
}

/// Why one grant was lost, once it is. The first reason stands.
#[derive(Debug, Default)]
pub(super) struct Fate {
    loss: OnceLock<Loss>,
    changed: Notify,
}

impl Fate {
    pub fn lose(&self, loss: Loss) -> Loss {
        if self.loss.set(loss).is_ok() {
            let reason = format!("{loss:?}").to_lowercase();
            metrics::counter!("mylock_losses_total", "reason" => reason).increment(1);
            self.changed.notify_waiters();
        }
        self.loss.get().copied().unwrap_or(loss)
    }

    /// What is left of `trust`, or why the grant is lost: `lapse` if trust has merely run out.
    pub fn check(&self, trust: &Trust, lapse: Loss) -> Result<Duration, Loss> {
        // Trust first: a break is recorded before the renewal that reported it.
        let left = trust.left();
        match self.loss.get() {
            Some(loss) => Err(*loss),
            None if left.is_zero() => Err(self.lose(lapse)),
            None => Ok(left),
        }
    }

    pub async fn lost(&self, trust: &Trust, lapse: Loss) -> Loss {
        loop {
            let changed = self.changed.notified();
            if let Err(loss) = self.check(trust, lapse) {
                return loss;
            }
            changed.await;
        }
    }
}
