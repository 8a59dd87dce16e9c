//! The lock servers, each a single private node with its usual client.

mod daemon;
mod etcd;
mod redis;
mod zookeeper;

use anyhow::{Context, Result};

use self::daemon::Daemon;
use self::redis::Durability;
use crate::harness::Harness;
use crate::name::name_of;
use crate::profile::Conditions;
use crate::race::Outcome;
use crate::system::Service;
use crate::workload::Plan;

pub struct Peer {
    pub service: Service,
    pub version: String,
    /// Where clients connect.
    address: String,
    _daemon: Daemon,
}

impl Peer {
    pub async fn start(service: Service, conditions: &Conditions) -> Result<Self> {
        let (daemon, version) = match service {
            Service::Etcd => etcd::start().await?,
            Service::Zookeeper => zookeeper::start().await?,
            Service::Redisson | Service::RedisDurable => {
                redis::start(Durability::EveryWrite).await?
            }
            Service::Redis => redis::start(Durability::Stock).await?,
        };
        Ok(Self {
            service,
            version,
            address: format!("127.0.0.1:{}", conditions.route(daemon.port())?),
            _daemon: daemon,
        })
    }

    pub async fn run(&self, java: Option<&mut Harness>, plan: Plan) -> Result<Outcome> {
        match self.service {
            Service::Etcd => etcd::run(&self.address, plan).await,
            Service::Redis | Service::RedisDurable => redis::run(&self.address, plan).await,
            Service::Zookeeper | Service::Redisson => {
                let java = java.context("Java was not started")?;
                java.run(&name_of(&self.service), &self.address, plan).await
            }
        }
    }
}
