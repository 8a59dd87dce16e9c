//! One client's state machine. Order (G5) and clean-up after cancellation (G7) are written here
//! once, below every kind of lock.
//!
//! This file follows a request from its arrival to its end. `send` builds the calls, `receive`
//! applies the replies, and `watch` decides when waiters look again.

mod offline;
mod pinned;
mod receive;
mod send;
mod watch;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::mem;
use std::time::Duration;

use self::pinned::Pinned;
use super::call::Call;
use super::lease::Lease;
use super::line::Line;
use super::rule::Limit;
use super::{ClaimId, LeaseId, Name, Request, RequestId, Ticket, Time, Wait};
use crate::error::{Error, Loss, Result};

/// How long a request that does not wait for a lock waits for the database.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// How long a wait that has ended waits for the server's last word.
const LAST_WORD: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) enum Event {
    /// The request's tickets, in the order of its names; or `None` for busy.
    Decided(RequestId, Result<Option<Vec<Ticket>>>),
    /// A granted request was broken.
    Broken(RequestId),
    /// The outcome of a release that a caller awaits.
    Released(RequestId, Result<()>),
    /// A granted request can be fenced.
    Settled(RequestId),
    /// The claims of a request whose transaction has ended are gone, or are no longer waited for.
    Unpinned(RequestId),
    /// A new lease is trusted until then.
    Opened(Time),
    /// The lease is trusted until then.
    Renewed(Time),
    /// The lease has ended, and every grant with it.
    Ended(Loss),
}

#[derive(Debug)]
struct Entry {
    request: Request,
    phase: Phase,
    wait: Wait,
    /// One for each name, once the store has placed the claims.
    tickets: Vec<Ticket>,
    /// Its claims that are not yet granted or, when it is leaving, not yet gone.
    outstanding: usize,
    timer: Option<Time>,
    overdue: bool,
    fenced: bool,
    broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Unsent,
    Sent,
    /// Cancelled while its claims were on their way.
    Withdrawn,
    Waiting,
    Held,
    /// A caller awaits the store's answer on this many of its claims.
    Leaving {
        awaited: usize,
    },
}

#[derive(Debug)]
struct Flight {
    call: Call,
    first_sent: Time,
    /// The overdue requests that its reply decides.
    verdicts: Vec<(RequestId, Name)>,
}

/// A lease that has ended here, and is yet to be ended in the store.
#[derive(Debug)]
struct Retiree {
    lease: LeaseId,
    /// Its claims stay until it can have expired, or until these holders have let go (G2).
    holders: HashSet<RequestId>,
    expires: Time,
}

#[derive(Debug, Default)]
pub(crate) struct Engine {
    handoff: bool,
    closed: bool,
    lease: Option<Lease>,
    /// A lease that was left to run out for want of claims.
    lapsed: Option<LeaseId>,
    retirees: Vec<Retiree>,
    entries: HashMap<RequestId, Entry>,
    lines: HashMap<Name, Line>,
    /// The floors of recent lines, which spare the store a scan when a name is locked again.
    floors: HashMap<Name, Ticket>,
    events: VecDeque<Event>,
    timers: BTreeSet<(Time, RequestId)>,

    unsent: VecDeque<RequestId>,
    releases: VecDeque<ClaimId>,
    pinned: Pinned,
    asks: BTreeSet<(Time, Name)>,
    /// Lines that may want a spare connection.
    listeners: VecDeque<Name>,
    /// The claims whose doorbells the main connection holds.
    bells: HashSet<ClaimId>,
    /// Doorbells of claims that were never inserted, to be let go with the next batch.
    stray_bells: Vec<ClaimId>,
    /// Requests that are granted, and wait to be told.
    ready: Vec<RequestId>,
    /// Requests whose fences wait for the deletes ahead of them.
    settling: Vec<RequestId>,

