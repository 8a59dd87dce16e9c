//! The protocol over SQLite: what the procedures do on MySQL, for one writer at a time.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Result, Sqlite, SqliteConnection, query, query_as, query_scalar};

use super::sql;
use crate::proto::ClaimId;
use crate::proto::call::{Add, Applied, Ask, Batch, Look, Placed, Reply};
use crate::proto::rule::{Front, Limit};
use crate::store::{Amendment, Row, Selection, micros};

const SWEEP_LEASES: usize = 16;

pub(super) struct Tables<'c> {
    connection: &'c mut SqliteConnection,
    now: i64,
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

    /// Returns the ticket before the first of `count`.
    async fn draw(&mut self, count: usize) -> Result<i64> {
        let drawn = query_scalar(sql("draw"))
            .bind(self.now)
            .bind(count as i64)
            .fetch_all(&mut *self.connection);
        drawn.await?.pop().ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn new_lease(&mut self, kind: &str, holder: &str, ttl: Option<i64>) -> Result<i64> {
        let id = self.draw(1).await? + 1;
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
    async fn drop_claims(&mut self, lease: i64, ids: RangeInclusive<i64>) -> Result<u64> {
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

    async fn due(&mut self, name: &str, before: i64) -> Result<Vec<(i64, i64, bool)>> {
        query_as(sql("due"))
            .bind(name.as_bytes())
            .bind(before)
            .bind(self.now)
            .fetch_all(&mut *self.connection)
            .await
    }

    /// Deletes the claims on `name`, below ticket `before`, whose time is up.
    async fn clear(&mut self, name: &str, before: i64) -> Result<()> {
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

    /// The claims on `name` above `after` and up to `upto`, and the last of their tickets.
    async fn look(&mut self, name: &str, after: u64, upto: i64) -> Result<(Look, Option<i64>)> {
        let look = query_as(sql("look"))
            .bind(name.as_bytes())
            .bind(after.cast_signed())
            .bind(upto);
        let (claims, room, first, last) = look.fetch_one(&mut *self.connection).await?;
        Ok((
            Look {
                ahead: Front {
                    claims,
                    room: Limit::new(room),
                },
                first,
                blocker: None,
            },
            last,
        ))
    }

    async fn answer(&mut self, ask: &Ask) -> Result<Option<Look>> {
        let ticket = ask.ticket.cast_signed();
        let (mut look, last) = self.look(&ask.name, ask.floor, ticket).await?;
        look.ahead.claims = look.ahead.claims.saturating_sub(1);
        Ok((last == Some(ticket)).then_some(look))
    }

    /// Answers `asks` without writing, unless one of them has something to clear.
    pub async fn poll(&mut self, asks: &[Ask]) -> Result<Option<Applied>> {
        let mut applied = Applied::default();
        for ask in asks {
            if ask.clear
                && !self
                    .due(&ask.name, ask.ticket.cast_signed())
                    .await?
                    .is_empty()
            {
                return Ok(None);
            }
            applied.answers.push(self.answer(ask).await?);
        }
        Ok(Some(applied))
    }

    pub async fn batch(&mut self, batch: &Batch) -> Result<Reply> {
        let lease = batch.lease.cast_signed();
        let mut applied = Applied::default();
        if let Some(seq) = batch.seq.map(u64::cast_signed) {
            let found: Option<(i64, i64)> = query_as(sql("lease"))
                .bind(lease)
                .fetch_optional(&mut *self.connection)
                .await?;
            let is_repeat = match found {
                Some((at, _)) if at > seq => return Ok(Reply::Late),
                Some((at, _)) if at < seq - i64::from(!batch.repeat) => {
                    return Ok(Reply::Forgotten);
                }
                Some((at, expires_at)) if expires_at > self.now => at == seq,
                _ => return Ok(Reply::Expired),
            };
            self.run(
                query(sql("advance_lease"))
                    .bind(lease)
                    .bind(seq)
                    .bind(batch.renew)
                    .bind(self.now),
            )
            .await?;

            applied.plain = !is_repeat;
            for release in &batch.releases {
                let claim = release.claim.0.cast_signed();
                applied.plain &= self.drop_claims(lease, claim..=claim).await? == 1;
            }
            if is_repeat {
                self.find_claims(lease, &batch.adds, &mut applied).await
            } else {
                self.add_claims(lease, &batch.adds, &mut applied).await
            }?;

            let fresh_seq = (!is_repeat).then_some(seq);
            let broken = query_scalar(sql("tell_breaks"))
                .bind(lease)
                .bind(fresh_seq)
                .fetch_all(&mut *self.connection);
            applied.broken = broken.await?.into_iter().map(ClaimId).collect();
            if !applied.broken.is_empty() {
                self.run(query(sql("forget_breaks")).bind(lease).bind(fresh_seq))
                    .await?;
            }
        }
        for ask in &batch.asks {
            if ask.clear {
                self.clear(&ask.name, ask.ticket.cast_signed()).await?;
            }
            applied.answers.push(self.answer(ask).await?);
        }
        if batch.sweep {
            applied.more_to_sweep = self.sweep().await?.1;
        }
        Ok(Reply::Applied(applied))
    }

    async fn add_claims(&mut self, lease: i64, adds: &[Add], applied: &mut Applied) -> Result<()> {
        if adds.is_empty() {
            return Ok(());
        }
        for add in adds.iter().filter(|add| add.is_try) {
            self.clear(&add.name, i64::MAX).await?;
            if !self
                .look(&add.name, 0, i64::MAX)
                .await?
                .0
                .ahead
                .and(add.limit)
                .is_granted()
            {
                applied.refused.push(add.claim.request());
            }
        }
        let base = self.draw(adds.len()).await?;
        for (ticket, add) in (base + 1..).zip(adds) {
            if applied.refused.contains(&add.claim.request()) {
                applied.placed.push(None);
                continue;
            }
            let (look, _) = self
                .look(
                    &add.name,
                    if applied.plain { add.after.ticket() } else { 0 },
                    base,
                )
                .await?;
            let insert = query(sql("insert_claim"))
                .bind(add.name.as_bytes())
                .bind(ticket)
                .bind(lease);
            let insert = insert
                .bind(add.claim.0.cast_signed())
                .bind(add.limit.get())
                .bind(self.now);
            self.run(insert.bind(add.owner.as_deref()).bind(add.value.as_deref()))
                .await?;
            applied.placed.push(Some(Placed {
                ticket: ticket.cast_unsigned(),
                look: Some(look),
            }));
        }
        Ok(())
    }

    async fn find_claims(&mut self, lease: i64, adds: &[Add], applied: &mut Applied) -> Result<()> {
        for add in adds {
            let ticket = query_scalar(sql("find_ticket"))
                .bind(lease)
                .bind(add.claim.0.cast_signed());
            applied.placed.push(
                ticket
                    .fetch_optional(&mut *self.connection)
                    .await?
                    .map(|ticket| Placed { ticket, look: None }),
            );
        }
        Ok(())
    }

    pub async fn amend(&mut self, name: &str, ticket: i64, amendment: Amendment) -> Result<bool> {
        let found = query_as(sql("claim"))
            .bind(name.as_bytes())
            .bind(ticket)
            .fetch_optional(&mut *self.connection);
        let found: Option<(i64, i64, String, String, i64, i64, bool)> = found.await?;
        let Some((lease, claim, kind, holder, expires_at, lease_seq, is_broken)) = found else {
            return Ok(false);
        };
        let is_held = expires_at > self.now && !is_broken;
        match (amendment, kind.as_str()) {
            (Amendment::Keep(hold), "lease") if is_held || hold.is_zero() => {
                self.run(
                    query(sql("keep"))
                        .bind(lease)
                        .bind(claim)
                        .bind(self.now)
                        .bind(micros(hold)),
                )
                .await?;
            }
            (Amendment::Detach(ttl), "lease") if is_held => {
                let own = self.new_lease("detached", &holder, ttl.map(micros)).await?;
                self.run(query(sql("move_claim")).bind(lease).bind(claim).bind(own))
                    .await?;
            }
            (Amendment::Detach(_), "detached") => return Ok(is_held),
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
                self.clear(name, ticket + 1).await?;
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
