//! The faults that strike the servers of a run.

use anyhow::Result;
use fastrand::Rng;
use mylock_testkit::{Cluster, Server, Topology};
use mylock_torture::history::{Event, Fault, Micros, SECOND, now, seconds};
use tokio::time::sleep;

use super::servers::Servers;
use super::stage::{Stage, millis};
use super::trouble::Trouble;
use crate::journal::TTL;
use crate::worker::IS_CHOSEN_NODE;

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
