//! One address for a whole cluster.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::Cluster;
use crate::process::Supervisor;
use crate::wait::Retry;
use crate::{Endpoint, Port};

/// How HAProxy shares connections among the nodes that take writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balance {
    /// All go to the first.
    First,
    /// Each goes to the next, which spreads clients over a Galera cluster.
    RoundRobin,
}

/// HAProxy on loopback. It asks each node every second whether it takes writes, and closes the
/// connections to one that twice has not said yes.
#[derive(Debug)]
pub struct HaProxy {
    port: Port,
    _process: Supervisor,
}

impl HaProxy {
    /// Starts it in front of `cluster`, and waits until it leads to a writer.
    pub async fn start(cluster: &Cluster, balance: Balance) -> Self {
        let (port, process) = (Port::reserve(), Supervisor::new_in(&env::temp_dir()));
        let (check, config) = (
            process.folder().join("check"),
            process.folder().join("haproxy.cfg"),
        );
        let query = cluster.topology.writer_query();
        let first = cluster.node(0);

        fs::write(process.folder().join("writer.sql"), query).expect("write the check's query");
        fs::write(
            process.folder().join("client.cnf"),
            format!("[client]\nuser=root\npassword={}\n", first.password()),
        )
        .expect("write the check's login");
        symlink(
            first.store().client_program(),
            process.folder().join("mysql"),
        )
        .expect("link the check's client");
        fs::write(&check, include_str!("check.sh")).expect("write the check");
        fs::set_permissions(&check, Permissions::from_mode(0o700))
            .expect("make the check a program");

        let mut text = format!(
            include_str!("haproxy.cfg"),
            port = port.number(),
            check = check.display()
        );
        for (index, node) in cluster.ports().into_iter().enumerate() {
            let role = if balance == Balance::First && index > 0 {
                " backup"
            } else {
                ""
            };
            text += &format!("    server node{index} 127.0.0.1:{node}{role}\n");
        }
        fs::write(&config, text).expect("write HAProxy's configuration");
        process.spawn(
            Command::new("/usr/sbin/haproxy")
                .args(["-db", "-f"])
                .arg(config),
        );

        let front = Endpoint {
            port: port.number(),
            ..Endpoint::clone(first)
        };
        let retry = Retry::until("HAProxy leads to a writer");
        while !front
            .try_rows(query)
            .await
            .is_ok_and(|rows| rows == [["1"]])
        {
            retry.pause(|| process.log()).await;
        }
        Self {
            port,
            _process: process,
        }
    }

    /// The port on 127.0.0.1 that it listens on, for [`Endpoint::url_at`].
    pub fn port(&self) -> u16 {
        self.port.number()
    }
}
