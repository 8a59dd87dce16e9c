//! Released claims that an open fenced transaction keeps in their queues. Once it has ended they
//! are nobody's, and must not make a lock look busy (G8).

use std::collections::HashSet;
use std::time::Duration;

use super::{Engine, Event, Phase};
use crate::proto::{ClaimId, Name, RequestId, Time};

const RETRY_EVERY: Duration = Duration::from_millis(50);
const RETRY_WHILE_ENDING: Duration = Duration::from_millis(2);
/// A dropped transaction is rolled back in the background. One that takes longer counts as open.
const TIME_TO_END: Duration = Duration::from_millis(1500);

#[derive(Debug, Default)]
pub(super) struct Pinned {
    claims: Vec<ClaimId>,
    retry_at: Time,
    /// The requests whose transactions are ending, and until when that is waited for.
    ending: Vec<(RequestId, Time)>,
}

impl Pinned {
    pub fn add(&mut self, claim: ClaimId, now: Time) {
        self.claims.push(claim);
        self.retry_at = now
            + if self.ending.is_empty() {
                RETRY_EVERY
            } else {
                RETRY_WHILE_ENDING
            };
    }

    pub fn retry_at(&self) -> Option<Time> {
        (!self.claims.is_empty()).then_some(self.retry_at)
    }

    pub fn clear(&mut self) {
        self.claims.clear();
    }
}

impl Engine {
    /// The transaction that fenced `id` has ended, or is about to. [`Event::Unpinned`] says when
    /// its released claims are gone.
    pub fn unpin(&mut self, id: RequestId, now: Time) {
        self.pinned.ending.push((id, now + TIME_TO_END));
        self.pinned.retry_at = now;
    }

    pub(super) fn report_unpinned(&mut self, now: Time) {
        self.pinned.ending.retain(|(id, until)| {
            let phase = self.entries.get(id).map(|entry| entry.phase);
            let waits = now < *until && matches!(phase, Some(Phase::Leaving { .. }));
            if !waits {
                self.events.push_back(Event::Unpinned(*id));
            }
            waits
        });
    }

    /// Releases pinned claims again: all when that is due, and those on a name that one of the
    /// `next` unsent requests wants at once.
    pub(super) fn retry_pinned(&mut self, next: usize, now: Time) {
        if self.pinned.claims.is_empty() {
            return;
        }
        let names = |id: &RequestId| self.entries.get(id).map_or(&[][..], |it| &it.request.names);
        let wanted: HashSet<&Name> = self.unsent.iter().take(next).flat_map(names).collect();
        self.pinned.claims.retain(|claim| {
            let name = names(&claim.request()).get(claim.index());
            if name.is_some_and(|name| wanted.contains(name)) {
                self.releases.push_front(*claim);
            } else if now >= self.pinned.retry_at {
                self.releases.push_back(*claim);
            } else {
                return true;
            }
            false
        });
    }

    /// Whether `id` must ask again, shortly, because a transaction that is ending may be all that
    /// stood in its way.
    pub(super) fn defer_busy(&mut self, id: RequestId, now: Time) -> bool {
        let names = |id: RequestId| {
            self.entries
                .get(&id)
                .map_or(&[][..], |it| &it.request.names)
        };
        let ending = self.pinned.ending.iter();
        let defers = ending
            .flat_map(|(ending, _)| names(*ending))
            .any(|name| names(id).contains(name));
        if defers {
            self.retry_at = now + RETRY_WHILE_ENDING;
        }
        defers
    }
}
