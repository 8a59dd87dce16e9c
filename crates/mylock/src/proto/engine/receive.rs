//! Applies the reply to a call, or its failure.

use std::collections::HashSet;
use std::time::Duration;

use super::send::SWEEP_EVERY;
use super::{Engine, Event, Flight, Phase, Retiree};
use crate::error::{Error, Loss};
use crate::proto::call::{Add, After, Applied, Batch, Call, Look, Placed, Release, Reply};
use crate::proto::lease::Lease;
use crate::proto::line::{Claim, Line};
use crate::proto::pace::SLOWEST;
use crate::proto::rule::Limit;
use crate::proto::{ClaimId, RequestId, Time};

const MOST_FLOORS: usize = 4096;

impl Engine {
    pub fn on_reply(&mut self, reply: Reply, now: Time) {
        // First, so that a reply that comes after trust has ended revives nothing (G2).
        self.tick(now);
        let Some(flight) = self.in_flight.take() else {
            return;
        };
        // A lone renewal that gets through says nothing about the batch that does not.
        if self.unanswered.is_none() {
            (self.failures, self.last_error) = (0, None);
        }
        match (&flight.call, reply) {
            (Call::Open, Reply::Opened { lease, .. }) if self.closed => {
                self.retirees.push(Retiree::at_once(lease))
            }
            (Call::Open, Reply::Opened { lease, ttl, untidy }) => {
                // A short-lived client then needs only the quick call.
                self.sweep_at = if untidy { now } else { now + SWEEP_EVERY };
                let lease = self.lease.insert(Lease::new(lease, ttl, flight.first_sent));
                self.events.push_back(Event::Opened(lease.trusted_until()));
            }
            (Call::Retire(lease), Reply::Retired { more: false }) => self.forget_retiree(*lease),
            (Call::Batch(batch), reply) if self.is_current(batch) => match reply {
                Reply::Applied(applied) => self.apply(batch, &applied, &flight, now),
                // The batch that this renewal stood in for was applied after all.
                Reply::Late if batch.repeat => {}
                Reply::Expired => self.end_lease(Loss::Expired, &Error::lost(Loss::Expired)),
                _ => self.end_lease(Loss::Forgotten, &Error::lost(Loss::Forgotten)),
            },
            _ => {}
        }
    }

    /// The call may or may not have been applied, and its connection's doorbells are gone.
    pub fn on_failure(&mut self, error: Error, now: Time) {
        let Some(flight) = self.in_flight.take() else {
            return;
        };
        self.failures += 1;
        self.retry_at = now + Self::backoff(self.failures);
        match &flight.call {
            Call::Batch(batch) if self.is_current(batch) && !batch.repeat => {
                self.unanswered = Some(flight)
            }
            Call::Retire(lease) if !error.is_transient() => self.forget_retiree(*lease),
            _ => {}
        }
        // The next connection will hold only the doorbells that the resent batch takes.
        self.bells.clear();
        if let Some(Call::Batch(batch)) = self.unanswered.as_ref().map(|flight| &flight.call) {
            self.bells.extend(&batch.hang);
        }
        if !error.is_transient() {
            self.fail_requests(&error);
        }
        self.last_error = Some(error);
    }

    /// Makes no call before `at`.
    pub fn retry_at(&mut self, at: Time) {
        self.retry_at = at;
    }

    /// The pause after this many failures in a row. The first may be just a stale connection.
    pub fn backoff(failures: u32) -> Duration {
        Duration::from_millis(10 * ((1 << failures.saturating_sub(1).min(5)) - 1))
    }

    fn is_current(&self, batch: &Batch) -> bool {
        self.lease
            .as_ref()
            .is_some_and(|lease| lease.id == batch.lease)
    }

    fn forget_retiree(&mut self, lease: u64) {
        self.retirees.retain(|retiree| retiree.lease != lease);
    }

