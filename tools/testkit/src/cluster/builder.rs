//! Chooses a cluster's settings, and starts it.

use std::sync::atomic::AtomicUsize;

use uuid::Uuid;

use super::node::affirms;
use super::{Cluster, Topology, galera, group, pair};
use crate::wait::Retry;
use crate::{Port, Server, ServerBuilder};

/// Chooses the settings of a [`Cluster`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClusterBuilder {
    topology: Topology,
    options: Vec<String>,
    stepping_clock: bool,
}

impl ClusterBuilder {
    /// Adds a command-line option for every node. It overrides the kit's own.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Runs every node under libfaketime, for [`Server::set_clock_offset`].
    pub fn stepping_clock(mut self) -> Self {
        self.stepping_clock = true;
        self
    }

    /// Starts the nodes, and waits until all have joined.
    pub async fn start(self) -> Cluster {
        let topology = self.topology;
        let uuid = Uuid::from_u128(fastrand::u128(..)).to_string();
        let ports: Vec<Port> = (0..topology.size()).map(|_| Port::reserve()).collect();
        let numbers: Vec<u16> = ports.iter().map(Port::number).collect();
        let galera_ports: Vec<_> = ports
            .iter()
            .filter(|_| topology == Topology::Galera)
            .map(|_| galera::Ports::reserve())
            .collect();
        let nodes = ports.into_iter().enumerate().map(|(index, port)| {
            let node =
                Server::builder(topology.store()).option(format!("--server-id={}", index + 1));
            let node = match topology {
                Topology::Async(_) | Topology::Semisync(_) => node.options(pair::options(topology)),
                Topology::Galera => node
                    .os_user("mysql")
                    .options(galera::options(&galera_ports, index)),
                Topology::Group(_) => node.options(group::options(&uuid, &numbers, index)),
            };
            self.customise(node).create(port)
        });
        let cluster = Cluster {
            topology,
            nodes: nodes.collect(),
            promoted: AtomicUsize::new(0),
            _galera_ports: galera_ports,
        };
        match topology {
            Topology::Async(_) | Topology::Semisync(_) => cluster.form_pair().await,
            Topology::Galera => galera::form(&cluster.nodes).await,
            Topology::Group(_) => group::form(&cluster.nodes).await,
        }
        let first = &cluster.nodes[0];
        let retry = Retry::until("the first node is the primary");
        while !affirms(first, topology.writer_query()).await {
            retry.pause(|| cluster.logs()).await;
        }
        first.execute(include_str!("../../sql/heartbeat.sql")).await;
        cluster.wait_until_replicated().await;
        cluster
    }

    fn customise(&self, node: ServerBuilder) -> ServerBuilder {
        let node = node.options(&self.options);
        if self.stepping_clock {
            node.stepping_clock()
        } else {
            node
        }
    }
}

impl Cluster {
    /// Starts a cluster with the default settings.
    pub async fn start(topology: Topology) -> Self {
        Self::builder(topology).start().await
    }

    /// Chooses a cluster's settings.
    pub fn builder(topology: Topology) -> ClusterBuilder {
        ClusterBuilder {
            topology,
            options: Vec::new(),
            stepping_clock: false,
        }
    }
}
