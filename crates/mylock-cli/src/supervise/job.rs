//! The command's process group, made to look like a part of the job that `mylock` is in: signals
//! go down to it, stops come up from it, and the terminal goes to whichever group needs it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use nix::errno::Errno;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use super::linux::{self, Received};
use super::signals::{Death, OWN_GROUP, Signals, suffer};
use super::terminal::{self, Terminal};
use super::watchdog::{Schedule, Watchdog};
use crate::failure::{Failure, Result};

#[derive(Debug)]
pub struct Job {
    /// Of the main process, and so of the group.
    id: Pid,
    terminal: Option<Terminal>,
    status: Option<ExitStatus>,
    killed: bool,
    /// A stop has been passed down, and the command has not obeyed yet.
    asked_to_stop: bool,
    /// The signal that stopped the command, until SIGCONT comes.
    stopped_by: Option<Signal>,
    /// The last SIGINT that was passed down.
    interrupt: Option<Received>,
}

impl Job {
    pub fn start(
        command: Command,
        first: Schedule,
        watchdog: &Watchdog,
        signals: &Signals,
    ) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        let enrol = watchdog
            .enrolment(first)
            .map_err(Failure::os("cannot reach the watchdog process"))?;
        let mut terminal = Terminal::open();
        let loan = terminal.as_mut().and_then(Terminal::begin_loan);
        linux::adopt_orphans();
        let prepare = move || {
            enrol()?;
            if let Some(device) = &loan {
                terminal::give(device, Pid::this());
            }
            Ok(())
        };
        let child = linux::spawn(command, signals.inheritance(), prepare)
            .map_err(|cause| Failure::CannotRun { program, cause })?;
        linux::let_go_of_stdio(false);
        let id = Pid::from_raw(child.id().cast_signed());
        if let Some(terminal) = &mut terminal {
            terminal.borrower = Some(id);
        }
        Ok(Self {
            id,
            terminal,
            status: None,
            killed: false,
            asked_to_stop: false,
            stopped_by: None,
            interrupt: None,
        })
    }

    pub fn id(&self) -> Pid {
        self.id
    }

    /// How the main process ended.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    pub fn is_over(&self) -> bool {
        let unreaped = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        // After SIGKILL, a member that is not ours to reap is a zombie of a parent that has left.
        killpg(self.id, None) == Err(Errno::ESRCH)
            || self.killed && waitid(Id::PGid(self.id), unreaped) == Err(Errno::ECHILD)
    }

    pub fn kill(&mut self) {
        self.killed = true;
        self.signal_group(SIGKILL);
        self.signal_main(SIGKILL);
    }

    pub fn death(&self, signal: i32) -> Death {
        let keyboard = match self.interrupt {
            _ if signal != SIGINT as i32 => None,
            Some(interrupt) => interrupt.from_terminal.then(Pid::this),
            None => self.has_terminal().then_some(OWN_GROUP),
        };
        Death {
            signal: signal as u8,
            keyboard,
        }
    }

    /// Acts on every signal that has come. Blocks for as long as the job is suspended.
    pub fn attend(&mut self, signals: &Signals) {
        if self.stopped_by.is_some() {
            // It needs the terminal, and no shell will ever give it: do as the kernel does to
            // an orphaned job that is stopped.
            self.signal_group(SIGHUP);
            self.resume();
        }
        while let Some(received) = signals.take() {
            match received.signal {
                SIGCHLD => self.reap(),
                SIGCONT => self.resume(),
                SIGTTIN | SIGTTOU if self.yield_terminal() => {}
                stop @ (SIGTSTP | SIGTTIN | SIGTTOU) => {
                    self.asked_to_stop = true;
                    self.signal_group(stop);
                }
                // These mean something to one program, and would kill its children.
                own @ (SIGUSR1 | SIGUSR2) => self.signal_main(own),
                other => {
                    if other == SIGINT {
                        self.interrupt = Some(received);
                    }
                    self.signal_group(other);
                }
            }
        }
        // No SIGCONT, so this process never stopped: an orphaned job, or PID 1, ignores Ctrl-Z.
        if self.stopped_by == Some(SIGTSTP) {
            self.resume();
        }
    }

    fn reap(&mut self) {
        while let Some((id, status)) = linux::changed_child() {
            if id != self.id || self.status.is_some() {
                continue;
            }
            match status.stopped_signal().map(Signal::try_from) {
                None => self.status = Some(status),
                Some(signal) => self.follow_stop(signal.unwrap_or(SIGSTOP)),
            }
        }
    }

    fn follow_stop(&mut self, signal: Signal) {
        // Some programs, such as `top`, answer SIGTTOU by stopping themselves with SIGSTOP.
        let disguised = signal == SIGSTOP
            && !self.asked_to_stop
            && !self.has_terminal()
            && linux::catches(self.id, SIGTTOU);
        let signal = if disguised { SIGTTOU } else { signal };
        let needs_terminal = matches!(signal, SIGTTIN | SIGTTOU);
        let target = match &mut self.terminal {
            _ if self.asked_to_stop => Pid::this(),
            Some(terminal) if needs_terminal => {
                terminal.wanted = true;
                if terminal.is_ours() {
                    return self.resume();
                }
                OWN_GROUP
            }
            Some(terminal) if terminal.is_lent() => OWN_GROUP,
            // Someone stopped the command alone, and will continue it alone.
            _ => return,
        };
        if let Some(terminal) = &self.terminal {
            terminal.take_back();
        }
        let signal = if needs_terminal { signal } else { SIGTSTP };
        self.stopped_by = Some(signal);
        suffer(signal, target);
    }

    fn resume(&mut self) {
        (self.asked_to_stop, self.stopped_by) = (false, None);
        if let Some(terminal) = &mut self.terminal {
            terminal.lend_again();
        }
        self.signal_group(SIGCONT);
    }

    /// Another process of this job, such as a pager, was stopped for touching the terminal.
    fn yield_terminal(&mut self) -> bool {
        let Some(terminal) = self.terminal.as_mut().filter(|terminal| terminal.is_lent()) else {
            return false;
        };
        terminal.wanted = false;
        terminal.take_back();
        let _ = kill(OWN_GROUP, SIGCONT);
        true
    }

    fn has_terminal(&self) -> bool {
        self.terminal.as_ref().is_some_and(Terminal::is_lent)
    }

    fn signal_group(&self, signal: Signal) {
        let _ = killpg(self.id, signal);
    }

    fn signal_main(&self, signal: Signal) {
        if self.status.is_none() {
            let _ = kill(self.id, signal);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let (Some(terminal), Some(_)) = (
            &self.terminal,
            self.status.and_then(|status| status.signal()),
        ) {
            terminal.restore_modes();
        }
    }
}
