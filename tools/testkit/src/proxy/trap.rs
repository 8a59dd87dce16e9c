//! Faults that wait for one particular request.

use std::fmt;
use std::time::Instant;

use tokio::io::{self, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use super::packets;
use crate::runtime::BACKGROUND;
use crate::{PATIENCE, within};

/// A statement that a client sent, or prepared, on a connection without TLS.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its text. To replay it, run this on another connection.
    pub sql: String,
    /// Which connection it came on, counted from 0.
    pub connection: u64,
    /// When the proxy read it.
    pub at: Instant,
}

/// Picks requests: a string by being part of their text, or a `|sql: &str| -> bool`.
pub trait Pattern: Send + 'static {
    /// Whether it picks this statement.
    fn matches(&self, sql: &str) -> bool;
}

impl Pattern for &'static str {
    fn matches(&self, sql: &str) -> bool {
        sql.contains(self)
    }
}

impl Pattern for String {
    fn matches(&self, sql: &str) -> bool {
        sql.contains(self)
    }
}

impl<F: Fn(&str) -> bool + Send + 'static> Pattern for F {
    fn matches(&self, sql: &str) -> bool {
        self(sql)
    }
}

/// A fault that strikes once, even if this handle is dropped.
#[derive(Debug)]
pub struct Trap {
    receiver: oneshot::Receiver<Catch>,
    catch: Option<Catch>,
}

#[derive(Debug)]
struct Catch {
    request: Request,
    held: Option<(TcpStream, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    LoseReply,
    Hold,
    StallReplies,
}

/// The proxy's half of a [`Trap`].
pub(super) struct Armed {
    pub(super) pattern: Box<dyn Pattern>,
    pub(super) action: Action,
    sender: oneshot::Sender<Catch>,
}

pub(super) fn new(pattern: impl Pattern, action: Action) -> (Armed, Trap) {
    let (sender, receiver) = oneshot::channel();
    (
        Armed {
            pattern: Box::new(pattern),
            action,
            sender,
        },
        Trap {
            receiver,
            catch: None,
        },
    )
}

impl Trap {
    /// Waits until a request is held or stalls the replies, or until the server has run the one whose reply is lost.
    pub async fn caught(&mut self) -> Request {
        self.catch().await.request.clone()
    }

    /// Whether [`Self::caught`] would return at once.
    pub fn has_caught(&self) -> bool {
        self.catch.is_some() || !self.receiver.is_empty()
    }

    /// Sends the held request on its own connection, and waits until the server has run it.
    ///
    /// Returns the raw reply, which no client gets. It is empty if the server had hung up.
    pub async fn deliver(self) -> Vec<u8> {
        self.send(None).await
    }

    /// As [`Self::deliver`], with `sql` in place of the request: a look inside a client's session.
    pub async fn deliver_instead(self, sql: &str) -> Vec<u8> {
        self.send(Some(sql)).await
    }

    async fn send(mut self, other: Option<&str>) -> Vec<u8> {
        let held = self.catch().await.held.take();
        let (server, packet) = held.expect("a trap made by hold()");
        let packet = match other {
            Some(sql) => packets::query_like(&packet, sql),
            None => packet,
        };
        let reply = BACKGROUND.spawn(run_last(server, packet));
        within(PATIENCE, "the server runs the held request", reply)
            .await
            .expect("deliver")
    }

    async fn catch(&mut self) -> &mut Catch {
        let catch = match self.catch.take() {
            Some(catch) => catch,
            None => within(PATIENCE, "a request matches the trap", &mut self.receiver)
                .await
                .expect("the proxy is running"),
        };
        self.catch.insert(catch)
    }
}

impl Armed {
    pub(super) async fn spring(self, request: Request, packet: Vec<u8>, server: TcpStream) {
        let held = if self.action == Action::Hold {
            Some((server, packet))
        } else {
            run_last(server, packet).await;
            None
        };
        self.sender.send(Catch { request, held }).ok();
    }

    /// For a trap that leaves the connection as it is.
    pub(super) fn report(self, request: Request) {
        let held = None;
        self.sender.send(Catch { request, held }).ok();
    }
}

impl fmt::Debug for Armed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.action.fmt(f)
    }
}

/// Sends a request and then a goodbye, so that the end of the stream marks the end of the reply.
async fn run_last(mut server: TcpStream, mut packet: Vec<u8>) -> Vec<u8> {
    packet.extend(packets::QUIT);
    let mut reply = Vec::new();
    if server.write_all(&packet).await.is_ok() {
        io::copy(&mut server, &mut reply).await.ok();
    }
    reply
}
