//! The supervisor's parent, which does its killing if it dies, and `mylock`'s handle on the two.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, setpgid, setsid};
use tokio::io::Interest;

use super::channel::{Channel, MylockEnd};
use super::linux;
use super::messages::{Order, Report};
use super::signals::Signals;
use super::supervisor::{Launch, Supervisor};
use crate::failure::{Failure, Result};

#[derive(Debug)]
pub struct Watchdog {
    id: Pid,
    program: String,
    channel: MylockEnd,
    /// The channel's socket again, as the runtime can await it.
    readiness: tokio::net::UnixStream,
    command_may_run: bool,
}

impl Watchdog {
    /// Must be called while the process has one thread. The command starts only on [`Order::Start`].
    pub fn start(command: Command, leave_daemons: bool, signals: &Signals) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        let launch = Launch {
            command,
            inheritance: signals.inheritance(),
            leave_daemons,
        };
        let start = || {
            let (socket, far_end) = UnixStream::pair()?;
            let (id, socket) = linux::fork(socket, move || watch(far_end, launch))?;
            let channel = Channel::new(socket)?;
            io::Result::Ok(Self {
                id,
                program,
                readiness: tokio::net::UnixStream::from_std(channel.socket().try_clone()?)?,
                channel,
                command_may_run: false,
            })
        };
        start().map_err(Failure::os("cannot start the watchdog process"))
    }

    /// Whether a process that must not outlast the lock may still be running.
    pub fn command_may_run(&self) -> bool {
        self.command_may_run
    }

    pub(super) fn program(&self) -> &str {
        &self.program
    }

    /// A supervisor that does not hear this keeps to the last schedule, or has already killed.
    pub(super) fn send(&mut self, order: &Order) {
        self.command_may_run |= matches!(order, Order::Start(_));
        self.channel.send(order);
    }

    /// Resolves when a report may have come. The caller then takes all that there are.
    pub(super) async fn arrival(&self) {
        if self.readiness.readable().await.is_ok() {
            let clear = || io::Result::<()>::Err(io::ErrorKind::WouldBlock.into());
            let _ = self.readiness.try_io(Interest::READABLE, clear);
        }
    }

    pub(super) fn take_reports(&mut self) -> Vec<Report> {
        self.continue_if_stopped();
        let reports = self.channel.receive();
        self.command_may_run &= !reports.iter().any(|report| matches!(report, Report::Over));
        reports
    }

    /// Whether both the watchdog and the supervisor have ended.
    pub(super) fn is_gone(&self) -> bool {
        self.channel.is_closed()
    }

    /// Returns whether it is still there.
    fn continue_if_stopped(&self) -> bool {
        // If it has been reaped already, its id may be another process's by now.
        waitpid(self.id, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive)
            && kill(self.id, Signal::SIGCONT).is_ok()
    }
}

impl Drop for Watchdog {
    /// Leaves no zombie behind, and lets the command's CPU time count as that of `mylock`.
    fn drop(&mut self) {
        let _ = self.channel.socket().shutdown(Shutdown::Both);
        while !self.command_may_run && self.continue_if_stopped() {
            if !matches!(
                waitpid(self.id, Some(WaitPidFlag::WUNTRACED)),
                Ok(WaitStatus::Stopped(..))
            ) {
                break;
            }
        }
    }
}

/// The whole life of the watchdog process.
fn watch(socket: UnixStream, launch: Launch) -> io::Result<()> {
    // Both processes keep out of reach of the terminal, of signals to any group, and of `pkill mylock`.
    SigSet::all().thread_block()?;
    let (watchdog, leave_daemons) = (Pid::this(), launch.leave_daemons);
    let supervisors_socket = socket.try_clone()?;
    // Made first, so that nothing is left to fail once it is needed. The supervisor must not drop
    // its copy, since a fork inherits no timers.
    let substitute = Supervisor::new(Channel::new(socket)?)?;
    let (supervisor, ()) = linux::fork((), move || {
        // It stays in the session, or job control would take the command's group for orphaned.
        setpgid(Pid::this(), Pid::this())?;
        linux::rename(c"lock-supervisor");
        linux::wake_when_parent_dies();
        Supervisor::new(Channel::new(supervisors_socket)?)?.run(launch, watchdog)
    })?;
    let _ = setsid();
    linux::rename(c"lock-watchdog");
    linux::let_go_of_stdio();
    loop {
        match waitpid(supervisor, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => drop(kill(supervisor, Signal::SIGCONT)),
            Ok(WaitStatus::Exited(_, 0)) => return Ok(()),
            _ => break,
        }
    }
    substitute.take_over(leave_daemons);
    Ok(())
}
