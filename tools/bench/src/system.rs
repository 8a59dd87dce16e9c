//! The systems that are compared.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use Vendor::{Mariadb, Mysql};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Vendor {
    Mysql,
    Mariadb,
}

impl Vendor {
    pub fn title(self) -> &'static str {
        match self {
            Mysql => "MySQL",
            Mariadb => "MariaDB",
        }
    }
}

/// Where mylock keeps its locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Server(Vendor),
    Sqlite,
}

impl Store {
    /// What the report calls mylock on this store.
    pub fn system_name(self) -> &'static str {
        match self {
            Self::Server(vendor) => System::Mylock(vendor).name(),
            Self::Sqlite => "mylock-sqlite",
        }
    }
}

impl ValueEnum for Store {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Server(Mysql), Self::Server(Mariadb), Self::Sqlite]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Server(vendor) => vendor.to_possible_value(),
            Self::Sqlite => Some(PossibleValue::new("sqlite")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Mylock(Vendor),
    Handoff(Vendor),
    /// mylock with `release().await`, where the others drop the guard.
    Awaited(Vendor),
    /// The hand-made lock table.
    HandMade(Vendor),
    GetLock(Vendor),
    Etcd,
    Zookeeper,
    RedisDurable,
    Redis,
}

impl System {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mylock(Mysql) => "mylock-mysql",
            Self::Mylock(Mariadb) => "mylock-mariadb",
            Self::Handoff(Mysql) => "handoff-mysql",
            Self::Handoff(Mariadb) => "handoff-mariadb",
            Self::Awaited(Mysql) => "awaited-mysql",
            Self::Awaited(Mariadb) => "awaited-mariadb",
            Self::HandMade(Mysql) => "recipe-mysql",
            Self::HandMade(Mariadb) => "recipe-mariadb",
            Self::GetLock(Mysql) => "getlock-mysql",
            Self::GetLock(Mariadb) => "getlock-mariadb",
            Self::Etcd => "etcd",
            Self::Zookeeper => "zookeeper",
            Self::RedisDurable => "redis-durable",
            Self::Redis => "redis",
        }
    }

    /// The SQL server that it runs on, if any.
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Mylock(vendor)
            | Self::Handoff(vendor)
            | Self::Awaited(vendor)
            | Self::HandMade(vendor)
            | Self::GetLock(vendor) => Some(vendor),
            Self::Etcd | Self::Zookeeper | Self::RedisDurable | Self::Redis => None,
        }
    }

    /// Whether a granted lock survives a crash of the server.
    pub fn is_durable(self) -> bool {
        !matches!(self, Self::Redis | Self::GetLock(_))
    }

    /// Whether it is reported with the extra figures, outside the main table.
    pub fn is_extra(self) -> bool {
        matches!(self, Self::Awaited(_))
    }
}

impl ValueEnum for System {
    /// The systems of the main table, in its order.
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Mylock(Mysql),
            Self::Mylock(Mariadb),
            Self::Handoff(Mysql),
            Self::Handoff(Mariadb),
            Self::HandMade(Mysql),
            Self::HandMade(Mariadb),
            Self::Etcd,
            Self::Zookeeper,
            Self::RedisDurable,
            Self::Redis,
            Self::GetLock(Mysql),
            Self::GetLock(Mariadb),
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}
