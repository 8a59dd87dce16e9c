//! Applies the reply to a call, or its failure.

use std::collections::{HashMap, HashSet};

use super::state::{Engine, RETRY_PINNED, RETRY_WHILE_ENDING};
use crate::error::{Error, Loss};
use crate::proto::call::{Batch, Call, Join, News, Reply, State, Synced, Target};
use crate::proto::lease::{Flight, Lease};
use crate::proto::requests::{Phase, Requests};
use crate::proto::{ClaimId, Event, Keep, LeaseId, RequestId, Time, backoff};

/// A reply's states other than a claim's place in its queue.
type States = HashMap<ClaimId, State>;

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
                self.closing.leases.entry(lease).or_default();
            }
            (Call::Open, Reply::Opened { lease, ttl, trust }) => {
                let term = &mut self.lease.insert(Lease::new(lease, ttl)).term;
                term.extend(flight.first_sent, trust);
                self.requests.tell(Event::Opened(term.trusted_until));
            }
            (Call::Sync(batch), reply) if self.is_current(batch) => match reply {
                Reply::Synced(synced) => self.apply(batch, &synced, &flight, now),
                // The first copy has closed the lease, which it would not have done after a break.
                Reply::Expired if batch.closes && flight.first_sent < self.calls.sent_at => {
                    self.apply(batch, &Synced::default(), &flight, now);
                    self.on_lost(Loss::Expired);
                }
                Reply::Expired => self.on_lost(Loss::Expired),
                _ => self.on_lost(Loss::Forgotten),
            },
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
        // A bare renewal keeps its turn until one is answered.
        self.calls.last_was_aside &= self.starving_lease(now).is_none();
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
        for row in rows {
            current.on_row(&mut self.requests, row, now);
        }
        current.queues.review(&target.name, now);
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
        for (claim, breakage) in &synced.breakages {
            if let Some(entry) = self.requests.get(claim.request()) {
                (entry.breakage).get_or_insert_with(|| breakage.clone().into());
            }
        }
        let mut states = States::new();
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
        if !batch.joins.is_empty() {
            synced.rows.iter().for_each(|row| _ = self.take_token(row));
        }
        let Some(lease) = &mut self.lease else { return };
        let requests = &mut self.requests;
        lease.seq = batch.seq.unwrap_or(lease.seq);
        if let Some(trust) = synced.trust {
            let renewed = lease.term.extend(flight.first_sent, trust);
            lease.term.renew_now = false;
            requests.tell(Event::Trusted(lease.term.trusted_until, renewed));
        }
        for (target, _) in batch.watches.iter().filter(|(_, place)| place.is_some()) {
            lease.queues.note_place(target, None, now);
        }
        let has = |target: &Target, state| states.get(&target.claim) == Some(&state);
        for target in &batch.leaves {
            lease.on_left(requests, target, has(target, State::Pinned), now);
        }
        for (target, keep) in &batch.keeps {
            let id = target.claim.request();
            match requests.get(id).filter(|it| it.is_granted() && !it.broken) {
                Some(entry) if has(target, State::Kept) => {
                    lease.ready.extend(entry.count_off().then_some(id))
                }
                Some(_) => lease.retry_later(requests, target, Some(*keep), now),
                None => {}
            }
        }
        for row in &synced.rows {
            lease.on_row(requests, row, now);
        }
        self.on_joined(batch, &states, flight, now);

        let Some(lease) = &mut self.lease else { return };
        let watched = batch.watches.iter().map(|(it, _)| it);
        let names = batch.leaves.iter().chain(watched).map(|it| &it.name);
        for name in names.chain(batch.joined_names()) {
            lease.queues.review(name, now);
        }
        let is_paused = states.values().any(|state| *state == State::Paused);
        let verdicts = flight.verdicts.iter();
        let waiting: Vec<_> = verdicts.filter(|it| lease.queues.is_waiting(it)).collect();
        for id in waiting.into_iter().map(|it| it.claim.request()) {
            if !self.refuse(id, is_paused, now) {
                self.seek_verdict(id, now);
            }
        }
        self.deliver(now);
        self.finish_steps(now);
        self.lease.take_if(|_| synced.is_closed);
    }

    /// Whether the store lacks a claim that it had confirmed, and that nobody has let go or broken.
    fn lacks_claims(&self, rows: &[News]) -> bool {
        let present: HashSet<ClaimId> = rows.iter().map(|row| row.claim).collect();
        self.requests.entries.values().any(|entry| {
            let is_detached = matches!(entry.request.keep, Some(Keep::Detached(_)));
            (entry.phase == Phase::Waiting || entry.is_granted() && !is_detached)
                && !entry.broken
                && entry.claims.iter().any(|it| !present.contains(&it.claim))
        })
    }

    fn on_broken(&mut self, id: RequestId) {
        let Some(entry) = self.requests.get(id).filter(|it| !it.broken) else {
            return;
        };
        entry.broken = true;
        let (error, breakage) = (entry.broken_error(), entry.breakage.clone());
        if entry.phase == Phase::Held {
            // Its claims stay until the holder has let go, or their time is up.
            self.requests.tell(Event::Broken(id, breakage));
            self.runs.entry(id).and_modify(|run| run.broken = true);
        }
        self.turn_down(id, Err(error));
    }

    /// The first row for a join brings its token. Another reply may tell of the claim sooner, but
    /// perhaps not of those ahead of it, and before its request is ready for a grant.
    fn take_token(&mut self, row: &News) -> Option<()> {
        let target = self.requests.subject(row)?;
        let entry = self.requests.get(row.claim.request())?;
        let found = entry.claims.binary_search_by_key(&row.claim, |it| it.claim);
        if let (Err(index), Phase::Sent | Phase::Withdrawn) = (found, entry.phase) {
            // No hand-off may pass the pause.
            let ahead = row.ahead.filter(|_| row.state != State::Paused);
            (self.lease.as_mut()?.queues).add(&target, entry.request.limit, ahead);
            self.seen = Some((target.name.clone(), target.token));
            entry.claims.insert(index, target);
        }
        Some(())
    }

    fn on_joined(&mut self, batch: &Batch, states: &States, flight: &Flight, now: Time) {
        let (newest, is_repeat) = (flight.newest, flight.first_sent < self.calls.sent_at);
        let (mut again, mut busy) = (Vec::new(), HashSet::new());
        for join @ &Join { id, .. } in &batch.joins {
            let Some(entry) = self.requests.get(id) else {
                continue;
            };
            let state = join.claims().find_map(|(it, _)| states.get(&it)).copied();
            let (placed, is_overdue) = (entry.claims.len(), entry.overdue);
            let was_withdrawn = entry.phase == Phase::Withdrawn;
            // The server has recorded what this reply grants, and what a lost one did. No count is kept
            // of a withdrawn request's grants.
            entry.has_start = placed > 0 && entry.outstanding == 0;
            entry.is_in_history &= placed > 0 && (entry.has_start || is_repeat || was_withdrawn);
            entry.phase = match placed {
                0 => Phase::Unsent,
                _ => Phase::Waiting,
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
                } else if let ([name], Some(State::Busy)) = (&*join.request.names, state) {
                    busy.insert((name, join.request.limit));
                }
            } else if placed < join.request.names.len() {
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
        for id in again.into_iter().rev() {
            self.requests.unsent.push_front(id);
        }
    }

    /// Ends a request as busy, or as failed during a pause, when nobody need have a claim (G8). But if
    /// a transaction that is ending may be all that stood in its way, it must ask again shortly.
    fn refuse(&mut self, id: RequestId, is_paused: bool, now: Time) -> bool {
        let (requests, wanted) = (&self.requests, self.requests.names(id));
        let is_in_the_way = |it| requests.names(it).iter().any(|name| wanted.contains(name));
        if requests.ending().any(is_in_the_way) {
            self.calls.retry_at = now + RETRY_WHILE_ENDING;
            return false;
        }
        self.turn_down(id, is_paused.then(Error::paused).map_or(Ok(()), Err));
        true
    }
}

