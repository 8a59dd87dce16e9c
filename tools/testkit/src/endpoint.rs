//! Root access to a server on loopback.

use sqlx::mysql::{MySqlConnectOptions, MySqlRow, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, MySqlConnection, Row};

use crate::Store;

/// Where a server listens, and how to log in as root. Each query has a connection of its own.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(crate) store: Store,
    pub(crate) port: u16,
    pub(crate) password: String,
    pub(crate) database: Option<String>,
}

impl Endpoint {
    /// The kind of server.
    pub fn store(&self) -> Store {
        self.store
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Root's password, of letters and digits.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// The same server, with `database` as the default.
    pub fn using(&self, database: &str) -> Self {
        Self {
            database: Some(database.to_owned()),
            ..self.clone()
        }
    }

    /// Root's URL, without options.
    pub fn url(&self) -> String {
        self.url_at(&[self.port])
    }

    /// Root's URL with these loopback ports as its hosts.
    pub fn url_at(&self, ports: &[u16]) -> String {
        self.url_as("root", &self.password, ports)
    }

    pub(crate) fn url_as(&self, user: &str, password: &str, ports: &[u16]) -> String {
        let hosts: Vec<_> = ports
            .iter()
            .map(|port| format!("127.0.0.1:{port}"))
            .collect();
        let database = self.database.as_deref().unwrap_or_default();
        format!("mysql://{user}:{password}@{}/{database}", hosts.join(","))
    }

    /// Root's options for sqlx, without TLS.
    pub fn connect_options(&self) -> MySqlConnectOptions {
        let options: MySqlConnectOptions = self.url().parse().expect("a URL of our own making");
        options
            .ssl_mode(MySqlSslMode::Disabled)
            .disable_statement_logging()
    }

    /// Opens a connection as root.
    pub async fn connect(&self) -> MySqlConnection {
        let connection = self.connect_options().connect().await;
        connection.unwrap_or_else(|error| panic!("connect to {}: {error}", self.store))
    }

    /// Runs statements, and returns their rows as text with `NULL` spelled out, or the error.
    pub async fn try_rows(&self, sql: &str) -> sqlx::Result<Vec<Vec<String>>> {
        let mut connection = self.connect_options().connect().await?;
        connection.execute("SET autocommit = 1").await?;
        let rows = connection
            .fetch_all(sqlx::raw_sql(AssertSqlSafe(sql)))
            .await;
        // The statements have their outcome, whatever becomes of the goodbye.
        connection.close().await.ok();
        rows?.iter().map(text_of).collect()
    }

    /// Runs statements, and returns their rows as text with `NULL` spelled out.
    pub async fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        let rows = self.try_rows(sql).await;
        rows.unwrap_or_else(|error| panic!("{}: {sql}: {error}", self.store))
    }

    /// Runs statements.
    pub async fn execute(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// The last column of a query's first row, which suits `SHOW STATUS LIKE` as well.
    pub async fn text(&self, sql: &str) -> String {
        let row = self.rows(sql).await.into_iter().next();
        row.and_then(|mut row| row.pop())
            .unwrap_or_else(|| panic!("{sql} returned no row"))
    }

    /// [`Self::text`], as a number.
    pub async fn number(&self, sql: &str) -> i64 {
        let text = self.text(sql).await;
        text.parse()
            .unwrap_or_else(|_| panic!("{sql} returned {text:?}, which is no number"))
    }
}

fn text_of(row: &MySqlRow) -> sqlx::Result<Vec<String>> {
    (0..row.len())
        .map(|column| {
            let bytes: Option<&[u8]> = row.try_get_unchecked(column)?;
            Ok(String::from_utf8_lossy(bytes.unwrap_or(b"NULL")).into_owned())
        })
        .collect()
}
