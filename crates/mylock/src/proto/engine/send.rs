//! Turns whatever has gathered into the next call. Its cost follows what changed, not what is held.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::{Engine, Flight, Phase, Retiree};
use crate::error::Error;
use crate::proto::call::{Add, After, Batch, Call, Release};
use crate::proto::pace::SLOWEST;
use crate::proto::{ClaimId, Name, RequestId, Time, Wait};

// A batch is bounded so that a backlog cannot keep a renewal waiting. One request is never split.
const MOST_RELEASES: usize = 256;
const MOST_ADDS: usize = 256;
const MOST_ASKS: usize = 64;
/// New claims get doorbells up to this many. Claims that have to wait get them up to the next.
const SPARE_BELLS: usize = 16;
const MOST_BELLS: usize = 256;
pub(super) const SWEEP_EVERY: Duration = Duration::from_secs(1);

impl Engine {
    /// The call to make now. No other is due until it has had its reply or its failure.
    pub fn next_call(&mut self, now: Time) -> Option<Call> {
        if self.next_call_at()? > now {
            return None;
        }
        self.offline_until = Time::ZERO;
        let is_due = |at: Option<Time>| at.is_some_and(|at| at <= now);
        let work_is_due = is_due(self.work_at());
        let aside = if self.last_was_aside && work_is_due {
            None
        } else {
            self.aside(now)
        };
        self.last_was_aside = aside.is_some();
        let flight = match aside {
            Some(call) => Flight {
                call,
                first_sent: now,
                verdicts: Vec::new(),
            },
            None => self.unanswered.take().or_else(|| self.fresh(now))?,
        };
        Some(self.in_flight.insert(flight).call.clone())
    }

    /// Whether the next call would carry nothing but releases.
    pub fn has_only_releases(&self) -> bool {
        self.in_flight.is_none() && self.unsent.is_empty() && !self.releases.is_empty()
    }

    pub(super) fn next_call_at(&self) -> Option<Time> {
        if self.in_flight.is_some() {
            return None;
        }
        let at = self
            .retirees
            .iter()
            .map(Retiree::due)
            .chain(self.work_at())
            .min()?;
        Some(at.max(self.retry_at))
    }

    fn work_at(&self) -> Option<Time> {
        if self.unanswered.is_some() || !self.unsent.is_empty() || !self.releases.is_empty() {
            return Some(Time::ZERO);
        }
        let lease = self.lease.as_ref().filter(|_| !self.lines.is_empty())?;
        let renewal = if self.renew_now {
            Time::ZERO
        } else {
            lease.renew_at()
        };
        self.asks
            .first()
            .map(|(at, _)| *at)
            .into_iter()
            .chain(self.pinned.retry_at())
            .chain([renewal])
            .min()
            .max(Some(self.offline_until))
    }

    fn aside(&self, now: Time) -> Option<Call> {
        // A batch that keeps failing must not starve the lease. But if it can never succeed, only
        // the lease's end frees the locks that have been let go since (G7).
        let may_recover = self.last_error.as_ref().is_none_or(Error::is_transient);
        if let Some(lease) = self
            .lease
            .as_ref()
            .filter(|lease| self.unanswered.is_some() && may_recover && now >= lease.renew_at())
        {
            let renewal = Batch {
                lease: lease.id,
                seq: Some(lease.seq),
                repeat: true,
                renew: true,
                ..Batch::default()
            };
            return Some(Call::Batch(Arc::new(renewal)));
        }
        self.retirees
            .iter()
            .find(|retiree| retiree.due() <= now)
            .map(|retiree| Call::Retire(retiree.lease))
    }

    fn fresh(&mut self, now: Time) -> Option<Flight> {
        while self
            .unsent
            .front()
            .is_some_and(|id| !self.entries.contains_key(id))
        {
            self.unsent.pop_front();
        }
        let Some(lease) = &self.lease else {
            return self.unsent.front().map(|_| Flight {
                call: Call::Open,
                first_sent: now,
                verdicts: Vec::new(),
            });
        };
        let (seq, renewal_is_due) = (lease.seq + 1, self.renew_now || now >= lease.renew_at());
        let mut batch = Batch {
            lease: lease.id,
            ..Batch::default()
        };
        self.fill_releases(&mut batch, now);
        self.fill_adds(&mut batch);
        let verdicts = self.fill_asks(&mut batch, now);

        let changes = !batch.releases.is_empty() || !batch.adds.is_empty();
        batch.renew = renewal_is_due && (changes || !self.lines.is_empty());
        if changes || batch.renew {
            batch.seq = Some(seq);
            batch.sweep = now >= self.sweep_at;
            batch.ring.append(&mut self.stray_bells);
            self.renew_now = false;
        } else if batch.asks.is_empty() {
            return None;
        }
        if batch.sweep {
            self.sweep_at = now + SWEEP_EVERY;
        }
        Some(Flight {
            call: Call::Batch(Arc::new(batch)),
            first_sent: now,
            verdicts,
        })
    }

