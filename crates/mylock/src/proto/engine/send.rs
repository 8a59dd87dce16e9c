//! Turns whatever has gathered into the next call. Its cost follows what changed, not what is held.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::state::{Engine, RETRY_WHILE_ENDING};
use crate::error::Error;
use crate::proto::call::{Batch, Call, Join, Target};
use crate::proto::lease::{Flight, Lease};
use crate::proto::requests::{Phase, Requests};
use crate::proto::{ClaimId, LeaseId, Name, RequestId, Time};

// A batch is bounded so that a backlog cannot keep a renewal waiting. One request is never split.
const MOST_CHANGES: usize = 256;
const MOST_WATCHES: usize = 512;
/// A holder must soon notice that its connection has gone, to be the first on a server that comes back.
const PING_EVERY: Duration = Duration::from_millis(250);

impl Engine {
    /// When [`tick`](Self::tick) or [`next_call`](Self::next_call) next has something to do.
    pub fn wake_at(&self) -> Option<Time> {
        let trust = self.lease_in_use().map(|it| it.term.trusted_until);
        let timer = self.requests.next_timer().map(|(at, _)| at);
        [trust, timer, self.next_call_at()]
            .into_iter()
            .flatten()
            .min()
    }

    /// The call to make now. No other is due until it has had its reply or its failure.
    pub fn next_call(&mut self, now: Time) -> Option<Call> {
        if self.next_call_at()? > now {
            return None;
        }
        let is_works_turn = self.calls.last_was_aside && self.work_at().is_some_and(|at| at <= now);
        let aside = self.aside(now).filter(|_| !is_works_turn);
        (self.calls.last_was_aside, self.calls.sent_at) = (aside.is_some(), now);
        let unanswered = self.lease.as_mut().and_then(|lease| {
            lease.offline_until = Time::ZERO;
            lease.unanswered.take_if(|_| aside.is_none())
        });
        let flight = match unanswered {
            Some(flight) => flight,
            None => {
                let mut verdicts = Vec::new();
                Flight {
                    call: aside.or_else(|| self.fresh(&mut verdicts, now))?,
                    first_sent: now,
                    verdicts,
                    newest: self.requests.newest,
                }
            }
        };
        Some(self.calls.in_flight.insert(flight).call.clone())
    }

    /// Whether the next call would carry nothing but leaves.
    pub fn has_only_leaves(&self) -> bool {
        self.calls.in_flight.is_none()
            && self.requests.unsent.is_empty()
            && self
                .lease
                .as_ref()
                .is_some_and(|it| !it.unsent.now.is_empty())
    }

    /// Whether a waiter could use a wait connection.
    pub fn wants_to_wait(&mut self) -> bool {
        self.lease
            .as_mut()
            .is_some_and(|it| it.queues.next_to_wait().is_some())
    }

    /// A claim for `mylock_wait`. [`on_waited`](Self::on_waited) must follow.
    pub fn next_wait(&mut self, now: Time) -> Option<(LeaseId, Target)> {
        let lease = self.lease.as_mut()?;
        Some((lease.id, lease.queues.start_wait(now)?))
    }

    fn next_call_at(&self) -> Option<Time> {
        let closing = self.closing.next().map(|(at, _)| at);
        let at = closing.into_iter().chain(self.work_at()).min()?;
        Some(at.max(self.calls.retry_at)).filter(|_| self.calls.in_flight.is_none())
    }

    fn work_at(&self) -> Option<Time> {
        if !self.requests.unsent.is_empty() {
            return Some(Time::ZERO);
        }
        let lease = self.lease_in_use()?;
        if lease.unanswered.is_some() || !lease.unsent.now.is_empty() {
            return Some(Time::ZERO);
        }
        let poll = (lease.queues.next_poll_at()).unwrap_or(self.calls.sent_at + PING_EVERY);
        let pinned = (!lease.unsent.pinned.is_empty()).then_some(lease.unsent.retry_at);
        let at = poll
            .min(lease.term.renew_at())
            .min(pinned.unwrap_or(Time::MAX));
        Some(at.max(lease.offline_until))
    }

