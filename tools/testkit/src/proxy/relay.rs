//! Carries the bytes of each connection, as the state of the network allows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep_until;

use super::network::{Flow, Lane, Network, Shared};
use super::packets::Splitter;
use super::trap::{Action, Armed, Request};
use crate::port::loopback;

pub(super) async fn accept(listener: std::net::TcpListener, shared: Arc<Shared>) {
    listener
        .set_nonblocking(true)
        .expect("prepare the proxy's listener");
    let listener = TcpListener::from_std(listener).expect("register the proxy's listener");
    loop {
        let (client, _) = listener.accept().await.expect("accept a connection");
        let mut id = 0;
        shared.network.send_if_modified(|network| {
            id = network.accepted;
            network.accepted += 1;
            false
        });
        let connection = Connection {
            id,
            shared: Arc::clone(&shared),
        };
        tokio::spawn(async move {
            connection.shared.open.fetch_add(1, Ordering::SeqCst);
            // An error means that one side has gone, which the other learns from the close.
            connection.serve(client).await.ok();
            connection.shared.open.fetch_sub(1, Ordering::SeqCst);
        });
    }
}

struct Connection {
    id: u64,
    shared: Arc<Shared>,
}

/// Bytes on their way. No bytes stand for the end of the stream.
struct Parcel {
    read_at: Instant,
    bytes: Vec<u8>,
    request: Option<Request>,
}

type Sprung = (Armed, Request, Vec<u8>);

impl Connection {
    async fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let target = self.shared.network.borrow().target;
        let mut server = TcpStream::connect(loopback(target)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        let sprung = tokio::select! {
            biased;
            () = self.cut() => None,
            sprung = self.pump(from_client, to_server, Splitter::for_requests(), |network| network.to_server) => sprung?,
            sprung = self.pump(from_server, to_client, Splitter::opaque(), |network| network.to_client) => sprung?,
        };
        if let Some((trap, request, packet)) = sprung {
            let action = trap.action;
            trap.spring(request, packet, server).await;
            if action == Action::Hold {
                let mut nowhere = io::sink();
                tokio::select! {
                    () = self.cut() => {}
                    _ = io::copy(&mut client, &mut nowhere) => {}
                }
            }
        }
        Ok(())
    }

    async fn cut(&self) {
        let mut network = self.shared.network.subscribe();
        network
            .wait_for(|network| self.id < network.cut_below)
            .await
            .ok();
    }

    /// Forwards one direction until it ends, or until a request springs a trap.
    async fn pump(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        mut splitter: Splitter,
        lane_of: fn(&Network) -> Lane,
    ) -> io::Result<Option<Sprung>> {
        let mut changes = self.shared.network.subscribe();
        let mut queue = VecDeque::<Parcel>::new();
        let mut buffer = vec![0; 16 * 1024];
        let (mut ended, mut lost_bytes) = (false, false);
        loop {
            let network = *changes.borrow_and_update();
            let lane = lane_of(&network);
            if lane.flow == Flow::Dropped || self.id < network.silent_below {
                lost_bytes |= !queue.is_empty();
                queue.clear();
            } else if lost_bytes {
                return Ok(None);
            }
            let next = queue.front().filter(|_| lane.flow == Flow::Open);
            let due = next.map(|parcel| parcel.read_at + lane.delay);
            let now = Instant::now();
            if let Some(parcel) = queue.pop_front_if(|_| due.is_some_and(|due| due <= now)) {
                if parcel.bytes.is_empty() {
                    return Ok(None);
                }
                if let Some(request) = parcel.request
                    && let Some(trap) = self.take_trap(&request)
                {
                    if trap.action != Action::StallReplies {
                        return Ok(Some((trap, request, parcel.bytes)));
                    }
                    let stall = |network: &mut Network| network.to_client.flow = Flow::Stalled;
                    self.shared.network.send_modify(stall);
                    trap.report(request);
                }
                to.write_all(&parcel.bytes).await?;
                continue;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep_until(due.unwrap_or(now).into()), if due.is_some() => {}
                read = from.read(&mut buffer), if !ended => {
                    let (length, read_at) = (read.unwrap_or(0), Instant::now());
                    splitter.push(&buffer[..length]);
                    while let Some(piece) = splitter.pop() {
                        let request = piece.sql.map(|sql| self.record(sql, read_at));
                        queue.push_back(Parcel { read_at, bytes: piece.bytes, request });
                    }
                    ended = length == 0;
                    if ended {
                        queue.push_back(Parcel { read_at, bytes: Vec::new(), request: None });
                    }
                }
            }
        }
    }

    fn record(&self, sql: String, at: Instant) -> Request {
        let request = Request {
            sql,
            connection: self.id,
            at,
        };
        self.shared.requests.lock().unwrap().push(request.clone());
        request
    }

    fn take_trap(&self, request: &Request) -> Option<Armed> {
        let mut traps = self.shared.traps.lock().unwrap();
        let position = traps
            .iter()
            .position(|trap| trap.pattern.matches(&request.sql))?;
        Some(traps.remove(position))
    }
}
