//! A primary and its replica, asynchronous or semisynchronous.

use std::sync::atomic::Ordering;

use sqlx::{Executor, Row};

use super::node::start_all;
use super::{Cluster, Topology};
use crate::wait::Retry;
use crate::{PATIENCE, Server};

pub(super) fn options(topology: Topology) -> Vec<&'static str> {
    // A node that restarts must not take writes before it is told to.
    let mut options = vec!["--read-only", "--log-bin=binlog", "--relay-log=relay"];
    let mysql = topology.store().is_mysql();
    if mysql {
        options.extend(["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]);
    } else {
        options.extend([
            "--log-slave-updates",
            "--binlog-format=ROW",
            "--sync-binlog=1",
        ]);
    }
    match topology {
        Topology::Semisync(_) if mysql => options.extend([
            "--plugin-load-add=semisync_source.so;semisync_replica.so",
            "--rpl-semi-sync-replica-enabled=ON",
            "--rpl-semi-sync-source-timeout=4294967295",
        ]),
        Topology::Semisync(_) => options.extend([
            "--rpl-semi-sync-slave-enabled=ON",
            "--rpl-semi-sync-master-timeout=4294967295",
            "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
        ]),
        _ => {}
    }
    options
}

impl Cluster {
    /// Stops the replica of a pair from receiving, until it [rejoins](Self::rejoin) or is promoted.
    ///
    /// An asynchronous primary goes on with commits that a failover loses. A semisynchronous one
    /// hangs in them.
    pub async fn cut_replication(&self) {
        self.other_than(self.promoted())
            .execute("STOP REPLICA IO_THREAD")
            .await;
    }

    /// Makes a node of a pair read-only. It keeps its connections, and root can still write there.
    pub async fn demote(&self, index: usize) {
        self.nodes[index].execute("SET GLOBAL read_only = ON").await;
    }

    /// Has the replica of a pair apply what it has received, and take writes.
    ///
    /// Kill, freeze or demote the old primary first, or there will be two.
    pub async fn promote(&self, index: usize) {
        assert!(
            self.topology.is_pair(),
            "{} chooses its own primary",
            self.topology
        );
        let node = &self.nodes[index];
        node.execute("STOP REPLICA IO_THREAD").await;
        wait_until_applied(node, &received(node).await).await;
        node.execute("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF")
            .await;
        self.promoted.store(index, Ordering::SeqCst);
    }

    pub(super) async fn form_pair(&self) {
        start_all(&self.nodes, &[]).await;
        self.follow(1).await;
        self.nodes[0].execute("SET GLOBAL read_only = OFF").await;
    }

    pub(super) async fn switch_pair(&self, old: usize, new: usize) {
        self.demote(old).await;
        let written = if self.is_mysql() {
            "SELECT @@gtid_executed"
        } else {
            "SELECT @@gtid_binlog_pos"
        };
        wait_until_applied(&self.nodes[new], &self.nodes[old].text(written).await).await;
        self.wait_for_replica(old, false).await;
        self.promote(new).await;
        self.follow(old).await;
    }

    pub(super) async fn rejoin_pair(&self, index: usize) {
        let (node, other) = (&self.nodes[index], self.other_than(index));
        if index == self.promoted() {
            if node.pid().is_none() {
                node.restart().await;
                if other.is_running() {
                    self.wait_for_replica(index, true).await;
                }
            }
            return node.execute("SET GLOBAL read_only = OFF").await;
        }
        node.kill();
        self.wait_for_replica(self.promoted(), false).await;
        // Nobody needs the old logs any more, and they would make each copy slower than the last.
        other
            .execute("FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW()")
            .await;
        node.copy_data_from(other);
        node.restart().await;
        self.follow(index).await;
    }

    /// Makes a node the replica of the other, from the last commit that it has.
    async fn follow(&self, index: usize) {
        let (node, source) = (&self.nodes[index], self.other_than(index));
        let (port, password) = (source.port(), source.password());
        let change = if self.is_mysql() {
            format!(
                include_str!("../../sql/follow_mysql.sql"),
                port = port,
                password = password
            )
        } else {
            format!(
                include_str!("../../sql/follow_mariadb.sql"),
                port = port,
                password = password
            )
        };
        node.execute(&change).await;
        self.wait_for_replica(1 - index, true).await;
    }

    /// Turns semisynchronous commits on or off: a primary without a replica must do without.
    async fn wait_for_replica(&self, index: usize, wait: bool) {
        if !matches!(self.topology, Topology::Semisync(_)) {
            return;
        }
        let node = &self.nodes[index];
        let prefix = if self.is_mysql() {
            "rpl_semi_sync_source"
        } else {
            "rpl_semi_sync_master"
        };
        node.execute(&format!("SET GLOBAL {prefix}_enabled = {wait}"))
            .await;
        let retry = Retry::until("the semisynchronous replica connects");
        while wait
            && node
                .number(&format!("SHOW STATUS LIKE '{prefix}_clients'"))
                .await
                == 0
        {
            retry.pause(|| self.logs()).await;
        }
    }

    fn other_than(&self, index: usize) -> &Server {
        assert!(
            self.topology.is_pair(),
            "{} is not a primary with a replica",
            self.topology
        );
        &self.nodes[1 - index]
    }

    fn is_mysql(&self) -> bool {
        self.topology.store().is_mysql()
    }
}

/// The transactions in a replica's relay log.
async fn received(node: &Server) -> String {
    let column = if node.store().is_mysql() {
        "Retrieved_Gtid_Set"
    } else {
        "Gtid_IO_Pos"
    };
    let status = node
        .connect()
        .await
        .fetch_all("SHOW REPLICA STATUS")
        .await
        .expect("ask the replica");
    status
        .first()
        .expect("the node is a replica")
        .get_unchecked(column)
}

async fn wait_until_applied(node: &Server, transactions: &str) {
    let function = if node.store().is_mysql() {
        "WAIT_FOR_EXECUTED_GTID_SET"
    } else {
        "MASTER_GTID_WAIT"
    };
    let wait = format!(
        "SELECT {function}('{transactions}', {})",
        PATIENCE.as_secs()
    );
    assert_eq!(
        node.number(&wait).await,
        0,
        "the replica is stuck:\n{}",
        node.log()
    );
}
