//! Three engines on a network that delays, drops and replays, under a random mix of requests.

use std::collections::{BTreeMap, HashMap};

use proptest::prelude::*;

use super::{Queues, TTL, ms, request, seeded};
use crate::error::Error;
use crate::proto::call::{Call, Reply, Target};
use crate::proto::rule::{Front, Limit};
use crate::proto::{Engine, Event, Keep, LeaseId, Name, Request, RequestId, Time, Token, Wait};

#[derive(Clone, Debug)]
enum Step {
    Request {
        names: u8,
        limit: Option<u32>,
        wait: Option<u64>,
        keeps: bool,
    },
    /// Releases or cancels the nth open request.
    Drop(usize),
    Fence(usize),
    EndTransactions,
    Break(usize),
    /// Takes the client's call one step on: out, applied, or answered.
    Move,
    Exchange,
    Fail,
    Replay(usize),
    Wait,
    Pass(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let names = prop_oneof![4 => Just(1), 1 => 1..8u8];
    let limit = prop_oneof![4 => Just(Some(1)), 1 => (2..4u32).prop_map(Some), 1 => Just(None)];
    let wait = prop_oneof![3 => Just(None), 1 => Just(Some(0)), 1 => (1..500u64).prop_map(Some)];
    prop_oneof![
        16 => (names, limit, wait, prop::bool::weighted(0.1)).prop_map(|(names, limit, wait, keeps)| Step::Request { names, limit, wait, keeps }),
        14 => prop_oneof![3 => Just(0), 1 => 0..4usize].prop_map(Step::Drop),
        2 => (0..2usize).prop_map(Step::Fence),
        2 => Just(Step::EndTransactions),
        1 => (0..6usize).prop_map(Step::Break),
        20 => Just(Step::Move),
        20 => Just(Step::Exchange),
        3 => Just(Step::Fail),
        3 => (0..8usize).prop_map(Step::Replay),
        6 => Just(Step::Wait),
        8 => prop_oneof![30 => 0..60u64, 1 => 0..2500u64].prop_map(Step::Pass),
    ]
}

struct Open {
    request: Request,
    waits_for_ever: bool,
    tokens: Option<Vec<Token>>,
    lost: bool,
}

#[derive(Default)]
struct Client {
    engine: Engine,
    open: BTreeMap<RequestId, Open>,
    trusted_until: Time,
    flight: Option<(Call, Option<Reply>)>,
    wait: Option<(LeaseId, Target)>,
}

#[derive(Default)]
struct World {
    clients: Vec<Client>,
    queues: Queues,
    sent: Vec<Call>,
    now: Time,
    ids: RequestId,
    /// For each name, the largest token that has been granted.
    highest: HashMap<Name, Token>,
    /// The tokens that their callers have let go of.
    dropped: Vec<Token>,
    handoff: bool,
}

impl World {
    fn take(&mut self, who: usize, step: &Step) {
        let (client, now) = (&mut self.clients[who], self.now);
        client.engine.tick(now);
        match *step {
            Step::Request {
                names,
                limit,
                wait,
                keeps,
            } => {
                let request = Request {
                    keep: keeps.then_some(Keep::AtLeast(TTL / 10)),
                    ..request(
                        (0..3).filter(|bit| names >> bit & 1 == 1),
                        Limit::new(limit),
                    )
                };
                let wait = wait.map_or(Wait::Forever, |wait| {
                    if wait == 0 {
                        Wait::Never
                    } else {
                        Wait::Until(now + ms(wait))
                    }
                });
                self.ids += 1;
                client.engine.request(self.ids, request.clone(), wait, now);
                client.open.insert(
                    self.ids,
                    Open {
                        request,
                        waits_for_ever: wait == Wait::Forever,
                        tokens: None,
                        lost: false,
                    },
                );
            }
            Step::Drop(nth) => {
                if let Some(id) = client.open.keys().nth(nth).copied() {
                    self.dropped.extend(
                        client
                            .open
                            .remove(&id)
                            .and_then(|open| open.tokens)
                            .into_iter()
                            .flatten(),
                    );
                    client.engine.release(id, false, true, now);
                }
            }
            Step::Fence(nth) => {
                if let Some((id, _)) = client
                    .open
                    .iter()
                    .filter(|(_, open)| open.tokens.is_some())
                    .nth(nth)
                {
                    client.engine.fence(*id, now);
                }
            }
            Step::EndTransactions => self
                .queues
                .claims
                .iter_mut()
                .for_each(|claim| claim.pinned = false),
            Step::Break(nth) => self.queues.break_claim(nth),
            Step::Move => match client.flight.take() {
                None => {
                    client.flight = client.engine.next_call(now).map(|call| (call, None));
                    self.sent
                        .extend(client.flight.iter().map(|(call, _)| call.clone()));
                }
                Some((call, None)) => {
                    client.flight = Some((call.clone(), Some(self.queues.apply(&call, now))))
                }
                Some((_, Some(reply))) => client.engine.on_reply(reply, now),
            },
            Step::Exchange => (0..3).for_each(|_| self.take(who, &Step::Move)),
            Step::Fail => {
                if client.flight.take().is_some() {
                    client.engine.on_failure(Error::unanswered(), None, now);
                }
            }
            Step::Replay(nth) => drop(
                self.sent
                    .iter()
                    .nth_back(nth)
                    .map(|call| self.queues.apply(call, now)),
            ),
            Step::Wait => match client.wait.take() {
                None => client.wait = client.engine.next_wait(now),
                Some(wait) => client
                    .engine
                    .on_waited(&wait, &[self.queues.report(&wait.1)], now),
            },
            Step::Pass(millis) => self.now += ms(millis),
        }
        while let Some(event) = self.clients[who].engine.pop_event() {
            self.on_event(who, event);
        }
        self.check_holders();
    }