    fn fill_releases(&mut self, batch: &mut Batch, now: Time) {
        self.retry_pinned(MOST_ADDS, now);
        while batch.releases.len() < MOST_RELEASES {
            let Some(claim) = self.releases.pop_front() else {
                break;
            };
            let Some(entry) = self.entries.get(&claim.request()) else {
                continue;
            };
            let (name, ticket) = (
                entry.request.names[claim.index()].clone(),
                entry.tickets[claim.index()],
            );
            if self.bells.remove(&claim) {
                batch.ring.push(claim);
            }
            // The same call tells this client's next waiter.
            let line = self.lines.get(&name);
            let heir = line.and_then(|line| line.sure_heir(ticket));
            if heir.is_none() {
                self.ask_at(&name, now, false);
            }
            batch.releases.push(Release {
                claim,
                name,
                ticket,
                heir,
            });
        }
    }

    fn fill_adds(&mut self, batch: &mut Batch) {
        let released: HashSet<ClaimId> =
            batch.releases.iter().map(|release| release.claim).collect();
        // The names in the batch, and whether a try has them.
        let mut taken: HashMap<Name, bool> = HashMap::new();
        while let Some(&id) = self.unsent.front() {
            if let Some(entry) = self.entries.get_mut(&id) {
                let (request, is_try) =
                    (&entry.request, entry.wait == Wait::Never || entry.overdue);
                let clashes = |name: &Name| taken.get(name).is_some_and(|by_try| *by_try || is_try);
                let is_full =
                    !batch.adds.is_empty() && batch.adds.len() + request.names.len() > MOST_ADDS;
                if is_full || request.names.iter().any(clashes) {
                    break;
                }
                for (index, name) in request.names.iter().enumerate() {
                    let claim = ClaimId::new(id, index);
                    let after = match (taken.insert(name.clone(), is_try), self.lines.get(name)) {
                        (Some(_), _) => After::Sibling,
                        (None, Some(line)) => line.after(is_try, |claim| released.contains(&claim)),
                        (None, None) => After::Floor(self.floors.get(name).copied().unwrap_or(0)),
                    };
                    if matches!(after, After::Floor(_))
                        && self.bells.len() < SPARE_BELLS
                        && self.bells.insert(claim)
                    {
                        batch.hang.push(claim);
                    }
                    let (limit, owner, value) =
                        (request.limit, request.owner.clone(), request.value.clone());
                    batch.adds.push(Add {
                        claim,
                        name: name.clone(),
                        limit,
                        owner,
                        value,
                        is_try,
                        after,
                    });
                }
                entry.phase = Phase::Sent;
            }
            self.unsent.pop_front();
        }
    }

    fn fill_asks(&mut self, batch: &mut Batch, now: Time) -> Vec<(RequestId, Name)> {
        let mut verdicts = Vec::new();
        while batch.asks.len() < MOST_ASKS && self.asks.first().is_some_and(|(at, _)| *at <= now) {
            let Some((_, name)) = self.asks.pop_first() else {
                break;
            };
            let Some(line) = self.lines.get_mut(&name) else {
                continue;
            };
            let Some(watch) = &mut line.watch else {
                continue;
            };
            watch.ask_at = None;
            let clear = (watch.clear && !(watch.far_back && watch.clear_by.is_some()))
                || !watch.overdue.is_empty()
                || watch.clear_by.is_some_and(|by| now >= by);
            if clear || watch.clear_by.is_none() {
                watch.clear_by = Some(now + SLOWEST);
            }
            verdicts.extend(watch.overdue.drain(..).map(|id| (id, name.clone())));
            let Some(ask) = line.ask(&name, clear) else {
                continue;
            };
            if self.bells.len() < MOST_BELLS && self.bells.insert(ask.claim) {
                batch.hang.push(ask.claim);
            }
            batch.asks.push(ask);
        }
        verdicts
    }
}
