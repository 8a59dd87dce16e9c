//! Applies the reply to a call, or its failure.

use std::collections::{HashMap, HashSet};

use super::state::{Engine, RETRY_PINNED, RETRY_WHILE_ENDING};
use crate::error::{Error, Loss};
use crate::proto::call::{Batch, Call, News, Reply, State, Synced, Target};
use crate::proto::lease::{Flight, Lease};
use crate::proto::requests::Phase;
use crate::proto::{ClaimId, Event, Keep, LeaseId, RequestId, Time, backoff};

impl Engine {
    pub fn on_reply(&mut self, reply: Reply, now: Time) {
        // First, so that a reply that comes after trust has ended revives nothing (G2).
        self.tick(now);
        let Some(flight) = self.calls.in_flight.take() else {
            return;
        };
        // A bare renewal that gets through says nothing about the batch that does not.
        if self.lease.as_ref().is_none_or(|it| it.unanswered.is_none()) {
            (self.calls.failures, self.calls.last_error) = (0, None);
        }
        match (&flight.call, reply) {
            (Call::Open, Reply::Opened { lease, .. }) if self.closed => {
                self.closing.add(lease, HashSet::new(), now)
            }
            (Call::Open, Reply::Opened { lease, ttl, trust }) => {
                let until = flight.first_sent + trust.min(ttl);
                self.lease = Some(Lease::new(lease, ttl, until));
                self.tell(Event::Opened(until));
            }
            (Call::Sync(batch), Reply::Synced(synced)) if self.is_current(batch) => {
                self.apply(batch, &synced, &flight, now)
            }
            (Call::Sync(batch), Reply::Expired) if self.is_current(batch) => {
                self.on_lost(Loss::Expired)
            }
            (Call::Sync(batch), _) if self.is_current(batch) => self.on_lost(Loss::Forgotten),
            (_, Reply::Done { more: true }) => {}
            (call, _) => self.closing.finish(call),
        }
    }

    /// The call may or may not have been applied. No other is made for `pause`, if that is given.
    pub fn on_failure(&mut self, error: Error, pause: Option<Time>, now: Time) {
        let Some(flight) = self.calls.in_flight.take() else {
            return;
        };
        self.calls.failures += 1;
        self.calls.retry_at = now + pause.unwrap_or(backoff(self.calls.failures));
        if !error.is_transient() {
            self.closing.finish(&flight.call);
            self.fail_requests(&error);
        }
        self.calls.last_error = Some(error);
        let is_owed =
            matches!(&flight.call, Call::Sync(batch) if self.is_current(batch) && !batch.bare);
        if let Some(lease) = &mut self.lease {
            // The server may be another by now, or have lost commits. A repeat renews in any case.
            lease.term.renew_now |=
                !matches!(&flight.call, Call::Sync(batch) if batch.seq.is_some());
            if is_owed {
                lease.unanswered = Some(flight);
            }
        }
    }

    /// The end of a wait, which has no rows if it failed. Waking up is never a grant; only a row is.
    pub fn on_waited(&mut self, (lease, target): &(LeaseId, Target), rows: &[News], now: Time) {
        self.tick(now);
        let Some(current) = self.lease.as_mut().filter(|it| it.id == *lease) else {
            return;
        };
        current.queues.end_wait(target, now);
        if rows.is_empty() {
            current.queues.poll_by(&target.name, now);
        }
        rows.iter().for_each(|row| self.on_row(row, now));
        if let Some(current) = &mut self.lease {
            current.queues.review(&target.name, now);
        }
        self.deliver(now);
    }

    fn is_current(&self, batch: &Batch) -> bool {
        batch.abandons.is_empty() && self.lease.as_ref().is_some_and(|it| it.id == batch.lease)
    }

    fn on_lost(&mut self, loss: Loss) {
        self.closing.must_show = true;
        self.end_lease(loss, &Error::lost(loss));
    }

