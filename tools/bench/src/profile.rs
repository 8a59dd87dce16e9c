//! The network and the disk that all systems are measured on.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use anyhow::Result;
use clap::ValueEnum;

use crate::delay::{self, SlowDisk};
use crate::machine::DISK;
use crate::race::millis;
use crate::stats::median;

const ADDED_TO_ROUND_TRIP: Duration = Duration::from_micros(500);
const ADDED_TO_FLUSH: Duration = Duration::from_millis(1);
const SAMPLES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Profile {
    /// The machine as it is
    Loopback,
    /// 0.5 ms more for each round trip, and 1 ms more for each flush
    Cloud,
}

/// A profile in force.
pub enum Conditions {
    Loopback,
    Cloud(SlowDisk),
}

impl Conditions {
    /// Call it on the thread that starts the servers. That thread cannot leave the cloud again.
    pub fn enter(profile: Profile) -> Result<Self> {
        Ok(match profile {
            Profile::Loopback => Self::Loopback,
            Profile::Cloud => Self::Cloud(SlowDisk::install(ADDED_TO_FLUSH)?),
        })
    }

    /// The port at which clients reach the server that listens on `port`.
    pub fn route(&self, port: u16) -> Result<u16> {
        match self {
            Self::Loopback => Ok(port),
            Self::Cloud(_) => delay::relay(port, ADDED_TO_ROUND_TRIP),
        }
    }

    /// How many flushes have been delayed so far, in a profile that delays them.
    pub fn delayed_flushes(&self) -> Option<u64> {
        match self {
            Self::Loopback => None,
            Self::Cloud(disk) => Some(disk.flushes()),
        }
    }

    pub fn measure(&self) -> Result<Delays> {
        Ok(Delays {
            round_trip_ms: round_trip_ms(|port| self.route(port))?,
            flush_ms: flush_ms()?,
        })
    }
}

/// The medians that a profile really gives.
#[derive(Clone, Copy, Debug)]
pub struct Delays {
    round_trip_ms: f64,
    flush_ms: f64,
}

impl Delays {
    pub fn median(all: &[Self]) -> Self {
        Self {
            round_trip_ms: median(all.iter().map(|delays| delays.round_trip_ms)),
            flush_ms: median(all.iter().map(|delays| delays.flush_ms)),
        }
    }
}

impl fmt::Display for Delays {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "a round trip took {:.2} ms, and the flush of an append {:.2} ms",
            self.round_trip_ms, self.flush_ms
        )
    }
}

fn round_trip_ms(route: impl Fn(u16) -> Result<u16>) -> Result<f64> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = route(listener.local_addr()?.port())?;
    let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let (echo, _) = listener.accept()?;
    thread::spawn(move || io::copy(&mut &echo, &mut &echo));
    median_ms(|| {
        client.write_all(&[1])?;
        client.read_exact(&mut [0])
    })
}

fn flush_ms() -> Result<f64> {
    let mut file = tempfile::tempfile_in(DISK)?;
    median_ms(|| {
        file.write_all(&[1; 512])?;
        file.sync_data()
    })
}

fn median_ms(mut action: impl FnMut() -> io::Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let started = Instant::now();
        action()?;
        times.push(millis(started.elapsed()));
    }
    Ok(median(times))
}
