//! A task's random choices.

use std::ops::{Deref, DerefMut, Range};
use std::time::Duration;

use fastrand::Rng;

pub(super) struct Dice(Rng);

/// How a request waits.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Forever,
    Never,
    For(Duration),
    /// For ever, but its future is dropped after this long.
    Cancel(Duration),
}

/// The answer of a face, from the one of its three methods that suits a [`Wait`].
macro_rules! answer {
    ($face:expr, $wait:expr) => {
        async {
            match $wait {
                Wait::Forever | Wait::Cancel(_) => $face.lock().await.map(Some),
                Wait::Never => $face.try_lock().await,
                Wait::For(time) => $face.try_lock_for(time).await,
            }
        }
    };
}
pub(super) use answer;

impl Wait {
    /// How long to let the request's future run.
    pub(super) fn patience(self) -> Duration {
        match self {
            Self::Cancel(time) => time,
            _ => Duration::MAX,
        }
    }
}

impl Dice {
    pub(super) fn new(rng: Rng) -> Self {
        Self(rng)
    }

    pub(super) fn one_in(&mut self, chances: u32) -> bool {
        self.u32(..chances) == 0
    }

    pub(super) fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_micros(self.u64(range.start * 1000..range.end * 1000))
    }

    /// One of the `count` names of a family.
    pub(super) fn name(&mut self, family: &str, count: usize) -> String {
        format!("{family}/{}", self.usize(..count))
    }

    /// Two different numbers below `count`.
    pub(super) fn pair(&mut self, count: usize) -> [usize; 2] {
        let first = self.usize(..count);
        [first, (first + self.usize(1..count)) % count]
    }

    pub(super) fn wait(&mut self) -> Wait {
        match self.u8(..8) {
            0 => Wait::Never,
            1 => Wait::For(self.millis(0..500)),
            // Short enough to strike while the request or its grant is on the way.
            2 => Wait::Cancel(self.millis(0..30)),
            _ => Wait::Forever,
        }
    }

    /// How long to hold a lock: mostly a moment, and now and then past a renewal.
    pub(super) fn hold(&mut self) -> Duration {
        if self.one_in(50) {
            self.millis(0..1000)
        } else {
            self.millis(0..20)
        }
    }
}

impl Deref for Dice {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.0
    }
}

impl DerefMut for Dice {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.0
    }
}
