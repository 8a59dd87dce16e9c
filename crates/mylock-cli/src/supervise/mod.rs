//! Runs a command so that it and its descendants are dead before the lock can move (G1, G2).
//!
//! ```text
//! mylock                   holds the lock, and does job control
//! └─ lock-watchdog         kills everything below if the supervisor dies
//!    └─ lock-supervisor    holds the deadline, and sends every signal
//!       └─ the command     in a process group of its own
//! ```
//!
//! `mylock` only ever *postpones* the command's death, so it makes no difference whether the lock
//! is lost or `mylock` is killed, stopped or blocked. The two processes in between adopt orphans and
//! have no other children. So all that is below them is the command's, which cannot be said of
//! `mylock`: it may have had children before exec, or be PID 1.

mod channel;
mod job;
mod linux;
mod messages;
mod processes;
mod procfs;
mod signals;
mod supervisor;
mod terminal;
mod tree;
mod watchdog;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use mylock::{Error, Guard, Loss};

use self::job::Job;
use self::messages::{Alarm, Order, Report, Schedule};
pub use self::signals::Signals;
pub use self::terminal::in_background;
pub use self::watchdog::Watchdog;
use crate::failure::{Failure, Result};

/// How long children that outlive the command may take to end by themselves, as the `tee` of a
/// process substitution does, or to leave the group.
const TIME_FOR_CHILDREN: Duration = Duration::from_millis(200);

/// How long `mylock` still waits for what outlasts SIGKILL, once the lock cannot be kept for it.
const LAST_WAIT: Duration = Duration::from_secs(3);

const NOT_RENEWED: &str = "was lost: it was not renewed in time";
const WHY_NOT_RENEWED: &str = "a longer --ttl rides out longer outages and suspensions, and \
                               --single-transaction keeps mysqldump from taking a table lock";
const UNGUARDED: &str = "was given up: its watchdog or supervisor process died";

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

    /// How often the supervisor hears of renewals.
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
            backstop_at: trusted_until + self.lead(),
        }
    }
}

/// Returns once nothing is left that must end with the lock, or the lock cannot be kept for it.
/// [`Watchdog::command_may_run`] tells which.
pub async fn supervise(
    variables: Vec<(String, String)>,
    guard: &Guard,
    limits: &Limits,
    signals: &Signals,
    watchdog: &mut Watchdog,
) -> Result {
    signals.check_interrupt()?;
    let max_hold_at = limits.max_hold.map(|max_hold| linux::now() + max_hold);
    let Some(mut trusted_until) = limits.trusted_until(guard) else {
        return Err(too_late(guard));
    };
    let mut stop_at = max_hold_at;
    let mut job = Job::start(variables, limits.schedule(trusted_until, None), watchdog);

    let (mut loss, mut leave_at) = (None, None);
    let (mut alarm, mut start_failure) = (None, None);
    while job.watchdog.command_may_run()
        && !job.watchdog.is_gone()
        && leave_at.is_none_or(|at| linux::now() < at)
    {
        trusted_until = limits.trusted_until(guard).unwrap_or(trusted_until);
        let schedule = limits.schedule(trusted_until, stop_at);
        job.watchdog.send(&Order::Reschedule(schedule));
        tokio::select! {
            () = signals.arrival() => {}
            () = job.watchdog.arrival() => {}
            () = tokio::time::sleep(limits.tick()) => {}
            reason = guard.lost(), if loss.is_none() => {
                loss = Some(reason);
                stop_at = Some(earliest(stop_at, linux::now()));
                // Only after a break does the server keep the claim for as long as it was trusted.
                if reason != Loss::Broken {
                    trusted_until = Duration::ZERO;
                }
                leave_at = Some(trusted_until.max(linux::now()) + LAST_WAIT);
            }
        }
        for report in job.watchdog.take_reports() {
            job.note(&report);
            match report {
                Report::Started(pid) => {
                    tracing::info!(pid, grace = ?limits.grace(), "started the command");
                }
                Report::TooLate => start_failure = Some(too_late(guard)),
                Report::CannotRun { errno } => {
                    start_failure = Some(Failure::CannotRun {
                        program: job.watchdog.program().to_owned(),
                        cause: io::Error::from_raw_os_error(errno),
                    });
                }
                // A later alarm is for the children, and the command's own outcome stands.
                Report::Alarm(cause) if job.status().is_none() => alarm = alarm.or(Some(cause)),
                Report::Survivor(survivor) => survivor.say(guard.check().is_ok()),
                Report::Alarm(_) | Report::Changed { .. } | Report::Over => {}
            }
        }
        if job.status().is_some() {
            stop_at = Some(earliest(stop_at, linux::now() + TIME_FOR_CHILDREN));
        }
        job.attend(signals);
    }

    if let Some(failure) = start_failure {
        return Err(failure);
    }
    let cause = match (loss, alarm, job.status()) {
        (Some(Loss::Expired), ..) => NOT_RENEWED.into(),
        (Some(loss), ..) => match guard.check().err().as_ref().and_then(Error::breakage) {
            Some(breakage) => format!("was lost: it was broken {breakage}"),
            None => format!("was lost: {loss}"),
        },
        _ if job.watchdog.command_may_run() => UNGUARDED.into(),
        (_, None, Some(status)) => return outcome(status, &job),
        (_, Some(Alarm::Due { at }), _) if max_hold_at.is_some_and(|limit| limit <= at) => {
            return Err(Failure::HeldTooLong);
        }
        (_, Some(Alarm::Due { .. }), _) => NOT_RENEWED.into(),
        _ => UNGUARDED.into(),
    };
    let effect = if job.watchdog.command_may_run() {
        "and processes of the command may still be running; look for them with `ps`"
    } else {
        "so the command was stopped"
    };
    let advice = match guard.last_failure() {
        _ if cause != NOT_RENEWED => String::new(),
        Some(failure) => format!(". The cause: {failure}. A longer --ttl rides out longer outages"),
        None => format!("; {WHY_NOT_RENEWED}"),
    };
    Err(not_held(guard, &format!("{cause}, {effect}{advice}")))
}

fn earliest(known: Option<Duration>, other: Duration) -> Duration {
    known.map_or(other, |known| known.min(other))
}

fn not_held(guard: &Guard, what: &str) -> Failure {
    let others = match guard.tokens().count() - 1 {
        0 => String::new(),
        more => format!(" (with {more} more)"),
    };
    Failure::NotHeld(format!("the lock \"{}\"{others} {what}", guard.name()))
}

fn too_late(guard: &Guard) -> Failure {
    match guard.check().err().as_ref().and_then(Error::breakage) {
        Some(it) => not_held(
            guard,
            &format!("was broken {it}, so the command was not started"),
        ),
        None => not_held(guard, "ran out before the command could start"),
    }
}

fn outcome(status: ExitStatus, job: &Job) -> Result {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (_, Some(signal)) => Err(Failure::Signalled(job.death(signal))),
        (code, None) => Err(Failure::Exited(code.unwrap_or(1) as u8)),
    }
}