    fn aside(&self, now: Time) -> Option<Call> {
        // A batch that keeps failing must not starve the lease. But if it can never succeed, only
        // the lease's end frees the locks that have been let go since (G7).
        let may_recover = self
            .calls
            .last_error
            .as_ref()
            .is_none_or(Error::is_transient);
        match &self.lease {
            Some(lease)
                if lease.unanswered.is_some() && may_recover && now >= lease.term.renew_at() =>
            {
                Some(Call::Sync(Arc::new(Batch {
                    lease: lease.id,
                    seq: Some(lease.seq),
                    bare: true,
                    ..Batch::default()
                })))
            }
            _ => (self.closing.next()).and_then(|(at, call)| (at <= now).then_some(call)),
        }
    }

    fn fresh(&mut self, verdicts: &mut Vec<(RequestId, Name)>, now: Time) -> Option<Call> {
        let Requests {
            unsent, entries, ..
        } = &mut self.requests;
        while unsent
            .pop_front_if(|id| !entries.contains_key(id))
            .is_some()
        {}
        let Some(lease) = &mut self.lease else {
            return unsent.front().map(|_| Call::Open);
        };
        let mut batch = Batch {
            lease: lease.id,
            ..Batch::default()
        };
        fill_joins(&mut batch, &mut self.requests);
        fill_leaves_and_keeps(&mut batch, lease, &mut self.requests, now);
        // The reply on a name's first waiter covers those who leave ahead of it or join behind it.
        if lease.queues.watched() > 0 {
            let leaves = batch.leaves.iter().map(|it| &it.name);
            for name in leaves.chain(batch.joins.iter().map(|it| &it.name)) {
                lease.queues.poll_by(name, Time::ZERO);
            }
        }
        while batch.watches.len() < MOST_WATCHES
            && let Some((first, place, overdue)) = lease.queues.take_poll(now)
        {
            verdicts.extend(overdue.into_iter().map(|id| (id, first.name.clone())));
            batch.watches.push((first, place));
        }

        let changes = batch.joins.len() + batch.leaves.len() + batch.keeps.len() > 0;
        if changes || now >= lease.term.renew_at() && !lease.queues.is_empty() {
            batch.seq = Some(lease.seq + 1);
        } else if batch.watches.is_empty() {
            return (!lease.queues.is_empty()).then_some(Call::Ping);
        }
        Some(Call::Sync(Arc::new(batch)))
    }
}

fn fill_joins(batch: &mut Batch, requests: &mut Requests) {
    while let Some(&id) = requests.unsent.front() {
        if let Some(entry) = requests.in_phase(id, Phase::Unsent) {
            let (request, count) = (&entry.request, entry.request.names.len());
            if !batch.joins.is_empty() && batch.joins.len() + count > MOST_CHANGES {
                break;
            }
            batch
                .joins
                .extend(request.names.iter().enumerate().map(|(part, name)| Join {
                    claim: ClaimId::new(id, part),
                    name: name.clone(),
                    limit: request.limit,
                    owner: request.owner.clone(),
                    value: request.value.clone(),
                    is_try: entry.is_try(),
                }));
            (entry.phase, entry.tokens, entry.outstanding) = (Phase::Sent, vec![0; count], count);
        }
        requests.unsent.pop_front();
    }
}

fn fill_leaves_and_keeps(batch: &mut Batch, lease: &mut Lease, requests: &mut Requests, now: Time) {
    let unsent = &mut lease.unsent;
    if !unsent.pinned.is_empty() {
        // A claim whose transaction may have ended must not make its lock look busy (G8).
        let wanted: HashSet<&Name> = batch.joins.iter().map(|it| &it.name).collect();
        let is_due = now >= unsent.retry_at;
        for change in unsent
            .pinned
            .extract_if(.., |(it, _)| is_due || wanted.contains(&it.name))
        {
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
        let phase = requests
            .entries
            .get(&target.claim.request())
            .map(|it| it.phase);
        match (keep, phase) {
            (None, _) => batch.leaves.push(target),
            // After a hand-off, the server does not know of the grant until the leave ahead.
            (Some(_), Some(Phase::Keeping | Phase::Held))
                if lease.queues.is_behind_own(&target.name, target.token) =>
            {
                unsent.pinned.push((target, keep));
                unsent.retry_at = now + RETRY_WHILE_ENDING;
            }
            (Some(keep), Some(Phase::Keeping | Phase::Held)) => batch.keeps.push((target, keep)),
            (Some(_), _) => {}
        }
    }
}
