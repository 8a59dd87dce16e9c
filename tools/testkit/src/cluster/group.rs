//! Three MySQL nodes under Group Replication.

use futures_util::future::join_all;

use super::node::{log_tail, probe, start_all};
use crate::Server;
use crate::wait::Retry;

/// Until it has joined, a member would otherwise commit alone.
const READ_ONLY: [&str; 1] = ["--super-read-only=ON"];
const STATE: &str = "SELECT MEMBER_STATE FROM performance_schema.replication_group_members \
                     WHERE MEMBER_ID = @@server_uuid";

pub(super) fn options(name: &str, ports: &[u16], index: usize) -> Vec<String> {
    let members: Vec<_> = ports
        .iter()
        .map(|port| format!("127.0.0.1:{port}"))
        .collect();
    vec![
        "--gtid-mode=ON".into(),
        "--enforce-gtid-consistency=ON".into(),
        "--report-host=127.0.0.1".into(),
        "--relay-log=relay".into(),
        "--plugin-load-add=group_replication.so".into(),
        "--group-replication-start-on-boot=OFF".into(),
        "--group-replication-communication-stack=MYSQL".into(),
        "--group-replication-recovery-get-public-key=ON".into(),
        "--group-replication-recovery-reconnect-interval=1".into(),
        "--group-replication-member-expel-timeout=0".into(),
        format!("--group-replication-group-name={name}"),
        format!("--group-replication-local-address={}", members[index]),
        format!("--group-replication-group-seeds={}", members.join(",")),
    ]
}

pub(super) async fn form(nodes: &[Server]) {
    start_all(nodes, &READ_ONLY).await;
    for node in nodes {
        node.execute(&format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root', SOURCE_PASSWORD = '{}' \
             FOR CHANNEL 'group_replication_recovery'",
            node.password()
        ))
        .await;
    }
    nodes[0]
        .execute(include_str!("../../sql/bootstrap_group.sql"))
        .await;
    join_all(nodes.iter().map(rejoin)).await;
}

pub(super) async fn rejoin(node: &Server) {
    if node.pid().is_none() {
        node.restart_with(&READ_ONLY).await;
    }
    let retry = Retry::until("a member is online");
    loop {
        let rows = probe(node, STATE).await.unwrap_or_default();
        match rows.concat().concat().as_str() {
            "ONLINE" => return,
            "RECOVERING" => {}
            // The group refuses a member until it has expelled that member's earlier self.
            _ => drop(
                node.try_rows("STOP GROUP_REPLICATION; START GROUP_REPLICATION")
                    .await,
            ),
        }
        retry.pause(|| log_tail(node)).await;
    }
}

pub(super) async fn elect(node: &Server) {
    node.execute("SELECT group_replication_set_as_primary(@@server_uuid)")
        .await;
}
