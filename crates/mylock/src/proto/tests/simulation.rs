//! Three engines on a network that delays, drops and replays, under a random mix of requests.

use std::collections::{BTreeMap, HashMap};
use std::time::UNIX_EPOCH;

use proptest::prelude::*;

use super::{DONE, Store, TTL, ms, request, seeded};
use crate::error::Error;
use crate::proto::call::{Call, Reply, Target};
use crate::proto::rule::{Front, Limit};
use crate::proto::{Engine, Event, Keep, LeaseId, Request, RequestId, Time, Token, Wait};
use crate::store::{Claim, Row};

#[derive(Clone, Debug)]
enum Step {
    /// With how many milliseconds it waits.
    Request(Request, Option<u64>),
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
    let keep = prop::option::weighted(0.1, Just(Keep::AtLeast(TTL / 10)));
    let ask = (names, limit, keep, wait).prop_map(|(bits, limit, keep, wait)| {
        let names = (0..3).filter(|bit| bits >> bit & 1 == 1);
        let request = request(names, Limit::new(limit));
        Step::Request(Request { keep, ..request }, wait)
    });
    prop_oneof![
        16 => ask,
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
    wait: Wait,
    /// Empty until it is granted.
    tokens: Vec<Token>,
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

impl Client {
    fn holders(&self) -> impl Iterator<Item = (&RequestId, &Open)> {
        self.open.iter().filter(|(_, it)| !it.tokens.is_empty())
    }
}

#[derive(Default)]
struct World {
    clients: Vec<Client>,
    store: Store,
    sent: Vec<Call>,
    now: Time,
    ids: RequestId,
    /// For each name, the largest token that has been granted.
    highest: HashMap<String, Token>,
    /// The tokens that their callers have let go of.
    dropped: Vec<Token>,
    kept: Vec<Token>,
    handoff: bool,
}

impl World {
    fn take(&mut self, who: usize, step: &Step) {
        let (client, now) = (&mut self.clients[who], self.now);
        client.engine.tick(now);
        match *step {
            Step::Request(ref request, wait) => {
                let wait = match wait {
                    None => Wait::Forever,
                    Some(0) => Wait::Never,
                    Some(wait) => Wait::Until(now + ms(wait)),
                };
                self.ids += 1;
                client.engine.request(self.ids, request.clone(), wait, now);
                let open = Open {
                    request: request.clone(),
                    wait,
                    tokens: Vec::new(),
                    lost: false,
                };
                client.open.insert(self.ids, open);
            }
            Step::Drop(nth) => {
                if let Some(id) = client.open.keys().nth(nth).copied() {
                    self.dropped.extend(client.open.remove(&id).unwrap().tokens);
                    client.engine.release(id, false, DONE, now);
                }
            }
            Step::Fence(nth) => {
                let holder = client.holders().nth(nth).map(|(id, _)| *id);
                if let Some(id) = holder {
                    client.engine.fence(id, now);
                }
            }
            Step::EndTransactions => self.store.end_transactions(),
            Step::Break(nth) => self.store.break_claim(nth, now),
            Step::Move => match client.flight.take() {
                None => {
                    let call = client.engine.next_call(now);
                    client.flight = call.clone().map(|call| (call, None));
                    self.sent.extend(call);
                }
                Some((call, None)) => {
                    let reply = self.store.apply(&call, now);
                    if let (Call::Sync(batch), Reply::Synced(_)) = (&call, &reply) {
                        for (Target { token, .. }, _) in &batch.keeps {
                            let front = self.store.claim(*token).map(|it| self.front(it, false));
                            assert!(front.is_none_or(Front::is_granted), "a waiter is kept");
                            self.kept.push(*token);
                        }
                    }
                    self.clients[who].flight = Some((call, Some(reply)));
                }
                Some((_, Some(reply))) => client.engine.on_reply(reply, now),
            },
            Step::Exchange => (0..3).for_each(|_| self.take(who, &Step::Move)),
            Step::Fail => {
                if client.flight.take().is_some() {
                    client.engine.on_failure(Error::unanswered(), None, now);
                }
            }
            Step::Replay(nth) => {
                if let Some(call) = self.sent.iter().nth_back(nth) {
                    self.store.apply(call, now);
                }
            }
            Step::Wait => match client.wait.take() {
                None => client.wait = client.engine.next_wait(now),
                Some(wait) => (client.engine).on_waited(&wait, &self.store.wait(&wait, now), now),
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
        let is_trusted = self.now < client.trusted_until;
        match event {
            Event::Decided(id, Ok(Some(tokens))) => {
                assert!(is_trusted, "a grant came without trust");
                let open = client.open.get_mut(&id).expect("a request is decided once");
                open.tokens.clone_from(&tokens);
                let Request { names, limit, .. } = open.request.clone();
                for (name, token) in names.iter().zip(tokens) {
                    self.on_grant(name, limit, token);
                }
            }
            Event::Decided(id, outcome) => {
                let open = client.open.remove(&id).expect("a request is decided once");
                let is_lost = outcome.is_err_and(|error| error.loss().is_some());
                assert!(open.wait != Wait::Forever || is_lost, "a wait gave up");
            }
            Event::Broken(id, _) => drop(client.open.get_mut(&id).map(|open| open.lost = true)),
            Event::Done(id, _) => {
                let open = client.open.get(&id).filter(|it| is_trusted && !it.lost);
                for token in open.map(|it| it.tokens.clone()).unwrap_or_default() {
                    let front = self.front(self.granted(token), false);
                    assert!(front.is_granted(), "a fence would fail on {token}");
                    self.store.pin(token);
                }
            }
            Event::Opened(until) => client.trusted_until = until,
            Event::Trusted(until, _) => {
                assert!(is_trusted, "a lease was revived");
                client.trusted_until = until;
            }
            Event::Ended(_) => {
                (client.open.values_mut()).for_each(|it| it.lost = !it.tokens.is_empty())
            }
            Event::Released(..) => unreachable!("no release is awaited"),
        }
    }

    fn on_grant(&mut self, name: &str, limit: Limit, token: Token) {
        let row @ Row { claim, .. } = self.granted(token);
        assert_eq!((&*claim.name, claim.limit), (name, limit.get()));
        // With hand-off, a fence or a minimum hold waits for the deletes; a plain grant does not.
        let front = self.front(row, self.handoff);
        assert!(front.is_granted(), "{token} passed a claim ahead (G5)");
        let last = self.highest.entry(name.into()).or_default();
        let is_in_order = limit != Limit::EXCLUSIVE || token > *last;
        assert!(is_in_order, "token {token} after {last} (G3)");
        *last = token.max(*last);
    }

    fn granted(&self, token: Token) -> &Row {
        (self.store.claim(token)).expect("a granted claim is in its queue")
    }

    /// The queue up to and including `last`, perhaps without the claims that hand-off may pass.
    fn front(&self, last: &Row, skip_dropped: bool) -> Front {
        let may_pass = |Row { claim, lease, .. }: &Row| {
            let is_in = |tokens: &[Token]| tokens.contains(&claim.token);
            let may_stay = is_in(&self.store.pinned) || is_in(&self.kept);
            *lease == last.lease && is_in(&self.dropped) && !may_stay
        };
        (self.store.claims.iter())
            .filter(|row| !(skip_dropped && may_pass(row)))
            .map(|row| &row.claim)
            .filter(|it| it.name == last.claim.name && it.token <= last.claim.token)
            .fold(Front::EMPTY, |front, it| front.and(Limit::new(it.limit)))
    }

    fn is_live(&self, claim: &Claim) -> bool {
        claim.expires_at.unwrap() > UNIX_EPOCH + self.now
    }

    fn check_holders(&self) {
        let mut holders: HashMap<&str, Front> = HashMap::new();
        let trusted = self.clients.iter().filter(|it| self.now < it.trusted_until);
        let held = trusted.flat_map(Client::holders).filter(|(_, it)| !it.lost);
        for &token in held.flat_map(|(_, it)| &it.tokens) {
            let claim @ Claim { name, .. } = &self.granted(token).claim;
            assert!(self.is_live(claim), "{token} is trusted too long (G2)");
            let front = holders.entry(name).or_insert(Front::EMPTY);
            *front = front.and(Limit::new(claim.limit));
            assert!(front.is_granted(), "too many holders of {name} (G1)");
        }
    }

    /// On a sound network, with holders that let go, everyone is served and nothing stays (G6, G7).
    fn drain(&mut self) {
        let give_up = self.now + TTL * 20;
        while self.clients.iter().any(|client| !client.open.is_empty())
            || self.store.claims.iter().any(|it| self.is_live(&it.claim))
        {
            assert!(self.now < give_up, "stuck with {:?}", self.store.claims);
            for who in 0..self.clients.len() {
                let is_held = |open: &Open| !open.tokens.is_empty();
                while let Some(nth) = self.clients[who].open.values().position(is_held) {
                    self.take(who, &Step::Drop(nth));
                }
                for step in [Step::EndTransactions, Step::Exchange, Step::Pass(10)] {
                    self.take(who, &step);
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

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
