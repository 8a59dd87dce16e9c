//! The engine's parts, and the steps that end a request or a lease.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::error::{Error, Loss, Result};
use crate::proto::call::{Call, Record};
use crate::proto::closing::Closing;
use crate::proto::lease::{Flight, Lease};
use crate::proto::requests::{Phase, Requests};
use crate::proto::runs::{self, Run};
use crate::proto::{Event, Name, RequestId, Step, Time, Token, Verdict};

pub(super) const RETRY_PINNED: Duration = Duration::from_millis(50);
pub(super) const RETRY_WHILE_ENDING: Duration = Duration::from_millis(2);

#[derive(Debug, Default)]
pub(crate) struct Engine {
    pub(super) handoff: bool,
    pub(super) closed: bool,
    /// Whether the call that lets go of the last claim also closes the lease.
    pub closes_when_empty: bool,
    pub(super) requests: Requests,
    pub(super) lease: Option<Lease>,
    pub(super) closing: Closing,
    pub(super) calls: Calls,
    pub(super) runs: HashMap<RequestId, Run>,
    /// The last token that the store has drawn for this client.
    pub seen: Option<(Name, Token)>,
}

/// How the calls have been going.
#[derive(Debug, Default)]
pub(super) struct Calls {
    pub in_flight: Option<Flight>,
    /// Whether the last was a bare renewal or for [`Closing`]. These take turns with batches.
    pub last_was_aside: bool,
    pub sent_at: Time,
    /// When a reply last answered a join.
    pub served_at: Option<Time>,
    pub failures: u32,
    pub last_error: Option<Error>,
    pub retry_at: Time,
    /// During a run of hand-offs, no call is made before this.
    pub held_back: Option<Time>,
}

impl Engine {
    pub fn new(handoff: bool) -> Self {
        Self {
            handoff,
            ..Self::default()
        }
    }

    pub fn pop_event(&mut self) -> Option<Event> {
        self.requests.events.pop_front()
    }

    /// Whether a lease or a claim that has ended here is yet to be ended in the store.
    pub fn is_closing(&self) -> bool {
        self.closing.next().is_some()
    }

    /// Whether a closed engine has nothing left to send.
    pub fn is_finished(&self) -> bool {
        self.closed && self.calls.in_flight.is_none() && !self.is_closing()
    }

    /// Why the database is out of reach, as far as is known.
    pub fn outage(&self) -> Error {
        (self.calls.last_error.clone()).unwrap_or_else(Error::unanswered)
    }

    /// The lease, if a claim is, or may be, on it.
    pub(super) fn lease_in_use(&self) -> Option<&Lease> {
        let in_flight = self.calls.in_flight.as_ref();
        let is_syncing = in_flight.is_some_and(|it| matches!(it.call, Call::Sync(_)));
        let in_use = |it: &&Lease| {
            is_syncing
                || it.unanswered.is_some()
                || !(it.queues.is_empty() && it.unsent.records.is_empty())
        };
        self.lease.as_ref().filter(in_use)
    }

    /// Ends a request that its caller has not been given: as busy, or with an error.
    pub(super) fn turn_down(&mut self, id: RequestId, why: Result<()>) {
        if self.requests.get(id).is_some_and(|it| it.is_undecided()) {
            self.requests.tell(Event::Decided(id, why.map(|()| None)));
            self.closing.let_go(id, false);
            self.leave(id, false);
        }
    }

    pub(super) fn fail_requests(&mut self, error: &Error) {
        for id in self.requests.entries.keys().copied().collect::<Vec<_>>() {
            self.turn_down(id, Err(error.clone()));
        }
    }

    /// Starts taking a request's claims out of their queues (G7).
    pub(super) fn leave(&mut self, id: RequestId, awaited: bool) {
        let Some(entry) = self.requests.get(id) else {
            return;
        };
        match (entry.phase, &mut self.lease) {
            (Phase::Leaving(_), _) => return,
            (Phase::Sent | Phase::Withdrawn, _) => entry.phase = Phase::Withdrawn,
            (_, Some(lease)) if !entry.claims.is_empty() => {
                entry.outstanding = entry.claims.len();
                entry.phase = Phase::Leaving(if awaited { entry.outstanding } else { 0 });
                for target in &entry.claims {
                    lease.queues.start_leaving(target);
                }
                lease.change(&entry.claims, None);
                if std::mem::take(&mut entry.is_in_history) {
                    (lease.unsent.records).extend(runs::unused(id, &*entry.request.names));
                }
            }
            _ => self.requests.remove(id),
        }
        self.requests.set_timer(id, None);
    }

