//! What the servers around this one mean for locks.

use super::Finding;
use super::settings::Facts;

const PAUSE: &str =
    "after a failover no new lock is granted for max_ttl, so lease locks keep one holder";
const LOSES_DETACHED: &str =
    "a failover can lose a detached lock or a minimum hold, or bring back one that had ended";

pub(super) fn describe(facts: &Facts) -> Finding {
    let semisync = ["source", "master"]
        .into_iter()
        .find(|role| facts.is_on(&format!("rpl_semi_sync_{role}_enabled")));
    if !facts.get("wsrep_cluster_state_uuid").is_empty() {
        galera(facts)
    } else if !facts.get("group_replication_group_name").is_empty() {
        group_replication(facts)
    } else if let Some(role) = semisync {
        semisynchronous(facts, role)
    } else if facts.number("mylock_replicas") + facts.number("slaves_connected") > 0 {
        let fix = "keep replicas read_only, stop the old primary before promoting one, and prefer lease locks";
        found(format!("asynchronous replication: {PAUSE}")).warn(LOSES_DETACHED, fix)
    } else if facts.is_on("read_only")
        || facts.is_on("innodb_read_only")
        || facts.number("slaves_running") > 0
    {
        found("a replica, or a server that is read-only")
    } else {
        found(
            "a single server, as far as this account can see: no lock is granted or renewed while it is down",
        )
    }
}

fn found(detail: impl Into<String>) -> Finding {
    Finding::ok("topology", detail)
}

fn galera(facts: &Facts) -> Finding {
    let settings = facts.show(&["wsrep_cluster_size", "wsrep_cluster_status"]);
    let options = facts.get("wsrep_provider_options");
    found(format!("Galera ({settings}): a failover loses nothing and needs no pause; list every node in every URL"))
    .unsafe_if(
        options.contains("pc.ignore_sb = true") || options.contains("pc.ignore_quorum = true"),
        "both sides of a split take writes, and both grant",
        "remove pc.ignore_sb and pc.ignore_quorum from wsrep_provider_options",
    )
    .warn_if(
        facts.number("wsrep_cluster_size") < 3,
        "the death of one node can stop all locks",
        "run three nodes",
    )
}

fn group_replication(facts: &Facts) -> Finding {
    let settings = facts.show(&[
        "group_replication_single_primary_mode",
        "group_replication_member_expel_timeout",
        "group_replication_start_on_boot",
    ]);
    found(format!(
        "Group Replication ({settings}): a failover loses nothing and needs no pause"
    ))
    .unsafe_if(
        !facts.is_on("group_replication_single_primary_mode"),
        "mylock refuses a group with several primaries",
        "set group_replication_single_primary_mode=ON",
    )
    .warn_if(
        facts.number("group_replication_member_expel_timeout") > 0,
        "a failover can outlast a lease with the default TTL, and holders then lose their locks",
        "set group_replication_member_expel_timeout=0, or use a longer TTL",
    )
}

fn semisynchronous(facts: &Facts, role: &str) -> Finding {
    let [status, wait_point, timeout] =
        ["status", "wait_point", "timeout"].map(|part| format!("rpl_semi_sync_{role}_{part}"));
    let settings = facts.show(&[&status, &wait_point, &timeout]);
    let risk = format!("it falls back to asynchronous without an error, and then {LOSES_DETACHED}");
    let fix = format!("set {wait_point}=AFTER_SYNC and a long {timeout}, and prefer lease locks");
    found(format!("semisynchronous replication ({settings}): {PAUSE}")).warn(&risk, &fix)
}
