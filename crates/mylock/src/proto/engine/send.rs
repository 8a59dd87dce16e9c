//! Turns whatever has gathered into the next call. Its cost follows what changed, not what is held.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::state::{Engine, RETRY_WHILE_ENDING};
use crate::error::Error;
use crate::proto::call::{Batch, Call, Join, MOST_CHANGES, Target};
use crate::proto::lease::{Flight, Lease};
use crate::proto::requests::{Phase, Requests};
use crate::proto::{LeaseId, Name, Time};

const MOST_WATCHES: usize = 512;
/// A watch without a place costs the server about this many times one with.
const FULL_WATCH: usize = 8;
/// A holder must soon notice that its connection has gone, to be the first on a server that comes back.
const PING_EVERY: Duration = Duration::from_millis(250);

impl Engine {
    /// When [`tick`](Self::tick) or [`next_call`](Self::next_call) next has something to do.
    pub fn wake_at(&self) -> Option<Time> {
        let trust = self.lease_in_use().map(|it| it.term.trusted_until);
        let timer = self.requests.timers.first().map(|(at, _)| *at);
        let times = [trust, timer, self.next_call_at()];
        times.into_iter().flatten().min()
    }

    /// The call to make now. No other is due until it has had its reply or its failure.
    pub fn next_call(&mut self, now: Time) -> Option<Call> {
        if self.next_call_at()? > now {
            return None;
        }
        self.calls.held_back = None;
        let is_works_turn = self.calls.last_was_aside && self.work_at().is_some_and(|at| at <= now);
        let aside = self.aside(now).filter(|_| !is_works_turn);
        (self.calls.last_was_aside, self.calls.sent_at) = (aside.is_some(), now);
        let unanswered = self.lease.as_mut().and_then(|lease| {
            lease.offline_until = Time::ZERO;
            lease.unanswered.take_if(|_| aside.is_none())
        });
        let flight = unanswered.or_else(|| {
            let mut verdicts = Vec::new();
            Some(Flight {
                call: aside.or_else(|| self.fresh(&mut verdicts, now))?,
                first_sent: now,
                verdicts,
                newest: self.requests.newest,
            })
        })?;
        Some(self.calls.in_flight.insert(flight).call.clone())
    }

    /// Whether the next call would carry nothing but leaves.
    pub fn has_only_leaves(&self) -> bool {
        let has_changes = (self.lease.as_ref()).is_some_and(|it| !it.unsent.now.is_empty());
        has_changes && self.calls.in_flight.is_none() && self.requests.unsent.is_empty()
    }

    /// Whether a waiter could use a wait connection.
    pub fn wants_to_wait(&mut self) -> bool {
        (self.lease.as_mut()).is_some_and(|it| it.queues.next_to_wait().is_some())
    }

    /// A claim for `mylock_wait`. [`on_waited`](Self::on_waited) must follow.
    pub fn next_wait(&mut self, now: Time) -> Option<(LeaseId, Target)> {
        let lease = self.lease.as_mut()?;
        Some((lease.id, lease.queues.start_wait(now)?))
    }

    fn next_call_at(&self) -> Option<Time> {
        let closing = self.closing.next().map(|(at, _)| at);
        let at = closing.into_iter().chain(self.work_at()).min()?;
        let at = at.max(self.calls.held_back.unwrap_or_default());
        Some(at.max(self.calls.retry_at)).filter(|_| self.calls.in_flight.is_none())
    }

    fn work_at(&self) -> Option<Time> {
        if !self.requests.unsent.is_empty() {
            return Some(Time::ZERO);
        }
        let lease = self.lease_in_use()?;
        let unsent = &lease.unsent;
        if lease.unanswered.is_some() || !(unsent.now.is_empty() && unsent.records.is_empty()) {
            return Some(Time::ZERO);
        }
        let poll = (lease.queues.next_poll_at()).unwrap_or(self.calls.sent_at + PING_EVERY);
        let mut at = poll.min(lease.term.renew_at());
        if !lease.unsent.pinned.is_empty() {
            at = at.min(lease.unsent.retry_at);
        }
        Some(at.max(lease.offline_until))
    }

    /// The lease, if a bare renewal is due. A batch that keeps failing must not starve it. But if
    /// that can never succeed, only the lease's end frees the locks that have been let go since (G7).
    pub(super) fn starving_lease(&self, now: Time) -> Option<&Lease> {
        let may_succeed = (self.calls.last_error.as_ref()).is_none_or(Error::is_transient);
        let is_owed = |it: &Flight| !matches!(&it.call, Call::Sync(batch) if batch.closes);
        let is_due = |it: &&Lease| {
            it.unanswered.as_ref().is_some_and(is_owed) && now >= it.term.renew_bare_at()
        };
        self.lease.as_ref().filter(|it| may_succeed && is_due(it))
    }

