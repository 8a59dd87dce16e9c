//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::os::fd::OwnedFd;

/// Below the range from which Linux picks the local ports of outgoing connections.
const CANDIDATES: Range<u16> = 10_000..32_000;

/// A free TCP port on loopback, which no other user of the kit gets while this lives.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number is the reservation: it ends with its process.
    _reservation: UdpSocket,
}

impl Port {
    /// Reserves a port. Until something listens there, it refuses connections.
    pub fn reserve() -> Self {
        (0..1000)
            .find_map(|_| Self::try_reserve(fastrand::u16(CANDIDATES)))
            .expect("find a free loopback port")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let reservation = UdpSocket::bind(loopback(number)).ok()?;
        stop_listening(TcpListener::bind(loopback(number)).ok()?);
        Some(Self {
            number,
            _reservation: reservation,
        })
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}

/// Closing is not enough: a process that another thread is starting has a copy of every socket.
pub(crate) fn stop_listening(listener: TcpListener) {
    let socket = TcpStream::from(OwnedFd::from(listener));
    socket.shutdown(Shutdown::Both).ok();
}

pub(crate) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}
