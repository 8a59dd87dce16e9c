//! What one server's settings mean for locks.

use std::collections::HashMap;
use std::net::IpAddr;

use super::Finding;
use crate::config::{Address, MySqlConfig, SslMode};
use crate::store::mysql::Session;

/// The server's variables and status, by their names in lower case.
pub(super) struct Facts(pub HashMap<String, String>);

impl Facts {
    /// Empty where the server has no such thing.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn is_on(&self, name: &str) -> bool {
        matches!(self.get(name), "ON" | "1")
    }

    pub fn number(&self, name: &str) -> u64 {
        self.get(name).parse().unwrap_or(0)
    }

    pub fn show(&self, names: &[&str]) -> String {
        let known = names.iter().filter(|name| !self.get(name).is_empty());
        let shown: Vec<_> = known.map(|it| format!("{it}={}", self.get(it))).collect();
        shown.join(", ")
    }
}

pub(super) fn version(session: &Session) -> Finding {
    let detail = format!("{} at {}", session.version, session.place);
    Finding::ok("version", detail).unsafe_if(
        !session.is_supported(),
        "the procedures cannot run",
        "upgrade to MySQL 8.0 or MariaDB 10.11, or later",
    )
}

pub(super) fn durability(facts: &Facts) -> Finding {
    let detail = facts.show(&["innodb_flush_log_at_trx_commit", "log_bin", "sync_binlog"]);
    let fix = if !matches!(facts.number("innodb_flush_log_at_trx_commit"), 1 | 3) {
        "set innodb_flush_log_at_trx_commit=1"
    } else if facts.is_on("log_bin") && facts.number("sync_binlog") != 1 {
        "set sync_binlog=1"
    } else if matches!(facts.get("innodb_flush_method"), "nosync" | "littlesync") {
        "remove innodb_flush_method=nosync or littlesync"
    } else if facts.get("innodb_redo_log_enabled") == "OFF" {
        "run ALTER INSTANCE ENABLE INNODB REDO_LOG"
    } else {
        ""
    };
    let risk = "a crash can lose commits: a detached lock or a minimum hold then has two holders, and every restart pauses new locks for max_ttl";
    Finding::ok("durability", detail).unsafe_if(!fix.is_empty(), risk, fix)
}

pub(super) fn read_only(session: &Session, facts: &Facts) -> Finding {
    Finding::ok("read-only", facts.show(&["read_only", "innodb_read_only"])).unsafe_if(
        session.read_only,
        "no lock is granted here",
        "point the URL at the primary, or list every host in it",
    )
}

pub(super) fn binlog_format(session: &Session, facts: &Facts) -> Finding {
    Finding::ok("binlog-format", facts.show(&["log_bin", "binlog_format"])).unsafe_if(
        session.logs_statements,
        "the server refuses the protocol's READ COMMITTED writes",
        "set binlog_format=ROW",
    )
}

pub(super) fn connections(facts: &Facts) -> Finding {
    let [used, most] = ["threads_connected", "max_connections"].map(|name| facts.number(name));
    let detail = format!("{used} of max_connections={most} are in use");
    Finding::ok("connections", detail).warn_if(
        used.saturating_mul(4) > most.saturating_mul(3),
        "waiters wake more slowly, and a holder that cannot reconnect loses its locks",
        "raise max_connections",
    )
}

pub(super) fn tls(config: &MySqlConfig, facts: &Facts) -> Finding {
    let is_loopback = |address: &Address| {
        let host = address.host.to_string();
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    };
    let is_local = config.socket.is_some() || config.hosts.iter().all(is_loopback);
    let (mut detail, risk) = match (facts.get("ssl_version"), config.ssl_mode) {
        ("", _) => (
            "the connection has no TLS".to_owned(),
            "anyone on the path can read and change what is sent",
        ),
        (version, SslMode::VerifyCa | SslMode::VerifyIdentity) => {
            return Finding::ok("tls", format!("{version}, with a verified certificate"));
        }
        (version, _) => (
            format!("{version}, with no check of the certificate"),
            "anyone on the path can pose as the server",
        ),
    };
    if is_local {
        detail += "; it stays on this machine";
    }
    let fix =
        "give the server a certificate, and add ssl-mode=VERIFY_IDENTITY and ssl-ca to the URL";
    Finding::ok("tls", detail).warn_if(!is_local, risk, fix)
}
