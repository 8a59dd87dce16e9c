//! Three MariaDB nodes under Galera.

use super::node::{affirms, log_tail, start_all};
use crate::wait::Retry;
use crate::{Port, Server};

const SYNCED: &str = "SELECT VARIABLE_VALUE = 'Synced' FROM information_schema.GLOBAL_STATUS \
                      WHERE VARIABLE_NAME = 'WSREP_LOCAL_STATE_COMMENT'";

/// A node's ports besides the one for SQL.
#[derive(Debug)]
pub(super) struct Ports {
    group: Port,
    incremental_transfer: Port,
    full_transfer: Port,
}

impl Ports {
    pub(super) fn reserve() -> Self {
        Self {
            group: Port::reserve(),
            incremental_transfer: Port::reserve(),
            full_transfer: Port::reserve(),
        }
    }
}

pub(super) fn options(all: &[Ports], index: usize) -> Vec<String> {
    let address = |port: &Port| format!("127.0.0.1:{}", port.number());
    let own = &all[index];
    let members: Vec<_> = all.iter().map(|ports| address(&ports.group)).collect();
    vec![
        "--wsrep-on=ON".into(),
        "--wsrep-provider=/usr/lib/galera/libgalera_smm.so".into(),
        "--binlog-format=ROW".into(),
        "--innodb-autoinc-lock-mode=2".into(),
        format!("--wsrep-cluster-address=gcomm://{}", members.join(",")),
        format!("--wsrep-node-name=node{index}"),
        format!("--wsrep-node-address={}", address(&own.group)),
        format!(
            "--wsrep-sst-receive-address={}",
            address(&own.full_transfer)
        ),
        format!(
            "--wsrep-provider-options=gmcast.listen_addr=tcp://{};ist.recv_addr={};gcache.size=64M",
            address(&own.group),
            address(&own.incremental_transfer)
        ),
    ]
}

pub(super) async fn form(nodes: &[Server]) {
    nodes[0].restart_with(&["--wsrep-new-cluster"]).await;
    start_all(&nodes[1..], &[]).await;
    for node in nodes {
        wait_until_synced(node).await;
    }
}

pub(super) async fn rejoin(node: &Server) {
    if node.pid().is_some() {
        set_isolated(node, false).await;
    } else {
        // As the packaged service does: with its position, a node fetches only what it has missed.
        let log = node.run_once(&["--wsrep-recover"]).await;
        let (_, rest) = log
            .rsplit_once("Recovered position: ")
            .unwrap_or_else(|| panic!("{log}"));
        let position = rest.split_whitespace().next().unwrap_or_default();
        node.restart_with(&[&format!("--wsrep-start-position={position}")])
            .await;
    }
    wait_until_synced(node).await;
}

pub(super) async fn set_isolated(node: &Server, isolated: bool) {
    let flag = u8::from(isolated);
    node.execute(&format!(
        "SET GLOBAL wsrep_provider_options = 'gmcast.isolate={flag}'"
    ))
    .await;
}

async fn wait_until_synced(node: &Server) {
    let retry = Retry::until("a Galera node is synced");
    while !affirms(node, SYNCED).await {
        retry.pause(|| log_tail(node)).await;
    }
}
