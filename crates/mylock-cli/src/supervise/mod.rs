//! Runs a command so that its whole process group is dead before the lock can move (G1, G2).
//!
//! The command gets a process group of its own. This process only ever *postpones* that group's
//! death: a watchdog process holds the deadline and does the killing, so it makes no difference
//! whether the lock is lost or this process is killed, stopped or blocked.

mod job;
mod linux;
mod signals;
mod terminal;
mod watchdog;

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use mylock::{Guard, Loss};

use self::job::Job;
pub use self::signals::{Death, Signals};
pub use self::terminal::in_background;
pub use self::watchdog::Watchdog;
use self::watchdog::{Alarm, Schedule};
use crate::failure::{Failure, Result};

/// How long children that outlive the command may take to end by themselves, as the `tee` of a
/// process substitution does, or to leave the group.
const LINGER: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct Limits {
    pub ttl: Duration,
    pub grace: Duration,
    pub max_hold: Option<Duration>,
}

impl Limits {
    fn grace(&self) -> Duration {
        self.grace.min(self.ttl / 3)
    }

    /// SIGKILL comes this long before trust ends, so that it has landed by then.
    fn lead(&self) -> Duration {
        (self.ttl / 20).min(Duration::from_millis(500))
    }

    /// How often the watchdog hears of renewals.
    fn tick(&self) -> Duration {
        (self.ttl / 30).min(Duration::from_secs(1))
    }

    /// The latest moment for SIGKILL, unless the guard is lost.
    fn trusted_until(&self, guard: &Guard) -> Option<Duration> {
        // The clock is read first, so that a delay between the two readings errs on the safe side.
        let now = linux::now();
        let left = guard.trusted_for();
        (!left.is_zero()).then(|| (now + left).saturating_sub(self.lead()))
    }

    fn schedule(&self, trusted_until: Duration, stop_at: Option<Duration>) -> Schedule {
        let kill_at = stop_at.map_or(trusted_until, |at| trusted_until.min(at + self.grace()));
        Schedule {
            term_at: kill_at.saturating_sub(self.grace()),
            kill_at,
        }
    }
}

/// Returns once nothing is left of the command's process group.
pub async fn supervise(
    command: Command,
    guard: &Guard,
    limits: &Limits,
    signals: &Signals,
    mut watchdog: Watchdog,
) -> Result {
    signals.check_interrupt()?;
    let max_hold_at = limits.max_hold.map(|max_hold| linux::now() + max_hold);
    let mut trusted_until = limits.trusted_until(guard).unwrap_or_default();
    let mut stop_at = max_hold_at;
    let first = limits.schedule(trusted_until, None);
    let mut job = match Job::start(command, first, &watchdog, signals) {
        Err(_) if linux::now() >= first.term_at => {
            return Err(not_held(guard, "ran out before the command could start"));
        }
        started => started?,
    };
    tracing::info!(pid = job.id().as_raw(), grace = ?limits.grace(), "started the command");

    let mut loss = None;
    let mut ended = None;
    let (status, alarm) = loop {
        trusted_until = limits.trusted_until(guard).unwrap_or(trusted_until);
        let schedule = limits.schedule(trusted_until, stop_at);
        watchdog.send(schedule);
        tokio::select! {
            () = signals.arrival() => {}
            () = tokio::time::sleep(limits.tick()) => {}
            reason = guard.lost(), if loss.is_none() => {
                loss = Some(reason);
                stop_at = Some(earliest(stop_at, linux::now()));
                // Only after a break does the server keep the claim for as long as it was trusted.
                if reason != Loss::Broken {
                    trusted_until = Duration::ZERO;
                }
            }
        }
        job.attend(signals);
        let alarm = watchdog.alarm();
        if alarm == Some(Alarm::Gone) || linux::now() >= schedule.kill_at {
            job.kill();
        }
        if let (None, Some(status)) = (ended, job.status()) {
            ended = Some((status, alarm));
            stop_at = Some(earliest(stop_at, linux::now() + LINGER));
        }
        if let Some(ended) = ended
            && job.is_over()
        {
            break ended;
        }
    };

    if let Some(loss) = loss {
        return Err(not_held(
            guard,
            &format!("was lost: {loss}, so the command was stopped"),
        ));
    }
    match alarm {
        None => outcome(status, &job),
        Some(Alarm::Stopped { at }) if max_hold_at.is_some_and(|limit| limit <= at) => {
            Err(Failure::HeldTooLong)
        }
        Some(Alarm::Stopped { .. }) => Err(not_held(
            guard,
            "was lost: it was not renewed in time, so the command was stopped; \
             a longer --ttl rides out longer outages and suspensions",
        )),
        Some(Alarm::Gone) => Err(not_held(
            guard,
            "was given up: its watchdog process died, so the command was killed",
        )),
    }
}

fn earliest(known: Option<Duration>, other: Duration) -> Duration {
    known.map_or(other, |known| known.min(other))
}

fn not_held(guard: &Guard, what: &str) -> Failure {
    Failure::NotHeld(format!("the lock \"{}\" {what}", guard.name()))
}

fn outcome(status: ExitStatus, job: &Job) -> Result {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (_, Some(signal)) => Err(Failure::Signalled(job.death(signal))),
        (code, None) => Err(Failure::Exited(code.unwrap_or(1) as u8)),
    }
}
