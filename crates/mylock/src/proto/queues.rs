//! A lease's claims by name, and when to ask about those that wait.
//!
//! Only the first waiter on a name is watched: the others cannot be granted sooner (G5).

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::absence::Standing;
use super::call::Target;
use super::pace::{NEAR, Progress, SLOWEST, times};
use super::rule::{Front, Limit};
use super::{ClaimId, Name, Time, Token};

/// Names beyond this many, with no wait connection to serve them, just poll.
const MOST_TO_WAIT: usize = 64;
/// After a wait that found nothing to block on.
const BEFORE_NEXT_WAIT: Duration = Duration::from_secs(1);
/// However many names are watched, polls take about a tenth of one server thread.
const PER_WATCHED_NAME: Duration = Duration::from_micros(100);
/// A queue that stands still is polled less and less often, down to this.
const SLOWEST_IF_STILL: Duration = Duration::from_millis(200);

#[derive(Debug, Default)]
pub(super) struct Queues {
    /// Each in token order. The granted ones are a prefix.
    by_name: HashMap<Name, VecDeque<Claim>>,
    watches: HashMap<Name, Watch>,
    polls: BTreeSet<(Time, Name)>,
    /// The names that could use a wait connection.
    to_wait: VecDeque<Name>,
}

#[derive(Debug)]
struct Claim {
    id: ClaimId,
    token: Token,
    limit: Limit,
    granted: bool,
    /// Released here, and not yet known to be gone from the store.
    leaving: bool,
    /// Nobody is between the client's previous claim and this one.
    follows: bool,
}

#[derive(Debug, Default)]
struct Watch {
    progress: Option<Progress>,
    poll_at: Option<Time>,
    /// The waiter that has a wait connection, and since when.
    waiting: Option<(Token, Time)>,
    wait_from: Time,
    /// The claims of requests whose wait is over, to be decided by the next poll.
    overdue: Vec<Target>,
    /// Whether the server has been seen crowded during this wait.
    gentle: bool,
}

impl Queues {
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn watched(&self) -> usize {
        self.watches.len()
    }

    /// A claim's queue, and its index there.
    fn find(&mut self, target: &Target) -> Option<(&mut VecDeque<Claim>, usize)> {
        let queue = self.by_name.get_mut(&target.name)?;
        let index = queue.binary_search_by_key(&target.token, |it| it.token);
        Some((queue, index.ok()?))
    }

    pub fn is_waiting(&mut self, target: &Target) -> bool {
        (self.find(target)).is_some_and(|(queue, index)| !queue[index].granted)
    }

    pub fn start_leaving(&mut self, target: &Target) {
        if let Some((queue, index)) = self.find(target) {
            queue[index].leaving = true;
        }
    }

    pub fn add(&mut self, target: &Target, limit: Limit, ahead: Option<Token>) {
        let queue = self.by_name.entry(target.name.clone()).or_default();
        let index = queue.partition_point(|claim| claim.token < target.token);
        let previous = index.checked_sub(1).map(|index| queue[index].token);
        let claim = Claim {
            id: target.claim,
            token: target.token,
            limit,
            granted: false,
            leaving: false,
            follows: ahead.is_some() && previous >= ahead,
        };
        // Most names only ever have one.
        queue.reserve_exact(usize::from(queue.is_empty()));
        queue.insert(index, claim);
    }

    /// Forgets a released claim. If it `may_stay`, it can still be in the queue under another lease.
    pub fn remove(&mut self, target: &Target, may_stay: bool) {
        let Some((queue, index)) = self.find(target) else {
            return;
        };
        let followed = queue.remove(index).is_some_and(|claim| claim.follows);
        if let Some(next) = queue.get_mut(index) {
            next.follows &= followed && !may_stay;
        } else if queue.is_empty() {
            self.by_name.remove(&target.name);
        }
    }