    fn apply(&mut self, batch: &Batch, synced: &Synced, flight: &Flight, now: Time) {
        // The states other than a claim's place in its queue.
        let mut states = HashMap::new();
        for row in &synced.rows {
            match row.state {
                // Before the trust, which does not cover broken claims.
                State::Broken => self.on_broken(row.claim.request()),
                State::Held | State::Waiting | State::Present => {}
                state => drop(states.insert(row.claim, state)),
            }
        }
        if synced.lists_all && self.lacks_claims(&synced.rows) {
            return self.on_lost(Loss::Forgotten);
        }
        let Some(lease) = &mut self.lease else { return };
        lease.seq = batch.seq.unwrap_or(lease.seq);
        if let Some(trust) = synced.trust {
            let renewed = lease.term.extend(flight.first_sent, trust);
            lease.term.renew_now = false;
            self.requests
                .events
                .push_back(Event::Trusted(lease.term.trusted_until, renewed));
        }
        for (target, _) in batch.watches.iter().filter(|(_, place)| place.is_some()) {
            lease
                .queues
                .note_place(&target.name, target.token, None, now);
        }

        for target in &batch.leaves {
            self.on_left(
                target,
                states.get(&target.claim) == Some(&State::Pinned),
                now,
            );
        }
        for (target, keep) in &batch.keeps {
            self.on_kept(
                target,
                *keep,
                states.get(&target.claim) == Some(&State::Kept),
                now,
            );
        }
        synced.rows.iter().for_each(|row| self.on_row(row, now));
        self.on_joined(batch, &states, flight.newest, now);

        let Some(lease) = &mut self.lease else { return };
        let watched = batch.watches.iter().map(|(it, _)| it);
        let targets = batch.leaves.iter().chain(watched).map(|it| &it.name);
        for name in targets.chain(batch.joins.iter().map(|it| &it.name)) {
            lease.queues.review(name, now);
        }
        let is_paused = states.values().any(|state| *state == State::Paused);
        for (id, name) in &flight.verdicts {
            let target = self
                .requests
                .targets(*id)
                .into_iter()
                .find(|it| it.name == *name);
            let claim = target
                .zip(self.lease.as_mut())
                .and_then(|(it, lease)| lease.queues.claim(name, it.token));
            if claim.is_some_and(|claim| !claim.granted) && !self.refuse(*id, is_paused, now) {
                self.seek_verdict(*id, now);
            }
        }
        self.deliver(now);
        self.finish_steps(now);
    }

    /// Whether the store lacks a claim that it had confirmed, and that nobody has let go or broken.
    fn lacks_claims(&self, rows: &[News]) -> bool {
        let present: HashSet<ClaimId> = rows.iter().map(|row| row.claim).collect();
        self.requests.entries.iter().any(|(id, entry)| {
            let is_detached = matches!(entry.request.keep, Some(Keep::Detached(_)));
            (entry.phase == Phase::Waiting
                || matches!(entry.phase, Phase::Keeping | Phase::Held) && !is_detached)
                && !entry.broken
                && (0..entry.tokens.len()).any(|part| !present.contains(&ClaimId::new(*id, part)))
        })
    }

    fn on_broken(&mut self, id: RequestId) {
        let Some(entry) = self.requests.entries.get_mut(&id).filter(|it| !it.broken) else {
            return;
        };
        entry.broken = true;
        if entry.phase == Phase::Held {
            // Its claims stay until the holder has let go, or their time is up.
            self.tell(Event::Broken(id));
        }
        self.turn_down(id, Err(Error::lost(Loss::Broken)));
    }

    /// A row that says where a claim stands. The first one for a join brings its token.
    fn on_row(&mut self, row: &News, now: Time) {
        let entry = self.requests.entries.get_mut(&row.claim.request());
        let (Some(lease), Some(entry), Some(token)) = (&mut self.lease, entry, row.token) else {
            return;
        };
        let part = row.claim.part();
        let (Some(name), Some(known)) = (
            entry.request.names.get(part).cloned(),
            entry.tokens.get_mut(part),
        ) else {
            return;
        };
        if *known == 0 && matches!(entry.phase, Phase::Sent | Phase::Withdrawn) {
            *known = token;
            self.seen = Some((name.clone(), token));
            let target = Target {
                claim: row.claim,
                name: name.clone(),
                token,
            };
            // No hand-off may pass the pause.
            let ahead = row.ahead.filter(|_| row.state != State::Paused);
            lease.queues.add(&target, entry.request.limit, ahead);
        }
        if *known == token && row.state == State::Held {
            self.grant(&name, token);
        } else if row.place.is_some() {
            lease.queues.note_place(&name, token, row.place, now);
        }
    }

