//! An installed database, and a view of it that does not depend on the client under test.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use mylock::admin::Install;
use mylock_testkit::Database;

/// Short enough to wait for, and long enough to be renewed in time on a loaded machine.
pub const SHORT_TTL: Duration = Duration::from_secs(3);
/// Outlasts a scenario's patience, so that no expiry can stand in for a release that never came.
pub const LONG_TTL: Duration = Duration::from_secs(600);
/// What G6 allows on top of the TTL.
pub const RECOVERY: Duration = Duration::from_secs(1);

/// It derefs to the [`Database`].
#[derive(Clone)]
pub struct Site {
    /// A client with no claims, for reading the queues and breaking locks.
    pub onlooker: mylock::Client,
    database: Arc<Database>,
}

pub async fn install(database: Database) -> Arc<Database> {
    let install = Install::new().max_ttl(LONG_TTL);
    install.run(&database.url()).await.unwrap();
    Arc::new(database)
}

impl Site {
    pub async fn open(database: Arc<Database>) -> Self {
        let onlooker = mylock::Client::connect(&url(&database)).await.unwrap();
        Self { onlooker, database }
    }

    pub fn url(&self) -> String {
        url(&self.database)
    }
}

/// Without TLS, as behind a proxy, so that adapters meet one form of URL.
fn url(database: &Database) -> String {
    if database.store().is_server() {
        database.url() + "?ssl-mode=DISABLED"
    } else {
        database.url()
    }
}

impl Deref for Site {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}
