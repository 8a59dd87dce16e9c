//! The process that kills the command's group when its time is up, or when `mylock` is gone.
//!
//! It talks to `mylock` over a socket. The command, between fork and exec, sends its own id and a
//! first [`Schedule`], and runs only after the reply. Later schedules come from `mylock`. The
//! watchdog writes once more, just before its first signal, so `mylock` knows why the command ended.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpid, setsid};

use super::linux;
use crate::failure::{Failure, Result};

/// If the watchdog has not acted this long after a deadline, the kernel does.
const BACKSTOP_DELAY: Duration = Duration::from_millis(20);

/// Moments on the clock of [`linux::now`].
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub term_at: Duration,
    pub kill_at: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alarm {
    /// The watchdog has begun to stop the command, as scheduled for this moment.
    Stopped {
        at: Duration,
    },
    Gone,
}

#[derive(Debug)]
pub struct Watchdog {
    id: Pid,
    socket: UnixStream,
    alarm: Option<Alarm>,
}

impl Watchdog {
    /// Must be called while the process has one thread.
    pub fn start() -> Result<Self> {
        let start = || {
            let (socket, far_end) = UnixStream::pair()?;
            let (id, socket) = linux::fork(socket, move || watch(&far_end))?;
            io::Result::Ok(Self {
                id,
                socket,
                alarm: None,
            })
        };
        start().map_err(Failure::os("cannot start the watchdog process"))
    }

    /// What the command's process must do before exec. It allocates nothing and takes no lock.
    pub fn enrolment(&self, first: Schedule) -> io::Result<impl Fn() -> io::Result<()> + use<>> {
        let socket = self.socket.try_clone()?;
        Ok(move || {
            (&socket).write_all(&getpid().as_raw().to_ne_bytes())?;
            write_schedule(&socket, first)?;
            (&socket).read_exact(&mut [0])?;
            socket.set_nonblocking(true)?;
            if linux::now() < first.term_at {
                Ok(())
            } else {
                Err(io::ErrorKind::TimedOut.into())
            }
        })
    }

    /// A watchdog that does not hear this keeps to the last schedule, or has already killed.
    pub fn send(&self, schedule: Schedule) {
        let _ = write_schedule(&self.socket, schedule);
    }

    pub fn alarm(&mut self) -> Option<Alarm> {
        self.alarm = self.alarm.or_else(|| match read_moment(&self.socket) {
            Ok(at) => Some(Alarm::Stopped { at }),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
            Err(_) => Some(Alarm::Gone),
        });
        self.alarm
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // If it has been reaped already, its id may be another process's by now.
        if waitpid(self.id, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
            let _ = kill(self.id, Signal::SIGKILL);
            let _ = waitpid(self.id, None);
        }
    }
}

/// The whole life of the watchdog process.
fn watch(mut socket: &UnixStream) -> io::Result<()> {
    // Out of reach of the terminal, of signals to either group, and of `pkill mylock`.
    SigSet::all().thread_block()?;
    setsid()?;
    linux::rename(c"lock-watchdog");
    linux::let_go_of_stdio(true);

    let mut id = [0; 4];
    socket.read_exact(&mut id)?;
    let group = Pid::from_raw(i32::from_ne_bytes(id));
    let mut backstop = linux::Backstop::new(group)?;
    let result = enforce(socket, group, &mut backstop);
    let _ = killpg(group, Signal::SIGKILL);
    result
}

/// Returns when the group must die.
fn enforce(mut socket: &UnixStream, group: Pid, backstop: &mut linux::Backstop) -> io::Result<()> {
    let mut schedule = read_schedule(socket)?;
    backstop.fire_at(schedule.kill_at + BACKSTOP_DELAY)?;
    socket.write_all(&[1])?;
    let mut stopping = false;
    loop {
        let next = if stopping {
            schedule.kill_at
        } else {
            schedule.term_at
        };
        let wait = next.saturating_sub(linux::now());
        if ppoll(
            &mut [PollFd::new(socket.as_fd(), PollFlags::POLLIN)],
            Some(wait.into()),
            None,
        )? > 0
        {
            let news = read_schedule(socket)?;
            // A command that was told to stop is not reprieved by a late renewal.
            if !stopping || news.kill_at < schedule.kill_at {
                schedule = news;
                backstop.fire_at(schedule.kill_at + BACKSTOP_DELAY)?;
            }
        } else if stopping {
            return Ok(());
        } else {
            stopping = true;
            socket.write_all(&to_bytes(schedule.term_at))?;
            if linux::now() < schedule.kill_at {
                let _ = killpg(group, Signal::SIGTERM);
                // A suspended command gets to clean up too.
                let _ = killpg(group, Signal::SIGCONT);
            }
        }
    }
}

fn to_bytes(moment: Duration) -> [u8; 8] {
    u64::try_from(moment.as_nanos())
        .unwrap_or(u64::MAX)
        .to_ne_bytes()
}

fn read_moment(mut socket: &UnixStream) -> io::Result<Duration> {
    let mut bytes = [0; 8];
    socket.read_exact(&mut bytes)?;
    Ok(Duration::from_nanos(u64::from_ne_bytes(bytes)))
}

/// In one write, so that the watchdog is never left waiting for the second half.
fn write_schedule(mut socket: &UnixStream, schedule: Schedule) -> io::Result<()> {
    socket.write_all(
        [schedule.term_at, schedule.kill_at]
            .map(to_bytes)
            .as_flattened(),
    )
}

fn read_schedule(socket: &UnixStream) -> io::Result<Schedule> {
    Ok(Schedule {
        term_at: read_moment(socket)?,
        kill_at: read_moment(socket)?,
    })
}
