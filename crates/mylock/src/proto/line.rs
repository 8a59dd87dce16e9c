//! One client's claims on one name, and what it can conclude about them.

use std::collections::VecDeque;

use super::call::{After, Ask, Look};
use super::offline::Progress;
use super::pace::Pace;
use super::rule::Limit;
use super::{ClaimId, Name, RequestId, Ticket, Time};

#[derive(Debug)]
pub(super) struct Claim {
    pub id: ClaimId,
    pub ticket: Ticket,
    pub limit: Limit,
    pub granted: bool,
    /// Released here, and not yet known to be gone from the store.
    pub leaving: bool,
    /// Nobody is between the line's previous claim and this one.
    pub follows: bool,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    /// In ticket order. The granted ones are a prefix.
    claims: VecDeque<Claim>,
    /// No claim on the name, of any client, has a ticket up to this.
    pub floor: Ticket,
    /// Boxed, because most lines never wait.
    pub watch: Option<Box<Watch>>,
}

/// How a line's first waiter learns of its turn. The others cannot be granted sooner (G5).
#[derive(Debug, Default)]
pub(super) struct Watch {
    pub pace: Pace,
    pub progress: Option<Progress>,
    /// Whether the server has been seen crowded, so that a queue that stands still is polled seldom.
    pub gentle: bool,
    pub ask_at: Option<Time>,
    /// Whether that ask should also clear what has expired.
    pub clear: bool,
    /// An ask is made by then, and clears, so that nothing can put that off.
    pub clear_by: Option<Time>,
    /// Whether the waiter is far back and polls often, so that clearing is left to `clear_by`.
    pub far_back: bool,
    /// The doorbell worth waiting on.
    pub blocker: Option<Ticket>,
    /// The doorbell that a spare connection is waiting on.
    pub listening: Option<Ticket>,
    /// Requests whose wait is over, to be decided by the next ask.
    pub overdue: Vec<RequestId>,
}

impl Line {
    pub fn new(floor: Ticket) -> Self {
        Self {
            claims: VecDeque::with_capacity(1),
            floor,
            watch: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.claims.is_empty()
    }

    pub fn push(&mut self, claim: Claim) {
        self.claims.push_back(claim);
    }

    fn index(&self, ticket: Ticket) -> Option<usize> {
        self.claims
            .binary_search_by_key(&ticket, |claim| claim.ticket)
            .ok()
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Claim> {
        self.claims.get(self.index(ticket)?)
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Claim> {
        self.index(ticket)
            .and_then(|index| self.claims.get_mut(index))
    }

    pub fn last_ticket(&self) -> Option<Ticket> {
        self.claims.back().map(|claim| claim.ticket)
    }

    pub fn first_waiter(&self) -> Option<&Claim> {
        let granted = self.claims.partition_point(|claim| claim.granted);
        self.claims.range(granted..).find(|claim| !claim.leaving)
    }

    pub fn ask(&self, name: &Name, clear: bool) -> Option<Ask> {
        let Claim {
            id, ticket, limit, ..
        } = *self.first_waiter()?;
        Some(Ask {
            claim: id,
            name: name.clone(),
            floor: self.floor,
            ticket,
            limit,
            clear,
        })
    }

    /// From where to look for a new claim. `released` tells the claims that the same batch deletes.
    pub fn after(&self, is_try: bool, released: impl Fn(ClaimId) -> bool) -> After {
        match (self.claims.front(), self.claims.back()) {
            (_, Some(last))
                if !is_try
                    && !last.leaving
                    && (!last.granted || last.limit == Limit::EXCLUSIVE) =>
            {
                After::Own(last.ticket)
            }
            (Some(first), _) if first.ticket == self.floor + 1 && released(first.id) => {
                After::Floor(first.ticket)
            }
            _ => After::Floor(self.floor),
        }
    }

    /// Forgets a released claim. Unless `deleted`, it may still be in the queue under another lease.
    pub fn remove(&mut self, ticket: Ticket, deleted: bool) {
        let Some(index) = self.index(ticket) else {
            return;
        };
        let followed = self.claims.remove(index).is_some_and(|claim| claim.follows);
        if deleted && ticket == self.floor + 1 {
            self.floor = ticket;
        }
        if let Some(next) = self.claims.get_mut(index) {
            next.follows &= deleted && followed;
        }
    }

    /// Applies the rule to a look at the whole queue ahead of `ticket`, and to the claims that
    /// directly follow it. Returns the claims that are newly granted.
    pub fn see(&mut self, ticket: Ticket, look: Look, barrier: Option<Ticket>) -> Vec<ClaimId> {
        let Some(index) = self.index(ticket) else {
            return Vec::new();
        };
        let first = if look.ahead.claims == 0 {
            Some(ticket)
        } else {
            look.first
        };
        self.floor = self.floor.max(first.unwrap_or(0).saturating_sub(1));

        let mut front = look.ahead;
        let run = self.claims.range(index..).take_while(|claim| {
            front = front.and(claim.limit);
            (claim.ticket == ticket || claim.follows)
                && front.is_granted()
                && barrier.is_none_or(|barrier| claim.ticket < barrier)
        });
        run.last()
            .map(|claim| claim.ticket)
            .map_or_else(Vec::new, |last| self.grant(last))
    }

    /// Marks `ticket` as granted, and with it every claim ahead. Returns those newly granted.
    pub fn grant(&mut self, ticket: Ticket) -> Vec<ClaimId> {
        let from = self.claims.partition_point(|claim| claim.granted);
        let fresh = self
            .claims
            .range_mut(from..)
            .take_while(|claim| claim.ticket <= ticket);
        fresh
            .map(|claim| {
                claim.granted = true;
                claim.id
            })
            .collect()
    }

    /// The waiter directly behind `ticket`, with nobody of any client in between.
    pub fn heir(&self, ticket: Ticket) -> Option<Ticket> {
        let next = self.claims.get(self.index(ticket)? + 1)?;
        (next.follows && !next.leaving).then_some(next.ticket)
    }

    /// The waiter that the delete of `ticket` grants for certain, since nobody is ahead of a granted
    /// exclusive claim. The last of a run is left out: it is asked about, and so gets its doorbell.
    pub fn sure_heir(&self, ticket: Ticket) -> Option<Ticket> {
        self.claims.front().filter(|claim| {
            claim.ticket == ticket && claim.granted && claim.limit == Limit::EXCLUSIVE
        })?;
        self.heir(ticket).filter(|heir| {
            self.heir(*heir).is_some() && self.get(*heir).is_some_and(|heir| !heir.granted)
        })
    }

    /// Whether one of these claims ahead of `ticket` is exclusive, and so must be deleted first.
    pub fn is_behind_exclusive(&self, ticket: Ticket) -> bool {
        self.claims
            .iter()
            .take_while(|claim| claim.ticket < ticket)
            .any(|claim| claim.limit == Limit::EXCLUSIVE)
    }
}
