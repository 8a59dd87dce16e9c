//! One connection, set up so that the server's global settings make no difference.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlRow, MySqlSslMode};
use sqlx::{AssertSqlSafe, ColumnIndex, ConnectOptions, Connection, MySqlConnection, Row};
use url::Host;

use super::errors::{classify, error_number, malformed};
use super::sql;
use crate::config::{MySqlConfig, Password, SslMode};
use crate::error::{Error, Result};

/// In bytes. A batch is sent until it is answered, so one that is too large would block all others.
const LARGEST_BATCH: i64 = 4 << 20;
/// No such procedure, no such table, or one without its rows.
const MISSING: [u16; 3] = [1305, 1146, 30078];
const TRIES_WHILE_MISSING: u32 = 8;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);

pub(crate) struct Session {
    pub(super) connection: MySqlConnection,
    /// Which of the URL's hosts this is.
    pub host: usize,
    pub place: String,
    pub database: String,
    pub version: String,
    pub read_only: bool,
    pub logs_statements: bool,
    max_packet: i64,
    /// The server's number for the error of the last statement.
    refusal: Option<u16>,
}

impl Session {
    pub async fn open(config: &MySqlConfig, host: usize) -> Result<Self> {
        let place = config.place(host);
        let options = options(config, host).await?;
        let mut connection = options.connect().await;
        let is_plain = matches!(config.ssl_mode, SslMode::Disabled);
        if connection.is_err() && config.socket.is_some() && is_plain {
            // On a socket, sqlx can only make an account's first caching_sha2_password login under TLS.
            connection = options.ssl_mode(MySqlSslMode::Preferred).connect().await;
        }
        let mut session = Self {
            connection: connection.map_err(|error| classify(&error, &place, &config.database))?,
            host,
            place,
            database: config.database.clone(),
            version: String::new(),
            read_only: false,
            logs_statements: false,
            max_packet: 0,
            refusal: None,
        };
        session.run(sql("session")).await?;
        Ok(session)
    }

    /// Takes in the first columns of a description of the server.
    pub(super) fn learn(&mut self, row: &MySqlRow) -> Result<()> {
        (self.version, self.database) = (text(row, 0)?, text(row, 1)?);
        (self.read_only, self.logs_statements) = (number(row, 2)? != 0, number(row, 3)? != 0);
        self.max_packet = number(row, 4)?;
        Ok(())
    }

    /// The server's variables and status, by their names in lower case.
    pub async fn facts(&mut self) -> Result<HashMap<String, String>> {
        let rows = self.run_each(sql("facts")).await?;
        rows.iter()
            .map(|row| Ok((text(row, 0)?.to_lowercase(), text(row, 1)?)))
            .collect()
    }

    pub async fn check_privileges(&mut self) -> Result<()> {
        self.run_each(sql("privileges")).await.map(drop)
    }

    pub async fn ping(&mut self) -> Result<()> {
        self.refusal = None;
        let pinged = self.connection.ping().await;
        pinged.map_err(|error| self.explain(&error))
    }

    pub fn is_mariadb(&self) -> bool {
        self.version.contains("MariaDB")
    }

    pub fn is_supported(&self) -> bool {
        let oldest = if self.is_mariadb() { [10, 11] } else { [8, 0] };
        let parts = self.version.split(['.', '-']);
        parts.map(|part| part.parse().unwrap_or(0u32)).ge(oldest)
    }

    /// Fails unless the protocol can run here.
    pub fn require_usable(&self) -> Result<()> {
        let Self { place, version, .. } = self;
        if !self.is_supported() {
            Err(Error::unsupported(format!(
                "{place} runs version {version}; mylock needs MySQL 8.0 or MariaDB 10.11, or later"
            )))
        } else if self.read_only {
            Err(self.refuse_read_only())
        } else if self.logs_statements {
            Err(Error::unsupported(format!(
                "{place} has binlog_format=STATEMENT, which rules out READ COMMITTED; set it to ROW or MIXED"
            )))
        } else if self.max_packet < LARGEST_BATCH {
            Err(Error::unsupported(format!(
                "{place} has a max_allowed_packet below 4M; raise it to 4M or more"
            )))
        } else {
            Ok(())
        }
    }

    pub(super) fn refuse_read_only(&self) -> Error {
        let place = &self.place;
        Error::unavailable(format!("{place} is read-only; connect to the primary"))
    }