    /// Tells the granted requests, unless the lease is overdue for renewal: then they wait for that.
    pub(super) fn deliver(&mut self, now: Time) {
        let Some(lease) = self.lease.as_mut().filter(|it| now < it.term.stale_at()) else {
            return;
        };
        for id in std::mem::take(&mut lease.ready) {
            let Some(entry) = self.requests.get(id) else {
                continue;
            };
            lease.offline_until = Time::ZERO;
            let is_granted = matches!(entry.phase, Phase::Waiting | Phase::Keeping);
            let run = (entry.request.records && is_granted).then(|| Run {
                lease: lease.id,
                claims: entry.claims.clone(),
                waited: now.saturating_sub(entry.asked_at),
                granted_at: now,
                broken: false,
            });
            if let Some(run) = run.as_ref().filter(|_| !entry.has_start) {
                (entry.has_start, entry.is_in_history) = (true, true);
                lease.unsent.records.extend(run.start());
            }
            match (entry.phase, entry.request.keep) {
                (Phase::Waiting, keep @ Some(_)) => {
                    (entry.phase, entry.outstanding) = (Phase::Keeping, entry.claims.len());
                    self.closing.note_kept(id, lease.id, entry.claims.clone());
                    lease.change(&entry.claims, keep);
                }
                (Phase::Waiting | Phase::Keeping, _) => {
                    (entry.phase, entry.is_in_history) = (Phase::Held, false);
                    self.runs.extend(run.map(|run| (id, run)));
                    let tokens = Some(entry.claims.iter().map(|it| it.token).collect());
                    self.requests.answer(id, Event::Decided(id, Ok(tokens)));
                }
                _ => {}
            }
        }
    }

    /// Without a verdict, its caller never had the lock.
    pub(super) fn end_run(&mut self, id: RequestId, verdict: Option<Verdict>, now: Time) {
        let Some(run) = self.runs.remove(&id) else {
            return;
        };
        let lease = self.lease.as_mut().filter(|it| it.id == run.lease);
        let is_trusted = (lease.as_ref()).is_some_and(|it| now < it.term.trusted_until);
        let records = match verdict {
            Some(verdict) => run.end(verdict, is_trusted, now),
            None => runs::unused(id, run.claims.iter().map(|it| &it.name)),
        };
        match lease {
            Some(lease) => lease.unsent.records.extend(records),
            None => self.closing.record(run.lease, &records),
        }
    }

    pub(super) fn finish_steps(&mut self, now: Time) {
        for (id, step, until) in std::mem::take(&mut self.requests.steps) {
            let live = self.requests.get(id).zip(self.lease.as_ref());
            let is_under_way = live.is_some_and(|(entry, lease)| match step {
                Step::Settled => entry.claims.iter().any(|it| lease.queues.is_behind_own(it)),
                Step::Unpinned => matches!(entry.phase, Phase::Leaving(_)),
                Step::Kept => entry.phase == Phase::Held && !entry.broken && entry.outstanding > 0,
                Step::Recorded => {
                    unconfirmed(lease, &self.calls).any(|it| it.claim.request() == id)
                }
            });
            if is_under_way && now < until {
                self.requests.steps.push((id, step, until));
            } else {
                self.requests.tell(Event::Done(id, step));
            }
        }
    }

    /// Holders lose their locks, and waiters queue again on a new lease. `unreleased` is for
    /// callers that await a release.
    pub(super) fn end_lease(&mut self, loss: Loss, unreleased: &Error) {
        let Some(lease) = self.lease.take() else {
            return;
        };
        self.requests.tell(Event::Ended(loss));
        let mut records: Vec<_> = unconfirmed(&lease, &self.calls).cloned().collect();
        let (mut holders, mut again) = (HashSet::new(), Vec::new());
        for (id, mut entry) in std::mem::take(&mut self.requests.entries) {
            if std::mem::take(&mut entry.is_in_history) {
                records.extend(runs::unused(id, &*entry.request.names));
            }
            if entry.is_undecided() {
                again.push((entry.claims.first().map_or(Token::MAX, |it| it.token), id));
                (entry.phase, entry.claims) = (Phase::Unsent, Vec::new());
                self.requests.entries.insert(id, entry);
                self.closing.let_go(id, false);
            } else if let Phase::Leaving(1..) = entry.phase {
                let outcome = Err(unreleased.clone());
                self.requests.tell(Event::Released(id, outcome));
            } else if entry.phase == Phase::Held {
                holders.insert(id);
            }
        }
        let (timers, entries) = (&mut self.requests.timers, &self.requests.entries);
        timers.retain(|(_, id)| entries.contains_key(id));
        again.sort_unstable();
        self.requests.unsent = again.into_iter().map(|(_, id)| id).collect();
        self.closing.record(lease.id, &records);
        let expiry = lease.term.earliest_expiry();
        self.closing.leases.insert(lease.id, (holders, expiry));
        self.finish_steps(Time::MAX);
    }
}

/// The lease's records that no reply has covered yet, in order.
fn unconfirmed<'a>(lease: &'a Lease, calls: &'a Calls) -> impl Iterator<Item = &'a Record> {
    let flights = calls.in_flight.iter().chain(&lease.unanswered);
    let sent = flights.filter_map(|flight| match &flight.call {
        Call::Sync(batch) if batch.lease == lease.id => Some(&batch.records),
        _ => None,
    });
    sent.flatten().chain(&lease.unsent.records)
}
