//! One connection to the file, and its errors.

use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::files::Files;
use super::tables::{Tables, sql};
use crate::error::{Error, ErrorKind, Result};
use crate::proto::call::{Batch, Reply};
use crate::proto::{LeaseId, PATIENCE, Token};
use crate::store::{
    Amendment, Row, Selection, check_version, from_micros, micros, refuse_if_claimed,
};

pub(crate) struct File {
    connection: SqliteConnection,
    /// `None` in memory. After the connection, which must close before newcomers are let in.
    files: Option<Files>,
    place: String,
    max_ttl: Duration,
}

impl File {
    /// Creates the file and its tables if they are not there.
    pub async fn open(path: Option<&Path>) -> Result<Self> {
        let place = format!("{:?}", path.unwrap_or(Path::new(":memory:")));
        // SQLite would read a path that starts with `file:` as a URI.
        let options = SqliteConnectOptions::new()
            .filename(path.map_or(":memory:".into(), |path| Path::new(".").join(path)))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(1))
            .disable_statement_logging();
        let give_up = tokio::time::Instant::now() + PATIENCE;
        let is_outlived =
            |files: &Option<Files>| files.as_ref().is_some_and(Files::have_predecessors);
        loop {
            let mut obstacle = Error::unavailable(format!(
                "the SQLite file {place} was deleted or replaced, and a process still uses the old one; \
                 wait for its holders to stop, or look for one that is suspended"
            ));
            // First, because a second `-wal` on one database can corrupt it.
            if !is_outlived(&path.map(Files::at)) {
                match Self::try_open(&options).await {
                    Ok((connection, (version, serves_older, max_ttl))) => {
                        check_version(version, serves_older)?;
                        let file = Self {
                            connection,
                            files: path.map(Files::at).inspect(Files::announce),
                            place: place.clone(),
                            max_ttl: from_micros(max_ttl),
                        };
                        if !is_outlived(&file.files) {
                            return Ok(file);
                        }
                        file.close().await;
                    }
                    // Processes that race to create the file are not made to wait by the busy timeout.
                    Err(error) if code(&error) == Some(BUSY) => obstacle = classify(&error, &place),
                    Err(error) => return Err(classify(&error, &place)),
                }
            }
            if tokio::time::Instant::now() >= give_up {
                return Err(obstacle);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    async fn try_open(
        options: &SqliteConnectOptions,
    ) -> sqlx::Result<(SqliteConnection, (i64, i64, i64))> {
        let mut connection = options.connect().await?;
        if !sqlx::query_scalar::<_, bool>(sql("is_installed"))
            .fetch_one(&mut connection)
            .await?
        {
            let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
            sqlx::raw_sql(include_str!("../../../sql/sqlite/tables.sql"))
                .execute(&mut *transaction)
                .await?;
            transaction.commit().await?;
        }
        let settings = sqlx::query_as(sql("settings"))
            .fetch_one(&mut connection)
            .await?;
        Ok((connection, settings))
    }

    pub fn max_ttl(&self) -> Duration {
        self.max_ttl
    }

    /// Whether its files have been deleted or replaced. It is then good only for ending leases.
    pub fn is_replaced(&self) -> bool {
        self.files.as_ref().is_some_and(Files::are_replaced)
    }

    fn require_current(&self) -> Result<()> {
        if !self.is_replaced() {
            return Ok(());
        }
        Err(Error::unavailable(format!(
            "the SQLite file {} was deleted or replaced; it is opened again once its holders have stopped",
            self.place
        )))
    }

    /// Runs `work` on replaced files, if that can do no harm. Nothing rests on its success.
    async fn tidy_replaced(
        &mut self,
        work: impl AsyncFnOnce(&mut Tables<'_>) -> sqlx::Result<u64>,
    ) {
        if !self.files.as_ref().is_some_and(Files::have_successors) {
            _ = work(&mut Tables::new(&mut self.connection)).await;
        }
    }

    async fn read<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Tables<'_>) -> sqlx::Result<T>,
    ) -> Result<T> {
        self.require_current()?;
        let result = work(&mut Tables::new(&mut self.connection)).await;
        self.require_current()?;
        result.map_err(|error| classify(&error, &self.place))
    }

    /// Runs `work` as the file's only writer. The clock is read once that is so.
    async fn write<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Tables<'_>) -> sqlx::Result<T>,
    ) -> Result<T> {
        self.require_current()?;
        let result = async {
            let mut transaction = self.connection.begin_with("BEGIN IMMEDIATE").await?;
            let value = work(&mut Tables::new(&mut transaction)).await?;
            transaction.commit().await.map(|()| value)
        };
        let result = result.await;
        self.require_current()?;
        result.map_err(|error| classify(&error, &self.place))
    }

    pub async fn open_lease(&mut self, holder: &str, ttl: Duration) -> Result<Reply> {
        let open = async |tables: &mut Tables<'_>| {
            tables.sweep().await?;
            tables.new_lease("lease", holder, Some(micros(ttl))).await
        };
        let lease = self.write(open).await?;
        Ok(Reply::Opened {
            lease: lease.cast_unsigned(),
            ttl,
            trust: ttl - ttl / 10,
        })
    }

