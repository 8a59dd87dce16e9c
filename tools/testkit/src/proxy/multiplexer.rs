//! A proxy that runs each statement on another server connection than the last.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::packets::{HEADER, PING, QUIT, packet_length};
use crate::Port;
use crate::port::loopback;
use crate::runtime::BACKGROUND;

/// Pools the connections that its clients log in on, and gives each statement the one that has
/// been idle longest. It keeps no session together, so all clients must share one account and
/// database, and use neither TLS, prepared statements nor transactions that span statements.
#[derive(Debug)]
pub struct Multiplexer {
    port: Port,
    acceptor: JoinHandle<()>,
}

type Pool = Arc<Mutex<VecDeque<TcpStream>>>;

impl Multiplexer {
    /// Starts forwarding to the loopback port `target`.
    pub async fn start(target: u16) -> Self {
        let port = Port::reserve();
        let listener = BACKGROUND
            .spawn(TcpListener::bind(loopback(port.number())))
            .await;
        let listener = listener
            .expect("bind")
            .expect("bind the multiplexer's port");
        let acceptor = BACKGROUND.spawn(async move {
            let pool = Pool::default();
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, target, Arc::clone(&pool)));
            }
        });
        Self { port, acceptor }
    }

    /// The port on 127.0.0.1 that it listens on.
    pub fn port(&self) -> u16 {
        self.port.number()
    }
}

impl Drop for Multiplexer {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

/// Each client adds a connection to the pool and borrows at most one, so it never runs dry.
async fn serve(mut client: TcpStream, target: u16, pool: Pool) -> io::Result<()> {
    let mut server = TcpStream::connect(loopback(target)).await?;
    log_in(&mut client, &mut server).await?;
    pool.lock().unwrap().push_back(server);
    loop {
        let request = read_packet(&mut client).await?;
        if request == QUIT {
            return Ok(());
        }
        let mut server = pool
            .lock()
            .unwrap()
            .pop_front()
            .expect("an idle connection");
        let reply = exchange(&mut server, request).await?;
        pool.lock().unwrap().push_back(server);
        client.write_all(&reply).await?;
    }
}

async fn log_in(client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
    loop {
        let packet = read_packet(server).await?;
        client.write_all(&packet).await?;
        match packet[HEADER..] {
            [0, ..] => return Ok(()),
            // MySQL has found the password in its cache, and goes on unasked.
            [1, 3] => {}
            _ => server.write_all(&read_packet(client).await?).await?,
        }
    }
}

/// A ping follows the request. Its answer numbers its packets anew, which marks the reply's end.
async fn exchange(server: &mut TcpStream, mut request: Vec<u8>) -> io::Result<Vec<u8>> {
    request.extend(PING);
    server.write_all(&request).await?;
    let (mut reply, mut expected) = (Vec::new(), 1_u8);
    loop {
        let packet = read_packet(server).await?;
        if packet[HEADER - 1] != expected {
            return Ok(reply);
        }
        reply.extend(packet);
        expected = expected.wrapping_add(1);
    }
}

async fn read_packet(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut header = [0; HEADER];
    stream.read_exact(&mut header).await?;
    let mut packet = header.to_vec();
    packet.resize(packet_length(header), 0);
    stream.read_exact(&mut packet[HEADER..]).await?;
    Ok(packet)
}