    fn on_event(&mut self, who: usize, event: Event) {
        let client = &mut self.clients[who];
        match event {
            Event::Decided(id, Ok(Some(tokens))) => self.on_grant(who, id, tokens),
            Event::Decided(id, outcome) => {
                let open = client.open.remove(&id).expect("a request is decided once");
                assert!(
                    !open.waits_for_ever || outcome.is_err_and(|error| error.loss().is_some()),
                    "a wait for ever gave up"
                );
            }
            Event::Broken(id) => drop(client.open.get_mut(&id).map(|open| open.lost = true)),
            Event::Done(id, _) => {
                let Some(open) = client
                    .open
                    .get(&id)
                    .filter(|open| !open.lost && self.now < client.trusted_until)
                else {
                    return;
                };
                for token in open.tokens.clone().into_iter().flatten() {
                    assert!(
                        self.front(token, false).is_granted(),
                        "a fence would fail on {token}"
                    );
                    self.queues
                        .claims
                        .iter_mut()
                        .for_each(|claim| claim.pinned |= claim.token == token);
                }
            }
            Event::Opened(until) => client.trusted_until = until,
            Event::Trusted(until, _) => {
                assert!(self.now < client.trusted_until, "a lease was revived");
                client.trusted_until = until;
            }
            Event::Ended(_) => client
                .open
                .values_mut()
                .for_each(|open| open.lost = open.tokens.is_some()),
            Event::Released(..) => unreachable!("no release is awaited"),
        }
    }

    fn on_grant(&mut self, who: usize, id: RequestId, tokens: Vec<Token>) {
        assert!(
            self.now < self.clients[who].trusted_until,
            "a grant came without trust"
        );
        let request = self.clients[who].open[&id].request.clone();
        for (name, &token) in request.names.iter().zip(&tokens) {
            // With hand-off, a fence or a minimum hold waits for the deletes; a plain grant does not.
            assert!(
                self.front(token, self.handoff).is_granted(),
                "{token} passed a claim ahead (G5)"
            );
            let last = self.highest.entry(name.clone()).or_default();
            assert!(
                request.limit != Limit::EXCLUSIVE || token > *last,
                "token {token} after {last} (G3)"
            );
            *last = token.max(*last);
        }
        self.clients[who]
            .open
            .entry(id)
            .and_modify(|open| open.tokens = Some(tokens));
    }

    /// The queue up to and including `token`, perhaps without the claims that hand-off may pass.
    fn front(&self, token: Token, skip_dropped: bool) -> Front {
        let mine = self
            .queues
            .claims
            .iter()
            .find(|claim| claim.token == token)
            .expect("a granted claim is in its queue");
        let queue = self
            .queues
            .claims
            .iter()
            .filter(|claim| claim.name == mine.name && claim.token <= token);
        queue
            .filter(|claim| {
                !(skip_dropped
                    && claim.lease == mine.lease
                    && self.dropped.contains(&claim.token)
                    && !claim.pinned
                    && claim.kept.is_none())
            })
            .fold(Front::EMPTY, |front, claim| front.and(claim.limit))
    }

    fn check_holders(&self) {
        let mut holders: HashMap<&Name, Front> = HashMap::new();
        let trusted = self
            .clients
            .iter()
            .filter(|client| self.now < client.trusted_until);
        for open in trusted
            .flat_map(|client| client.open.values())
            .filter(|open| !open.lost)
        {
            for (name, token) in open.request.names.iter().zip(open.tokens.iter().flatten()) {
                let claim = self
                    .queues
                    .claims
                    .iter()
                    .find(|claim| claim.token == *token);
                assert!(
                    claim.is_some_and(|claim| !self.queues.is_due(claim, self.now)),
                    "{token} is trusted past its time (G2)"
                );
                let front = holders.entry(name).or_insert(Front::EMPTY);
                *front = front.and(open.request.limit);
                assert!(front.is_granted(), "too many holders of {name} (G1)");
            }
        }
    }

    /// On a sound network, with holders that let go, everyone is served and nothing stays (G6, G7).
    fn drain(&mut self) {
        let give_up = self.now + TTL * 20;
        while self.clients.iter().any(|client| !client.open.is_empty())
            || self
                .queues
                .claims
                .iter()
                .any(|claim| !self.queues.is_due(claim, self.now))
        {
            assert!(self.now < give_up, "stuck with {:?}", self.queues.claims);
            for who in 0..self.clients.len() {
                while let Some(nth) = self.clients[who]
                    .open
                    .values()
                    .position(|open| open.tokens.is_some())
                {
                    self.take(who, &Step::Drop(nth));
                }
                [Step::EndTransactions, Step::Exchange, Step::Pass(10)]
                    .iter()
                    .for_each(|step| self.take(who, step));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn g1_g2_g3_g5_g6_g7_hold_on_a_network_that_delays_drops_and_replays(
        handoff: bool,
        clients in 1..=3usize,
        steps in prop::collection::vec((0..3usize, step()), 0..400),
    ) {
        let new = |_| Client { engine: Engine::new(handoff), ..Client::default() };
        let mut world = World { clients: (0..clients).map(new).collect(), handoff, ..World::default() };
        for (who, step) in &steps {
            world.take(who % clients, step);
        }
        world.drain();
    }
}