    fn apply(&mut self, batch: &Batch, applied: &Applied, flight: &Flight, now: Time) {
        self.barrier = applied.barrier;
        // Before the renewal, which does not cover broken claims.
        for claim in &applied.broken {
            self.on_broken(claim.request());
        }
        if applied
            .present
            .as_ref()
            .is_some_and(|present| self.has_lost_claims(present))
        {
            return self.end_lease(Loss::Forgotten, &Error::lost(Loss::Forgotten));
        }
        if let (Some(lease), Some(seq)) = (&mut self.lease, batch.seq) {
            lease.seq = seq;
            if batch.renew {
                lease.confirm_renewal(flight.first_sent);
                self.events.push_back(Event::Renewed(lease.trusted_until()));
            }
        }
        if applied.more_to_sweep {
            self.sweep_at = Time::ZERO;
        }
        for release in &batch.releases {
            self.on_released(release, applied, now);
        }
        self.on_added(batch, applied, now);
        for Release { name, heir, .. } in &batch.releases {
            match heir {
                Some(heir) if applied.plain => self.on_look(name, *heir, Look::NOBODY, now),
                Some(_) => self.ask_at(name, now, false),
                None => {}
            }
        }
        for (ask, answer) in batch.asks.iter().zip(&applied.answers) {
            match answer {
                Some(look) => self.on_look(&ask.name, ask.ticket, *look, now),
                None if batch.seq.is_some() => self.on_broken(ask.claim.request()),
                // Only a call that locks the lease can tell why the claim is gone.
                None => self.renew_now = true,
            }
            self.keep_watching(&ask.name, now);
        }
        for (id, name) in &flight.verdicts {
            self.on_verdict(*id, name, now);
        }
        self.deliver(now);
        self.settle();
    }

    /// Whether the store lacks a claim that it had confirmed, and that nobody has let go or broken.
    fn has_lost_claims(&mut self, present: &HashSet<ClaimId>) -> bool {
        let lost = self.entries.iter().filter(|(id, entry)| {
            matches!(entry.phase, Phase::Waiting | Phase::Held)
                && !entry.broken
                && (0..entry.tickets.len())
                    .any(|index| !present.contains(&ClaimId::new(**id, index)))
        });
        let lost: Vec<_> = lost
            .map(|(id, entry)| (*id, entry.request.lingers))
            .collect();
        // One that may linger can just have been detached, which says nothing against the others.
        for (id, _) in lost.iter().filter(|(_, lingers)| *lingers) {
            self.on_broken(*id);
        }
        lost.iter().any(|(_, lingers)| !lingers)
    }

    fn on_broken(&mut self, id: RequestId) {
        let Some(entry) = self.entries.get_mut(&id).filter(|entry| !entry.broken) else {
            return;
        };
        entry.broken = true;
        if entry.phase == Phase::Held {
            // Its claims stay until the holder has let go, or their time is up.
            self.events.push_back(Event::Broken(id));
        }
        self.turn_down(id, Err(Error::lost(Loss::Broken)));
    }

    fn on_released(&mut self, release: &Release, applied: &Applied, now: Time) {
        let id = release.claim.request();
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        let is_pinned = applied.pinned.contains(&release.claim);
        entry.outstanding = entry.outstanding.saturating_sub(usize::from(!is_pinned));
        let is_gone = entry.outstanding == 0;
        // A pinned claim counts as released: its caller may be the one that has the transaction open.
        if let Phase::Leaving {
            awaited: awaited @ 1..,
        } = &mut entry.phase
        {
            *awaited -= 1;
            if *awaited == 0 || is_gone {
                let outcome = if entry.broken {
                    Err(Error::lost(Loss::Broken))
                } else {
                    Ok(())
                };
                self.events.push_back(Event::Released(id, outcome));
                self.set_timer(id, None);
            }
        }
        if is_pinned {
            return self.pinned.add(release.claim, now);
        }
        if is_gone {
            self.entries.remove(&id);
        }
        let Some(line) = self.lines.get_mut(&release.name) else {
            return;
        };
        line.remove(release.ticket, applied.plain);
        if line.is_empty() {
            if self.floors.len() >= MOST_FLOORS {
                self.floors.clear();
            }
            self.floors.insert(release.name.clone(), line.floor);
            self.stop_watching(&release.name);
            self.lines.remove(&release.name);
        }
    }

