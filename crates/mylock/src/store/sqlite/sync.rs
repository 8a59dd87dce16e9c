//! What `mylock_sync` does on MySQL.

use std::collections::HashSet;

use sqlx::{Result, query, query_as, query_scalar};

use super::tables::{Tables, sql};
use crate::proto::call::{Batch, Join, News, Reply, State, Synced, Target};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, Keep, Token};
use crate::store::{from_micros, micros};

impl Tables<'_> {
    /// Answers a poll without writing, unless it has something to clear or a claim has gone.
    pub async fn poll(&mut self, batch: &Batch) -> Result<Option<Reply>> {
        let mut synced = Synced::default();
        for (target, _) in &batch.watches {
            if !self
                .due(&target.name, target.token.cast_signed())
                .await?
                .is_empty()
                || !self.report(batch, target, &mut synced.rows).await?
            {
                return Ok(None);
            }
        }
        Ok(Some(Reply::Synced(synced)))
    }

    pub async fn sync(&mut self, batch: &Batch) -> Result<Reply> {
        let (lease, mut synced) = (batch.lease.cast_signed(), Synced::default());
        for Target { claim, name, token } in &batch.abandons {
            let abandon = query_scalar::<_, i64>(sql("abandon"))
                .bind(name.as_bytes())
                .bind(token.cast_signed());
            let abandoned = abandon
                .bind(claim.0.cast_signed())
                .fetch_all(&mut *self.connection);
            for own in abandoned.await?.into_iter().filter(|it| *it != lease) {
                self.end_lease(own).await?;
            }
        }
        let found = query_as(sql("lease"))
            .bind(lease)
            .fetch_optional(&mut *self.connection);
        let Some::<(u64, i64, i64)>((at, ttl, expires_at)) =
            found.await?.filter(|it: &(_, _, i64)| it.2 > self.now)
        else {
            return Ok(Reply::Expired);
        };
        if let Some(seq) = batch.seq {
            // A bare renewal may or may not have been overtaken by the next call.
            match (at + u64::from(!batch.bare)).checked_sub(seq) {
                None => return Ok(Reply::Forgotten),
                Some(2..) => return Ok(Reply::Expired),
                Some(_) => {}
            }
            let is_repeat = at >= seq;
            self.run(
                query(sql("renew"))
                    .bind(lease)
                    .bind(seq.cast_signed())
                    .bind(self.now),
            )
            .await?;
            synced.trust = Some(from_micros(ttl - ttl / 10));

            let fresh_seq = (!is_repeat).then_some(seq.cast_signed());
            let broken = query_scalar(sql("tell_breaks")).bind(lease).bind(fresh_seq);
            let broken = broken.fetch_all(&mut *self.connection).await?;
            synced.rows.extend(
                broken
                    .into_iter()
                    .map(|id| News::of(ClaimId(id), State::Broken)),
            );
            if !synced.rows.is_empty() {
                self.run(query(sql("forget_breaks")).bind(lease).bind(fresh_seq))
                    .await?;
            }
            for (target, keep) in &batch.keeps {
                let state = self.keep(lease, target, *keep).await?;
                synced.rows.push(News::of(target.claim, state));
            }
            for claim in batch.leaves.iter().map(|it| it.claim.0.cast_signed()) {
                self.drop_claims(lease, claim..=claim).await?;
            }
            self.join(batch, is_repeat, &mut synced.rows).await?;
            if expires_at - self.now < ttl - ttl / 4 {
                self.sweep().await?;
            }
        }
        for (target, _) in &batch.watches {
            self.clear(&target.name, target.token.cast_signed()).await?;
            self.report(batch, target, &mut synced.rows).await?;
        }
        Ok(Reply::Synced(synced))
    }

    /// The claims on `name` up to `token`, and the last of their tokens.
    async fn front(&mut self, name: &str, token: Token) -> Result<(Front, Option<Token>)> {
        let front = query_as(sql("front"))
            .bind(name.as_bytes())
            .bind(token.cast_signed());
        let (claims, room, last) = front.fetch_one(&mut *self.connection).await?;
        Ok((
            Front {
                claims,
                room: Limit::new(room),
            },
            last,
        ))
    }

    /// Adds the claim's row, and those of the lease's later claims that are granted too. Returns
    /// whether the claim is there.
    async fn report(
        &mut self,
        batch: &Batch,
        target: &Target,
        rows: &mut Vec<News>,
    ) -> Result<bool> {
        let (mut front, last) = self.front(&target.name, target.token).await?;
        if last != Some(target.token) {
            rows.push(News::of(target.claim, State::Broken));
            return Ok(false);
        }
        rows.push(News::at(target.claim, target.token, front));
        if front.and(Limit::SHARED).is_granted() {
            let behind = query_as(sql("behind"))
                .bind(target.name.as_bytes())
                .bind(target.token.cast_signed());
            let behind = behind
                .bind(front.room.get())
                .fetch_all(&mut *self.connection);
            for (token, limit, lease, claim) in behind.await? as Vec<(_, _, u64, _)> {
                front = front.and(Limit::new(limit));
                if front.is_granted() && lease == batch.lease {
                    rows.push(News::at(ClaimId(claim), token, front));
                }
            }
        }
        Ok(true)
    }

    /// Each is safe to repeat.
    async fn keep(&mut self, lease: i64, target: &Target, keep: Keep) -> Result<State> {
        let found = query_as(sql("holder"))
            .bind(target.name.as_bytes())
            .bind(target.token.cast_signed());
        let found: Option<(i64, String)> = found.fetch_optional(&mut *self.connection).await?;
        let claim = target.claim.0.cast_signed();
        match (found, keep) {
            (None, _) => return Ok(State::Broken),
            (Some(_), Keep::AtLeast(hold)) => {
                let until = self.now + micros(hold);
                self.run(query(sql("keep")).bind(lease).bind(claim).bind(until))
                    .await?;
            }
            (Some((on, holder)), Keep::Detached(ttl)) if on == lease => {
                let own = self.new_lease("detached", &holder, ttl.map(micros)).await?;
                self.run(query(sql("move_claim")).bind(lease).bind(claim).bind(own))
                    .await?;
            }
            (Some(_), Keep::Detached(_)) => {}
        }
        Ok(State::Kept)
    }

    async fn join(&mut self, batch: &Batch, is_repeat: bool, rows: &mut Vec<News>) -> Result<()> {
        // The report on a name's first waiter covers those behind it.
        let mut covered: HashSet<_> = batch.watches.iter().map(|(it, _)| &it.name).collect();
        let mut to_report = Vec::new();
        'requests: for joins in batch
            .joins
            .chunk_by(|a, b| a.claim.request() == b.claim.request())
        {
            for Join {
                claim, name, limit, ..
            } in joins.iter().filter(|it| it.is_try && !is_repeat)
            {
                self.clear(name, i64::MAX).await?;
                if !self
                    .front(name, Token::MAX >> 1)
                    .await?
                    .0
                    .and(*limit)
                    .is_granted()
                {
                    rows.push(News::of(*claim, State::Busy));
                    continue 'requests;
                }
            }
            for join in joins {
                let (lease, claim) = (batch.lease.cast_signed(), join.claim.0.cast_signed());
                let statement = query_as(sql(if is_repeat {
                    "find_claim"
                } else {
                    "insert_claim"
                }));
                let token = if is_repeat { 0 } else { self.draw().await? };
                let statement = statement
                    .bind(lease)
                    .bind(claim)
                    .bind(join.name.as_bytes())
                    .bind(token);
                let statement = statement
                    .bind(join.limit.get())
                    .bind(self.now)
                    .bind(join.owner.as_deref());
                let placed = statement
                    .bind(join.value.as_deref())
                    .fetch_all(&mut *self.connection);
                let Some((token, ahead)) = placed.await?.pop() else {
                    rows.push(News::of(join.claim, State::Again));
                    continue;
                };
                let is_alone = Option::is_none(&ahead) && !is_repeat;
                let state = if join.is_try || is_alone {
                    State::Held
                } else {
                    State::Waiting
                };
                rows.push(News {
                    token: Some(token),
                    ahead,
                    ..News::of(join.claim, state)
                });
                if state == State::Waiting && covered.insert(&join.name) {
                    to_report.push(Target {
                        claim: join.claim,
                        name: join.name.clone(),
                        token,
                    });
                }
            }
        }
        for target in to_report {
            self.report(batch, &target, rows).await?;
        }
        Ok(())
    }
}