    pub async fn sync(&mut self, batch: &Batch) -> Result<Reply> {
        // A poll takes the write lock only when there is something to clear.
        if batch.seq.is_none()
            && batch.abandons.is_empty()
            && let Some(reply) = self.read(async |tables| tables.poll(batch).await).await?
        {
            return Ok(reply);
        }
        self.write(async |tables| tables.sync(batch).await).await
    }

    pub async fn close_lease(&mut self, lease: LeaseId) -> Result<Reply> {
        let end = async |tables: &mut Tables<'_>| tables.end_lease(lease.cast_signed()).await;
        if self.is_replaced() {
            self.tidy_replaced(end).await;
        } else {
            self.write(end).await?;
        }
        Ok(Reply::Done { more: false })
    }

    pub async fn amend(&mut self, name: &str, token: Token, amendment: Amendment) -> Result<bool> {
        self.write(async |tables| tables.amend(name, token.cast_signed(), amendment).await)
            .await
    }

    pub async fn list(&mut self, selection: &Selection) -> Result<Vec<Row>> {
        self.read(async |tables| tables.list(selection).await).await
    }

    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        self.write(async |tables| tables.sweep().await).await
    }

    pub async fn close(mut self) {
        if self.is_replaced() {
            let checkpoint = sqlx::query(sql("checkpoint"));
            self.tidy_replaced(async |tables| tables.run(checkpoint).await)
                .await;
        }
        // Everything is committed already.
        _ = self.connection.close().await;
    }
}

pub(crate) async fn install(path: Option<&Path>, max_ttl: Option<Duration>) -> Result<()> {
    let mut file = File::open(path).await?;
    if let Some(max_ttl) = max_ttl {
        file.write(async |tables| {
            tables
                .run(sqlx::query(sql("set_max_ttl")).bind(micros(max_ttl)))
                .await
        })
        .await?;
    }
    file.close().await;
    Ok(())
}

pub(crate) async fn uninstall(path: Option<&Path>) -> Result<()> {
    let mut file = File::open(path).await?;
    while file.sweep().await?.1 {}
    let claims = file
        .write(async |tables| tables.drop_unless_claimed().await)
        .await?;
    file.close().await;
    refuse_if_claimed(claims)
}

const ERROR: u32 = 1;
const BUSY: u32 = 5;
const READ_ONLY: u32 = 8;
const CORRUPT: u32 = 11;
const NOT_A_DATABASE: u32 = 26;

/// SQLite's primary result code.
fn code(error: &sqlx::Error) -> Option<u32> {
    Some(error.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
}

fn classify(error: &sqlx::Error, place: &str) -> Error {
    let cause = error
        .as_database_error()
        .map_or_else(|| error.to_string(), |error| error.message().to_owned());
    let (kind, advice) = match code(error) {
        Some(BUSY) => (
            ErrorKind::Unavailable,
            "look for a process that was stopped in the middle of a write",
        ),
        Some(READ_ONLY) => (
            ErrorKind::AccessDenied,
            "check its permissions and its folder's",
        ),
        Some(ERROR | CORRUPT | NOT_A_DATABASE) => {
            (ErrorKind::Schema, "check the path, or name a new file")
        }
        _ => (
            ErrorKind::Unavailable,
            "check that its folder exists, is writable and has room",
        ),
    };
    Error::new(
        kind,
        format!("cannot use the SQLite file {place}: {cause}; {advice}"),
    )
}
