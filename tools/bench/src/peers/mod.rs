//! The lock servers, each a single private node with its usual client.

mod daemon;
mod etcd;
mod redis;
mod zookeeper;

use std::time::Duration;

use anyhow::{Result, bail};

use self::etcd::Etcd;
use self::redis::{Durability, Redis};
use self::zookeeper::Zookeeper;
use crate::race::Outcome;
use crate::system::System;
use crate::workload::Plan;

pub struct Peer {
    pub system: System,
    pub version: String,
    server: Server,
}

enum Server {
    Etcd(Etcd),
    Redis(Redis),
    Zookeeper(Box<Zookeeper>),
}

impl Peer {
    pub async fn start(system: System, jvm_warm_up: Duration) -> Result<Self> {
        let redis = async |durability| {
            let (redis, version) = Redis::start(durability).await?;
            anyhow::Ok((Server::Redis(redis), version))
        };
        let (server, version) = match system {
            System::Etcd => {
                let (etcd, version) = Etcd::start().await?;
                (Server::Etcd(etcd), version)
            }
            System::Zookeeper => {
                let (zookeeper, version) = Zookeeper::start(jvm_warm_up).await?;
                (Server::Zookeeper(Box::new(zookeeper)), version)
            }
            System::RedisDurable => redis(Durability::EveryWrite).await?,
            System::Redis => redis(Durability::Stock).await?,
            _ => bail!("{} is not a lock server", system.name()),
        };
        Ok(Self {
            system,
            version,
            server,
        })
    }

    pub async fn run(&mut self, plan: Plan) -> Result<Outcome> {
        match &mut self.server {
            Server::Etcd(etcd) => etcd.run(plan).await,
            Server::Redis(redis) => redis.run(plan).await,
            Server::Zookeeper(zookeeper) => zookeeper.run(plan).await,
        }
    }
}