    fn aside(&self, now: Time) -> Option<Call> {
        if let Some(lease) = self.starving_lease(now) {
            return Some(Call::Sync(Arc::new(Batch {
                lease: lease.id,
                seq: Some(lease.seq),
                bare: true,
                ..Batch::default()
            })));
        }
        let (at, call) = self.closing.next()?;
        (at <= now).then_some(call)
    }

    fn fresh(&mut self, verdicts: &mut Vec<Target>, now: Time) -> Option<Call> {
        let Some(lease) = &mut self.lease else {
            let (unsent, entries) = (&mut self.requests.unsent, &self.requests.entries);
            unsent.retain(|id| entries.contains_key(id));
            return unsent.front().map(|_| Call::Open);
        };
        let records = lease.unsent.records.len().min(MOST_CHANGES);
        let mut batch = Batch {
            lease: lease.id,
            records: lease.unsent.records.drain(..records).collect(),
            joins: take_joins(&mut self.requests),
            ..Batch::default()
        };
        fill_leaves_and_keeps(&mut batch, lease, &mut self.requests, now);
        // The reply on a name's first waiter covers those who leave ahead of it or join behind it.
        if lease.queues.watched() > 0 {
            let left = batch.leaves.iter().map(|it| &it.name);
            for name in left.chain(batch.joined_names()) {
                lease.queues.poll_by(name, Time::ZERO);
            }
        }
        let mut cost = 0;
        while cost < MOST_WATCHES
            && let Some((first, place, overdue)) = lease.queues.take_poll(now)
        {
            verdicts.extend(overdue);
            cost += place.map_or(FULL_WATCH, |_| 1);
            batch.watches.push((first, place));
        }

        let unsent = &lease.unsent;
        batch.closes = self.closes_when_empty
            && !batch.leaves.is_empty()
            && unsent.now.len() + unsent.pinned.len() + unsent.records.len() == 0
            && (self.requests.entries.values()).all(|it| matches!(it.phase, Phase::Leaving(_)));

        let changes = batch.joins.len() + batch.leaves.len() + batch.keeps.len() + records > 0;
        if changes || now >= lease.term.renew_at() && !lease.queues.is_empty() {
            batch.seq = Some(lease.seq + 1);
        } else if batch.watches.is_empty() {
            return (!lease.queues.is_empty()).then_some(Call::Ping);
        }
        Some(Call::Sync(Arc::new(batch)))
    }
}

fn take_joins(requests: &mut Requests) -> Vec<Join> {
    let (mut joins, mut claims) = (Vec::new(), 0);
    while let Some(&id) = requests.unsent.front() {
        if let Some(entry) = requests.get(id).filter(|it| it.phase == Phase::Unsent) {
            claims += entry.request.names.len();
            if !joins.is_empty() && claims > MOST_CHANGES {
                break;
            }
            (entry.phase, entry.outstanding) = (Phase::Sent, entry.request.names.len());
            entry.is_in_history = entry.request.records;
            entry.claims.reserve_exact(entry.outstanding);
            let (request, is_try) = (entry.request.clone(), entry.is_try());
            joins.push(Join {
                id,
                request,
                is_try,
            });
        }
        requests.unsent.pop_front();
    }
    joins
}

fn fill_leaves_and_keeps(batch: &mut Batch, lease: &mut Lease, requests: &mut Requests, now: Time) {
    let unsent = &mut lease.unsent;
    if !unsent.pinned.is_empty() {
        // A claim whose transaction may have ended must not make its lock look busy (G8).
        let wanted: HashSet<&Name> = batch.joined_names().collect();
        let is_due = now >= unsent.retry_at;
        let pinned = &mut unsent.pinned;
        for change in pinned.extract_if(.., |(it, _)| is_due || wanted.contains(&it.name)) {
            if wanted.contains(&change.0.name) {
                unsent.now.push_front(change);
            } else {
                unsent.now.push_back(change);
            }
        }
    }
    while batch.leaves.len() + batch.keeps.len() < MOST_CHANGES
        && let Some((target, keep)) = unsent.now.pop_front()
    {
        let entry = requests.get(target.claim.request());
        match keep {
            None => batch.leaves.push(target),
            Some(_) if entry.is_none_or(|it| !it.is_granted()) => {}
            // After a hand-off, the server does not know of the grant until the leave ahead.
            Some(_) if lease.queues.is_behind_own(&target) => {
                unsent.pinned.push((target, keep));
                unsent.retry_at = now + RETRY_WHILE_ENDING;
            }
            Some(keep) => batch.keeps.push((target, keep)),
        }
    }
}
