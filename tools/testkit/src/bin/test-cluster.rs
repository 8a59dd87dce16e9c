//! The program behind `scripts/cluster`, which describes the commands.
//!
//! `test-cluster SOCKET serve TOPOLOGY` runs a cluster and takes commands on a Unix socket.
//! `test-cluster SOCKET COMMAND...` sends one, and prints the answer.

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use mylock_testkit::{Balance, Cluster, Database, HaProxy, Topology};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

/// Starts an answer that reports a failure.
const FAILED: &str = "failed: ";

struct Playground {
    cluster: Cluster,
    database: Database,
    front: HaProxy,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [socket, verb, topology] if verb == "serve" => serve(socket, topology).await,
        [socket, command @ ..] => ask(socket, &command.join(" ")).await,
        [] => Err("run this through scripts/cluster".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("cluster: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn ask(socket: &str, command: &str) -> Result<(), Box<dyn Error>> {
    let connection = UnixStream::connect(socket).await;
    let mut stream =
        connection.map_err(|_| "no cluster is running; try `scripts/cluster start galera`")?;
    stream.write_all(command.as_bytes()).await?;
    stream.shutdown().await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    if let Some(reason) = answer.strip_prefix(FAILED) {
        return Err(reason.into());
    }
    print!("{answer}");
    Ok(())
}

async fn serve(socket: &str, topology: &str) -> Result<(), Box<dyn Error>> {
    let cluster = Cluster::start(topology.parse::<Topology>()?).await;
    let database = cluster.database().await;
    let front = HaProxy::start(&cluster, Balance::First).await;
    let playground = Arc::new(Playground {
        cluster,
        database,
        front,
    });
    let listener = UnixListener::bind(socket)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        let mut command = String::new();
        stream.read_to_string(&mut command).await?;
        if command == "stop" {
            // Before the stream closes, so that the caller returns with the servers gone.
            drop(playground);
            return Ok(());
        }
        // The kit panics when a step fails. A task of its own keeps the cluster alive through that.
        let playground = Arc::clone(&playground);
        let answer = tokio::spawn(async move { playground.obey(&command).await }).await;
        let answer = answer.unwrap_or_else(|panic| Err(panic.to_string()));
        let answer = answer.unwrap_or_else(|reason| format!("{FAILED}{reason}"));
        // The caller may have lost patience.
        stream.write_all(answer.as_bytes()).await.ok();
    }
}

impl Playground {
    async fn obey(&self, command: &str) -> Result<String, String> {
        let cluster = &self.cluster;
        match command.split_once(' ').unwrap_or((command, "")) {
            ("url", "") => return Ok(cluster.url(&self.database) + "\n"),
            ("status", "") => {}
            ("failover", "") => _ = cluster.failover().await,
            ("switchover", "") => _ = cluster.switchover().await,
            ("cut", "") => cluster.cut_replication().await,
            ("kill", node) => cluster.node(self.index(node)?).kill(),
            ("freeze", node) => cluster.node(self.index(node)?).freeze(),
            ("rejoin", node) => cluster.rejoin(self.index(node)?).await,
            _ => {
                return Err(format!(
                    "{command:?} is not a command; see `scripts/cluster --help`"
                ));
            }
        }
        Ok(self.status().await)
    }

    fn index(&self, node: &str) -> Result<usize, String> {
        let count = self.cluster.nodes().len();
        let index = node.parse().ok().filter(|&index| index < count);
        index.ok_or_else(|| {
            format!(
                "{node:?} is not a node; give a number from 0 to {}",
                count - 1
            )
        })
    }

    async fn status(&self) -> String {
        let mut text = format!("topology  {}\n", self.cluster.topology());
        for (index, node) in self.cluster.nodes().iter().enumerate() {
            let state = match node.pid() {
                None => "dead",
                Some(_) if !node.is_running() => "frozen",
                Some(_) if self.cluster.takes_writes(index).await => "takes writes",
                Some(_) => "takes no writes",
            };
            text += &format!("node {index}    127.0.0.1:{} {state}\n", node.port());
        }
        text += &format!("URL       {}\n", self.cluster.url(&self.database));
        text + &format!("HAProxy   {}\n", self.database.url_at(&[self.front.port()]))
    }
}
