//! The kinds of fault.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Trouble {
    /// SIGKILL to a worker
    Kill,
    /// SIGSTOP to a worker, for up to two TTLs
    Freeze,
    /// A worker's connections are closed
    Cut,
    /// A worker's traffic is late
    Delay,
    /// A worker's traffic stands still, and then all arrives
    Stall,
    /// A worker's traffic is dropped
    Drop,
    /// A worker's replies are late, and then its requests are dropped
    Fade,
    /// The server runs a request, and the reply is lost
    LoseReply,
    /// A request arrives after its sender has given up on it
    LateRequest,
    /// Old requests are run again
    Replay,
    /// SIGKILL to a server, and a restart
    Crash,
    /// SIGKILL to a server that is not durable, and a restart
    LossyCrash,
    /// An earlier dump is loaded into the live server
    Dump,
    /// SIGSTOP to the writing server
    Hang,
    /// The writing node is killed, and another takes over
    Failover,
    /// Another node is made the primary, as planned
    Switchover,
    /// The writing Galera node is cut off from the others
    Isolate,
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value()
            .map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
