//! Every way in which a client can act as a mutex.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::adapter::{Kind, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Face {
    Mutex,
    WriteLock,
    Semaphore,
    Multi,
    Election,
    Reentrant,
    Handoff,
    Blocking,
}

impl Face {
    pub const ALL: [Self; 8] = [
        Self::Mutex,
        Self::WriteLock,
        Self::Semaphore,
        Self::Multi,
        Self::Election,
        Self::Reentrant,
        Self::Handoff,
        Self::Blocking,
    ];

    pub fn capability(self) -> &'static str {
        self.mode().unwrap_or(self.kind().word())
    }

    /// How its client connects.
    pub fn mode(self) -> Option<&'static str> {
        match self {
            Self::Handoff => Some("handoff"),
            Self::Blocking => Some("blocking"),
            _ => None,
        }
    }

    pub fn spec(self, name: &str) -> Spec {
        // What a multi takes along is short and differs with the name, whatever that is.
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        let second = (self == Self::Multi).then(|| format!("second/{hash:x}"));
        Spec::new(self.kind(), [name.to_owned()].into_iter().chain(second))
    }

    fn kind(self) -> Kind {
        match self {
            Self::Mutex | Self::Handoff | Self::Blocking => Kind::Mutex,
            Self::WriteLock => Kind::Write,
            Self::Semaphore => Kind::Semaphore(1),
            Self::Multi => Kind::Multi(Some(1)),
            Self::Election => Kind::Election,
            Self::Reentrant => Kind::Reentrant,
        }
    }
}
