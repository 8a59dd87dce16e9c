//! The systems that are compared.

use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::name::name_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Vendor {
    Mysql,
    Mariadb,
}

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Mysql, Self::Mariadb];

    pub fn title(self) -> &'static str {
        match self {
            Self::Mysql => "MySQL",
            Self::Mariadb => "MariaDB",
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
    pub fn title(self) -> &'static str {
        match self {
            Self::Server(vendor) => vendor.title(),
            Self::Sqlite => "SQLite",
        }
    }
}

impl ValueEnum for Store {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Server(Vendor::Mysql),
            Self::Server(Vendor::Mariadb),
            Self::Sqlite,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Server(vendor) => vendor.to_possible_value(),
            Self::Sqlite => Some(PossibleValue::new("sqlite")),
        }
    }
}

/// A way to lock on a SQL server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Way {
    /// The Rust library, with its defaults.
    Mylock,
    Handoff,
    /// The only one that does not wait for its release.
    Dropped,
    /// Java's `Guard`.
    Java,
    /// Java's `java.util.concurrent.locks.Lock`.
    JavaLock,
    Python,
    /// The stored procedures.
    Sql,
    #[value(name = "recipe")]
    HandMade,
    JdbcRegistry,
    Shedlock,
    Getlock,
}

/// A lock server with its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Service {
    Etcd,
    Zookeeper,
    Redisson,
    RedisDurable,
    Redis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    On(Vendor, Way),
    Peer(Service),
}

/// Where a system's client runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Java,
    Python,
}

impl System {
    pub fn name(self) -> String {
        match self {
            Self::On(vendor, way) => format!("{}-{}", name_of(&way), name_of(&vendor)),
            Self::Peer(service) => name_of(&service),
        }
    }

    /// The SQL server that it runs on, if any.
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Self::On(vendor, _) => Some(vendor),
            Self::Peer(_) => None,
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::On(_, Way::Java | Way::JavaLock | Way::JdbcRegistry | Way::Shedlock)
            | Self::Peer(Service::Zookeeper | Service::Redisson) => Language::Java,
            Self::On(_, Way::Python) => Language::Python,
            _ => Language::Rust,
        }
    }

    pub fn is_mylock(self) -> bool {
        use Way::{Getlock, HandMade, JdbcRegistry, Shedlock};
        !matches!(
            self,
            Self::Peer(_) | Self::On(_, HandMade | JdbcRegistry | Shedlock | Getlock)
        )
    }

    /// Whether a granted lock survives a crash of the server.
    pub fn is_durable(self) -> bool {
        !matches!(self, Self::Peer(Service::Redis) | Self::On(_, Way::Getlock))
    }
}

impl ValueEnum for System {
    /// In the order of the tables: by server, and those that are not durable last.
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<System>> = LazyLock::new(|| {
            let ways = Way::value_variants().iter();
            let on = |vendor| ways.clone().map(move |&way| System::On(vendor, way));
            let peers = Service::value_variants().iter().copied().map(System::Peer);
            let mut all: Vec<_> = Vendor::ALL.into_iter().flat_map(on).chain(peers).collect();
            all.sort_by_key(|system| !system.is_durable());
            all
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}
