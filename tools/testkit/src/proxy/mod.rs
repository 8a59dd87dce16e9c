//! A TCP proxy that misbehaves on request.

mod multiplexer;
mod network;
mod packets;
mod relay;
mod trap;

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use multiplexer::Multiplexer;
pub use trap::{Pattern, Request, Trap};

use crate::Port;
use crate::port::{loopback, stop_listening};
use crate::runtime::BACKGROUND;
use network::{Flow, Lane, Network, Shared};
use trap::Action;

/// Which traffic a fault applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Requests.
    ToServer,
    /// Replies.
    ToClient,
    /// Requests and replies.
    Both,
}

/// A proxy on loopback for a server on loopback. It runs on threads apart from the test's.
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    shared: Arc<Shared>,
    acceptor: Mutex<Option<(JoinHandle<()>, TcpListener)>>,
}

impl Proxy {
    /// Starts forwarding to the loopback port `target`.
    pub fn start(target: u16) -> Self {
        let shared = Shared {
            network: watch::Sender::new(Network {
                target,
                ..Network::default()
            }),
            requests: Mutex::default(),
            traps: Mutex::default(),
            open: AtomicUsize::new(0),
        };
        let proxy = Self {
            port: Port::reserve(),
            shared: Arc::new(shared),
            acceptor: Mutex::default(),
        };
        proxy.listen();
        proxy
    }

    /// The port on 127.0.0.1 that it listens on.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Delivers everything `delay` late.
    pub fn delay(&self, direction: Direction, delay: Duration) {
        self.change_lanes(direction, |lane| lane.delay = delay);
    }

    /// Keeps everything back until [`Self::heal`], as an outage that TCP outlasts does.
    pub fn stall(&self, direction: Direction) {
        self.change_lanes(direction, |lane| lane.flow = Flow::Stalled);
    }

    /// Ends a stall or a blackhole in one direction only.
    pub fn resume(&self, direction: Direction) {
        self.change_lanes(direction, |lane| lane.flow = Flow::Open);
    }

    /// Silently drops everything, on new connections too. Not even a close gets through.
    pub fn blackhole(&self, direction: Direction) {
        self.change_lanes(direction, |lane| lane.flow = Flow::Dropped);
    }

    /// Silently drops everything on the connections that are open now. New ones work.
    pub fn blackhole_existing(&self) {
        self.change(|network| network.silent_below = network.accepted);
    }

    /// Closes the connections that are open now. New ones work.
    pub fn cut(&self) {
        self.change(|network| network.cut_below = network.accepted);
    }

    /// Closes all connections and refuses new ones, as a dead server does.
    pub fn refuse(&self) {
        if let Some((acceptor, listener)) = self.acceptor.lock().unwrap().take() {
            acceptor.abort();
            let (closed, wait) = mpsc::channel();
            BACKGROUND.spawn(async move { closed.send(acceptor.await) });
            wait.recv().ok();
            stop_listening(listener);
        }
        self.cut();
    }

    /// Sends new connections to another loopback port. [`Self::cut`] moves the open ones.
    pub fn retarget(&self, target: u16) {
        self.change(|network| network.target = target);
    }

    /// Ends every delay, stall, blackhole and refusal. A connection that has lost bytes is closed.
    pub fn heal(&self) {
        self.change_lanes(Direction::Both, |lane| *lane = Lane::default());
        self.change(|network| network.silent_below = 0);
        self.listen();
    }

    /// Lets the server run the next request that matches, then cuts in place of the reply.
    pub fn lose_reply_to(&self, pattern: impl Pattern) -> Trap {
        self.arm(pattern, Action::LoseReply)
    }

    /// Passes the next request that matches on, and [stalls](Self::stall) all replies from then on.
    pub fn stall_replies_from(&self, pattern: impl Pattern) -> Trap {
        self.arm(pattern, Action::StallReplies)
    }

    /// Keeps the next request that matches back, until [`Trap::deliver`].
    ///
    /// Its client hears nothing until it gives up or is [cut](Self::cut). The connection to the
    /// server outlasts both.
    pub fn hold(&self, pattern: impl Pattern) -> Trap {
        self.arm(pattern, Action::Hold)
    }

    /// The requests so far that match, delivered or not. `""` matches all.
    pub fn requests(&self, pattern: impl Pattern) -> Vec<Request> {
        let requests = self.shared.requests.lock().unwrap();
        requests
            .iter()
            .filter(|request| pattern.matches(&request.sql))
            .cloned()
            .collect()
    }

    /// Returns the requests so far, and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// How many connections it has accepted in all.
    pub fn connections_accepted(&self) -> u64 {
        self.shared.network.borrow().accepted
    }

    /// How many connections are open now.
    pub fn connections_open(&self) -> usize {
        self.shared.open.load(Ordering::SeqCst)
    }

    fn arm(&self, pattern: impl Pattern, action: Action) -> Trap {
        let (armed, trap) = trap::new(pattern, action);
        self.shared.traps.lock().unwrap().push(armed);
        trap
    }

    fn listen(&self) {
        self.acceptor.lock().unwrap().get_or_insert_with(|| {
            let listener = TcpListener::bind(loopback(self.port())).expect("bind the proxy's port");
            let copy = listener.try_clone().expect("copy the proxy's listener");
            let accepting = relay::accept(copy, Arc::clone(&self.shared));
            (BACKGROUND.spawn(accepting), listener)
        });
    }

    fn change(&self, change: impl FnOnce(&mut Network)) {
        self.shared.network.send_modify(change);
    }

    fn change_lanes(&self, direction: Direction, change: impl Fn(&mut Lane)) {
        self.change(|network| {
            if direction != Direction::ToClient {
                change(&mut network.to_server);
            }
            if direction != Direction::ToServer {
                change(&mut network.to_client);
            }
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.refuse();
    }
}
