//! The engine's parts, and the steps that end a request or a lease.

use std::collections::HashSet;
use std::time::Duration;

use crate::error::{Error, Loss, Result};
use crate::proto::call::Call;
use crate::proto::closing::Closing;
use crate::proto::lease::{Flight, Lease};
use crate::proto::requests::{Phase, Requests};
use crate::proto::{Event, Name, RequestId, Step, Time, Token};

pub(super) const RETRY_PINNED: Duration = Duration::from_millis(50);
pub(super) const RETRY_WHILE_ENDING: Duration = Duration::from_millis(2);

#[derive(Debug, Default)]
pub(crate) struct Engine {
    pub(super) handoff: bool,
    pub(super) closed: bool,
    pub(super) requests: Requests,
    pub(super) lease: Option<Lease>,
    pub(super) closing: Closing,
    pub(super) calls: Calls,
    /// The steps that holders wait for, each until it is done or until then.
    pub(super) steps: Vec<(RequestId, Step, Time)>,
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

    pub(super) fn tell(&mut self, event: Event) {
        self.requests.events.push_back(event);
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
        let is_syncing = matches!(
            self.calls.in_flight,
            Some(Flight {
                call: Call::Sync(_),
                ..
            })
        );
        let in_use = |it: &&Lease| is_syncing || !it.queues.is_empty() || it.unanswered.is_some();
        self.lease.as_ref().filter(in_use)
    }

    /// Ends a request that its caller has not been given: as busy, or with an error.
    pub(super) fn turn_down(&mut self, id: RequestId, why: Result<()>) {
        if self
            .requests
            .entries
            .get(&id)
            .is_some_and(|it| it.is_undecided())
        {
            self.tell(Event::Decided(id, why.map(|()| None)));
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
        let targets = self.requests.targets(id);
        let Some(entry) = self.requests.entries.get_mut(&id) else {
            return;
        };
        match (entry.phase, &mut self.lease) {
            (Phase::Leaving { .. }, _) => return,
            (Phase::Sent | Phase::Withdrawn, _) => entry.phase = Phase::Withdrawn,
            (_, Some(lease)) if !targets.is_empty() => {
                entry.outstanding = targets.len();
                let awaited = if awaited { targets.len() } else { 0 };
                entry.phase = Phase::Leaving { awaited };
                for target in targets {
                    if let Some(claim) = lease.queues.claim(&target.name, target.token) {
                        claim.leaving = true;
                    }
                    lease.unsent.now.push_back((target, None));
                }
            }
            _ => self.requests.remove(id),
        }
        self.requests.set_timer(id, None);
    }

    /// Marks the claims on `name` up to `token` as granted.
    pub(super) fn grant(&mut self, name: &Name, token: Token) {
        let Some(lease) = &mut self.lease else { return };
        for id in lease.queues.grant(name, token).map(|claim| claim.request()) {
            if let Some(entry) = self
                .requests
                .entries
                .get_mut(&id)
                .filter(|it| it.is_undecided())
            {
                entry.outstanding = entry.outstanding.saturating_sub(1);
                lease.ready.extend((entry.outstanding == 0).then_some(id));
            }
        }
    }

    /// Tells the granted requests, unless the lease is overdue for renewal: then they wait for that.
    pub(super) fn deliver(&mut self, now: Time) {
        let Some(lease) = self.lease.as_mut().filter(|it| now < it.term.stale_at()) else {
            return;
        };
        for id in std::mem::take(&mut lease.ready) {
            let Some(entry) = self.requests.entries.get_mut(&id) else {
                continue;
            };
            lease.offline_until = Time::ZERO;
            match (entry.phase, entry.request.keep) {
                (Phase::Waiting, keep @ Some(_)) => {
                    (entry.phase, entry.outstanding) = (Phase::Keeping, entry.tokens.len());
                    let targets = self.requests.targets(id);
                    self.closing.note_kept(id, lease.id, targets.clone());
                    lease
                        .unsent
                        .now
                        .extend(targets.into_iter().map(|it| (it, keep)));
                }
                (Phase::Waiting | Phase::Keeping, _) => {
                    entry.phase = Phase::Held;
                    let tokens = entry.tokens.clone();
                    self.requests
                        .events
                        .push_back(Event::Decided(id, Ok(Some(tokens))));
                    self.requests.set_timer(id, None);
                }
                _ => {}
            }
        }
    }

    pub(super) fn finish_steps(&mut self, now: Time) {
        let (requests, lease) = (&mut self.requests, &self.lease);
        self.steps.retain(|&(id, step, until)| {
            let waits =
                requests
                    .entries
                    .get(&id)
                    .zip(lease.as_ref())
                    .is_some_and(|(entry, lease)| match step {
                        Step::Settled => (requests.targets(id).iter())
                            .any(|it| lease.queues.is_behind_own(&it.name, it.token)),
                        Step::Unpinned => matches!(entry.phase, Phase::Leaving { .. }),
                        Step::Kept => {
                            entry.phase == Phase::Held && !entry.broken && entry.outstanding > 0
                        }
                    });
            let waits = waits && now < until;
            requests
                .events
                .extend((!waits).then_some(Event::Done(id, step)));
            waits
        });
    }

    /// The requests whose transactions are ending. Their claims are nobody's (G8).
    pub(super) fn ending(&self) -> impl Iterator<Item = RequestId> {
        let ending = self
            .steps
            .iter()
            .filter(|(_, step, _)| *step == Step::Unpinned);
        ending.map(|(id, ..)| *id)
    }

    /// Holders lose their locks, and waiters queue again on a new lease. `unreleased` is for
    /// callers that await a release.
    pub(super) fn end_lease(&mut self, loss: Loss, unreleased: &Error) {
        let Some(lease) = self.lease.take() else {
            return;
        };
        self.tell(Event::Ended(loss));
        let (mut holders, mut again, mut ended) = (HashSet::new(), Vec::new(), Vec::new());
        for (&id, entry) in &mut self.requests.entries {
            if entry.is_undecided() {
                let token = entry.tokens.first().filter(|token| **token != 0);
                again.push((token.copied().unwrap_or(Token::MAX), id));
                (entry.phase, entry.tokens) = (Phase::Unsent, Vec::new());
                self.closing.let_go(id, false);
                continue;
            } else if let Phase::Leaving { awaited: 1.. } = entry.phase {
                self.requests
                    .events
                    .push_back(Event::Released(id, Err(unreleased.clone())));
            }
            holders.extend((entry.phase == Phase::Held).then_some(id));
            ended.push(id);
        }
        ended.into_iter().for_each(|id| self.requests.remove(id));
        again.sort_unstable();
        self.requests.unsent = again.into_iter().map(|(_, id)| id).collect();
        self.closing
            .add(lease.id, holders, lease.term.earliest_expiry());
        self.finish_steps(Time::MAX);
    }
}
