//! Leases and claims in SQLite, for one writer at a time.

use std::time::{Duration, SystemTime};

use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Connection, Executor, FromRow, Result, Row as _, Sqlite, SqliteConnection};

use crate::error::Breakage;
use crate::proto::call::Reply;
use crate::store::{Amendment, Breaking, Row, Selection, micros};

const SWEEP_LEASES: usize = 16;

pub(super) const ERROR: u32 = 1;
const CONSTRAINT: u32 = 19;

/// SQLite's primary result code.
pub(super) fn code(error: &sqlx::Error) -> Option<u32> {
    Some(error.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
}

type Query<'q> = sqlx::query::Query<'q, Sqlite, SqliteArguments>;

pub(crate) trait Columns: for<'r> FromRow<'r, SqliteRow> {}
impl<T: for<'r> FromRow<'r, SqliteRow>> Columns for T {}

/// The statement of that name, with its arguments.
macro_rules! sql {
    ($name:literal $(, $argument:expr)*) => {{
        let file = concat!(
            include_str!("../../../sql/sqlite/statements.sql"),
            "\n",
            include_str!("../../../sql/sqlite/history.sql")
        );
        sqlx::query(crate::store::statement(file, $name))$(.bind($argument))*
    }};
}
pub(super) use sql;

pub(crate) struct Tables<'c> {
    pub connection: &'c mut SqliteConnection,
    pub now: i64,
}

impl<'c> Tables<'c> {
    pub fn new(connection: &'c mut SqliteConnection) -> Self {
        let now = micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        Self { connection, now }
    }

    /// Returns how many rows changed.
    pub async fn run(&mut self, query: Query<'_>) -> Result<u64> {
        Ok(query.execute(&mut *self.connection).await?.rows_affected())
    }

    pub async fn rows<T: Columns>(&mut self, query: Query<'_>) -> Result<Vec<T>> {
        let rows = query.fetch_all(&mut *self.connection).await?;
        rows.iter().map(T::from_row).collect()
    }

    pub async fn one<T: Columns>(&mut self, query: Query<'_>) -> Result<T> {
        let row = self.rows(query).await?.pop();
        row.ok_or(sqlx::Error::RowNotFound)
    }

    /// Creates the tables and columns that are not there. Returns `schema_version`, `serves_older` and `max_ttl`.
    pub async fn install(&mut self) -> Result<(i64, i64, i64)> {
        if let (false,) = self.one(sql!("is_installed")).await? {
            let mut transaction = self.connection.begin_with("BEGIN IMMEDIATE").await?;
            let tables = include_str!("../../../sql/sqlite/tables.sql");
            transaction.execute(tables).await?;
            transaction
                .execute(include_str!("../../../sql/sqlite/history_tables.sql"))
                .await?;
            let mut tables = Tables::new(&mut transaction);
            if let (false,) = tables.one(sql!("has_new_columns")).await? {
                tables.run(sql!("add_columns")).await?;
            }
            transaction.commit().await?;
        }
        self.one(sql!("settings")).await
    }

    /// A token, or a lease's id.
    pub async fn draw(&mut self) -> Result<i64> {
        let (drawn,) = self.one(sql!("draw", self.now)).await?;
        Ok(drawn)
    }

    pub async fn open_lease(&mut self, holder: &str, ttl: Duration) -> Result<Reply> {
        self.sweep().await?;
        let id = self.new_lease("lease", holder, Some(micros(ttl))).await?;
        let (lease, trust) = (id.cast_unsigned(), ttl - ttl / 10);
        Ok(Reply::Opened { lease, ttl, trust })
    }

    pub async fn new_lease(&mut self, kind: &str, holder: &str, ttl: Option<i64>) -> Result<i64> {
        let id = self.draw().await?;
        let insert = sql!("insert_lease", id, kind, holder, ttl, self.now);
        self.run(insert).await.map(|_| id)
    }

    /// Takes the claims with ids from `first` to `last` off a lease. The rest of a minimum hold goes
    /// on a lease of its own. Returns how many were deleted.
    pub async fn drop_claims(&mut self, lease: i64, first: i64, last: i64) -> Result<u64> {
        let kept = self.rows::<(i64, String, _)>(sql!("kept", lease, first, last, self.now));
        for (claim, holder, left) in kept.await? {
            let own = self.new_lease("min-hold", &holder, Some(left)).await?;
            self.run(sql!("move_claim", lease, claim, own)).await?;
        }
        self.run(sql!("delete_claims", lease, first, last)).await
    }

    pub async fn end_lease(&mut self, lease: i64) -> Result<u64> {
        self.aside(sql!("note_expiry", lease, self.now)).await?;
        let deleted = self.drop_claims(lease, 0, i64::MAX).await?;
        self.run(sql!("delete_breaks", lease)).await?;
        self.run(sql!("delete_lease", lease)).await?;
        Ok(deleted)
    }

