//! Each request from its arrival to its end, and what its caller is to be told.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::mem;

use super::call::Target;
use super::{ClaimId, Name, Request, RequestId, Time, Token, Wait};
use crate::error::{Loss, Result};

#[derive(Debug)]
pub(crate) enum Event {
    /// The request's tokens, in the order of its names; or `None` for busy.
    Decided(RequestId, Result<Option<Vec<Token>>>),
    /// A granted request was broken.
    Broken(RequestId),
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
}

#[derive(Debug, Default)]
pub(super) struct Requests {
    pub entries: HashMap<RequestId, Entry>,
    pub unsent: VecDeque<RequestId>,
    pub newest: RequestId,
    pub events: VecDeque<Event>,
    timers: BTreeSet<(Time, RequestId)>,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub request: Request,
    pub phase: Phase,
    pub wait: Wait,
    /// One for each name, or 0 until the store has said.
    pub tokens: Vec<Token>,
    /// Its claims that are not yet granted, or kept, or gone: whichever is under way.
    pub outstanding: usize,
    timer: Option<Time>,
    pub overdue: bool,
    /// Whether its claims may stay after its release, by a fence or because they are kept.
    pub may_stay: bool,
    pub broken: bool,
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
    Leaving {
        awaited: usize,
    },
}

impl Requests {
    pub fn add(&mut self, id: RequestId, request: Request, wait: Wait) {
        let entry = Entry {
            may_stay: request.keep.is_some(),
            request,
            phase: Phase::Unsent,
            wait,
            tokens: Vec::new(),
            outstanding: 0,
            timer: None,
            overdue: false,
            broken: false,
        };
        self.entries.insert(id, entry);
        self.unsent.push_back(id);
        self.newest = self.newest.max(id);
    }

    pub fn remove(&mut self, id: RequestId) {
        self.set_timer(id, None);
        self.entries.remove(&id);
    }

    pub fn in_phase(&mut self, id: RequestId, phase: Phase) -> Option<&mut Entry> {
        self.entries.get_mut(&id).filter(|it| it.phase == phase)
    }

    pub fn names(&self, id: RequestId) -> &[Name] {
        self.entries.get(&id).map_or(&[], |it| &it.request.names)
    }

    /// Its claims that have tokens.
    pub fn targets(&self, id: RequestId) -> Vec<Target> {
        let tokens = self.entries.get(&id).map_or(&[][..], |it| &it.tokens);
        let claims = self.names(id).iter().zip(tokens).enumerate();
        claims
            .filter(|(_, (_, token))| **token != 0)
            .map(|(part, (name, &token))| Target {
                claim: ClaimId::new(id, part),
                name: name.clone(),
                token,
            })
            .collect()
    }

    pub fn set_timer(&mut self, id: RequestId, timer: Option<Time>) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        if let Some(old) = mem::replace(&mut entry.timer, timer) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(timer.map(|at| (at, id)));
    }

    pub fn next_timer(&self) -> Option<(Time, RequestId)> {
        self.timers.first().copied()
    }
}

impl Entry {
    pub fn is_undecided(&self) -> bool {
        matches!(
            self.phase,
            Phase::Unsent | Phase::Sent | Phase::Waiting | Phase::Keeping
        )
    }

    pub fn is_try(&self) -> bool {
        self.wait == Wait::Never || self.overdue
    }
}