    /// Marks `token` as granted, and with it every claim ahead. Returns those newly granted.
    pub fn grant(&mut self, name: &Name, token: Token) -> impl Iterator<Item = ClaimId> {
        let claims = self.by_name.get_mut(name).into_iter().flat_map(|queue| {
            let from = queue.partition_point(|claim| claim.granted);
            queue.range_mut(from..)
        });
        claims
            .take_while(move |claim| claim.token <= token)
            .map(|claim| {
                claim.granted = true;
                claim.id
            })
    }

    /// The waiter directly behind `target`, with nobody of any client in between.
    pub fn next_waiter(&mut self, target: &Target) -> Option<Token> {
        let (queue, index) = self.find(target)?;
        let next = queue.get(index + 1)?;
        (next.follows && !next.leaving).then_some(next.token)
    }

    /// Whether one of these claims ahead of `target` is exclusive, and so must be deleted first.
    pub fn is_behind_own(&self, target: &Target) -> bool {
        let claims = self.by_name.get(&target.name).into_iter().flatten();
        claims
            .take_while(|claim| claim.token < target.token)
            .any(|claim| claim.limit == Limit::EXCLUSIVE)
    }

    fn first_waiter(&self, name: &Name) -> Option<Target> {
        let queue = self.by_name.get(name)?;
        let granted = queue.partition_point(|claim| claim.granted);
        let first = queue.range(granted..).find(|claim| !claim.leaving)?;
        Some(Target {
            claim: first.id,
            name: name.clone(),
            token: first.token,
        })
    }

    fn progress(&self, first: &Target) -> Option<Progress> {
        let progress = self.watches.get(&first.name)?.progress;
        progress.filter(|progress| progress.token == first.token)
    }

    /// After any change to a name's claims: makes sure that it has a poll to come, if it has a waiter.
    pub fn review(&mut self, name: &Name, now: Time) {
        let Some(first) = self.first_waiter(name) else {
            if let Some(at) = self.watches.remove(name).and_then(|watch| watch.poll_at) {
                self.polls.remove(&(at, name.clone()));
            }
            return;
        };
        // Behind a claim of ours, its leave polls.
        let can_wait = self.progress(&first).is_some() || self.is_behind_own(&first);
        self.poll_by(name, if can_wait { now + SLOWEST } else { now });
    }

    /// Polls for the name's first waiter at `at`, unless that is due sooner.
    pub fn poll_by(&mut self, name: &Name, at: Time) {
        let planned = self.watches.get(name).and_then(|watch| watch.poll_at);
        if planned.is_none_or(|planned| at < planned) && self.first_waiter(name).is_some() {
            self.set_poll(name, at);
        }
    }

    fn set_poll(&mut self, name: &Name, at: Time) {
        let watch = self.watches.entry(name.clone()).or_default();
        if let Some(old) = watch.poll_at.replace(at) {
            self.polls.remove(&(old, name.clone()));
        }
        self.polls.insert((at, name.clone()));
    }

    /// The next poll of its name decides whether `target`'s request is busy.
    pub fn seek_verdict(&mut self, target: &Target, now: Time) {
        if self.is_waiting(target) {
            self.poll_by(&target.name, now);
            let watch = self.watches.entry(target.name.clone()).or_default();
            watch.overdue.push(target.clone());
        }
    }

