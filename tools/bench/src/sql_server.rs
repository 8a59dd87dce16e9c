//! A private MySQL or MariaDB server, and the URLs that reach it.

use anyhow::{Context, Result};
use mylock_testkit::{Database, Server, Store};

use crate::lockers::hand_made;
use crate::profile::Conditions;
use crate::system::Vendor;

/// The only setting that is not stock: the pools and crowds of the workloads exceed 151.
const MORE_CONNECTIONS: &str = "--max-connections=2000";

pub struct SqlServer {
    pub vendor: Vendor,
    pub version: String,
    /// The database that all systems of the table use.
    pub url: String,
    /// The same, for the vendor's own JDBC driver.
    pub jdbc_url: String,
    /// The port that clients connect to.
    entrance: u16,
    server: Server,
}

impl SqlServer {
    pub async fn start(vendor: Vendor, options: &[&str], conditions: &Conditions) -> Result<Self> {
        let (store, jdbc_scheme, jdbc_options) = match vendor {
            // Without TLS, MySQL's first login needs the server's public key.
            Vendor::Mysql => (
                Store::Mysql9,
                "mysql",
                "sslMode=DISABLED&allowPublicKeyRetrieval=true",
            ),
            Vendor::Mariadb => (Store::MariaDb, "mariadb", "sslMode=disable"),
        };
        let builder = Server::builder(store).stock().option(MORE_CONNECTIONS);
        let server = builder.options(options.iter().copied()).start().await;
        let number = server
            .text("SELECT SUBSTRING_INDEX(VERSION(), '-', 1)")
            .await;
        let mut started = Self {
            vendor,
            version: format!("{} {number}", vendor.title()),
            url: String::new(),
            jdbc_url: String::new(),
            entrance: conditions.route(server.port())?,
            server,
        };
        let (database, url) = started.installed_database().await?;
        database.execute(hand_made::TABLE).await;
        let shedlock_table = include_str!("../sql/shedlock_table.sql");
        database.execute(shedlock_table).await;
        started.url = url;
        started.jdbc_url = format!(
            "jdbc:{jdbc_scheme}://127.0.0.1:{}/{}?user=root&password={}&{jdbc_options}",
            started.entrance,
            database.name(),
            database.password()
        );
        Ok(started)
    }

    pub fn pid(&self) -> Result<u32> {
        self.server.pid().context("the server has ended")
    }

    /// A new database with mylock's schema, and its URL. It lasts as long as the server.
    pub async fn installed_database(&self) -> Result<(Database, String)> {
        let database = self.server.database().await;
        let url = database.url_at(&[self.entrance]) + "?ssl-mode=DISABLED";
        mylock::install(&url).await?;
        Ok((database, url))
    }
}
