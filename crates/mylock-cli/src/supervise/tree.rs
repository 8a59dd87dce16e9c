//! The command and its descendants, as their subreaper sees them: which must end, and when they have.
//!
//! A *daemon* is a descendant outside the command's process group.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use super::linux;
use super::messages::{Report, Survivor};
use super::processes::{Process, descendants};
use super::signals::ENDING;

/// The default is a tree whose command is unknown, and of which nothing is left running.
#[derive(Debug, Default)]
pub struct Tree {
    /// Until it is reaped.
    main: Option<Pid>,
    group: Option<Pid>,
    leaves_daemons: bool,
    got_ending_signal: bool,
    is_being_stopped: bool,
    continues: u64,
    survivors: HashSet<Survivor>,
    reports: Vec<Report>,
}

impl Tree {
    pub fn new(main: Pid, leave_daemons: bool) -> Self {
        Self {
            main: Some(main),
            group: Some(main),
            leaves_daemons: leave_daemons,
            ..Self::default()
        }
    }

    /// What has happened since the last call.
    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    pub fn reap(&mut self) {
        while let Some((id, status)) = linux::changed_child() {
            if Some(id) != self.main {
                continue;
            }
            if linux::has_ended(status) {
                self.main = None;
                self.leaves_daemons |= self.ended_by_itself(status);
            }
            self.reports.push(Report::Changed {
                status: status.into_raw(),
                continues: self.continues,
            });
        }
    }

    fn ended_by_itself(&self, status: ExitStatus) -> bool {
        /// The only trace of a Ctrl-C that the terminal sent straight to a command that traps it.
        const INTERRUPTED: i32 = 128 + SIGINT as i32;
        match status.code() {
            _ if self.is_being_stopped => false,
            Some(0) => true,
            None | Some(INTERRUPTED) => false,
            Some(_) => !self.got_ending_signal,
        }
    }

    /// Whether nothing is left that must end.
    pub fn is_over(&self) -> bool {
        // Orphans come to this process, so while any descendant lives, it has a child.
        if !has_child(Id::All) {
            return true;
        }
        let (true, None, Some(group)) = (self.leaves_daemons, self.main, self.group) else {
            return false;
        };
        // A member can also be a daemon's child, or the zombie of one, which it may never reap.
        let has_member = || has_child(Id::PGid(group));
        killpg(group, None) == Err(Errno::ESRCH)
            || !(has_member()
                || descendants().any(|process| process.is_alive() && process.is_in(group))
                || has_member())
    }

    pub fn pass_to_group(&mut self, signal: Signal) {
        self.continues += u64::from(signal == SIGCONT);
        let sent = self.signal_group(signal);
        self.note_passed(signal, sent);
    }

    pub fn pass_to_main(&mut self, signal: Signal) {
        let sent = self.signal_main(signal);
        self.note_passed(signal, sent);
    }

    fn note_passed(&mut self, signal: Signal, sent: nix::Result<()>) {
        // Under `nohup` the command ignores a hangup too.
        if !ENDING.contains(&signal) || linux::is_ignored(signal) {
            return;
        }
        self.got_ending_signal = true;
        if sent == Err(Errno::EPERM)
            && let Some(main) = descendants().find(|process| process.local_id() == self.main)
        {
            self.note_forbidden(&main);
        }
    }

    /// From now on, however the command ends, it has not ended by itself.
    pub fn begin_stop(&mut self) {
        self.is_being_stopped = true;
    }

    /// Sends SIGTERM, once to each, and lets those that are suspended clean up too.
    pub fn terminate(&mut self) {
        // Listed first, because the tree changes shape as its processes end.
        let targets: Vec<_> = descendants().filter(|it| self.must_end(it)).collect();
        let signalled_group = self.signal_group(SIGTERM).ok().and(self.group);
        let _ = self.signal_group(SIGCONT);
        for process in targets {
            if signalled_group.is_none_or(|group| !process.is_in(group)) {
                self.signal(&process, SIGTERM);
                let _ = process.signal(SIGCONT);
            } else if process.local_id().map(|id| kill(id, None)) == Some(Err(Errno::EPERM)) {
                self.note_forbidden(&process);
            }
        }
    }

    /// Sends SIGKILL to all that can be found now. Some may fork first, so it must be repeated.
    pub fn kill(&mut self) {
        let _ = (self.signal_group(SIGKILL), self.signal_main(SIGKILL));
        for process in descendants() {
            if self.must_end(&process) {
                self.signal(&process, SIGKILL);
            }
        }
    }

    /// Reports that something outlasts SIGKILL, unless the reason has been given.
    pub fn note_delay(&mut self) {
        if self.survivors.is_empty() {
            self.note(Survivor::Unexplained);
        }
    }

    fn must_end(&self, process: &Process) -> bool {
        !self.leaves_daemons || self.group.is_some_and(|group| process.is_in(group))
    }

    fn signal(&mut self, process: &Process, signal: Signal) {
        if process.signal(signal) == Err(Errno::EPERM) {
            self.note_forbidden(process);
        }
    }

    fn signal_main(&self, signal: Signal) -> nix::Result<()> {
        kill(self.main.ok_or(Errno::ESRCH)?, signal)
    }

    fn signal_group(&self, signal: Signal) -> nix::Result<()> {
        // Only an unreaped child proves that the id has not gone to a stranger's group.
        let is_ours = |group: &Pid| self.main.is_some() || has_child(Id::PGid(*group));
        killpg(self.group.filter(is_ours).ok_or(Errno::ESRCH)?, signal)
    }

    fn note_forbidden(&mut self, process: &Process) {
        if let (true, Some(id)) = (process.is_alive(), process.local_id()) {
            let (id, name) = (id.as_raw(), process.name().to_owned());
            self.note(Survivor::Forbidden { id, name });
        }
    }

    fn note(&mut self, survivor: Survivor) {
        /// Another user's script can start new processes for ever.
        const MOST_REPORTED: usize = 5;
        if self.survivors.len() < MOST_REPORTED && self.survivors.insert(survivor.clone()) {
            self.reports.push(Report::Survivor(survivor));
        }
    }
}

fn has_child(among: Id) -> bool {
    let without_reaping = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    waitid(among, without_reaping) != Err(Errno::ECHILD)
}
