//! What `mylock` and the supervisor say to each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// From `mylock` to the supervisor.
#[derive(Debug, Deserialize, Serialize)]
pub enum Order {
    Start(Start),
    Reschedule(Schedule),
    SignalGroup(i32),
    SignalMain(i32),
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Start {
    pub variables: Vec<(String, String)>,
    pub takes_terminal: bool,
    pub schedule: Schedule,
}

/// Moments on the clock of [`super::linux::now`].
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Schedule {
    pub term_at: Duration,
    pub kill_at: Duration,
    /// If the supervisor has not begun to kill by now, the kernel kills it and the command's group.
    pub backstop_at: Duration,
}

/// To `mylock`.
#[derive(Debug, Deserialize, Serialize)]
pub enum Report {
    /// The id of the main process, and so of the group.
    Started(i32),
    /// Trust had all but ended, so the command was not run.
    TooLate,
    CannotRun {
        errno: i32,
    },
    /// A wait status of the main process, taken after this many orders to continue it.
    Changed {
        status: i32,
        continues: u64,
    },
    Alarm(Alarm),
    Survivor(Survivor),
    /// Nothing is left that must end before the lock moves.
    Over,
}

/// Why the command is being stopped.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Alarm {
    /// It was scheduled for this moment.
    Due { at: Duration },
    /// The watchdog or the supervisor died.
    Unguarded,
}

/// Something that should have ended, and runs on.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Survivor {
    Forbidden { id: i32, name: String },
    Unexplained,
}

impl Survivor {
    pub fn say(&self, lock_is_kept: bool) {
        let consequence = if lock_is_kept {
            "keeping the lock until it ends"
        } else {
            "the lock cannot be kept for it"
        };
        crate::stderr::say(match self {
            Self::Forbidden { id, name } => format!(
                "cannot stop process {id} ({name}): not permitted to signal it; {consequence}; \
                 end it as its own user or as root"
            ),
            Self::Unexplained => format!(
                "a process of the command is stuck in the kernel or not shown in /proc; \
                 {consequence}; look for it with `ps`"
            ),
        });
    }
}
