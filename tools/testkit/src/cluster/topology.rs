//! The kinds of cluster.

use std::fmt;
use std::str::FromStr;

use crate::Store;

/// How a cluster's servers share their data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// A primary and an asynchronous replica.
    Async(Store),
    /// A primary whose commits wait for its replica, and never fall back to not waiting.
    Semisync(Store),
    /// Three MariaDB nodes, which all take writes. Only root can start them.
    Galera,
    /// Group Replication: three MySQL nodes with a single primary and `member_expel_timeout=0`.
    Group(Store),
}

impl Topology {
    /// Every topology.
    pub const ALL: [Self; 11] = [
        Self::Async(Store::Mysql9),
        Self::Async(Store::Mysql84),
        Self::Async(Store::Mysql80),
        Self::Async(Store::MariaDb),
        Self::Semisync(Store::Mysql9),
        Self::Semisync(Store::Mysql84),
        Self::Semisync(Store::Mysql80),
        Self::Semisync(Store::MariaDb),
        Self::Galera,
        Self::Group(Store::Mysql9),
        Self::Group(Store::Mysql80),
    ];

    /// The kind of its servers.
    pub fn store(self) -> Store {
        match self {
            Self::Async(store) | Self::Semisync(store) | Self::Group(store) => store,
            Self::Galera => Store::MariaDb,
        }
    }

    /// Whether it is a primary and a replica, whose failover needs a promotion.
    pub fn is_pair(self) -> bool {
        matches!(self, Self::Async(_) | Self::Semisync(_))
    }

    pub(super) fn size(self) -> usize {
        if self.is_pair() { 2 } else { 3 }
    }

    /// A query that returns 1 on a node that clients should write to.
    pub(super) fn writer_query(self) -> &'static str {
        match self {
            Self::Async(_) | Self::Semisync(_) => "SELECT @@read_only = 0",
            Self::Galera => include_str!("../../sql/galera_writer.sql"),
            Self::Group(_) => include_str!("../../sql/group_writer.sql"),
        }
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Async(store) => format!("async-{store}"),
            Self::Semisync(store) => format!("semisync-{store}"),
            Self::Galera => "galera".to_owned(),
            Self::Group(store) => format!("group-{store}"),
        })
    }
}

impl FromStr for Topology {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|topology| topology.to_string() == name)
            .ok_or_else(|| {
                let names = Self::ALL.map(|topology| topology.to_string()).join(", ");
                format!("{name:?} is not a topology; choose from {names}")
            })
    }
}
