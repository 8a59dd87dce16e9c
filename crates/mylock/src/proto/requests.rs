//! Each request from its arrival to its end, and what its caller is to be told.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use super::call::{News, Target};
use super::{Name, Request, RequestId, Time, Token, Wait};
use crate::error::{Breakage, Error, Loss, Result};

#[derive(Debug)]
pub(crate) enum Event {
    /// The request's tokens, in the order of its names; or `None` for busy.
    Decided(RequestId, Result<Option<Vec<Token>>>),
    /// A granted request was broken.
    Broken(RequestId, Option<Arc<Breakage>>),
    /// The outcome of a release that a caller awaits.
    Released(RequestId, Result<()>),
    Done(RequestId, Step),
    /// A new lease is trusted until then.
    Opened(Time),
    /// The lease is trusted until then, and whether that is by a renewal.
    Trusted(Time, bool),
    /// The lease has ended, and every grant with it.
    Ended(Loss),
}

/// What a holder can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    /// The claims that a hand-off passed are gone, so it can be fenced.
    Settled,
    /// Its transaction has ended, and its claims are gone or no longer waited for.
    Unpinned,
    /// Its minimum hold has been raised.
    Kept,
    /// The store has had the record of its start.
    Recorded,
}

#[derive(Debug, Default)]
pub(super) struct Requests {
    pub entries: HashMap<RequestId, Entry>,
    pub unsent: VecDeque<RequestId>,
    pub newest: RequestId,
    pub events: VecDeque<Event>,
    pub timers: BTreeSet<(Time, RequestId)>,
    /// The steps that holders wait for, each until it is done or until then.
    pub steps: Vec<(RequestId, Step, Time)>,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub request: Request,
    pub phase: Phase,
    pub wait: Wait,
    /// Those that have their tokens, in the order of the names.
    pub claims: Vec<Target>,
    /// Its claims that are not yet granted, or kept, or gone: whichever is under way.
    pub outstanding: usize,
    timer: Option<Time>,
    pub overdue: bool,
    /// Whether its claims may stay after its release, by a fence or because they are kept.
    pub may_stay: bool,
    pub broken: bool,
    pub breakage: Option<Arc<Breakage>>,
    pub asked_at: Time,
    /// Whether the history may have a start for it, and is owed nothing else yet.
    pub is_in_history: bool,
    /// Whether it is sure to have one, or to get one.
    pub has_start: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Unsent,
    Sent,
    /// Cancelled while its claims were on their way.
    Withdrawn,
    Waiting,
    /// Granted, but not yet kept.
    Keeping,
    Held,
    /// A caller awaits the store's answer on this many of its claims.
    Leaving(usize),
}

impl Requests {
    pub fn add(&mut self, id: RequestId, request: Request, wait: Wait, now: Time) {
        let entry = Entry {
            may_stay: request.keep.is_some(),
            request,
            phase: Phase::Unsent,
            wait,
            claims: Vec::new(),
            outstanding: 0,
            timer: None,
            overdue: false,
            broken: false,
            breakage: None,
            asked_at: now,
            is_in_history: false,
            has_start: false,
        };
        self.entries.insert(id, entry);
        self.unsent.push_back(id);
        self.newest = self.newest.max(id);
    }

    pub fn remove(&mut self, id: RequestId) {
        self.set_timer(id, None);
        self.entries.remove(&id);
    }

    pub fn get(&mut self, id: RequestId) -> Option<&mut Entry> {
        self.entries.get_mut(&id)
    }

    pub fn names(&self, id: RequestId) -> &[Name] {
        self.entries.get(&id).map_or(&[], |it| &it.request.names)
    }

    pub fn claims(&self, id: RequestId) -> &[Target] {
        self.entries.get(&id).map_or(&[], |it| &it.claims)
    }

    /// The claim that a row is about, if it has a token and its request has not ended.
    pub fn subject(&self, row: &News) -> Option<Target> {
        let (claim, token) = (row.claim, row.token?);
        let name = self.names(claim.request()).get(claim.part())?.clone();
        Some(Target { claim, name, token })
    }

    /// The requests whose transactions are ending. Their claims are nobody's (G8).
    pub fn ending(&self) -> impl Iterator<Item = RequestId> {
        let steps = self.steps.iter();
        steps.filter_map(|&(id, step, _)| (step == Step::Unpinned).then_some(id))
    }

    pub fn tell(&mut self, event: Event) {
        self.events.push_back(event);
    }

    /// Gives a request's caller its answer, so that there is nothing left to time out.
    pub fn answer(&mut self, id: RequestId, event: Event) {
        self.set_timer(id, None);
        self.tell(event);
    }

    pub fn set_timer(&mut self, id: RequestId, timer: Option<Time>) {
        let Some(entry) = self.get(id) else { return };
        if let Some(old) = mem::replace(&mut entry.timer, timer) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(timer.map(|at| (at, id)));
    }
}

impl Entry {
    pub fn is_undecided(&self) -> bool {
        use Phase::{Keeping, Sent, Unsent, Waiting};
        matches!(self.phase, Unsent | Sent | Waiting | Keeping)
    }

    pub fn is_granted(&self) -> bool {
        matches!(self.phase, Phase::Keeping | Phase::Held)
    }

    /// Counts off one outstanding claim, and returns whether that was the last.
    pub fn count_off(&mut self) -> bool {
        self.outstanding = self.outstanding.saturating_sub(1);
        self.outstanding == 0
    }

    pub fn broken_error(&self) -> Error {
        Error::lost(Loss::Broken).with_breakage(self.breakage.clone())
    }

    pub fn is_try(&self) -> bool {
        self.wait == Wait::Never || self.overdue
    }
}
