//! What callers ask of the engine, and what becomes of that as time passes.

use std::time::Duration;

use super::state::Engine;
use crate::error::{Error, Loss};
use crate::proto::requests::Phase;
use crate::proto::rule::Limit;
use crate::proto::{Ending, Event, Keep, PATIENCE, Request, RequestId, Step, Time, Verdict, Wait};

/// How long a wait that has ended waits for the server's last word.
const LAST_WORD: Duration = Duration::from_secs(2);
/// A dropped transaction is rolled back in the background. One that takes longer counts as open.
const TIME_TO_END: Duration = Duration::from_millis(1500);
/// For how long a run of hand-offs can put off the next call, so that its leaves share a commit.
const HAND_OFFS_PER_CALL: Duration = Duration::from_millis(2);

impl Engine {
    pub fn request(&mut self, id: RequestId, request: Request, wait: Wait, now: Time) {
        if self.closed {
            return self.requests.tell(Event::Decided(id, Err(Error::closed())));
        }
        self.requests.add(id, request, wait, now);
        match wait {
            Wait::Never => self.requests.set_timer(id, Some(now + PATIENCE)),
            Wait::Until(deadline) => self.requests.set_timer(id, Some(deadline)),
            Wait::Forever => {}
        }
    }

    /// Releases a granted request, or withdraws any other. It has a verdict if its caller ever had the lock.
    pub fn release(&mut self, id: RequestId, awaited: bool, verdict: Option<Verdict>, now: Time) {
        self.closing.let_go(id, verdict.is_some());
        self.end_run(id, verdict, now);
        let Some(entry) = self.requests.get(id).filter(|it| it.phase == Phase::Held) else {
            if awaited {
                let lost = Error::lost(Loss::Expired);
                self.requests.tell(Event::Released(id, Err(lost)));
            }
            return self.leave(id, false);
        };
        // Only an exclusive holder knows that nobody else is left ahead.
        let hands_off = self.handoff
            && entry.request.limit == Limit::EXCLUSIVE
            && !(entry.may_stay || entry.broken);
        self.leave(id, awaited);
        if awaited {
            self.requests.set_timer(id, Some(now + PATIENCE));
        }
        let held_back = self
            .calls
            .held_back
            .take()
            .unwrap_or(now + HAND_OFFS_PER_CALL);
        if hands_off && let Some(lease) = &mut self.lease {
            for target in self.requests.claims(id).to_vec() {
                if let Some(next) = lease.queues.next_waiter(&target) {
                    lease.grant(&mut self.requests, &target.name, next);
                    self.calls.held_back = (!awaited).then_some(held_back);
                }
            }
            self.deliver(now);
        }
    }

    /// A granted request is about to be fenced. [`Step::Settled`] says when it can be.
    pub fn fence(&mut self, id: RequestId, now: Time) {
        if let Some(entry) = self.requests.get(id) {
            entry.may_stay = true;
        }
        self.calls.held_back = None;
        self.requests.steps.push((id, Step::Settled, Time::MAX));
        self.finish_steps(now);
    }

    /// The transaction that fenced `id` has ended, or is about to. [`Step::Unpinned`] follows.
    pub fn unpin(&mut self, id: RequestId, now: Time) {
        let until = now + TIME_TO_END;
        self.requests.steps.push((id, Step::Unpinned, until));
        if let Some(lease) = &mut self.lease {
            lease.unsent.retry_at = now;
        }
    }

    /// Raises a granted request's minimum hold, or with zero takes it back.
    /// [`Step::Kept`] follows, unless it is lost first.
    pub fn keep(&mut self, id: RequestId, hold: Duration, now: Time) {
        let entry = self.requests.get(id).filter(|it| it.phase == Phase::Held);
        if let Some((entry, lease)) = entry.zip(self.lease.as_mut()) {
            entry.may_stay = true;
            entry.outstanding += entry.claims.len();
            lease.change(&entry.claims, Some(Keep::AtLeast(hold)));
        }
        self.requests.steps.push((id, Step::Kept, Time::MAX));
        self.finish_steps(now);
    }

    /// [`Step::Recorded`] follows once a granted request's start has been answered, or it is lost.
    pub fn await_record(&mut self, id: RequestId, now: Time) {
        self.requests.steps.push((id, Step::Recorded, Time::MAX));
        self.finish_steps(now);
    }

    /// Ends every grant and request. The calls that remain close the client's leases.
    pub fn close(&mut self, now: Time) {
        self.closed = true;
        for id in self.runs.keys().copied().collect::<Vec<_>>() {
            self.end_run(id, Some((Ending::Stopped, None)), now);
        }
        self.fail_requests(&Error::closed());
        self.end_lease(Loss::Closed, &Error::closed());
        self.closing.hurry();
    }

    /// Trust has run out. The lease is dead for good, whatever replies come later (G2).
    pub fn distrust(&mut self) {
        self.end_lease(Loss::Expired, &self.outage());
    }

    /// The store has lost the lease.
    pub fn forget_lease(&mut self) {
        self.end_lease(Loss::Forgotten, &Error::lost(Loss::Forgotten));
        self.closing.lapsed = None;
    }

    /// Lets time pass.
    pub fn tick(&mut self, now: Time) {
        match self.lease_in_use() {
            Some(lease) if now >= lease.term.trusted_until => self.distrust(),
            Some(_) => {}
            // Nothing rests on it, so it is not worth a write.
            None => {
                let lapsed = self.lease.take_if(|it| now >= it.term.stale_at());
                self.closing.lapsed = lapsed.map(|it| it.id).or(self.closing.lapsed);
            }
        }
        while let Some(&(_, id)) = self.requests.timers.first().filter(|(at, _)| *at <= now) {
            self.requests.set_timer(id, None);
            self.time_out(id, now);
        }
        self.finish_steps(now);
    }

    fn time_out(&mut self, id: RequestId, now: Time) {
        let outage = self.outage();
        let Some(entry) = self.requests.get(id) else {
            return;
        };
        let is_served = self.calls.served_at.is_some_and(|at| now < at + LAST_WORD);
        match (entry.phase, entry.wait) {
            (Phase::Leaving(_), _) => {
                entry.phase = Phase::Leaving(0);
                self.requests.tell(Event::Released(id, Err(outage)));
            }
            // Only the server can say "busy" (G8). One failure may be just a stale connection.
            (phase, Wait::Until(_)) if !entry.overdue && self.calls.failures < 2 => {
                entry.overdue = true;
                let patience = if phase == Phase::Waiting { LAST_WORD } else { PATIENCE };
                self.requests.set_timer(id, Some(now + patience));
                self.seek_verdict(id, now);
            }
            // A backlog is no outage.
            (Phase::Unsent | Phase::Sent, _) if is_served && self.calls.failures == 0 => {
                self.requests.set_timer(id, Some(now + LAST_WORD));
            }
            // Taking that back needs the database, and the caller may end before it is there again.
            (Phase::Keeping, _) => self.turn_down(id, Err(Error::unavailable(format!(
                "{outage}. The lock may have been taken all the same: `mylock show` tells, and `mylock break --now` removes it"
            )))),
            _ => self.turn_down(id, Err(outage)),
        }
    }

    /// A request's wait is over: the next poll of its queues decides it.
    pub(super) fn seek_verdict(&mut self, id: RequestId, now: Time) {
        let Some(lease) = &mut self.lease else { return };
        lease.offline_until = Time::ZERO;
        for target in self.requests.claims(id) {
            lease.queues.seek_verdict(target, now);
        }
    }
}
