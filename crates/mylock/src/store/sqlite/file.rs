//! One connection to the file, and its errors.

use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::files::Files;
use super::tables::{ERROR, Tables, code, sql};
use crate::error::{Error, ErrorKind, Result};
use crate::proto::call::{Call, Reply};
use crate::proto::{PATIENCE, Token};
use crate::store::{
    Amendment, Breaking, Job, Page, Row, Run, Selection, Status, check_version, from_micros,
    micros, refuse_if_claimed,
};

trait Work<T>: AsyncFnOnce(&mut Tables<'_>) -> sqlx::Result<T> {}
impl<T, F: AsyncFnOnce(&mut Tables<'_>) -> sqlx::Result<T>> Work<T> for F {}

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
                let opening = async {
                    let mut connection = options.connect().await?;
                    let settings = Tables::new(&mut connection).install().await?;
                    Ok((connection, settings))
                };
                match opening.await {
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
    async fn tidy_replaced(&mut self, work: impl Work<u64>) {
        if !self.files.as_ref().is_some_and(Files::have_successors) {
            _ = work(&mut Tables::new(&mut self.connection)).await;
        }
    }

    /// Runs `work`, and fails if the files are replaced before its end.
    async fn read<T>(&mut self, work: impl Work<T>) -> Result<T> {
        self.require_current()?;
        let result = work(&mut Tables::new(&mut self.connection)).await;
        self.require_current()?;
        result.map_err(|error| classify(&error, &self.place))
    }

    /// Runs `work` as the file's only writer. The clock is read once that is so.
    async fn write<T>(&mut self, work: impl Work<T>) -> Result<T> {
        self.read(async |tables| {
            let mut transaction = tables.connection.begin_with("BEGIN IMMEDIATE").await?;
            let value = work(&mut Tables::new(&mut transaction)).await?;
            transaction.commit().await.map(|()| value)
        })
        .await
    }

    pub async fn call(&mut self, call: &Call, holder: &str, ttl: Duration) -> Result<Reply> {
        match call {
            Call::Open => {
                let open = async |it: &mut Tables<'_>| it.open_lease(holder, ttl).await;
                return self.write(open).await;
            }
            // That history has gone with its file.
            Call::Sync(batch)
                if batch.seq.is_none() && !batch.records.is_empty() && self.is_replaced() => {}
            Call::Sync(batch) => {
                // A poll takes the write lock only when there is something to clear.
                if batch.seq.is_none()
                    && batch.abandons.is_empty()
                    && batch.records.is_empty()
                    && let Some(reply) = self.read(async |it| it.poll(batch).await).await?
                {
                    return Ok(reply);
                }
                return self.write(async |it| it.sync(batch, holder).await).await;
            }
            Call::Close(lease) => {
                let end = async |it: &mut Tables<'_>| it.end_lease(lease.cast_signed()).await;
                if self.is_replaced() {
                    self.tidy_replaced(end).await;
                } else {
                    self.write(end).await?;
                }
            }
            Call::Show | Call::Ping => {}
        }
        Ok(Reply::Done { more: false })
    }

    pub async fn amend(&mut self, name: &str, token: Token, amendment: Amendment) -> Result<bool> {
        self.write(async |it| it.amend(name, token.cast_signed(), amendment).await)
            .await
    }

    pub async fn list(&mut self, selection: &Selection) -> Result<Vec<Row>> {
        self.read(async |it| it.list(selection).await).await
    }

    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        self.write(async |it| {
            let (claims, has_more) = it.sweep().await?;
            Ok((claims, has_more || it.trim(1000).await?))
        })
        .await
    }

    pub async fn break_claim(&mut self, name: &str, token: Token, how: &Breaking) -> Result<bool> {
        self.write(async |it| it.break_claim(name, token.cast_signed(), how).await)
            .await
    }

    pub async fn runs(&mut self, page: &Page) -> Result<Vec<Run>> {
        self.read(async |it| it.runs(page).await).await
    }

    pub async fn jobs(&mut self, selection: &Selection) -> Result<Vec<Job>> {
        self.read(async |it| it.jobs(selection).await).await
    }

    pub async fn status(&mut self) -> Result<Status> {
        let (keep,) = self
            .read(async |it| it.one(sql!("keep_history")).await)
            .await?;
        Ok(Status {
            pause_left: Duration::ZERO,
            keep_history: from_micros(keep),
        })
    }

    pub async fn close(mut self) {
        if self.is_replaced() {
            let checkpoint = sql!("checkpoint");
            self.tidy_replaced(async |it| it.run(checkpoint).await)
                .await;
        }
        // Everything is committed already.
        _ = self.connection.close().await;
    }
}

pub(crate) async fn install(
    path: Option<&Path>,
    max_ttl: Option<Duration>,
    keep_history: Option<Duration>,
) -> Result<()> {
    let mut file = File::open(path).await?;
    if max_ttl.or(keep_history).is_some() {
        let set = sql!("configure", max_ttl.map(micros), keep_history.map(micros));
        file.write(async |it| it.run(set).await).await?;
    }
    file.close().await;
    Ok(())
}

pub(crate) async fn uninstall(path: Option<&Path>) -> Result<()> {
    let mut file = File::open(path).await?;
    while file.sweep().await?.1 {}
    let drop_tables = async |it: &mut Tables<'_>| it.drop_unless_claimed().await;
    let claims = file.write(drop_tables).await?;
    file.close().await;
    refuse_if_claimed(claims)
}

const BUSY: u32 = 5;
const READ_ONLY: u32 = 8;
const CORRUPT: u32 = 11;
const NOT_A_DATABASE: u32 = 26;

fn classify(error: &sqlx::Error, place: &str) -> Error {
    let cause = error
        .as_database_error()
        .map_or_else(|| error.to_string(), |error| error.message().to_owned());
    let kind = match code(error) {
        Some(READ_ONLY) => ErrorKind::AccessDenied,
        Some(ERROR | CORRUPT | NOT_A_DATABASE) => ErrorKind::Schema,
        _ => ErrorKind::Unavailable,
    };
    let advice = match (kind, code(error)) {
        (ErrorKind::AccessDenied, _) => "check its permissions and its folder's",
        (ErrorKind::Schema, _) => "check the path, or name a new file",
        (_, Some(BUSY)) => "look for a process that was stopped in the middle of a write",
        _ => "check that its folder exists, is writable and has room",
    };
    let message = format!("cannot use the SQLite file {place}: {cause}; {advice}");
    Error::new(kind, message)
}
