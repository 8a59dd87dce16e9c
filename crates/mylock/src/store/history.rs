//! Runs, as both stores read them from the history.

use std::time::{Duration, SystemTime};

use super::common::{from_micros, micros, moment};
use crate::error::Breakage;

/// Which runs to read.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    pub name: Option<String>,
    pub token: Option<i64>,
    pub since: Option<Duration>,
    /// The [position](Run::position) of the last run of the page before.
    pub below: (i64, String, i64),
    pub most: i64,
}

/// One [recorded](crate::Mutex::recorded) run under one name, or one claim that was broken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The lock's name.
    pub name: String,
    /// Its fencing token.
    pub token: u64,
    /// Its holder's label.
    pub holder: String,
    /// When it was granted. For a claim that only its break has recorded, when it joined the queue.
    pub granted_at: SystemTime,
    /// How long it waited for the grant. `None` for a claim that only its break has recorded.
    pub waited: Option<Duration>,
    /// `None` while it runs, as a broken one does until its holder has stopped. For one that has expired, when its lease ran out, as far as is known.
    pub ended_at: Option<SystemTime>,
    /// How long it lasted, or has lasted so far, by the database's clock.
    pub duration: Duration,
    /// How it ended.
    pub outcome: Outcome,
    /// The exit code that its holder gave.
    pub exit_code: Option<i32>,
    /// Who broke it. A run that was over by then, as during its minimum hold, keeps its outcome.
    pub breakage: Option<Breakage>,
}

/// What has become of a [`Run`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It holds the lock.
    Running,
    /// It succeeded.
    Ok,
    /// It failed.
    Failed,
    /// It was cut short, by `--max-hold` or the closing of its client.
    Stopped,
    /// Its holder lost the lock, and could tell the database so later.
    Lost,
    /// Its claim has gone without an ending: its holder died, or stayed cut off.
    Expired,
    /// Someone broke it.
    Broken,
}

/// A name that has recorded runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// The lock's name.
    pub name: String,
    /// When a run last ended well. It is known for as long as the name is in use, even once that run has been trimmed.
    pub succeeded_at: Option<SystemTime>,
    /// How long ago that was, by the database's clock.
    pub since_success: Option<Duration>,
    /// Its latest run that is over.
    pub last_run: Option<Run>,
}

/// The state of an installation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// What is left of the pause after a failover, during which no new lock is granted. Usually zero.
    pub pause_left: Duration,
    /// For how long the history keeps a run.
    pub keep_history: Duration,
}

impl Outcome {
    /// The word that `mylock history` and the `mylock_history` view use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Lost => "lost",
            Self::Expired => "expired",
            Self::Broken => "broken",
        }
    }
}

impl Run {
    /// Runs are listed in the falling order of this.
    pub(crate) fn position(&self) -> (i64, String, i64) {
        let time = self.granted_at.duration_since(SystemTime::UNIX_EPOCH);
        let time = micros(time.unwrap_or_default());
        (time, self.name.clone(), self.token.cast_signed())
    }

    /// The columns are those of `mylock_internal_runs`. Without an outcome, its end is its lease's expiry.
    pub(super) fn decode<E>(
        maybe: impl Fn(usize) -> Result<Option<i64>, E>,
        text: impl Fn(usize) -> Result<Option<String>, E>,
    ) -> Result<Self, E> {
        let number = |column| maybe(column).map(Option::unwrap_or_default);
        let (granted_at, end, now) = (number(3)?, number(5)?, number(11)?);
        let outcome = match text(6)?.as_deref() {
            None if number(10)? != 0 && end > now => Outcome::Running,
            None => Outcome::Expired,
            Some("ok") => Outcome::Ok,
            Some("stopped") => Outcome::Stopped,
            Some("lost") => Outcome::Lost,
            Some("broken") => Outcome::Broken,
            Some(_) => Outcome::Failed,
        };
        let goes_on = matches!(outcome, Outcome::Running | Outcome::Broken) && end > now;
        let (end, reason) = (end.min(now), text(9)?);
        Ok(Self {
            name: text(0)?.unwrap_or_default(),
            token: number(1)?.cast_unsigned(),
            holder: text(2)?.unwrap_or_default(),
            granted_at: moment(granted_at),
            waited: maybe(4)?.map(from_micros),
            ended_at: (!goes_on).then(|| moment(end)),
            duration: from_micros(end.saturating_sub(granted_at)),
            outcome,
            exit_code: maybe(7)?.and_then(|code| code.try_into().ok()),
            breakage: text(8)?.map(|by| Breakage { by, reason }),
        })
    }
}

impl Job {
    /// The columns are those of a run, and then the last success.
    pub(super) fn decode<E>(
        maybe: impl Fn(usize) -> Result<Option<i64>, E>,
        text: impl Fn(usize) -> Result<Option<String>, E>,
    ) -> Result<Self, E> {
        let (now, success) = (maybe(11)?.unwrap_or_default(), maybe(12)?);
        Ok(Self {
            name: text(0)?.unwrap_or_default(),
            succeeded_at: success.map(moment),
            since_success: success.map(|at| from_micros(now.saturating_sub(at))),
            last_run: (maybe(1)?.map(|_| Run::decode(&maybe, &text))).transpose()?,
        })
    }
}
