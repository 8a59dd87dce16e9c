//! The signals that `mylock` takes in hand, and what they mean while there is no command yet.

use nix::sys::signal::Signal::{self, *};
use nix::unistd::Pid;

use super::linux::{self, Inheritance, Received, SignalQueue};
use crate::failure::{Failure, Result};
use crate::signalled::{Death, deliver};

/// In `kill`, the caller's own process group.
pub const OWN_GROUP: Pid = Pid::from_raw(0);

pub(super) const ENDING: [Signal; 6] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2];
const STOPPING: [Signal; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

#[derive(Debug)]
pub struct Signals(SignalQueue);

impl Signals {
    /// Must be called before any thread starts, so that none is left to receive these signals.
    pub fn catch() -> Result<Self> {
        let set = ENDING
            .into_iter()
            .chain(STOPPING)
            .chain([SIGCHLD, SIGCONT, SIGWINCH])
            .collect();
        SignalQueue::new(&set)
            .map(Self)
            .map_err(Failure::os("cannot catch signals"))
    }

    /// Awaits `work`, unless a signal ends the wait first.
    pub async fn interrupt<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                () = self.arrival() => self.check_interrupt()?,
                done = &mut work => return Ok(done),
            }
        }
    }

    /// Treats the signals that have come as any process would, but leaves time to withdraw claims.
    pub(super) fn check_interrupt(&self) -> Result {
        while let Some(Received {
            signal,
            from_terminal,
        }) = self.take()
        {
            if signal == SIGCHLD {
                while linux::changed_child().is_some() {}
            } else if STOPPING.contains(&signal) {
                crate::stderr::erase_live();
                deliver(signal, Pid::this());
            } else if ENDING.contains(&signal) && !linux::is_ignored(signal) {
                let keyboard = (signal == SIGINT && from_terminal).then(Pid::this);
                return Err(Failure::Signalled(Death {
                    signal: signal as u8,
                    keyboard,
                }));
            }
        }
        Ok(())
    }

    pub(super) async fn arrival(&self) {
        self.0.arrival().await;
    }

    pub(super) fn take(&self) -> Option<Received> {
        self.0.take()
    }

    pub(super) fn inheritance(&self) -> Inheritance {
        self.0.inheritance()
    }
}
