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

pub struct Etcd {
    daemon: Daemon,
    _raft_port: Port,
}

impl Etcd {
    /// The server, and its version.
    pub async fn start() -> Result<(Self, String)> {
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
        let etcd = Self {
            daemon: Daemon::start(&mut command, port, &[]).await?,
            _raft_port: raft_port,
        };
        let status = etcd.connect().await?.status().await?;
        Ok((etcd, format!("etcd {}", status.version())))
    }

    pub async fn run(&self, plan: Plan) -> Result<Outcome> {
        let clients = try_join_all((0..plan.clients).map(|_| self.connect())).await?;
        // A lease is an identity to etcd: tasks that shared one would all hold the lock together.
        let lockers = plan.deal(&clients).map(async |(mut client, name)| {
            let lease = client.lease_grant(LEASE_SECONDS, None).await?.id();
            anyhow::Ok(EtcdLock {
                client,
                name,
                lease,
            })
        });
        race(try_join_all(lockers).await?, plan).await
    }

    async fn connect(&self) -> Result<Client> {
        Ok(Client::connect([self.daemon.address()], None).await?)
    }
}

struct EtcdLock {
    client: Client,
    name: String,
    lease: i64,
}

impl Locker for EtcdLock {
    /// The key that holds the lock.
    type Held = Vec<u8>;

    async fn lock(&mut self) -> Result<Vec<u8>> {
        let options = LockOptions::new().with_lease(self.lease);
        let granted = self.client.lock(self.name.as_str(), Some(options)).await?;
        Ok(granted.key().to_vec())
    }

    async fn unlock(&mut self, key: Vec<u8>) -> Result<()> {
        self.client.unlock(key).await?;
        Ok(())
    }

    async fn close(mut self) -> Result<()> {
        self.client.lease_revoke(self.lease).await?;
        Ok(())
    }
}
