//! What the background thread shares with guards, so that `check` needs no round trip.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::future::select;
use tokio::sync::Notify;

use crate::application::{telemetry, wake};
use crate::clock;
use crate::error::{Error, Loss};
use crate::proto::{Time, Token};

/// Sleeps do not count through suspend, so look at the real clock this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Granted {
    pub tokens: Vec<Token>,
    pub trust: Arc<Trust>,
    pub fate: Arc<Fate>,
}

/// Until when a lease is trusted. Once anyone has seen that pass, it is over for good (G2).
#[derive(Debug)]
pub(super) struct Trust {
    until: Mutex<Time>,
    /// The last call that failed, and when.
    failure: Mutex<Option<(Error, Time)>>,
    alarm: Once,
    ended: Notify,
}

impl Trust {
    pub fn new(until: Time) -> Self {
        Self {
            until: Mutex::new(until),
            failure: Mutex::default(),
            alarm: Once::new(),
            ended: Notify::new(),
        }
    }

    /// The clock is read under the lock, so that no extension can follow a reading past the end.
    fn read(&self) -> (MutexGuard<'_, Time>, Duration) {
        let until = self.until.lock().unwrap_or_else(PoisonError::into_inner);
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

    pub fn note_failure(&self, error: Error, now: Time) {
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some((error, now));
    }

    /// The last failure, unless it came `span` or more before now, or before trust ended.
    pub fn failure_within(&self, span: Duration) -> Option<Error> {
        let end = clock::now().min(*self.read().0);
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        failure
            .clone()
            .filter(|(_, at)| *at + span > end)
            .map(|(error, _)| error)
    }

    /// Has a thread announce the end. The background thread does that too, but what is global to
    /// the process, such as a `log` logger or a panic hook, can still hold that one up (G2).
    fn set_alarm(self: &Arc<Self>) {
        self.alarm.call_once(|| {
            let trust = Arc::downgrade(self);
            let watch = move || {
                while let Some(trust) = trust.upgrade() {
                    match trust.left() {
                        Duration::ZERO => return trust.ended.notify_waiters(),
                        left => std::thread::sleep(left.min(LONGEST_SLEEP)),
                    }
                }
            };
            _ = std::thread::Builder::new()
                .name("mylock-alarm".into())
                .spawn(watch);
        });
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
            telemetry::measure_loss(move || {
                let reason = format!("{loss:?}").to_lowercase();
                metrics::counter!("mylock_losses_total", "reason" => reason).increment(1);
            });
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

    pub async fn lost(&self, trust: &Arc<Trust>, lapse: Loss) -> Loss {
        trust.set_alarm();
        loop {
            let (changed, ended) = (pin!(self.changed.notified()), pin!(trust.ended.notified()));
            if let Err(loss) = self.check(trust, lapse) {
                return loss;
            }
            wake::on_loss(select(changed, ended)).await;
        }
    }
}