impl Lease {
    /// A row that says where a claim stands.
    fn on_row(&mut self, requests: &mut Requests, row: &News, now: Time) {
        match requests.subject(row) {
            Some(it) if row.state == State::Held => self.grant(requests, &it.name, it.token),
            Some(it) if row.place.is_some() => self.queues.note_place(&it, row.place, now),
            _ => {}
        }
    }

    fn on_left(&mut self, requests: &mut Requests, target: &Target, is_pinned: bool, now: Time) {
        let id = target.claim.request();
        let Some(entry) = requests.get(id) else {
            return;
        };
        let (is_gone, may_stay) = (!is_pinned && entry.count_off(), entry.may_stay);
        // A pinned claim counts as released: its caller may be the one that has the transaction open.
        if let Phase::Leaving(awaited @ 1..) = entry.phase {
            entry.phase = Phase::Leaving(awaited - 1);
            if awaited == 1 || is_gone {
                let broken = entry.broken.then(|| entry.broken_error());
                requests.answer(id, Event::Released(id, broken.map_or(Ok(()), Err)));
            }
        }
        if is_pinned {
            return self.retry_later(requests, target, None, now);
        } else if is_gone {
            requests.remove(id);
        }
        self.queues.remove(target, may_stay);
    }

    fn retry_later(&mut self, requests: &Requests, target: &Target, keep: Option<Keep>, now: Time) {
        let ending = requests.ending().next();
        self.unsent.pinned.push((target.clone(), keep));
        self.unsent.retry_at = now + ending.map_or(RETRY_PINNED, |_| RETRY_WHILE_ENDING);
    }
}
