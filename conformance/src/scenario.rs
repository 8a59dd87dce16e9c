//! A scenario, with where it runs and what it needs.

use futures_util::future::LocalBoxFuture;
use mylock_testkit::Store;

use crate::case::Case;
use crate::face::Face;

#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    pub run: fn(&Case) -> LocalBoxFuture<'_, ()>,
    pub plan: Plan,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub faces: &'static [Face],
    pub stores: &'static [Store],
    /// Capabilities, beyond those of the face and the store.
    pub needs: &'static [&'static str],
}

/// On every store.
pub const EVERY_FACE: Plan = Plan {
    faces: &Face::ALL,
    stores: &Store::ALL,
    needs: &[],
};
pub const MUTEX: Plan = EVERY_FACE.faces(&[Face::Mutex]);
/// A request for several names may take another path through client and server than one for one.
pub const ONE_AND_SEVERAL: Plan = EVERY_FACE.faces(&[Face::Mutex, Face::Multi]);
/// A blocking call cannot be cancelled.
pub const CANCELLABLE: Plan = EVERY_FACE.faces(Face::ALL.split_last().unwrap().1);

impl Plan {
    pub const fn faces(self, faces: &'static [Face]) -> Self {
        Self { faces, ..self }
    }

    pub const fn on_servers(self) -> Self {
        let stores = &Store::SERVERS;
        Self { stores, ..self }
    }

    /// For a scenario that starts a server of its own.
    pub const fn on_both_vendors(self) -> Self {
        let stores = &[
            Store::Mysql9,
            Store::Mysql84,
            Store::MariaDb11,
            Store::MariaDb,
        ];
        Self { stores, ..self }
    }

    pub const fn needs(self, needs: &'static [&'static str]) -> Self {
        Self { needs, ..self }
    }
}

/// Defines a module's `SCENARIOS`: each `async fn(&Case)` with its [`Plan`].
macro_rules! scenarios {
    ($($name:ident: $plan:expr,)+) => {
        pub const SCENARIOS: &[$crate::scenario::Scenario] = &[$($crate::scenario::Scenario {
            name: stringify!($name),
            run: |case| Box::pin($name(case)),
            plan: $plan,
        }),+];
    };
}
pub(crate) use scenarios;