    pub async fn due(&mut self, name: &str, before: i64) -> Result<Vec<(i64, i64, bool)>> {
        let due = sql!("due", name.as_bytes(), before, self.now);
        self.rows(due).await
    }

    /// Deletes the claims on `name`, below token `before`, whose time is up.
    pub async fn clear(&mut self, name: &str, before: i64) -> Result<()> {
        for (lease, claim, has_ended) in self.due(name, before).await? {
            if has_ended {
                self.end_lease(lease).await?;
            } else {
                self.drop_claims(lease, claim, claim).await?;
            }
        }
        Ok(())
    }

    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        let expired = self.rows(sql!("expired_leases", self.now, SWEEP_LEASES as i64));
        let (expired, mut deleted) = (expired.await?, 0);
        for &(lease,) in &expired {
            deleted += self.end_lease(lease).await?;
        }
        Ok((deleted, expired.len() == SWEEP_LEASES))
    }

    /// Its lease and number, that lease's kind, expiry and `seq`, and whether it is broken.
    async fn claim(
        &mut self,
        name: &str,
        token: i64,
    ) -> Result<Option<(i64, i64, String, i64, i64, bool)>> {
        Ok(self
            .rows(sql!("claim", name.as_bytes(), token))
            .await?
            .pop())
    }

    /// Returns whether the history has it, if there was a claim to break.
    pub async fn break_claim(&mut self, name: &str, token: i64, how: &Breaking) -> Result<bool> {
        let found = self.claim(name, token).await?;
        let Some((lease, claim, kind, expires_at, ..)) =
            found.filter(|it| how.now || it.3 < i64::MAX)
        else {
            return self
                .aside(sql!("end_break", name.as_bytes(), token, self.now))
                .await;
        };
        // Nobody runs under what is left of a minimum hold, so that need not run out.
        let is_at_once = how.now || kind == "min-hold";
        let end = if is_at_once { self.now } else { expires_at };
        let Breakage { by, reason } = &how.breakage;
        self.run(sql!("insert_break", lease, claim, end, by, reason))
            .await?;
        let is_recorded = self
            .aside(sql!("record_break", name.as_bytes(), token, self.now))
            .await?;
        self.trim(16).await?;
        if kind != "lease" {
            self.run(sql!("shorten_lease", lease, end)).await?;
        }
        self.clear(name, token + 1).await.map(|()| is_recorded)
    }

    /// Runs a statement on the history, and returns whether it worked. A lock must not fail for a missing
    /// table or a trigger. Other errors may have ended the transaction.
    pub async fn aside(&mut self, query: Query<'_>) -> Result<bool> {
        match self.run(query).await {
            Err(error) if matches!(code(&error), Some(ERROR | CONSTRAINT)) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Deletes up to `most` old runs, and as many names. Returns whether there may be more.
    pub async fn trim(&mut self, most: i64) -> Result<bool> {
        let mut has_more = false;
        for trim in [sql!("trim_runs"), sql!("trim_jobs")] {
            has_more |= self.aside(trim.bind(self.now).bind(most)).await?
                && self.one::<(i64,)>(sql!("changes")).await?.0 == most;
        }
        Ok(has_more)
    }

    pub async fn amend(&mut self, name: &str, token: i64, amendment: Amendment) -> Result<bool> {
        let found = self.claim(name, token).await?;
        let Some((lease, _, kind, expires_at, lease_seq, is_broken)) = found else {
            return Ok(false);
        };
        let is_held = expires_at > self.now && !is_broken;
        match (amendment, kind.as_str()) {
            (Amendment::Renew { ttl, seq }, "detached") if is_held && seq == lease_seq => {
                let renew = sql!("renew_detached", lease, self.now, ttl.map_or(0, micros));
                self.run(renew).await.map(|_| true)
            }
            (Amendment::Release, "detached") => self.end_lease(lease).await.map(|_| is_held),
            _ => Ok(false),
        }
    }

    pub async fn list(&mut self, of: &Selection) -> Result<Vec<Row>> {
        let list = sql!("list", &of.first, &of.last, of.most, of.contended, self.now);
        let rows = list.fetch_all(&mut *self.connection).await?;
        rows.iter().map(decode).collect()
    }

    /// Returns how many claims stood in the way.
    pub async fn drop_unless_claimed(&mut self) -> Result<i64> {
        let (claims,) = self.one(sql!("count_claims")).await?;
        if claims == 0 {
            self.run(sql!("drop_tables")).await?;
        }
        Ok(claims)
    }
}

pub(super) fn text(row: &SqliteRow, column: usize) -> Result<Option<String>> {
    let bytes: Option<&[u8]> = row.try_get_unchecked(column)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
}

fn decode(row: &SqliteRow) -> Result<Row> {
    Row::decode(
        |at| row.try_get_unchecked(at),
        |at| row.try_get_unchecked(at),
        |at| text(row, at),
    )
}
