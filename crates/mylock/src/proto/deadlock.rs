//! Finds a deadlock in one snapshot of the queues.
//!
//! A granted request cannot be released while its owner, or a descendant of its owner, waits.
//! Play the snapshot forward, granting and releasing whatever can be. What is left is stuck, and
//! the youngest waiter on a cycle there withdraws.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::rule::{Front, Limit};
use super::{LeaseId, RequestId, Token};

/// A live claim. A snapshot lists them by name, then by token.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry<'a> {
    pub name: &'a str,
    pub token: Token,
    pub limit: Limit,
    pub request: (LeaseId, RequestId),
    /// The owner's ancestors and itself, joined by dots.
    pub owner: Option<&'a str>,
}

/// If `owner`'s waiting request should withdraw, the indices of the claims on its cycle, starting
/// with its own.
pub(crate) fn find(snapshot: &[Entry<'_>], owner: &str) -> Option<Vec<usize>> {
    let mut game = Game::new(snapshot);
    game.play();
    let is_mine = |it: &Request<'_>| it.owner == Some(owner) && it.ungranted > 0;
    let me = game.requests.iter().position(is_mine)?;
    let edges = game.edges();
    let from_me = reach(me, &edges);
    from_me.get(&me)?;
    let back = edges.iter().map(|it| Edge::new(it.to, it.from, it.claims));
    let to_me = reach(me, &back.collect::<Vec<_>>());

    // Only a waiter that a holder on the cycle is waiting for can open the cycle by withdrawing.
    let on_cycle = |request| from_me.contains_key(&request) && to_me.contains_key(&request);
    let candidates = edges
        .iter()
        .filter(|edge| edge.claims.is_none() && on_cycle(edge.from) && on_cycle(edge.to));
    let age = |request: &usize| {
        let claims = game.requests[*request].claims.iter();
        claims.map(|claim| (snapshot[*claim].token, *claim)).max()
    };
    if candidates.map(|edge| edge.to).max_by_key(age) != Some(me) {
        return None;
    }
    let mut cycle = VecDeque::new();
    let mut edge = from_me.get(&me)?;
    loop {
        for claim in edge.claims.into_iter().flatten().rev() {
            cycle.push_front(claim);
        }
        if edge.from == me {
            return Some(cycle.into());
        }
        edge = from_me.get(&edge.from)?;
    }
}

/// One request waits for another: in a queue, where `claims` are the two that meet; or as its owner.
#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    to: usize,
    claims: Option<[usize; 2]>,
}

impl Edge {
    fn new(from: usize, to: usize, claims: Option<[usize; 2]>) -> Self {
        Self { from, to, claims }
    }
}

/// Every request reachable from `start`, with the edge that first led to it.
fn reach(start: usize, edges: &[Edge]) -> HashMap<usize, Edge> {
    let mut leaving: HashMap<usize, Vec<Edge>> = HashMap::new();
    for edge in edges {
        leaving.entry(edge.from).or_default().push(*edge);
    }
    let mut reached = HashMap::new();
    let mut frontier = VecDeque::from([start]);
    while let Some(request) = frontier.pop_front() {
        for edge in leaving.remove(&request).unwrap_or_default() {
            reached.entry(edge.to).or_insert(edge);
            frontier.push_back(edge.to);
        }
    }
    reached
}

/// An owner and its ancestors.
fn lineage(owner: Option<&str>) -> impl Iterator<Item = &str> {
    std::iter::successors(owner, |owner| Some(owner.rsplit_once('.')?.0))
}

#[derive(Default)]
struct Request<'a> {
    owner: Option<&'a str>,
    claims: Vec<usize>,
    ungranted: usize,
    released: bool,
}

struct Queue {
    /// Its claims, as a range of the snapshot. Those before `next` have been granted.
    start: usize,
    next: usize,
    end: usize,
    holders: u64,
    /// How many holders have each limit.
    limits: BTreeMap<Limit, usize>,
}

#[derive(Default)]
struct Game<'a> {
    snapshot: &'a [Entry<'a>],
    requests: Vec<Request<'a>>,
    queues: Vec<Queue>,
    /// For each claim, its request and its queue.
    homes: Vec<(usize, usize)>,
    /// For each owner, its own and its descendants' waiting requests.
    waits: HashMap<&'a str, HashSet<usize>>,
}

