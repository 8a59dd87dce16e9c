//! Carries messages between `mylock` and the supervisor, as lines of JSON on a socket.
//!
//! Nothing here blocks, because either side may be stopped while the other has a deadline to keep.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::{Order, Report};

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
