//! A lease's claims by name, and when to ask about those that wait.
//!
//! Only the first waiter on a name is watched: the others cannot be granted sooner (G5).

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::absence::{Progress, Standing};
use super::call::Target;
use super::pace::{NEAR, Pace, SLOWEST};
use super::rule::{Front, Limit};
use super::{ClaimId, Name, RequestId, Time, Token};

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
    by_name: HashMap<Name, LocalQueue>,
    watches: HashMap<Name, Watch>,
    polls: BTreeSet<(Time, Name)>,
    /// The names that could use a wait connection.
    to_wait: VecDeque<Name>,
    /// Whether the server has been seen crowded.
    pub gentle: bool,
}

/// In token order. The granted ones are a prefix.
#[derive(Debug, Default)]
struct LocalQueue(VecDeque<Claim>);

#[derive(Debug)]
pub(super) struct Claim {
    pub id: ClaimId,
    pub token: Token,
    pub limit: Limit,
    pub granted: bool,
    /// Released here, and not yet known to be gone from the store.
    pub leaving: bool,
    /// Nobody is between the client's previous claim and this one.
    follows: bool,
}

#[derive(Debug, Default)]
struct Watch {
    pace: Pace,
    /// With the server's longest pause between polls.
    progress: Option<(Progress, Duration)>,
    poll_at: Option<Time>,
    /// The waiter that has a wait connection, and since when.
    waiting: Option<(Token, Time)>,
    wait_from: Time,
    /// Requests whose wait is over, to be decided by the next poll.
    overdue: Vec<RequestId>,
}

impl LocalQueue {
    fn index(&self, token: Token) -> Result<usize, usize> {
        self.0.binary_search_by_key(&token, |claim| claim.token)
    }

    fn first_waiter(&self) -> Option<&Claim> {
        let granted = self.0.partition_point(|claim| claim.granted);
        self.0.range(granted..).find(|claim| !claim.leaving)
    }
}

impl Queues {
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn watched(&self) -> usize {
        self.watches.len()
    }

    pub fn claim(&mut self, name: &Name, token: Token) -> Option<&mut Claim> {
        let queue = self.by_name.get_mut(name)?;
        queue.0.get_mut(queue.index(token).ok()?)
    }

    pub fn add(&mut self, target: &Target, limit: Limit, ahead: Option<Token>) {
        let queue = self.by_name.entry(target.name.clone()).or_default();
        let Err(index) = queue.index(target.token) else {
            return;
        };
        let previous = index.checked_sub(1).map(|index| queue.0[index].token);
        let claim = Claim {
            id: target.claim,
            token: target.token,
            limit,
            granted: false,
            leaving: false,
            follows: ahead.is_some() && previous >= ahead,
        };
        // Most names only ever have one.
        queue.0.reserve_exact(usize::from(queue.0.is_empty()));
        queue.0.insert(index, claim);
    }

    /// Forgets a released claim. If it `may_stay`, it can still be in the queue under another lease.
    pub fn remove(&mut self, Target { name, token, .. }: &Target, may_stay: bool) {
        let Some(queue) = self.by_name.get_mut(name) else {
            return;
        };
        let Ok(index) = queue.index(*token) else {
            return;
        };
        let followed = queue.0.remove(index).is_some_and(|claim| claim.follows);
        if let Some(next) = queue.0.get_mut(index) {
            next.follows &= followed && !may_stay;
        } else if queue.0.is_empty() {
            self.by_name.remove(name);
        }
    }

    /// Marks `token` as granted, and with it every claim ahead. Returns those newly granted.
    pub fn grant(&mut self, name: &Name, token: Token) -> impl Iterator<Item = ClaimId> {
        let claims = self.by_name.get_mut(name).into_iter().flat_map(|queue| {
            let from = queue.0.partition_point(|claim| claim.granted);
            queue.0.range_mut(from..)
        });
        claims
            .take_while(move |claim| claim.token <= token)
            .map(|claim| {
                claim.granted = true;
                claim.id
            })
    }

