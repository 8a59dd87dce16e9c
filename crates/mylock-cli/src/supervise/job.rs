//! The command's process group, made to look like a part of the job that `mylock` is in: signals
//! go down to it, stops come up from it, and the terminal goes to whichever group needs it.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::linux::{self, Received};
use super::messages::{Order, Report, Schedule, Start};
use super::procfs;
use super::signals::{OWN_GROUP, Signals};
use super::terminal::Terminal;
use super::watchdog::Watchdog;
use crate::signalled::{Death, deliver};

#[derive(Debug)]
pub struct Job<'a> {
    pub watchdog: &'a mut Watchdog,
    /// Of the main process, and so of the group, once it is known.
    id: Option<Pid>,
    terminal: Option<Terminal>,
    status: Option<ExitStatus>,
    /// A stop has been passed down, and the command has not obeyed yet.
    asked_to_stop: bool,
    /// A stop of the command that this process has yet to follow.
    new_stop: Option<Signal>,
    /// The signal that stopped the command, until SIGCONT comes.
    stopped_by: Option<Signal>,
    /// How often SIGCONT has been passed down. A stop from before the last one is over.
    continues: u64,
    /// The last SIGINT that was passed down.
    interrupt: Option<Received>,
}

impl<'a> Job<'a> {
    pub fn start(
        variables: Vec<(String, String)>,
        schedule: Schedule,
        watchdog: &'a mut Watchdog,
    ) -> Self {
        let mut terminal = Terminal::open();
        watchdog.send(&Order::Start(Start {
            variables,
            takes_terminal: terminal.as_mut().is_some_and(Terminal::begin_loan),
            schedule,
        }));
        linux::let_go_of_stdio();
        Self {
            watchdog,
            id: None,
            terminal,
            status: None,
            asked_to_stop: false,
            new_stop: None,
            stopped_by: None,
            continues: 0,
            interrupt: None,
        }
    }

    /// How the main process ended.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    pub fn note(&mut self, report: &Report) {
        match *report {
            Report::Started(id) => {
                self.id = Some(Pid::from_raw(id));
                if let Some(terminal) = &mut self.terminal {
                    terminal.borrower = self.id;
                }
            }
            Report::Changed { status, continues } => {
                let status = ExitStatus::from_raw(status);
                self.new_stop = status
                    .stopped_signal()
                    .filter(|_| continues == self.continues)
                    .map(|signal| Signal::try_from(signal).unwrap_or(SIGSTOP));
                if linux::has_ended(status) {
                    self.status = Some(status);
                }
            }
            _ => {}
        }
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
        if let Some(signal) = self.new_stop.take() {
            self.follow_stop(signal);
        }
        while let Some(received) = signals.take() {
            match received.signal {
                // The watchdog, a child from before exec, or an orphan that has come to PID 1.
                SIGCHLD => while linux::changed_child().is_some() {},
                SIGCONT => self.resume(),
                SIGTTIN | SIGTTOU if self.yield_terminal() => {}
                stop @ (SIGTSTP | SIGTTIN | SIGTTOU) => {
                    self.asked_to_stop = true;
                    self.signal_group(stop);
                }
                // These mean something to one program, and would kill its children.
                own @ (SIGUSR1 | SIGUSR2) => self.watchdog.send(&Order::SignalMain(own as i32)),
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

    fn follow_stop(&mut self, signal: Signal) {
        // Some programs, such as `top`, answer SIGTTOU by stopping themselves with SIGSTOP.
        let disguised = signal == SIGSTOP
            && !self.asked_to_stop
            && !self.has_terminal()
            && self.id.is_some_and(|id| procfs::catches(id, SIGTTOU));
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
        deliver(signal, target);
    }

    fn resume(&mut self) {
        (self.asked_to_stop, self.new_stop, self.stopped_by) = (false, None, None);
        self.continues += 1;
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

    fn signal_group(&mut self, signal: Signal) {
        self.watchdog.send(&Order::SignalGroup(signal as i32));
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let exited = self.status.is_some_and(|status| status.code().is_some());
        if let (Some(terminal), false) = (&self.terminal, exited) {
            terminal.restore_modes();
        }
    }
}
