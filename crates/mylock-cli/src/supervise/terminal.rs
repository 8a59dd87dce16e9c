//! Lends the controlling terminal to the command's process group.
//!
//! SIGTTOU is blocked wherever this runs, so the terminal can be taken back from the background.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::fs::OpenOptionsExt;

use nix::errno::Errno;
use nix::libc::O_NONBLOCK;
use nix::sys::signal::killpg;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

/// Whether stderr is a terminal that another job is using.
pub fn in_background() -> bool {
    tcgetpgrp(io::stderr()).is_ok_and(|foreground| foreground != getpgrp())
}

#[derive(Debug)]
pub struct Terminal {
    device: File,
    /// Whether the command should have the terminal whenever this job is in the foreground.
    /// In a pipeline another member may need it, so there the command gets it by touching it.
    pub wanted: bool,
    /// The command's process group, once it exists.
    pub borrower: Option<Pid>,
    /// As they were before the first loan.
    modes: Option<Termios>,
}

impl Terminal {
    pub fn open() -> Option<Self> {
        let device = File::options()
            .read(true)
            .custom_flags(O_NONBLOCK)
            .open("/dev/tty")
            .ok()?;
        let wanted = io::stdin().is_terminal() && io::stdout().is_terminal();
        Some(Self {
            device,
            wanted,
            borrower: None,
            modes: None,
        })
    }

    pub fn is_ours(&self) -> bool {
        tcgetpgrp(&self.device) == Ok(getpgrp())
    }

    /// Asks the terminal each time, because the shell may have taken it meanwhile. A foreground
    /// group that has died was the command's, or one of its children's.
    pub fn is_lent(&self) -> bool {
        self.modes.is_some()
            && tcgetpgrp(&self.device).is_ok_and(|foreground| {
                Some(foreground) == self.borrower || killpg(foreground, None) == Err(Errno::ESRCH)
            })
    }

    /// Returns whether the terminal is to be lent now.
    pub fn begin_loan(&mut self) -> bool {
        let is_due = self.wanted && self.is_ours();
        if is_due && self.modes.is_none() {
            self.modes = tcgetattr(&self.device).ok();
        }
        is_due
    }

    /// After a stop, during which the shell may have given the terminal to this job.
    pub fn lend_again(&mut self) {
        if let (true, Some(group)) = (self.begin_loan(), self.borrower) {
            self.give(group);
        }
    }

    /// For the command's own process, before exec.
    pub fn claim(&self) {
        self.give(getpgrp());
    }

    pub fn take_back(&self) {
        if self.is_lent() {
            self.give(getpgrp());
        }
    }

    /// A shell does this after a job that was killed, but it will only see `mylock` exit.
    pub fn restore_modes(&self) {
        if let (true, Some(modes)) = (self.is_lent(), &self.modes) {
            let _ = tcsetattr(&self.device, SetArg::TCSANOW, modes);
        }
    }

    fn give(&self, group: Pid) {
        let _ = tcsetpgrp(&self.device, group);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}
