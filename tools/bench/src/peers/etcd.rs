//! etcd's lock service.

use std::process::Command;

use anyhow::Result;
use etcd_client::{Client, LockOptions};
use futures_util::future::try_join_all;
use mylock_testkit::Port;

use super::daemon::Daemon;
use crate::race::{Locker, Outcome, race};
use crate::workload::Plan;

/// Outlasts any run, so that etcd pays for no renewals.
const LEASE_SECONDS: i64 = 86_400;

/// The server, and its version.
pub async fn start() -> Result<(Daemon, String)> {
    let (port, raft_port) = (Port::reserve(), Port::reserve());
    let [clients, raft] =
        [&port, &raft_port].map(|port| format!("http://127.0.0.1:{}", port.number()));
    let mut command = Command::new("etcd");
    command
        .args(["--listen-client-urls", &clients])
        .args(["--advertise-client-urls", &clients])
        .args(["--listen-peer-urls", &raft])
        .args(["--initial-advertise-peer-urls", &raft])
        .args(["--initial-cluster", &format!("default={raft}")]);
    let mut daemon = Daemon::start(&mut command, port, &[]).await?;
    daemon.other_ports.push(raft_port);
    let status = Client::connect([daemon.address()], None)
        .await?
        .status()
        .await?;
    Ok((daemon, format!("etcd {}", status.version())))
}

pub async fn run(address: &str, plan: Plan) -> Result<Outcome> {
    let clients = try_join_all((0..plan.clients).map(|_| Client::connect([address], None))).await?;
    // A lease is an identity to etcd: tasks that shared one would all hold the lock together.
    let lockers = plan.deal(&clients).map(async |mut client| {
        let lease = client.lease_grant(LEASE_SECONDS, None).await?.id();
        anyhow::Ok(EtcdLock { client, lease })
    });
    race(try_join_all(lockers).await?, plan).await
}

struct EtcdLock {
    client: Client,
    lease: i64,
}

impl Locker for EtcdLock {
    /// The key that holds the lock.
    type Held = Vec<u8>;

    async fn lock(&mut self, name: &str) -> Result<Vec<u8>> {
        let options = LockOptions::new().with_lease(self.lease);
        let granted = self.client.lock(name, Some(options)).await?;
        Ok(granted.key().to_vec())
    }

    async fn unlock(&mut self, _: &str, key: Vec<u8>) -> Result<()> {
        self.client.unlock(key).await?;
        Ok(())
    }

    async fn close(mut self) -> Result<()> {
        self.client.lease_revoke(self.lease).await?;
        Ok(())
    }
}
