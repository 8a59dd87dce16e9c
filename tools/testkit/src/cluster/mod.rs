//! Several servers that share their data, with the faults and repairs of an operator.

mod builder;
mod galera;
mod group;
mod haproxy;
mod node;
mod pair;
mod topology;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use builder::ClusterBuilder;
pub use haproxy::{Balance, HaProxy};
pub use topology::Topology;

use crate::wait::Retry;
use crate::{Database, Server};
use node::{affirms, log_tail, probe};

/// A cluster on loopback. Its nodes are numbered from 0, and node 0 is the first primary.
///
/// Kill or freeze a [`node`](Self::node) as any [`Server`], and bring it back with
/// [`rejoin`](Self::rejoin). Galera and Group Replication need two of their three nodes alive.
///
/// ```no_run
/// # use mylock_testkit::{Cluster, Store, Topology};
/// # async fn example() {
/// let cluster = Cluster::start(Topology::Async(Store::MariaDb)).await;
/// let db = cluster.database().await;
/// let for_the_client = cluster.url(&db);
/// let old = cluster.primary().await;
/// cluster.cut_replication().await; // what the primary commits from here on will be lost
/// let new = cluster.failover().await;
/// cluster.rejoin(old).await; // as a replica of the new primary
/// # }
/// ```
#[derive(Debug)]
pub struct Cluster {
    topology: Topology,
    nodes: Vec<Server>,
    /// The node of a pair that was promoted last.
    promoted: AtomicUsize,
    _galera_ports: Vec<galera::Ports>,
}

impl Cluster {
    /// What kind of cluster it is.
    pub fn topology(&self) -> Topology {
        self.topology
    }

    /// Its servers.
    pub fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    /// One of its servers.
    pub fn node(&self, index: usize) -> &Server {
        &self.nodes[index]
    }

    /// The ports of its servers.
    pub fn ports(&self) -> Vec<u16> {
        self.nodes.iter().map(|node| node.port()).collect()
    }

    /// Creates an empty database. Its queries go to the node that is the primary now;
    /// `cluster.node(n).using(db.name())` reaches it on another.
    pub async fn database(&self) -> Database {
        let database = self.nodes[self.primary().await].database().await;
        self.wait_until_replicated().await;
        database
    }

    /// Root's URL for `database`, with every node as a host and without options.
    pub fn url(&self, database: &Database) -> String {
        database.url_at(&self.ports())
    }

    /// Waits until the cluster takes writes, and returns the first node that has committed one.
    pub async fn primary(&self) -> usize {
        let retry = Retry::until("the cluster takes writes");
        loop {
            for index in 0..self.nodes.len() {
                if self.takes_writes(index).await {
                    return index;
                }
            }
            retry.pause(|| self.logs()).await;
        }
    }

    /// Whether this node is meant to take writes, and has just committed one.
    pub async fn takes_writes(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let beat = format!("UPDATE testkit.heartbeat SET beats = beats + 1 WHERE node = {index}");
        affirms(node, self.topology.writer_query()).await && probe(node, &beat).await.is_some()
    }

    /// Waits until every running node has all that the primary has committed so far.
    pub async fn wait_until_replicated(&self) {
        for index in 0..self.nodes.len() {
            if self.nodes[index].is_running() {
                self.catch_up(index).await;
            }
        }
    }

    /// Kills the primary, promotes the replica of a pair, and returns the node that takes over.
    pub async fn failover(&self) -> usize {
        let old = if self.topology.is_pair() {
            self.promoted()
        } else {
            self.primary().await
        };
        self.nodes[old].kill();
        if self.topology.is_pair() {
            self.promote(1 - old).await;
        }
        self.primary().await
    }

    /// Makes another node the primary as planned, and returns it. No commit is lost, and the old
    /// primary keeps its connections. Galera has no primary to switch.
    pub async fn switchover(&self) -> usize {
        let old = self.primary().await;
        let new = (old + 1) % self.nodes.len();
        match self.topology {
            Topology::Async(_) | Topology::Semisync(_) => self.switch_pair(old, new).await,
            Topology::Group(_) => group::elect(&self.nodes[new]).await,
            Topology::Galera => {
                panic!("every Galera node takes writes: there is no primary to switch")
            }
        }
        self.primary().await
    }

    /// Cuts a Galera node off from the others. Its clients can still reach it.
    pub async fn isolate(&self, index: usize) {
        assert_eq!(
            self.topology,
            Topology::Galera,
            "only a Galera node can isolate itself"
        );
        galera::set_isolated(&self.nodes[index], true).await;
    }

    /// Brings back a node that is dead, frozen, expelled or cut off, and waits until it has caught up.
    ///
    /// In a pair, the node promoted last comes back as the primary. The other is rebuilt as a copy
    /// of it, and so forgets whatever only it had committed.
    pub async fn rejoin(&self, index: usize) {
        let node = &self.nodes[index];
        node.thaw();
        match self.topology {
            Topology::Async(_) | Topology::Semisync(_) => self.rejoin_pair(index).await,
            Topology::Galera => galera::rejoin(node).await,
            Topology::Group(_) => {
                // A thawed member believes that it is online until it learns that it was expelled.
                let caught_up = self.caught_up_query().await;
                let retry = Retry::until("a member has rejoined");
                while !affirms(node, &caught_up).await {
                    group::rejoin(node).await;
                    retry.pause(|| self.logs()).await;
                }
                group::rejoin(node).await;
            }
        }
        self.catch_up(index).await;
    }

    /// The end of each node's log.
    pub fn logs(&self) -> String {
        self.nodes.iter().map(log_tail).collect()
    }

    async fn catch_up(&self, index: usize) {
        let caught_up = self.caught_up_query().await;
        let retry = Retry::until("a node has caught up");
        while !affirms(&self.nodes[index], &caught_up).await {
            retry.pause(|| self.logs()).await;
        }
    }

    /// A query that returns 1 on a node that has all that the primary has committed by now.
    async fn caught_up_query(&self) -> String {
        const BEATS: &str = "SELECT SUM(beats) FROM testkit.heartbeat";
        let beats = self.nodes[self.primary().await].number(BEATS).await;
        format!("SELECT ({BEATS}) >= {beats}")
    }

    fn promoted(&self) -> usize {
        self.promoted.load(Ordering::SeqCst)
    }
}
