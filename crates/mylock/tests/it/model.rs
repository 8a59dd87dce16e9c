//! Seeded mixes of readers, writers, permits, several names, cancellations and expiries, on real
//! stores, against a model of the rule.

use fastrand::Rng;
use futures_util::future::join_all;
use mylock::{ClaimState, Client, Guard};
use mylock_testkit::{Store, all_stores, eventually};

use crate::support::child::{Child, limited};
use crate::support::{LONG_TTL, SHORT_TTL, Site, Waiter, with_ttl};

const SEEDS: std::ops::Range<u64> = 0..4;
const STEPS: usize = 80;
/// Each crash costs a TTL, so they come at fixed steps.
const STEPS_PER_CRASH: usize = 40;
const LIMITS: [Option<u32>; 6] = [None, None, Some(1), Some(1), Some(2), Some(3)];

all_stores!(g1_g5_random_requests_are_granted_exactly_as_the_model_says);

async fn g1_g5_random_requests_are_granted_exactly_as_the_model_says(store: Store) {
    let sites = Site::for_parallel_runs(store, SEEDS.count()).await;
    join_all(
        SEEDS
            .zip(sites.iter().cycle())
            .map(|(seed, site)| run(site, seed)),
    )
    .await;
}

async fn run(site: &Site, seed: u64) {
    let handing_off = with_ttl(LONG_TTL).local_handoff(true);
    let mut world = World {
        site,
        seed,
        random: Rng::with_seed(seed),
        clients: [site.client().await, site.client_with(handing_off).await],
        mortal: Child::start(&site.url(), SHORT_TTL).await,
        requests: Vec::new(),
    };
    for step in 1..=STEPS {
        if step % STEPS_PER_CRASH == 0 {
            world.crash().await;
        } else {
            world.step().await;
        }
        world.compare().await;
    }
}

struct World<'a> {
    site: &'a Site,
    seed: u64,
    random: Rng,
    clients: [Client; 2],
    mortal: Child,
    /// The model: all requests, in the order of their arrival.
    requests: Vec<Request>,
}

struct Request {
    names: Vec<String>,
    limit: Option<u32>,
    state: State,
}

enum State {
    Waiting(Waiter<Guard>),
    Holding(Guard),
    InMortal,
}

/// The limits in the queue of `name`.
fn queue_of(requests: &[Request], name: &String) -> Vec<Option<u32>> {
    let queue = requests.iter().filter(|other| other.names.contains(name));
    queue.map(|other| other.limit).collect()
}

/// Whether all these claims can hold one name together.
fn fit(limits: &[Option<u32>]) -> bool {
    limits
        .iter()
        .flatten()
        .all(|&limit| limits.len() <= limit as usize)
}

/// Whether the last of `requests` is granted.
fn is_granted(requests: &[Request]) -> bool {
    let last = requests.last().unwrap();
    last.names.iter().all(|name| fit(&queue_of(requests, name)))
}

impl World<'_> {
    fn names(&self) -> [String; 3] {
        ["a", "b", "c"].map(|name| format!("{}/{name}", self.seed))
    }

    fn log(&self, event: std::fmt::Arguments) {
        println!("seed {}: {event}", self.seed);
    }

    async fn step(&mut self) {
        let ours = |&index: &usize| !matches!(self.requests[index].state, State::InMortal);
        let ours: Vec<usize> = (0..self.requests.len()).filter(ours).collect();
        // The longer the queues, the likelier it is that someone leaves.
        match ours.get(self.random.usize(..12)) {
            Some(&index) => self.leave(index).await,
            None => self.arrive().await,
        }
    }

    async fn leave(&mut self, index: usize) {
        self.log(format_args!("request {index} leaves"));
        match self.requests.remove(index).state {
            State::Holding(guard) if self.random.bool() => guard.release().await.unwrap(),
            dropped => drop(dropped),
        }
    }

    async fn arrive(&mut self) {
        let mut names = self.names().to_vec();
        self.random.shuffle(&mut names);
        names.truncate(self.random.choice([1, 1, 1, 2, 3]).unwrap());
        let limit = self.random.choice(LIMITS).unwrap();
        let client = self.random.choice(&self.clients).unwrap();
        let multi = limited(client.multi(&names), limit);
        let way = self.random.u8(..12);
        self.log(format_args!("{names:?} with limit {limit:?}, way {way}"));

        let state = match way {
            0 => {
                let order = format!("join {} {}", limit.unwrap_or(0), names.join(" "));
                self.mortal.ask(&order).await;
                State::InMortal
            }
            1..5 => {
                let fits = |name| fit(&[queue_of(&self.requests, name), vec![limit]].concat());
                let guard = multi.try_lock().await.unwrap();
                assert_eq!(
                    guard.is_some(),
                    names.iter().all(fits),
                    "seed {}",
                    self.seed
                );
                let Some(guard) = guard else { return };
                State::Holding(guard)
            }
            _ => State::Waiting(Waiter::spawn(async move { multi.lock().await })),
        };
        self.requests.push(Request {
            names,
            limit,
            state,
        });
    }

    async fn crash(&mut self) {
        self.log(format_args!("the mortal client is killed"));
        self.mortal.kill().await;
        self.requests
            .retain(|request| !matches!(request.state, State::InMortal));
        self.mortal = Child::start(&self.site.url(), SHORT_TTL).await;
    }

    /// Waits until the store has the model's queues, and the callers have the model's grants.
    async fn compare(&mut self) {
        for name in self.names() {
            let expected = queue_of(&self.requests, &name);
            eventually(&format!("{name} has the limits {expected:?}"), async || {
                let queue = self.site.queue(&name).await;
                let live = queue.iter().filter(|c| c.state != ClaimState::Expired);
                live.map(|claim| claim.limit).eq(expected.iter().copied())
            })
            .await;
        }
        for index in 0..self.requests.len() {
            let granted = is_granted(&self.requests[..=index]);
            let state = &mut self.requests[index].state;
            *state = match std::mem::replace(state, State::InMortal) {
                State::Waiting(waiter) if granted => State::Holding(waiter.granted().await),
                State::Waiting(waiter) => {
                    assert!(waiter.is_waiting(), "seed {}: {index} is early", self.seed);
                    State::Waiting(waiter)
                }
                State::Holding(guard) => {
                    assert!(granted, "seed {}: {index} is one too many", self.seed);
                    guard.check().unwrap();
                    State::Holding(guard)
                }
                State::InMortal => State::InMortal,
            };
        }
    }
}
