//! What `mylock` and the supervisor say to each other, as lines of JSON on a socket.
//!
//! Nothing here blocks, because either side may be stopped while the other has a deadline to keep.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags};
use serde::de::DeserializeOwned;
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

pub type MylockEnd = Channel<Order, Report>;
pub type SupervisorEnd = Channel<Report, Order>;

#[derive(Debug)]
pub struct Channel<Sent, Received> {
    socket: UnixStream,
    unsent: Vec<u8>,
    unread: VecDeque<u8>,
    closed: bool,
    messages: PhantomData<(Sent, Received)>,
}

impl<Sent: Serialize, Received: DeserializeOwned> Channel<Sent, Received> {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            unsent: Vec::new(),
            unread: VecDeque::new(),
            closed: false,
            messages: PhantomData,
        })
    }

    pub fn socket(&self) -> &UnixStream {
        &self.socket
    }

    pub fn send(&mut self, message: &Sent) {
        if let Ok(line) = serde_json::to_vec(message) {
            self.unsent.extend(line);
            self.unsent.push(b'\n');
        }
        self.flush();
    }

    /// Returns whether nothing is left to send.
    pub fn flush(&mut self) -> bool {
        while !self.unsent.is_empty() {
            match self.socket.write(&self.unsent) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(_) => self.unsent.clear(),
            }
        }
        true
    }

    /// Every message that has come.
    pub fn receive(&mut self) -> Vec<Received> {
        let mut bytes = Vec::new();
        let end = self.socket.read_to_end(&mut bytes);
        self.closed |= !end.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.unread.extend(bytes);
        let mut messages = Vec::new();
        while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            messages.extend(serde_json::from_slice::<Received>(&line));
        }
        messages
    }

    /// Whether [`Self::receive`] has found the other side gone.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// What to poll for, unless nothing more can happen.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        let mut events = PollFlags::POLLIN;
        events.set(PollFlags::POLLOUT, !self.unsent.is_empty());
        (!self.closed).then(|| PollFd::new(self.socket.as_fd(), events))
    }
}
