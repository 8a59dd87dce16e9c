//! SQL callers: a connection that keeps its state, and the vendor's command-line client.

use std::collections::BTreeMap;
use std::process::{Output, Stdio};

use mylock_testkit::{Database, Endpoint};
use sqlx::mysql::{MySqlDatabaseError, MySqlRow};
use sqlx::{AssertSqlSafe, Column, Connection, Executor, MySqlConnection, Row};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::support::{Site, Waiter, soon};

pub const BAD_INPUT: u16 = 30064;
pub const UNAVAILABLE: u16 = 30069;
pub const NOT_HELD: u16 = 30076;

/// The application's data: one row with one number.
pub const TALLY: &str = "CREATE TABLE tally (id INT PRIMARY KEY, n INT NOT NULL);
    INSERT INTO tally VALUES (1, 0)";
pub const READ: &str = "SELECT n FROM tally WHERE id = 1";
pub const ADD_ONE: &str = "UPDATE tally SET n = n + 1 WHERE id = 1";

/// A site that also has the [`TALLY`].
pub async fn site_with_tally(store: mylock_testkit::Store) -> Site {
    let site = Site::new(store).await;
    site.execute(TALLY).await;
    site
}

pub struct Session(MySqlConnection);

impl Session {
    pub async fn open(server: &Endpoint) -> Self {
        Self(server.connect().await)
    }

    pub async fn at(url: &str) -> Self {
        Self(MySqlConnection::connect(url).await.unwrap())
    }

    /// The first column of each row, as text. NULL is `None`.
    pub async fn try_run(&mut self, sql: &str) -> sqlx::Result<Vec<Option<String>>> {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        let rows = soon(sql, self.0.fetch_all(statements)).await?;
        rows.iter().map(|row| row.try_get_unchecked(0)).collect()
    }

    pub async fn run(&mut self, sql: &str) -> Vec<Option<String>> {
        let outcome = self.try_run(sql).await;
        outcome.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Each row's values by their columns' names, without those that are NULL.
    pub async fn records(&mut self, sql: &str) -> Vec<BTreeMap<String, String>> {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        let rows = soon(sql, self.0.fetch_all(statements)).await;
        let rows = rows.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let record = |row: &MySqlRow| {
            let values = row.columns().iter().filter_map(|column| {
                let value: Option<String> = row.try_get_unchecked(column.ordinal()).unwrap();
                Some((column.name().to_owned(), value?))
            });
            values.collect()
        };
        rows.iter().map(record).collect()
    }

    /// The number in the only row that the statements return.
    pub async fn value(&mut self, sql: &str) -> Option<u64> {
        let [value] = self.run(sql).await.try_into().expect("exactly one row");
        value.map(|text| text.parse().unwrap())
    }

    pub async fn number(&mut self, sql: &str) -> u64 {
        self.value(sql).await.expect(sql)
    }

    /// Tries for a detached lock that outlasts the test.
    pub async fn acquire(&mut self, name: &str) -> Option<u64> {
        let call = format!("CALL mylock_acquire('{name}', 'sql', 600, 0)");
        self.value(&call).await
    }

    pub async fn renew(&mut self, name: &str, token: u64) -> bool {
        let call = format!("CALL mylock_renew('{name}', {token}, 600)");
        self.number(&call).await == 1
    }

    pub async fn release(&mut self, name: &str, token: u64) -> bool {
        let call = format!("CALL mylock_release('{name}', {token})");
        self.number(&call).await == 1
    }

    /// Waits for a transaction lock.
    pub async fn begin(&mut self, name: &str) -> u64 {
        let call = format!("SET autocommit = 0; CALL mylock_begin('{name}', 'sql', 50)");
        self.number(&call).await
    }

    /// Begins a transaction, and fences it.
    pub async fn fence(&mut self, name: &str, token: u64) {
        self.run(&fenced(name, token)).await;
    }

    /// Asserts one of mylock's own errors, and returns its message.
    pub async fn refuses(&mut self, sql: &str, number: u16) -> String {
        let error = self.try_run(sql).await.expect_err(sql);
        let reply: &MySqlDatabaseError = error.as_database_error().expect(sql).downcast_ref();
        let got = (reply.number(), reply.code());
        assert_eq!(got, (number, Some("45000")), "{sql}: {error}");
        assert!(reply.message().starts_with("mylock: "), "{error}");
        reply.message().to_owned()
    }

    pub async fn is_in_transaction(&mut self) -> bool {
        self.try_run("SET TRANSACTION READ WRITE").await.is_err()
    }

    /// Asserts that it is in the transaction that a refused fence leaves.
    pub async fn assert_cannot_write(&mut self) {
        let error = self.try_run(ADD_ONE).await.expect_err("a write");
        assert!(error.to_string().contains("READ ONLY"), "{error}");
    }

    /// A call that is due to sweep never takes the first branch of `mylock_sync`.
    pub async fn put_off_sweeps(&mut self) {
        self.run("SET @mylock_sweep_at = 1 << 60").await;
    }

    pub async fn id(&mut self) -> u64 {
        self.number("SELECT CONNECTION_ID()").await
    }

    /// Sends a call that waits on `name`, and returns once it is in the queue.
    pub async fn enqueue(mut self, site: &Site, name: &str, call: &str) -> Waiter<Answer> {
        let call = call.to_owned();
        let request = async move { Ok((self.try_run(&call).await, self)) };
        site.enqueue(name, request).await
    }
}

pub type Answer = (sqlx::Result<Vec<Option<String>>>, Session);

pub fn fenced(name: &str, token: u64) -> String {
    format!("START TRANSACTION; CALL mylock_fence('{name}', {token})")
}

/// Pipes `script` into the server's own `mysql` client, as root.
pub async fn mysql_client(db: &Database, script: &str) -> Output {
    let mut client = Command::new(db.store().client_program())
        .args(["--no-defaults", "--host=127.0.0.1", "--user=root", "-N"])
        .args([&format!("--port={}", db.port()), db.name()])
        .env("MYSQL_PWD", db.password())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = client.stdin.take().unwrap();
    // A client that stops at an error closes the pipe, and its exit status tells of that.
    _ = input.write_all(script.as_bytes()).await;
    drop(input);
    let output = soon("the client ends", client.wait_with_output()).await;
    output.unwrap()
}

/// Asserts that a program succeeded, and returns what it printed.
#[track_caller]
pub fn printed(output: Output) -> String {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}