    fn on_added(&mut self, batch: &Batch, applied: &Applied, now: Time) {
        let outcomes: Vec<_> = batch
            .adds
            .iter()
            .zip(applied.placed.iter().copied())
            .collect();
        let requests = outcomes.chunk_by(|(a, _), (b, _)| a.claim.request() == b.claim.request());
        let mut withdrawn = Vec::new();
        for claims in requests {
            let id = claims[0].0.claim.request();
            let Some(entry) = self.entries.get_mut(&id) else {
                continue;
            };
            if claims.iter().all(|(_, placed)| placed.is_none()) {
                self.on_unplaced(id, applied.refused.contains(&id), now);
                let bells = claims
                    .iter()
                    .filter_map(|(add, _)| self.bells.take(&add.claim));
                self.stray_bells.extend(bells);
                continue;
            }
            if entry.phase == Phase::Withdrawn {
                withdrawn.push(id);
            } else if claims.iter().any(|(_, placed)| placed.is_none()) {
                // Only a break takes some of a request's claims and leaves the rest.
                self.events
                    .push_back(Event::Decided(id, Err(Error::lost(Loss::Broken))));
                withdrawn.push(id);
            }
            entry.phase = Phase::Waiting;
            entry.tickets = claims
                .iter()
                .map(|(_, placed)| placed.map_or(0, |placed| placed.ticket))
                .collect();
            entry.outstanding = claims.len();
            for (add, placed) in claims {
                if let Some(placed) = placed {
                    self.place(add, *placed);
                }
            }
        }
        for id in withdrawn {
            self.leave(id, false);
        }
        // Only now are the followers in their lines, for a look to cover them too.
        for (add, placed) in outcomes {
            if let Some(placed) = placed {
                self.judge(add, placed, now);
            }
        }
    }

    fn on_unplaced(&mut self, id: RequestId, refused: bool, now: Time) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        let withdrawn = entry.phase == Phase::Withdrawn;
        entry.phase = Phase::Unsent;
        if withdrawn {
            self.leave(id, false);
        } else if refused && !self.defer_busy(id, now) {
            self.turn_down(id, self.why_not_granted());
        } else {
            // A repeated reply cannot say why a try was not inserted, so that is tried again too.
            self.unsent.push_front(id);
        }
    }

    fn place(&mut self, add: &Add, placed: Placed) {
        let floor = self.floors.remove(&add.name).unwrap_or(0);
        let line = self
            .lines
            .entry(add.name.clone())
            .or_insert_with(|| Line::new(floor));
        let follows = match add.after {
            After::Floor(_) => false,
            After::Own(own) => {
                line.last_ticket() == Some(own)
                    && placed.look.is_some_and(|look| look.ahead.claims == 0)
            }
            // A repeated reply may lack the sibling, if that was broken meanwhile.
            After::Sibling => placed.look.is_some(),
        };
        let (id, limit) = (add.claim, add.limit);
        line.push(Claim {
            id,
            ticket: placed.ticket,
            limit,
            granted: false,
            leaving: false,
            follows,
        });
    }

    fn judge(&mut self, add: &Add, placed: Placed, now: Time) {
        let Some(line) = self.lines.get_mut(&add.name) else {
            return;
        };
        match (add.after, placed.look) {
            _ if add.is_try && add.limit == Limit::EXCLUSIVE => {
                let granted = line.see(placed.ticket, Look::NOBODY, None);
                self.note_grants(granted);
            }
            _ if add.is_try => {
                let granted = line.grant(placed.ticket);
                self.note_grants(granted);
            }
            (After::Floor(_), Some(look)) => self.on_look(&add.name, placed.ticket, look, now),
            (After::Floor(_), None) => self.ask_at(&add.name, now, false),
            // The claim ahead was still waiting when this was sent, but may have had its grant since.
            _ if line
                .first_waiter()
                .is_some_and(|first| first.ticket == placed.ticket) =>
            {
                let behind_holder = line.is_behind_exclusive(placed.ticket);
                self.ask_at(
                    &add.name,
                    if behind_holder { now + SLOWEST } else { now },
                    false,
                );
            }
            _ => {}
        }
        let id = add.claim.request();
        if add.claim.index() == 0 && self.entries.get(&id).is_some_and(|entry| entry.overdue) {
            self.seek_verdict(id, now);
        }
    }
}
