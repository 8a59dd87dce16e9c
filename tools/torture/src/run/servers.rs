//! The servers of a run, and the faults that strike them.

use std::fmt;
use std::slice::from_ref;
use std::str::FromStr;

use anyhow::Result;
use fastrand::Rng;
use mylock_testkit::{Cluster, Database, Server, Store, Topology};
use mylock_torture::history::{Event, Fault, Micros, SECOND, now, seconds};
use tokio::time::sleep;

use super::{Stage, Trouble, millis};
use crate::journal::TTL;
use crate::worker::IS_CHOSEN_NODE;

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
        let stores = [Store::Mysql9, Store::Mysql80, Store::MariaDb];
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
    fn troubles(self) -> &'static [Trouble] {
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
                if store == Store::MariaDb {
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

impl Stage<'_> {
    /// Strikes the servers with one fault after another, and repairs each.
    pub(super) async fn trouble_servers(&self, mut rng: Rng) -> Result<()> {
        for trouble in self.chosen(self.target.troubles()).into_iter().cycle() {
            if !self.rest(millis(&mut rng, 4000..9000)).await {
                break;
            }
            let writer = self.writer().await;
            let server = &self.servers.nodes()[writer];
            match (trouble, &self.servers) {
                (Trouble::LossyCrash, _) => self.crash_with_loss(server).await?,
                (Trouble::Dump, _) => self.load_earlier_dump(server, &mut rng).await,
                (_, Servers::One(_)) => self.strike_server(server, trouble, &mut rng).await,
                (_, Servers::Cluster(cluster)) => {
                    self.strike_cluster(cluster, writer, trouble, &mut rng)
                        .await
                }
            }
        }
        Ok(())
    }

    /// The node that the clients write to.
    async fn writer(&self) -> usize {
        let Servers::Cluster(cluster) = &self.servers else {
            return 0;
        };
        if cluster.topology() == Topology::Galera {
            for (number, node) in cluster.nodes().iter().enumerate() {
                let answer = node
                    .using(self.database.name())
                    .try_rows(IS_CHOSEN_NODE)
                    .await;
                if answer.is_ok_and(|rows| rows == [["1"]]) {
                    return number;
                }
            }
        }
        cluster.primary().await
    }

    async fn strike_server(&self, server: &Server, trouble: Trouble, rng: &mut Rng) {
        let from = now();
        if trouble == Trouble::Hang {
            hang(server, rng).await;
        } else {
            server.kill();
            server.restart().await;
        }
        self.record_fault(from, Fault::Server(trouble.to_string()));
    }

    async fn strike_cluster(
        &self,
        cluster: &Cluster,
        primary: usize,
        trouble: Trouble,
        rng: &mut Rng,
    ) {
        let topology = cluster.topology();
        // Only a pair's primary can crash without a failover.
        let node = match trouble {
            Trouble::Crash if !topology.is_pair() => (primary + 1) % cluster.nodes().len(),
            _ => primary,
        };
        let from = now();
        let mut fault = Fault::Server(format!("{trouble} of node {node}"));
        match trouble {
            Trouble::Hang => hang(cluster.node(node), rng).await,
            Trouble::Crash => cluster.node(node).kill(),
            Trouble::Switchover => drop(cluster.switchover().await),
            Trouble::Isolate => {
                cluster.isolate(node).await;
                sleep(millis(rng, 1000..9000)).await;
            }
            _ => {
                if matches!(topology, Topology::Async(_)) {
                    cluster.cut_replication().await;
                    sleep(millis(rng, 200..1500)).await;
                    fault = Fault::LostCommits(trouble.to_string());
                }
                if topology == Topology::Galera {
                    cluster.node(node).kill();
                    cluster.primary().await;
                } else {
                    cluster.failover().await;
                }
            }
        }
        self.record_fault(from, fault);
        if trouble != Trouble::Switchover {
            cluster.rejoin(node).await;
        }
    }

    /// Steps the clock of one server: back, forward within the margin, and far forward.
    pub(super) async fn step_clock(&self, mut rng: Rng) {
        let mut offset: Micros = 0;
        let ranges = [
            1000..TTL / 10,
            -3 * SECOND..-1000,
            1000..TTL / 10,
            TTL / 10..10 * SECOND,
        ];
        for range in ranges.into_iter().cycle() {
            // More than a TTL apart, so that small steps do not add up to a large one.
            if !self.rest(millis(&mut rng, 2100..4000)).await {
                return;
            }
            let (from, by) = (now(), rng.i64(range));
            offset += by;
            self.servers.nodes()[0].set_clock_offset(seconds(offset));
            self.record_fault(from, Fault::ClockStep(by));
        }
    }

    pub(super) fn record_fault(&self, from: Micros, fault: Fault) {
        self.journal.record(Event::Fault { from, fault });
        self.faults.update(|faults| faults + 1);
    }
}

async fn hang(server: &Server, rng: &mut Rng) {
    server.freeze();
    sleep(millis(rng, 200..3000)).await;
    server.thaw();
}
