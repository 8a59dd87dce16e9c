//! Starts and probes nodes, whatever the topology.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use crate::Server;

/// How long a node may take over a probe before it counts as not answering.
const PROBE_LIMIT: Duration = Duration::from_secs(10);

pub(super) async fn start_all(nodes: &[Server], options: &[&str]) {
    join_all(nodes.iter().map(|node| node.restart_with(options))).await;
}

/// The rows of `sql`, unless the node is down, hangs or refuses.
pub(super) async fn probe(node: &Server, sql: &str) -> Option<Vec<Vec<String>>> {
    if !node.is_running() {
        return None;
    }
    timeout(PROBE_LIMIT, node.try_rows(sql)).await.ok()?.ok()
}

pub(super) async fn affirms(node: &Server, query: &str) -> bool {
    probe(node, query).await.is_some_and(|rows| rows == [["1"]])
}

pub(super) fn log_tail(node: &Server) -> String {
    let log = node.log();
    let lines: Vec<&str> = log.lines().collect();
    let tail = lines[lines.len().saturating_sub(20)..].join("\n");
    format!("--- the node on port {}\n{tail}\n", node.port())
}