    fn on_left(&mut self, target: &Target, is_pinned: bool, now: Time) {
        let id = target.claim.request();
        let Some(entry) = self.requests.entries.get_mut(&id) else {
            return;
        };
        entry.outstanding = entry.outstanding.saturating_sub(usize::from(!is_pinned));
        let (is_gone, may_stay) = (entry.outstanding == 0, entry.may_stay);
        // A pinned claim counts as released: its caller may be the one that has the transaction open.
        if let Phase::Leaving {
            awaited: awaited @ 1..,
        } = &mut entry.phase
        {
            *awaited -= 1;
            if *awaited == 0 || is_gone {
                let broken = entry.broken.then(|| Error::lost(Loss::Broken));
                self.tell(Event::Released(id, broken.map_or(Ok(()), Err)));
                self.requests.set_timer(id, None);
            }
        }
        if is_pinned {
            return self.retry_later(target, None, now);
        } else if is_gone {
            self.requests.remove(id);
        }
        if let Some(lease) = &mut self.lease {
            lease.queues.remove(target, may_stay);
        }
    }

    fn on_kept(&mut self, target: &Target, keep: Keep, is_done: bool, now: Time) {
        let id = target.claim.request();
        let (Some(entry), Some(lease)) = (self.requests.entries.get_mut(&id), &mut self.lease)
        else {
            return;
        };
        if entry.broken || !matches!(entry.phase, Phase::Keeping | Phase::Held) {
            return;
        } else if !is_done {
            return self.retry_later(target, Some(keep), now);
        }
        entry.outstanding = entry.outstanding.saturating_sub(1);
        lease.ready.extend((entry.outstanding == 0).then_some(id));
    }

    fn retry_later(&mut self, target: &Target, keep: Option<Keep>, now: Time) {
        let pause = self
            .ending()
            .next()
            .map_or(RETRY_PINNED, |_| RETRY_WHILE_ENDING);
        if let Some(lease) = &mut self.lease {
            lease.unsent.pinned.push((target.clone(), keep));
            lease.unsent.retry_at = now + pause;
        }
    }

    fn on_joined(
        &mut self,
        batch: &Batch,
        states: &HashMap<ClaimId, State>,
        newest: RequestId,
        now: Time,
    ) {
        let (mut again, mut busy) = (Vec::new(), HashSet::new());
        for joins in batch
            .joins
            .chunk_by(|a, b| a.claim.request() == b.claim.request())
        {
            let id = joins[0].claim.request();
            let Some(entry) = self.requests.entries.get_mut(&id) else {
                continue;
            };
            let state = joins
                .iter()
                .find_map(|join| states.get(&join.claim))
                .copied();
            let placed = entry.tokens.iter().filter(|token| **token != 0).count();
            let (was_withdrawn, is_overdue) = (entry.phase == Phase::Withdrawn, entry.overdue);
            entry.phase = if placed == 0 {
                Phase::Unsent
            } else {
                Phase::Waiting
            };
            if state != Some(State::Again) {
                self.calls.served_at = Some(now);
            }
            if was_withdrawn {
                self.leave(id, false);
            } else if placed == 0 {
                let is_refused = matches!(state, Some(State::Busy | State::Paused));
                if !(is_refused && self.refuse(id, state == Some(State::Paused), now)) {
                    again.push(id);
                } else if let ([join], Some(State::Busy)) = (joins, state) {
                    busy.insert((&join.name, join.limit));
                }
            } else if placed < joins.len() {
                // Only a break takes some of a request's claims and leaves the rest.
                self.on_broken(id);
            } else if is_overdue {
                self.seek_verdict(id, now);
            }
        }
        // The answer also holds for the same tries that were waiting to be sent.
        while let Some(&id) = self.requests.unsent.front().filter(|id| **id <= newest)
            && let Some(entry) = self.requests.entries.get(&id).filter(|it| it.is_try())
            && matches!(&*entry.request.names, [name] if busy.contains(&(name, entry.request.limit)))
        {
            self.requests.unsent.pop_front();
            self.turn_down(id, Ok(()));
        }
        again
            .into_iter()
            .rev()
            .for_each(|id| self.requests.unsent.push_front(id));
    }

    /// Ends a request as busy, or as failed during a pause, when nobody need have a claim (G8). But if
    /// a transaction that is ending may be all that stood in its way, it must ask again shortly.
    fn refuse(&mut self, id: RequestId, is_paused: bool, now: Time) -> bool {
        let wanted = self.requests.names(id);
        if (self.ending().flat_map(|it| self.requests.names(it))).any(|name| wanted.contains(name))
        {
            self.calls.retry_at = now + RETRY_WHILE_ENDING;
            return false;
        }
        self.turn_down(
            id,
            if is_paused {
                Err(Error::paused())
            } else {
                Ok(())
            },
        );
        true
    }
}
