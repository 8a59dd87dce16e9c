//! Leases and claims in SQLite, for one writer at a time.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Result, Sqlite, SqliteConnection, query, query_as, query_scalar};

use crate::store::{Amendment, Row, Selection, micros};

const SWEEP_LEASES: usize = 16;

pub(super) fn sql(name: &str) -> &'static str {
    crate::store::statement(include_str!("../../../sql/sqlite/statements.sql"), name)
}

pub(super) struct Tables<'c> {
    pub connection: &'c mut SqliteConnection,
    pub now: i64,
}

impl<'c> Tables<'c> {
    pub fn new(connection: &'c mut SqliteConnection) -> Self {
        Self {
            connection,
            now: micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
        }
    }

    /// Returns how many rows changed.
    pub async fn run(&mut self, query: Query<'_, Sqlite, SqliteArguments>) -> Result<u64> {
        Ok(query.execute(&mut *self.connection).await?.rows_affected())
    }

    /// A token, or a lease's id.
    pub async fn draw(&mut self) -> Result<i64> {
        let drawn = query_scalar(sql("draw"))
            .bind(self.now)
            .fetch_all(&mut *self.connection);
        drawn.await?.pop().ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn new_lease(&mut self, kind: &str, holder: &str, ttl: Option<i64>) -> Result<i64> {
        let id = self.draw().await?;
        self.run(
            query(sql("insert_lease"))
                .bind(id)
                .bind(kind)
                .bind(holder)
                .bind(ttl)
                .bind(self.now),
        )
        .await?;
        Ok(id)
    }

    /// Takes claims off a lease. The rest of a minimum hold goes on a lease of its own.
    /// Returns how many were deleted.
    pub async fn drop_claims(&mut self, lease: i64, ids: RangeInclusive<i64>) -> Result<u64> {
        let kept = query_as(sql("kept"))
            .bind(lease)
            .bind(ids.start())
            .bind(ids.end())
            .bind(self.now);
        let kept: Vec<(i64, String, i64)> = kept.fetch_all(&mut *self.connection).await?;
        for (claim, holder, left) in kept {
            let own = self.new_lease("min-hold", &holder, Some(left)).await?;
            self.run(query(sql("move_claim")).bind(lease).bind(claim).bind(own))
                .await?;
        }
        self.run(
            query(sql("delete_claims"))
                .bind(lease)
                .bind(ids.start())
                .bind(ids.end()),
        )
        .await
    }

    pub async fn end_lease(&mut self, lease: i64) -> Result<u64> {
        let deleted = self.drop_claims(lease, 0..=i64::MAX).await?;
        self.run(query(sql("delete_breaks")).bind(lease)).await?;
        self.run(query(sql("delete_lease")).bind(lease)).await?;
        Ok(deleted)
    }

    pub async fn due(&mut self, name: &str, before: i64) -> Result<Vec<(i64, i64, bool)>> {
        query_as(sql("due"))
            .bind(name.as_bytes())
            .bind(before)
            .bind(self.now)
            .fetch_all(&mut *self.connection)
            .await
    }

    /// Deletes the claims on `name`, below token `before`, whose time is up.
    pub async fn clear(&mut self, name: &str, before: i64) -> Result<()> {
        for (lease, claim, has_ended) in self.due(name, before).await? {
            if has_ended {
                self.end_lease(lease).await
            } else {
                self.drop_claims(lease, claim..=claim).await
            }?;
        }
        Ok(())
    }

    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        let expired = query_scalar(sql("expired_leases"))
            .bind(self.now)
            .bind(SWEEP_LEASES as i64);
        let expired: Vec<i64> = expired.fetch_all(&mut *self.connection).await?;
        let mut deleted = 0;
        for lease in &expired {
            deleted += self.end_lease(*lease).await?;
        }
        Ok((deleted, expired.len() == SWEEP_LEASES))
    }

    pub async fn amend(&mut self, name: &str, token: i64, amendment: Amendment) -> Result<bool> {
        let found = query_as(sql("claim"))
            .bind(name.as_bytes())
            .bind(token)
            .fetch_optional(&mut *self.connection);
        let found: Option<(i64, i64, String, i64, i64, bool)> = found.await?;
        let Some((lease, claim, kind, expires_at, lease_seq, is_broken)) = found else {
            return Ok(false);
        };
        let is_held = expires_at > self.now && !is_broken;
        match (amendment, kind.as_str()) {
            (Amendment::Renew { ttl, seq }, "detached") if is_held && seq == lease_seq => {
                self.run(
                    query(sql("renew_detached"))
                        .bind(lease)
                        .bind(self.now)
                        .bind(ttl.map_or(0, micros)),
                )
                .await?;
            }
            (Amendment::Release, "detached") => {
                return self.end_lease(lease).await.map(|_| is_held);
            }
            (Amendment::Break { now }, kind) if now || expires_at < i64::MAX => {
                // Nobody runs under what is left of a minimum hold, so that need not run out.
                let deadline = if now || kind == "min-hold" {
                    self.now
                } else {
                    expires_at
                };
                self.run(
                    query(sql("insert_break"))
                        .bind(lease)
                        .bind(claim)
                        .bind(deadline),
                )
                .await?;
                if kind != "lease" {
                    self.run(query(sql("shorten_lease")).bind(lease).bind(deadline))
                        .await?;
                }
                self.clear(name, token + 1).await?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub async fn list(&mut self, selection: &Selection) -> Result<Vec<Row>> {
        let list = query(sql("list"))
            .bind(&selection.first)
            .bind(&selection.last)
            .bind(selection.most);
        let rows = list
            .bind(selection.contended)
            .bind(self.now)
            .fetch_all(&mut *self.connection)
            .await?;
        rows.iter().map(Row::decode).collect()
    }

    /// Returns how many claims stood in the way.
    pub async fn drop_unless_claimed(&mut self) -> Result<i64> {
        let claims = query_scalar(sql("count_claims"))
            .fetch_one(&mut *self.connection)
            .await?;
        if claims == 0 {
            sqlx::raw_sql(sql("drop_tables"))
                .execute(&mut *self.connection)
                .await?;
        }
        Ok(claims)
    }
}