    /// The waiter directly behind `token`, with nobody of any client in between.
    pub fn next_waiter(&self, name: &Name, token: Token) -> Option<Token> {
        let queue = self.by_name.get(name)?;
        let next = queue.0.get(queue.index(token).ok()? + 1)?;
        (next.follows && !next.leaving).then_some(next.token)
    }

    /// Whether one of these claims ahead of `token` is exclusive, and so must be deleted first.
    pub fn is_behind_own(&self, name: &Name, token: Token) -> bool {
        let claims = self.by_name.get(name).into_iter().flat_map(|it| &it.0);
        claims
            .take_while(|claim| claim.token < token)
            .any(|claim| claim.limit == Limit::EXCLUSIVE)
    }

    fn first_waiter(&self, name: &Name) -> Option<Target> {
        let first = self.by_name.get(name)?.first_waiter()?;
        Some(Target {
            claim: first.id,
            name: name.clone(),
            token: first.token,
        })
    }

    fn progress(&self, first: &Target) -> Option<(Progress, Duration)> {
        let progress = self.watches.get(&first.name)?.progress;
        progress.filter(|(progress, _)| progress.token == first.token)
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
        let can_wait = self.watches.contains_key(name) && self.progress(&first).is_some()
            || self.is_behind_own(name, first.token);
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

    /// The next poll of the name decides whether request `id` is busy.
    pub fn seek_verdict(&mut self, id: RequestId, Target { name, token, .. }: &Target, now: Time) {
        if self.claim(name, *token).is_some_and(|claim| !claim.granted) {
            self.poll_by(name, now);
            self.watches
                .entry(name.clone())
                .or_default()
                .overdue
                .push(id);
        }
    }

    /// Takes in where a waiter stands, or with `None` that it has not moved, and plans its next poll.
    pub fn note_place(
        &mut self,
        name: &Name,
        token: Token,
        place: Option<(Front, Duration)>,
        now: Time,
    ) {
        let Some(first) = self.first_waiter(name).filter(|it| it.token == token) else {
            return;
        };
        let known = self.progress(&first);
        let Some((front, longest)) = place.or(known.map(|(it, longest)| (it.front, longest)))
        else {
            return;
        };
        let (behind_own, watched) = (self.is_behind_own(name, token), self.watched());
        let watch = self.watches.entry(name.clone()).or_default();
        let progress = Progress::after(known.map(|(it, _)| it), token, front, now);
        watch.progress = Some((progress, longest));
        if known.is_none_or(|(known, _)| known.front != front) {
            watch.wait_from = Time::ZERO;
        }
        let mut pause = (watch.pace.next(token, front, now).min(longest))
            .max((progress.still() / 32).min(SLOWEST_IF_STILL))
            .max(progress.still() / 2 * u32::from(self.gentle))
            .max(PER_WATCHED_NAME.saturating_mul(watched.try_into().unwrap_or(u32::MAX)))
            .min(SLOWEST);
        // A granted place is one that a pause holds up.
        if behind_own || front.is_granted() || watch.waiting.is_some_and(|(it, _)| it == token) {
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

    pub fn next_poll_at(&self) -> Option<Time> {
        self.polls.first().map(|(at, _)| *at)
    }

    /// A waiter whose poll is due, with its place if that has stood still, and the requests to decide.
    pub fn take_poll(&mut self, now: Time) -> Option<(Target, Option<u64>, Vec<RequestId>)> {
        while self.next_poll_at()? <= now {
            let (_, name) = self.polls.pop_first()?;
            let Some(first) = self.first_waiter(&name) else {
                self.watches.remove(&name);
                continue;
            };
            let still = self.progress(&first).filter(|(it, _)| {
                self.watched() > 1 && !it.still().is_zero() && !it.front.is_granted()
            });
            let watch = self.watches.entry(name).or_default();
            watch.poll_at = None;
            let overdue = std::mem::take(&mut watch.overdue);
            let place = still.filter(|_| overdue.is_empty());
            return Some((first, place.map(|(it, _)| it.front.claims), overdue));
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
            let polled_at = watch.progress.map_or(now, |(it, _)| it.polled_at);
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
            let (progress, _) = self.progress(&self.first_waiter(name)?)?;
            let name = name.clone();
            Some(Standing { name, progress })
        };
        self.watches.keys().map(standing).collect()
    }
}