    in_flight: Option<Flight>,
    /// A batch whose outcome is unknown. It is sent again, unchanged, before any other.
    unanswered: Option<Flight>,
    /// Whether the last call was a lone renewal or a retirement. These take turns with batches.
    last_was_aside: bool,
    renew_now: bool,
    sweep_at: Time,
    barrier: Option<Ticket>,
    failures: u32,
    last_error: Option<Error>,
    retry_at: Time,
    /// Polls and the renewal wait for this.
    offline_until: Time,
}

impl Engine {
    pub fn new(handoff: bool) -> Self {
        Self {
            handoff,
            ..Self::default()
        }
    }

    pub fn pop_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn request(&mut self, id: RequestId, request: Request, wait: Wait, now: Time) {
        if self.closed {
            return self
                .events
                .push_back(Event::Decided(id, Err(Error::closed())));
        }
        let entry = Entry {
            request,
            phase: Phase::Unsent,
            wait,
            tickets: Vec::new(),
            outstanding: 0,
            timer: None,
            overdue: false,
            fenced: false,
            broken: false,
        };
        self.entries.insert(id, entry);
        self.unsent.push_back(id);
        match wait {
            Wait::Never => self.set_timer(id, Some(now + PATIENCE)),
            Wait::Until(deadline) => self.set_timer(id, Some(deadline)),
            Wait::Forever => {}
        }
    }

    /// Releases a granted request, or withdraws any other.
    pub fn release(&mut self, id: RequestId, awaited: bool, now: Time) {
        let held = self
            .entries
            .get(&id)
            .filter(|entry| entry.phase == Phase::Held);
        let Some(entry) = held else {
            for retiree in &mut self.retirees {
                retiree.holders.remove(&id);
            }
            if awaited {
                self.events
                    .push_back(Event::Released(id, Err(Error::lost(Loss::Expired))));
            }
            return self.leave(id, false);
        };
        // Only an exclusive holder knows that nobody else is left ahead, and a fenced one may
        // still have a transaction open.
        let hands_off = self.handoff
            && entry.request.limit == Limit::EXCLUSIVE
            && !(entry.request.lingers || entry.fenced || entry.broken);
        let heirs: Vec<_> = if hands_off {
            entry.claims().collect()
        } else {
            Vec::new()
        };
        self.leave(id, awaited);
        if awaited {
            self.set_timer(id, Some(now + PATIENCE));
        }
        for (name, ticket) in heirs {
            let Some(line) = self.lines.get_mut(&name) else {
                continue;
            };
            if let Some(heir) = line
                .heir(ticket)
                .filter(|heir| self.barrier.is_none_or(|barrier| *heir < barrier))
            {
                let granted = line.grant(heir);
                self.note_grants(granted);
            }
        }
        self.deliver(now);
    }