    /// Runs statements in which users' text appears only in hex, and reads to the end: an error
    /// can follow the rows.
    pub(super) async fn run(&mut self, statements: impl Into<String>) -> Result<Vec<MySqlRow>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(statements.into()))
            .fetch_all(&mut self.connection)
            .await;
        self.refusal = rows.as_ref().err().and_then(error_number);
        rows.map_err(|error| self.explain(&error))
    }

    /// Runs statements one by one, since MySQL Router may refuse several at once.
    pub(super) async fn run_each(&mut self, statements: &str) -> Result<Vec<MySqlRow>> {
        let mut rows = Vec::new();
        for statement in statements.split(";\n").filter(|it| !it.trim().is_empty()) {
            rows.append(&mut self.run(statement).await?);
        }
        Ok(rows)
    }

    /// As [`run`](Self::run), but returns the error's number if it is one of `expected`.
    pub(super) async fn run_unless(
        &mut self,
        statements: impl Into<String>,
        expected: &[u16],
    ) -> Result<Option<u16>> {
        match (self.run(statements).await, self.refusal) {
            (Err(_), Some(number)) if expected.contains(&number) => Ok(Some(number)),
            (outcome, _) => outcome.map(|_| None),
        }
    }

    /// Calls a procedure, and rides out the moment in which an upgrade or a dump replaces something.
    pub(super) async fn call(&mut self, call: impl Into<String>) -> Result<Vec<MySqlRow>> {
        let call = call.into();
        for _ in 0..TRIES_WHILE_MISSING {
            match self.run(&*call).await {
                Err(_) if self.refusal.is_some_and(|number| MISSING.contains(&number)) => {
                    tokio::time::sleep(BETWEEN_TRIES).await
                }
                rows => return rows,
            }
        }
        self.run(call).await
    }

    /// Whether the last failure was a wait for a lock or a deadlock, after which the procedures leave
    /// the session sound. Conflicts come with overload, which a new login for each would make worse.
    pub fn has_only_conflicted(&self) -> bool {
        matches!(self.refusal, Some(1205 | 1213))
    }

    pub(super) async fn call_for_row(&mut self, call: impl Into<String>) -> Result<MySqlRow> {
        last_row(self.call(call).await?)
    }

    /// The answer to a query for one number.
    pub(super) async fn value(&mut self, query: impl Into<String>) -> Result<i64> {
        number(&last_row(self.run(query).await?)?, 0)
    }

    pub(super) fn explain(&self, error: &sqlx::Error) -> Error {
        classify(error, &self.place, &self.database)
    }

    pub async fn close(self) {
        // A goodbye only keeps a warning out of the server's log.
        _ = self.connection.close().await;
    }
}

pub(super) fn last_row(mut rows: Vec<MySqlRow>) -> Result<MySqlRow> {
    rows.pop().ok_or_else(|| malformed("no row"))
}

pub(super) fn number(row: &MySqlRow, column: impl ColumnIndex<MySqlRow>) -> Result<i64> {
    row.try_get_unchecked(column).map_err(malformed)
}

pub(super) fn text(row: &MySqlRow, column: impl ColumnIndex<MySqlRow>) -> Result<String> {
    let bytes: Option<&[u8]> = row.try_get_unchecked(column).map_err(malformed)?;
    Ok(String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned())
}

async fn options(config: &MySqlConfig, host: usize) -> Result<MySqlConnectOptions> {
    let read = |option, path| config.files.read(option, path);
    let mut options = MySqlConnectOptions::new()
        .username(&config.user)
        .set_names(false)
        .timezone(None)
        .pipes_as_concat(false)
        .no_engine_substitution(false)
        .disable_statement_logging()
        .ssl_mode(match config.ssl_mode {
            SslMode::Disabled => MySqlSslMode::Disabled,
            SslMode::Preferred => MySqlSslMode::Preferred,
            SslMode::Required => MySqlSslMode::Required,
            SslMode::VerifyCa => MySqlSslMode::VerifyCa,
            SslMode::VerifyIdentity => MySqlSslMode::VerifyIdentity,
        });
    if !config.database.is_empty() {
        options = options.database(&config.database);
    }
    if let Some(address) = config.hosts.get(host) {
        let name = match &address.host {
            Host::Ipv6(ip) => ip.to_string(),
            other => other.to_string(),
        };
        options = options.host(&name).port(address.port);
    }
    if let Some(socket) = &config.socket {
        options = options.socket(socket);
    }
    match &config.password {
        Some(Password::Text(password)) => options = options.password(password),
        Some(Password::File(path)) => {
            let text = read("password-file", path).await?;
            let first_line = text.trim_start_matches('\u{feff}').lines().next();
            options = options.password(first_line.unwrap_or_default());
        }
        None => {}
    }
    if let Some(path) = &config.ssl_ca {
        options = options.ssl_ca_from_pem(read("ssl-ca", path).await?.into());
    }
    if let (Some(cert), Some(key)) = (&config.ssl_cert, &config.ssl_key) {
        options = options
            .ssl_client_cert_from_pem(read("ssl-cert", cert).await?)
            .ssl_client_key_from_pem(read("ssl-key", key).await?);
    }
    Ok(options)
}
