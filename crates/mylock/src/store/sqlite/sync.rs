//! What `mylock_sync` does on MySQL.

use std::collections::HashSet;
use std::time::Duration;

use sqlx::Result;

use super::tables::{Tables, sql};
use crate::error::Breakage;
use crate::proto::call::{Batch, Join, News, Reply, State, Synced, Target};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, Keep, Token};
use crate::store::{from_micros, micros};

impl Tables<'_> {
    /// Answers a poll without writing, unless it has something to clear or a claim has gone.
    pub async fn poll(&mut self, batch: &Batch) -> Result<Option<Reply>> {
        let (lease, mut synced) = (batch.lease.cast_signed(), Synced::default());
        for (target, _) in &batch.watches {
            let due = self.due(&target.name, target.token.cast_signed()).await?;
            if !due.is_empty() || !self.report(lease, target, &mut synced.rows).await? {
                return Ok(None);
            }
        }
        Ok(Some(Reply::Synced(synced)))
    }

    pub async fn sync(&mut self, batch: &Batch, holder: &str) -> Result<Reply> {
        let reply = self.apply(batch).await?;
        self.record(batch, holder, &reply).await.map(|()| reply)
    }

    async fn apply(&mut self, batch: &Batch) -> Result<Reply> {
        let (lease, mut synced) = (batch.lease.cast_signed(), Synced::default());
        for (name, token, claim) in batch.abandons.iter().map(columns) {
            for (own,) in self.rows(sql!("abandon", name, token, claim)).await? {
                if own != lease {
                    self.end_lease(own).await?;
                }
            }
        }
        let found = self.rows::<(u64, i64, i64)>(sql!("lease", lease, self.now));
        let Some((at, ttl, left)) = found.await?.pop() else {
            return Ok(Reply::Expired);
        };
        if let Some(seq) = batch.seq {
            // A bare renewal may or may not have been overtaken by the next call.
            match (at + u64::from(!batch.bare)).checked_sub(seq) {
                None => return Ok(Reply::Forgotten),
                Some(2..) => return Ok(Reply::Expired),
                Some(_) => {}
            }
            let (is_repeat, seq) = (at >= seq, seq.cast_signed());
            self.run(sql!("renew", lease, seq, self.now)).await?;
            synced.trust = Some(from_micros(ttl - ttl / 10));

            let fresh_seq = (!is_repeat).then_some(seq);
            for (id,) in self.rows(sql!("tell_breaks", lease, fresh_seq)).await? {
                synced.rows.push(news(ClaimId(id), State::Broken));
            }
            if !synced.rows.is_empty() {
                self.run(sql!("forget_breaks", lease, fresh_seq)).await?;
            }
            for (target, keep) in &batch.keeps {
                let state = self.keep(lease, target, *keep).await?;
                synced.rows.push(news(target.claim, state));
            }
            for (.., claim) in batch.leaves.iter().map(columns) {
                self.drop_claims(lease, claim, claim).await?;
            }
            self.join(batch, is_repeat, &mut synced.rows).await?;
            if left < ttl - ttl / 4 {
                self.sweep().await?;
            }
        }
        for (target, _) in &batch.watches {
            self.clear(&target.name, target.token.cast_signed()).await?;
            self.report(lease, target, &mut synced.rows).await?;
        }
        if synced.rows.iter().any(|row| row.state == State::Broken) {
            for (claim, by, reason) in self.rows(sql!("breakages", lease)).await? {
                synced
                    .breakages
                    .push((ClaimId(claim), Breakage { by, reason }));
            }
        }
        Ok(Reply::Synced(synced))
    }

    /// The claims on `name` up to `token`, and the last of their tokens.
    async fn front(&mut self, name: &str, token: i64) -> Result<(Front, Option<Token>)> {
        let (claims, room, last) = self.one(sql!("front", name.as_bytes(), token)).await?;
        let room = Limit::new(room);
        Ok((Front { claims, room }, last))
    }

    /// Adds the claim's row, and those of the lease's later claims that are granted too. Returns
    /// whether the claim is there.
    pub async fn report(&mut self, lease: i64, of: &Target, rows: &mut Vec<News>) -> Result<bool> {
        let (name, token, _) = columns(of);
        let (mut front, last) = self.front(&of.name, token).await?;
        if last != Some(of.token) {
            rows.push(news(of.claim, State::Broken));
            return Ok(false);
        }
        rows.push(news_at(of.claim, of.token, front));
        if front.and(Limit::SHARED).is_granted() {
            let behind = sql!("behind", name, token, front.room.get());
            for (token, limit, on, claim) in self.rows::<(_, _, i64, _)>(behind).await? {
                front = front.and(Limit::new(limit));
                if front.is_granted() && on == lease {
                    rows.push(news_at(ClaimId(claim), token, front));
                }
            }
        }
        Ok(true)
    }

    /// Each is safe to repeat.
    async fn keep(&mut self, lease: i64, target: &Target, keep: Keep) -> Result<State> {
        let (name, token, claim) = columns(target);
        let found = self.rows::<(i64, String)>(sql!("holder", name, token));
        match (found.await?.pop(), keep) {
            (None, _) => return Ok(State::Broken),
            (Some(_), Keep::AtLeast(hold)) => {
                let until = if hold.is_zero() {
                    0
                } else {
                    self.now + micros(hold)
                };
                self.run(sql!("keep", lease, claim, until)).await?;
            }
            (Some((on, holder)), Keep::Detached(ttl)) if on == lease => {
                let own = self.new_lease("detached", &holder, ttl.map(micros)).await?;
                self.run(sql!("move_claim", lease, claim, own)).await?;
            }
            (Some(_), Keep::Detached(_)) => {}
        }
        Ok(State::Kept)
    }

    async fn join(&mut self, batch: &Batch, is_repeat: bool, rows: &mut Vec<News>) -> Result<()> {
        // The report on a name's first waiter covers those behind it.
        let mut covered: HashSet<_> = batch.watches.iter().map(|(it, _)| &it.name).collect();
        let (lease, mut to_report) = (batch.lease.cast_signed(), Vec::new());
        'requests: for join @ Join { request, .. } in &batch.joins {
            for (claim, name) in join.claims().filter(|_| join.is_try && !is_repeat) {
                self.clear(name, i64::MAX).await?;
                let (front, _) = self.front(name, i64::MAX).await?;
                if !front.and(request.limit).is_granted() {
                    rows.push(news(claim, State::Busy));
                    continue 'requests;
                }
            }
            for (claim, name) in join.claims() {
                let id = claim.0.cast_signed();
                let place = if is_repeat {
                    sql!("find_claim", lease, id)
                } else {
                    let (token, limit) = (self.draw().await?, request.limit.get());
                    sql!("insert_claim", lease, id, name.as_bytes(), token, limit)
                        .bind(self.now)
                        .bind(request.owner.as_deref())
                        .bind(request.value.as_deref())
                };
                let Some((token, ahead)) = self.rows::<(_, Option<_>)>(place).await?.pop() else {
                    rows.push(news(claim, State::Again));
                    continue;
                };
                let mut row = news(claim, State::Waiting);
                (row.token, row.ahead) = (Some(token), ahead);
                if join.is_try || ahead.is_none() && !is_repeat {
                    row.state = State::Held;
                } else if covered.insert(name) {
                    let name = name.clone();
                    to_report.push(Target { claim, name, token });
                }
                rows.push(row);
            }
        }
        for target in to_report {
            self.report(lease, &target, rows).await?;
        }
        Ok(())
    }
}

/// A claim's name, token and id, as they are stored.
fn columns(Target { claim, name, token }: &Target) -> (&[u8], i64, i64) {
    (name.as_bytes(), token.cast_signed(), claim.0.cast_signed())
}

pub(crate) fn news(claim: ClaimId, state: State) -> News {
    News {
        claim,
        state,
        token: None,
        ahead: None,
        place: None,
    }
}

/// What the rule says of the claim at the end of `front`.
fn news_at(claim: ClaimId, token: Token, front: Front) -> News {
    let poll = Duration::from_millis(40 * front.turns().min(10));
    let mut row = news(claim, State::Waiting);
    (row.token, row.place) = (Some(token), Some((front, poll)));
    if front.is_granted() {
        row.state = State::Held;
    }
    row
}