    /// A granted request is about to be fenced. [`Event::Settled`] says when it can be.
    pub fn fence(&mut self, id: RequestId) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.fenced = true;
        }
        self.settling.push(id);
        self.settle();
    }

    /// Ends every grant and request. The calls that remain retire the client's leases.
    pub fn close(&mut self) {
        self.closed = true;
        self.fail_requests(&Error::closed());
        self.end_lease(Loss::Closed, &Error::closed());
        self.retirees
            .extend(self.lapsed.take().map(Retiree::at_once));
        for retiree in &mut self.retirees {
            retiree.holders.clear();
        }
    }

    /// Whether a closed engine has nothing left to send.
    pub fn is_finished(&self) -> bool {
        self.closed && self.in_flight.is_none() && self.retirees.is_empty()
    }

    /// Why the database is out of reach, as far as is known.
    pub fn outage(&self) -> Error {
        self.last_error.clone().unwrap_or_else(Error::unanswered)
    }

    /// Lets time pass.
    pub fn tick(&mut self, now: Time) {
        if let Some(lease) = &self.lease {
            if self.is_idle() && now >= lease.stale_at() {
                // Nothing rests on it, so it is not worth a write.
                self.lapsed = self.lease.take().map(|lease| lease.id);
                self.floors.clear();
            } else if now >= lease.trusted_until() {
                self.distrust();
            }
        }
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.timers.pop_first();
            self.time_out(id, now);
        }
        self.report_unpinned(now);
    }

    /// Trust has run out. The lease is dead for good, whatever replies come later (G2).
    pub fn distrust(&mut self) {
        self.end_lease(Loss::Expired, &self.outage());
    }

    /// The store has lost the lease.
    pub fn forget_lease(&mut self) {
        self.end_lease(Loss::Forgotten, &Error::lost(Loss::Forgotten));
        self.lapsed = None;
    }

    /// Whether a lease that has ended here is yet to be ended in the store.
    pub fn is_retiring(&self) -> bool {
        !self.retirees.is_empty()
    }

    /// When [`tick`](Self::tick) or [`next_call`](Self::next_call) next has something to do.
    pub fn wake_at(&self) -> Option<Time> {
        let trust = self
            .lease
            .as_ref()
            .filter(|_| !self.is_idle())
            .map(Lease::trusted_until);
        let timer = self.timers.first().map(|(at, _)| *at);
        [trust, timer, self.next_call_at()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether no claim is, or may be, on the lease.
    fn is_idle(&self) -> bool {
        let is_batch = |flight: &Flight| matches!(flight.call, Call::Batch(_));
        self.lines.is_empty()
            && self.unanswered.is_none()
            && !self.in_flight.as_ref().is_some_and(is_batch)
    }

    fn set_timer(&mut self, id: RequestId, timer: Option<Time>) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        if let Some(old) = mem::replace(&mut entry.timer, timer) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(timer.map(|at| (at, id)));
    }

    fn time_out(&mut self, id: RequestId, now: Time) {
        let outage = self.outage();
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        match (entry.phase, entry.wait) {
            (Phase::Leaving { .. }, _) => {
                entry.phase = Phase::Leaving { awaited: 0 };
                self.events.push_back(Event::Released(id, Err(outage)));
            }
            // Only the server can say "busy" (G8). One failure may be just a stale connection.
            (_, Wait::Until(_)) if !entry.overdue && self.failures < 2 => {
                entry.overdue = true;
                self.offline_until = Time::ZERO;
                let placed = entry.phase == Phase::Waiting;
                self.set_timer(id, Some(now + if placed { LAST_WORD } else { PATIENCE }));
                if placed {
                    self.seek_verdict(id, now);
                }
            }
            _ => self.turn_down(id, Err(outage)),
        }
    }

    /// Ends a request that has not been granted: as busy, or with an error.
    fn turn_down(&mut self, id: RequestId, why: Result<()>) {
        if self.entries.get(&id).is_some_and(Entry::is_undecided) {
            self.events
                .push_back(Event::Decided(id, why.map(|()| None)));
            self.leave(id, false);
        }
    }

    fn fail_requests(&mut self, error: &Error) {
        let undecided = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.is_undecided());
        for id in undecided.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.turn_down(id, Err(error.clone()));
        }
    }

    /// Starts taking a request's claims out of their queues.
    fn leave(&mut self, id: RequestId, awaited: bool) {
        if self
            .entries
            .get(&id)
            .is_none_or(|entry| matches!(entry.phase, Phase::Leaving { .. }))
        {
            return;
        }
        self.set_timer(id, None);
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        match entry.phase {
            Phase::Unsent => drop(self.entries.remove(&id)),
            Phase::Sent | Phase::Withdrawn => entry.phase = Phase::Withdrawn,
            Phase::Waiting | Phase::Held | Phase::Leaving { .. } => {
                entry.outstanding = entry.tickets.len();
                entry.phase = Phase::Leaving {
                    awaited: if awaited { entry.outstanding } else { 0 },
                };
                for (index, (name, ticket)) in entry.claims().enumerate() {
                    if let Some(claim) = self
                        .lines
                        .get_mut(&name)
                        .and_then(|line| line.get_mut(ticket))
                    {
                        claim.leaving = true;
                    }
                    self.releases.push_back(ClaimId::new(id, index));
                }
            }
        }
    }

    fn note_grants(&mut self, granted: Vec<ClaimId>) {
        for id in granted.into_iter().map(ClaimId::request) {
            if let Some(entry) = self
                .entries
                .get_mut(&id)
                .filter(|entry| entry.phase == Phase::Waiting)
            {
                entry.outstanding = entry.outstanding.saturating_sub(1);
                if entry.outstanding == 0 {
                    self.ready.push(id);
                }
            }
        }
    }

    /// Tells the granted requests, unless the lease is overdue for renewal: then they wait for that.
    fn deliver(&mut self, now: Time) {
        if self
            .lease
            .as_ref()
            .is_none_or(|lease| now >= lease.stale_at())
        {
            return;
        }
        for id in mem::take(&mut self.ready) {
            if let Some(entry) = self
                .entries
                .get_mut(&id)
                .filter(|entry| entry.phase == Phase::Waiting)
            {
                entry.phase = Phase::Held;
                self.offline_until = Time::ZERO;
                self.events
                    .push_back(Event::Decided(id, Ok(Some(entry.tickets.clone()))));
                self.set_timer(id, None);
            }
        }
    }

    fn settle(&mut self) {
        self.settling.retain(|id| {
            let is_behind = |(name, ticket)| {
                self.lines
                    .get(&name)
                    .is_some_and(|line| line.is_behind_exclusive(ticket))
            };
            let waits = self
                .entries
                .get(id)
                .is_some_and(|entry| entry.claims().any(is_behind));
            if !waits {
                self.events.push_back(Event::Settled(*id));
            }
            waits
        });
    }

    /// Holders lose their locks, and waiters queue again on a new lease. `unreleased` is for
    /// callers that await a release.
    fn end_lease(&mut self, loss: Loss, unreleased: &Error) {
        let Some(lease) = self.lease.take() else {
            return;
        };
        self.events.push_back(Event::Ended(loss));
        let mut holders = HashSet::new();
        let mut again = Vec::new();
        for (id, mut entry) in mem::take(&mut self.entries) {
            if entry.is_undecided() {
                again.push((entry.tickets.first().copied().unwrap_or(Ticket::MAX), id));
                (entry.phase, entry.tickets) = (Phase::Unsent, Vec::new());
                self.entries.insert(id, entry);
                continue;
            }
            match entry.phase {
                Phase::Held => drop(holders.insert(id)),
                Phase::Leaving { awaited: 1.. } => self
                    .events
                    .push_back(Event::Released(id, Err(unreleased.clone()))),
                _ => {}
            }
            if let Some(at) = entry.timer {
                self.timers.remove(&(at, id));
            }
        }
        again.sort_unstable();
        self.unsent = again.into_iter().map(|(_, id)| id).collect();
        self.retirees.push(Retiree {
            lease: lease.id,
            holders,
            expires: lease.earliest_expiry(),
        });
        self.lines.clear();
        self.floors.clear();
        self.releases.clear();
        self.pinned.clear();
        self.asks.clear();
        self.listeners.clear();
        self.bells.clear();
        self.stray_bells.clear();
        self.ready.clear();
        self.unanswered = None;
        self.settle();
    }
}

impl Entry {
    fn is_undecided(&self) -> bool {
        matches!(self.phase, Phase::Unsent | Phase::Sent | Phase::Waiting)
    }

    fn claims(&self) -> impl Iterator<Item = (Name, Ticket)> {
        self.request
            .names
            .iter()
            .cloned()
            .zip(self.tickets.iter().copied())
    }
}

impl Retiree {
    fn at_once(lease: LeaseId) -> Self {
        Self {
            lease,
            holders: HashSet::new(),
            expires: Time::ZERO,
        }
    }

    fn due(&self) -> Time {
        if self.holders.is_empty() {
            Time::ZERO
        } else {
            self.expires
        }
    }
}