    /// Takes in where a waiter stands, or with `None` that it has not moved, and plans its next poll.
    pub fn note_place(&mut self, target: &Target, place: Option<(Front, Duration)>, now: Time) {
        let Target { name, token, .. } = target;
        let known = self.progress(target);
        let is_first = self.first_waiter(name).is_some_and(|it| it.token == *token);
        let place = place.or(known.map(|it| (it.front, it.longest)));
        let Some(place @ (front, _)) = place.filter(|_| is_first) else {
            return;
        };
        let mut progress = known.unwrap_or(Progress::new(*token, place, now));
        progress.note(place, now);
        let (behind_own, watched) = (self.is_behind_own(target), self.watched());
        let watch = self.watches.entry(name.clone()).or_default();
        watch.progress = Some(progress);
        if known.is_none_or(|known| known.front != front) {
            watch.wait_from = Time::ZERO;
        }
        let mut pause = (progress.pause())
            .max((progress.still() / 32).min(SLOWEST_IF_STILL))
            .max(progress.still() / 2 * u32::from(watch.gentle))
            .max(times(PER_WATCHED_NAME, watched as u64))
            .min(SLOWEST);
        // A granted place is one that a pause holds up.
        if behind_own || front.is_granted() || watch.waiting.is_some_and(|(it, _)| it == *token) {
            pause = SLOWEST;
        } else if front.room == Limit::EXCLUSIVE
            && front.claims <= NEAR
            && now >= watch.wait_from
            && self.to_wait.len() < MOST_TO_WAIT
            && !self.to_wait.contains(name)
        {
            self.to_wait.push_back(name.clone());
        }
        // Rounded, so that many names come to share their polls.
        let step = (pause.as_micros() / 4).next_power_of_two();
        let early = (now + pause).as_micros() % step * u128::from(watched > 1);
        self.poll_by(name, now + pause - Duration::from_micros(early as u64));
    }

    /// For as long as each of the names that are watched now has a waiter.
    pub fn poll_gently(&mut self) {
        for watch in self.watches.values_mut() {
            watch.gentle = true;
        }
    }

    pub fn next_poll_at(&self) -> Option<Time> {
        self.polls.first().map(|(at, _)| *at)
    }

    /// A waiter whose poll is due, with its place if that has stood still, and the claims to decide.
    pub fn take_poll(&mut self, now: Time) -> Option<(Target, Option<u64>, Vec<Target>)> {
        while self.next_poll_at()? <= now {
            let (_, name) = self.polls.pop_first()?;
            let Some(first) = self.first_waiter(&name) else {
                self.watches.remove(&name);
                continue;
            };
            let still = self
                .progress(&first)
                .filter(|it| self.watched() > 1 && !it.still().is_zero() && !it.front.is_granted());
            let watch = self.watches.entry(name).or_default();
            watch.poll_at = None;
            let overdue = std::mem::take(&mut watch.overdue);
            let place = still.filter(|_| overdue.is_empty());
            return Some((first, place.map(|it| it.front.claims), overdue));
        }
        None
    }

    /// A waiter that could use a wait connection. Until it has one, it polls.
    pub fn next_to_wait(&mut self) -> Option<Target> {
        loop {
            let first = self.first_waiter(self.to_wait.front()?);
            if first.as_ref().is_some_and(|it| self.progress(it).is_some()) {
                return first;
            }
            self.to_wait.pop_front();
        }
    }

    /// [`end_wait`](Self::end_wait) must follow.
    pub fn start_wait(&mut self, now: Time) -> Option<Target> {
        let first = self.next_to_wait()?;
        self.to_wait.pop_front();
        let watch = self.watches.get_mut(&first.name)?;
        watch.waiting = Some((first.token, now));
        // A poll that is due may be for a leave or a verdict.
        if watch.poll_at.is_some_and(|at| at > now) {
            let polled_at = watch.progress.map_or(now, |it| it.polled_at);
            self.set_poll(&first.name, polled_at + SLOWEST);
        }
        Some(first)
    }

    pub fn end_wait(&mut self, Target { name, token, .. }: &Target, now: Time) {
        if let Some(watch) = self.watches.get_mut(name)
            && let Some((_, since)) = watch.waiting.take_if(|(it, _)| it == token)
            && now < since + SLOWEST
        {
            watch.wait_from = now + BEFORE_NEXT_WAIT;
        }
    }

    /// Where each name's first waiter stands, if all of that is known.
    pub fn standings(&self) -> Option<Vec<Standing>> {
        let standing = |name: &Name| {
            let progress = self.progress(&self.first_waiter(name)?)?;
            let name = name.clone();
            Some(Standing { name, progress })
        };
        self.watches.keys().map(standing).collect()
    }
}
