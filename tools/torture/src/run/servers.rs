//! The servers of a run.

use std::fmt;
use std::slice::from_ref;
use std::str::FromStr;

use mylock_testkit::{Cluster, Database, Server, Store, Topology};
use mylock_torture::history::Micros;

use super::trouble::Trouble;
use crate::journal::TTL;

/// What a run takes its locks on.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    One(Store),
    /// One server whose clock steps, which slows it down.
    Clock(Store),
    /// One server that confirms commits before it has written them.
    Lossy(Store),
    Cluster(Topology),
}

pub(super) enum Servers {
    One(Box<Server>),
    Cluster(Cluster),
}

impl Target {
    fn all() -> impl Iterator<Item = Self> {
        let stores = Store::SERVERS;
        let singles = stores
            .map(Self::One)
            .into_iter()
            .chain(stores.map(Self::Clock))
            .chain(stores.map(Self::Lossy));
        singles.chain(Topology::ALL.map(Self::Cluster))
    }

    /// The TTL of every lease, and the installation's `max_ttl`.
    pub(super) fn lease_ttl(self) -> Micros {
        match self {
            // A lost grant can be seen only if its holder's trust outlasts the restart.
            Self::Lossy(_) => 2 * TTL,
            _ => TTL,
        }
    }

    /// The faults that strike its servers. They take turns, so that even a short run meets the worst.
    pub(super) fn troubles(self) -> &'static [Trouble] {
        use Trouble::*;
        match self {
            Self::One(_) => &[Crash, Hang, Dump],
            Self::Clock(_) => &[Crash, Hang],
            Self::Lossy(_) => &[LossyCrash, Dump, LossyCrash, Hang],
            Self::Cluster(Topology::Galera) => &[Failover, Hang, Isolate, Crash, Dump],
            Self::Cluster(_) => &[Failover, Hang, Switchover, Failover, Crash],
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(store) => store.fmt(f),
            Self::Clock(store) => write!(f, "clock-{store}"),
            Self::Lossy(store) => write!(f, "lossy-{store}"),
            Self::Cluster(topology) => topology.fmt(f),
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all()
            .find(|target| target.to_string() == name)
            .ok_or_else(|| {
                let names: Vec<_> = Self::all().map(|target| target.to_string()).collect();
                format!(
                    "{name:?} is not a topology; choose from {}",
                    names.join(", ")
                )
            })
    }
}

impl Servers {
    pub(super) async fn start(target: Target) -> Self {
        match target {
            Target::One(store) => Self::One(Server::start(store).await.into()),
            Target::Clock(store) => {
                Self::One(Server::builder(store).stepping_clock().start().await.into())
            }
            Target::Lossy(store) => {
                let mut server =
                    Server::builder(store).option("--innodb-flush-log-at-trx-commit=0");
                if !store.is_mysql() {
                    // On a disk: it would map a redo log in shared memory, and a kill lose none of it.
                    server = server.stock();
                }
                Self::One(server.start().await.into())
            }
            Target::Cluster(topology) => Self::Cluster(Cluster::start(topology).await),
        }
    }

    pub(super) fn nodes(&self) -> &[Server] {
        match self {
            Self::One(server) => from_ref(server),
            Self::Cluster(cluster) => cluster.nodes(),
        }
    }

    pub(super) async fn database(&self) -> Database {
        self.nodes()[0].database().await
    }

    pub(super) async fn wait_until_replicated(&self) {
        if let Self::Cluster(cluster) = self {
            cluster.wait_until_replicated().await;
        }
    }
}
