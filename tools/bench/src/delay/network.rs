//! A TCP relay that holds requests back. Not every kernel has netem.
//!
//! Replies pass at once: no client can tell that from half the delay each way, and it takes half
//! the timers.

use std::io;
use std::net::Ipv4Addr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime;
use tokio::sync::mpsc;

/// Relays a new port, which it returns, to `port`, on a thread that lasts as long as this process.
pub fn relay(port: u16, delay: Duration) -> Result<u16> {
    let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
    let listener = {
        let _context = runtime.enter();
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        socket.listen(1024)?
    };
    let entrance = listener.local_addr()?.port();
    thread::spawn(move || {
        if let Err(error) = runtime.block_on(accept(listener, port, delay)) {
            eprintln!("the relay to port {port} has stopped: {error}");
        }
    });
    Ok(entrance)
}

async fn accept(listener: TcpListener, port: u16, delay: Duration) -> io::Result<()> {
    loop {
        // A failure closes both sides, which the client reports.
        tokio::spawn(carry(listener.accept().await?.0, port, delay));
    }
}

async fn carry(mut client: TcpStream, port: u16, delay: Duration) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    // Reading goes on while earlier bytes wait, or a pipelined request would pay twice.
    let (arrivals, mut line) = mpsc::unbounded_channel();
    let receive = async move {
        let mut buffer = vec![0; 16 * 1024];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            let arrival = (buffer[..length].to_vec(), Instant::now() + delay);
            arrivals.send(arrival).map_err(io::Error::other)?;
        }
        Ok(())
    };
    let deliver = async {
        let mut timer = Timer::new()?;
        while let Some((bytes, due)) = line.recv().await {
            timer.sleep_until(due).await?;
            to_server.write_all(&bytes).await?;
        }
        to_server.shutdown().await
    };
    let reply = async {
        copy(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    tokio::try_join!(receive, deliver, reply).map(drop)
}

/// Tokio's own timers round up to a millisecond.
struct Timer(pipe::Receiver);

impl Timer {
    fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // It reads like a pipe, which gives a number at each expiry.
        Ok(Self(pipe::Receiver::from_owned_fd_unchecked(timer)?))
    }

    async fn sleep_until(&mut self, due: Instant) -> io::Result<()> {
        let left = due.saturating_duration_since(Instant::now());
        if !left.is_zero() {
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: left.try_into().map_err(io::Error::other)?,
            };
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            self.0.read_u64().await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_request_is_held_back_and_so_is_the_end() -> Result<()> {
        const DELAY: Duration = Duration::from_millis(20);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = relay(listener.local_addr()?.port(), DELAY)?;
        let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        let (mut server, _) = listener.accept().await?;
        for byte in 0..3 {
            let sent = Instant::now();
            client.write_u8(byte).await?;
            assert_eq!(server.read_u8().await?, byte);
            assert!(sent.elapsed() >= DELAY);
            server.write_u8(byte).await?;
            assert_eq!(client.read_u8().await?, byte);
        }
        client.write_all(b"goodbye").await?;
        drop(client);
        let mut rest = String::new();
        server.read_to_string(&mut rest).await?;
        assert_eq!(rest, "goodbye");
        Ok(())
    }
}
