//! One connection, set up so that the server's global settings make no difference.

use std::collections::HashMap;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Params};

use super::errors::{classify, error_number};
use super::login::log_in;
use super::row::{Row, last_row, number, text};
use super::sql;
use crate::config::MySqlConfig;
use crate::error::{Error, Result};

/// In bytes. A batch is sent until it is answered, so one that is too large would block all others.
const LARGEST_BATCH: i64 = 4 << 20;
/// No such procedure, no such table, or one without its rows.
const MISSING: [u16; 3] = [1305, 1146, 30078];
const TRIES_WHILE_MISSING: u32 = 8;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);

pub(crate) struct Session {
    connection: Conn,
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
        let mut session = Self {
            connection: log_in(config, host).await?,
            host,
            place: config.place(host),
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
    pub(super) fn learn(&mut self, row: &Row) -> Result<()> {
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

    pub async fn check_history_privileges(&mut self) -> Result<()> {
        self.run_each(sql("history_privileges")).await.map(drop)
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
        parts.map(|part| part.parse().unwrap_or(0u32)).ge(oldest) && !self.lacks_procedures()
    }

    /// These speak MySQL's protocol, and give one of its version numbers.
    fn lacks_procedures(&self) -> bool {
        ["TiDB", "Vitess", "PlanetScale"]
            .iter()
            .any(|name| self.version.contains(name))
    }

    /// Fails unless the protocol can run here.
    pub fn require_usable(&self) -> Result<()> {
        let Self { place, version, .. } = self;
        if self.lacks_procedures() {
            Err(Error::unsupported(format!(
                "{place} runs {version}, which cannot run mylock's stored procedures; use a MySQL or MariaDB server"
            )))
        } else if !self.is_supported() {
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
    pub(super) async fn run(&mut self, statements: impl Into<String>) -> Result<Vec<Row>> {
        let rows = all_rows(&mut self.connection, statements.into()).await;
        self.refusal = rows.as_ref().err().and_then(error_number);
        rows.map_err(|error| self.explain(&error))
    }

    /// Runs statements one by one, since MySQL Router may refuse several at once.
    pub(super) async fn run_each(&mut self, statements: &str) -> Result<Vec<Row>> {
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
    pub(super) async fn call(&mut self, call: impl Into<String>) -> Result<Vec<Row>> {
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

    pub(super) async fn call_for_row(&mut self, call: impl Into<String>) -> Result<Row> {
        last_row(self.call(call).await?)
    }

    /// The row that a prepared statement returns.
    pub(super) async fn bound(&mut self, query: &str, values: impl Into<Params>) -> Result<Row> {
        let rows = self.connection.exec(query, values.into()).await;
        last_row(rows.map_err(|error| self.explain(&error))?)
    }

    /// The answer to a query for one number.
    pub(super) async fn value(&mut self, query: impl Into<String>) -> Result<i64> {
        number(&last_row(self.run(query).await?)?, 0)
    }

    fn explain(&self, error: &mysql_async::Error) -> Error {
        classify(error, &self.place, &self.database)
    }

    pub async fn close(self) {
        // A goodbye only keeps a warning out of the server's log.
        _ = self.connection.disconnect().await;
    }
}

async fn all_rows(connection: &mut Conn, statements: String) -> mysql_async::Result<Vec<Row>> {
    let mut reply = connection.query_iter(statements).await?;
    let mut rows = Vec::new();
    while !reply.is_empty() {
        reply.for_each(|row| rows.push(row)).await?;
    }
    reply.drop_result().await.map(|()| rows)
}
