//! Leases and claims in SQLite, for one writer at a time.

use std::time::{Duration, SystemTime};

use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Connection, Executor, FromRow, Result, Row as _, Sqlite, SqliteConnection};

use crate::proto::call::Reply;
use crate::store::{Amendment, Row, Selection, micros};

const SWEEP_LEASES: usize = 16;

type Query<'q> = sqlx::query::Query<'q, Sqlite, SqliteArguments>;

pub(crate) trait Columns: for<'r> FromRow<'r, SqliteRow> {}
impl<T: for<'r> FromRow<'r, SqliteRow>> Columns for T {}

/// The statement of that name, with its arguments.
macro_rules! sql {
    ($name:literal $(, $argument:expr)*) => {{
        let file = include_str!("../../../sql/sqlite/statements.sql");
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

    /// Creates the tables if they are not there. Returns `schema_version`, `serves_older` and `max_ttl`.
    pub async fn install(&mut self) -> Result<(i64, i64, i64)> {
        if let (false,) = self.one(sql!("is_installed")).await? {
            let mut transaction = self.connection.begin_with("BEGIN IMMEDIATE").await?;
            let tables = include_str!("../../../sql/sqlite/tables.sql");
            transaction.execute(tables).await?;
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

    pub async fn amend(&mut self, name: &str, token: i64, amendment: Amendment) -> Result<bool> {
        let found: Option<(i64, i64, String, i64, i64, bool)> = self
            .rows(sql!("claim", name.as_bytes(), token))
            .await?
            .pop();
        let Some((lease, claim, kind, expires_at, lease_seq, is_broken)) = found else {
            return Ok(false);
        };
        let is_held = expires_at > self.now && !is_broken;
        match (amendment, kind.as_str()) {
            (Amendment::Renew { ttl, seq }, "detached") if is_held && seq == lease_seq => {
                let renew = sql!("renew_detached", lease, self.now, ttl.map_or(0, micros));
                self.run(renew).await.map(|_| true)
            }
            (Amendment::Release, "detached") => self.end_lease(lease).await.map(|_| is_held),
            (Amendment::Break { now }, kind) if now || expires_at < i64::MAX => {
                // Nobody runs under what is left of a minimum hold, so that need not run out.
                let is_at_once = now || kind == "min-hold";
                let end = if is_at_once { self.now } else { expires_at };
                self.run(sql!("insert_break", lease, claim, end)).await?;
                if kind != "lease" {
                    self.run(sql!("shorten_lease", lease, end)).await?;
                }
                self.clear(name, token + 1).await.map(|()| true)
            }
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

fn decode(row: &SqliteRow) -> Result<Row> {
    let text = |column| {
        let bytes: Option<&[u8]> = row.try_get_unchecked(column)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    };
    Row::decode(
        |at| row.try_get_unchecked(at),
        |at| row.try_get_unchecked(at),
        text,
    )
}
