//! What the background thread shares with guards, so that `check` needs no round trip.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::future::select;
use tokio::sync::Notify;

use crate::application::{telemetry, wake};
use crate::clock;
use crate::error::{Breakage, Error, Loss};
use crate::proto::{Time, Token};

/// Sleeps do not count through suspend, so look at the real clock this often.
pub(super) const LONGEST_SLEEP: Duration = Duration::from_millis(250);

/// A request's tokens, in the order of its names, and what becomes of them.
pub(super) type Granted = (Vec<Token>, Arc<Fate>);

/// Until when a lease is trusted. Once anyone has seen that pass, it is over for good (G2).
#[derive(Debug, Default)]
pub(super) struct Trust {
    until: Mutex<Time>,
    /// The last call that failed, and when.
    failure: Mutex<Option<(Error, Time)>>,
    alarm: OnceLock<()>,
    ended: Notify,
}

impl Trust {
    pub fn new(until: Time) -> Self {
        Self {
            until: Mutex::new(until),
            ..Self::default()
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
        let (error, at) = failure.clone()?;
        (at + span > end).then_some(error)
    }

    /// Has a thread announce the end. The background thread does that too, but what is global to
    /// the process, such as a `log` logger or a panic hook, can still hold that one up (G2).
    fn set_alarm(self: &Arc<Self>) {
        self.alarm.get_or_init(|| {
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
#[derive(Debug)]
pub(super) struct Fate {
    pub trust: Arc<Trust>,
    /// The reason if trust merely runs out.
    lapse: Loss,
    loss: OnceLock<Loss>,
    /// Set before the loss that it explains.
    pub breakage: OnceLock<Option<Arc<Breakage>>>,
    changed: Notify,
}

impl Fate {
    pub fn new(trust: Arc<Trust>, lapse: Loss) -> Arc<Self> {
        Arc::new(Self {
            trust,
            lapse,
            loss: OnceLock::new(),
            breakage: OnceLock::new(),
            changed: Notify::new(),
        })
    }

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

    /// What is left of trust, or why the grant is lost.
    pub fn check(&self) -> Result<Duration, Loss> {
        // Trust first: a break is recorded before the renewal that reported it.
        let left = self.trust.left();
        match self.loss.get() {
            Some(loss) => Err(*loss),
            None if left.is_zero() => Err(self.lose(self.lapse)),
            None => Ok(left),
        }
    }

    pub async fn lost(&self) -> Loss {
        self.trust.set_alarm();
        loop {
            let changed = pin!(self.changed.notified());
            let ended = pin!(self.trust.ended.notified());
            if let Err(loss) = self.check() {
                return loss;
            }
            wake::on_loss(select(changed, ended)).await;
        }
    }
}
