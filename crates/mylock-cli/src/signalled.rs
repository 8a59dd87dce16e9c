//! Lets a signal that `mylock` has blocked stop or end it after all.

use nix::sys::signal::Signal::{self, SIGINT};
use nix::sys::signal::{SigSet, kill};
use nix::unistd::Pid;

/// Sends a blocked signal to `target`, which includes this process, and lets it take its course.
pub fn deliver(signal: Signal, target: Pid) {
    let set = SigSet::from(signal);
    let _ = (
        kill(target, signal),
        set.thread_unblock(),
        set.thread_block(),
    );
}

/// An end by a signal.
#[derive(Debug)]
pub struct Death {
    pub signal: u8,
    /// If it was Ctrl-C: who has yet to feel it.
    pub keyboard: Option<Pid>,
}

impl Death {
    /// A shell abandons its script or loop after Ctrl-C only if its child *died* of it.
    pub fn repeat_keyboard_interrupt(&self) {
        if let Some(target) = self.keyboard {
            deliver(SIGINT, target);
        }
    }
}