impl<'a> Game<'a> {
    fn new(snapshot: &'a [Entry<'a>]) -> Self {
        let mut game = Self {
            snapshot,
            ..Self::default()
        };
        let mut numbers = HashMap::new();
        for queue in snapshot.chunk_by(|a, b| a.name == b.name) {
            let start = game.homes.len();
            for entry in queue {
                let number = *numbers.entry(entry.request).or_insert(game.requests.len());
                if number == game.requests.len() {
                    game.requests.push(Request {
                        owner: entry.owner,
                        ..Request::default()
                    });
                    lineage(entry.owner)
                        .for_each(|owner| _ = game.waits.entry(owner).or_default().insert(number));
                }
                game.requests[number].claims.push(game.homes.len());
                game.requests[number].ungranted += 1;
                game.homes.push((number, game.queues.len()));
            }
            game.queues.push(Queue {
                start,
                next: start,
                end: game.homes.len(),
                holders: 0,
                limits: BTreeMap::new(),
            });
        }
        game
    }

    fn play(&mut self) {
        let mut changed: Vec<usize> = (0..self.queues.len()).collect();
        // Granted requests that wait for their owners.
        let mut parked: HashMap<Option<&str>, Vec<usize>> = HashMap::new();
        while let Some(queue) = changed.pop() {
            while let Some(request) = self.grant_next(queue) {
                if self.requests[request].ungranted > 0 {
                    continue;
                }
                let owner = self.requests[request].owner;
                parked.entry(owner).or_default().push(request);
                let freed = lineage(owner).filter(|owner| {
                    let waits = self.waits.get_mut(owner);
                    waits.is_some_and(|waits| waits.remove(&request) && waits.is_empty())
                });
                for owner in freed.map(Some).chain([None]).collect::<Vec<_>>() {
                    for request in parked.remove(&owner).unwrap_or_default() {
                        self.release(request, &mut changed);
                    }
                }
            }
        }
    }

    /// Grants the queue's next claim if the rule allows, and returns its request.
    fn grant_next(&mut self, queue: usize) -> Option<usize> {
        let queue = Some(&mut self.queues[queue]).filter(|queue| queue.next < queue.end)?;
        let limit = self.snapshot[queue.next].limit;
        let room = queue.limits.keys().next().copied().unwrap_or(Limit::SHARED);
        let claims = queue.holders;
        if !(Front { claims, room }).and(limit).is_granted() {
            return None;
        }
        let (request, _) = self.homes[queue.next];
        queue.next += 1;
        queue.holders += 1;
        *queue.limits.entry(limit).or_default() += 1;
        self.requests[request].ungranted -= 1;
        Some(request)
    }

    fn release(&mut self, request: usize, changed: &mut Vec<usize>) {
        self.requests[request].released = true;
        for &claim in &self.requests[request].claims {
            let (_, number) = self.homes[claim];
            let (queue, limit) = (&mut self.queues[number], self.snapshot[claim].limit);
            queue.holders -= 1;
            queue.limits.entry(limit).and_modify(|count| *count -= 1);
            if queue.limits.get(&limit) == Some(&0) {
                queue.limits.remove(&limit);
            }
            changed.push(number);
        }
    }

    fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for queue in &self.queues {
            for waiter in queue.next..queue.end {
                // The first waiter waits for the holders, and every other for the one before it.
                let ahead = if waiter == queue.next {
                    queue.start..waiter
                } else {
                    waiter - 1..waiter
                };
                for claim in ahead.filter(|claim| !self.requests[self.homes[*claim].0].released) {
                    let (from, to) = (self.homes[waiter].0, self.homes[claim].0);
                    edges.push(Edge::new(from, to, Some([waiter, claim])));
                }
            }
        }
        for (from, request) in self.requests.iter().enumerate() {
            let is_stuck_holder = request.ungranted == 0 && !request.released;
            let owner = request.owner.filter(|_| is_stuck_holder);
            let waits = owner.and_then(|owner| self.waits.get(owner));
            edges.extend(
                waits
                    .into_iter()
                    .flatten()
                    .map(|&to| Edge::new(from, to, None)),
            );
        }
        edges
    }
}
