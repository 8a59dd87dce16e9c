//! ZooKeeper's server. Its client, Curator, is in `java/`.

use std::time::Duration;

use anyhow::{Context, Result};
use mylock_testkit::{PATIENCE, Port};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::daemon::Daemon;
use crate::harness::java;

/// The server, and its version.
pub async fn start() -> Result<(Daemon, String)> {
    let port = Port::reserve();
    let settings = format!(
        "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort={}\nadmin.enableServer=false\n",
        port.number()
    );
    let mut server = java("org.apache.zookeeper.server.ZooKeeperServerMain")?;
    let daemon = Daemon::start(server.arg("./zoo.cfg"), port, &[("zoo.cfg", &settings)]).await?;
    let version = timeout(PATIENCE, version(&daemon)).await;
    let version = version.context("ZooKeeper does not serve")??;
    Ok((daemon, version))
}

/// It listens before it serves, and tells its version only then.
async fn version(daemon: &Daemon) -> Result<String> {
    loop {
        let mut connection = TcpStream::connect(daemon.address()).await?;
        connection.write_all(b"srvr").await?;
        let mut status = String::new();
        connection.read_to_string(&mut status).await?;
        let rest = status.strip_prefix("Zookeeper version: ");
        if let Some((number, _)) = rest.and_then(|rest| rest.split_once('-')) {
            return Ok(format!("ZooKeeper {number}"));
        }
        sleep(Duration::from_millis(50)).await;
    }
}
