//! Seeded queues of mixed limits, against a model of the rule. The names share counters, each of
//! which remembers how far one name's queue is empty: a wrong value there would hide a holder.

use std::collections::BTreeSet;

use fastrand::Rng;
use mylock_testkit::{Store, all_servers};

use super::TRY;
use super::lease::{Lease, Reply, claim, item, list, queue};
use crate::sql::session::{NOT_HELD, Session, fenced};
use crate::support::Site;

const SEEDS: std::ops::Range<u64> = 0..4;
const STEPS: usize = 120;
const LIMITS: [i64; 6] = [-1, -1, 1, 1, 2, 3];

all_servers!(g1_g5_every_procedure_and_the_view_grant_as_the_model_says);

#[derive(Debug)]
struct Claim {
    lease: usize,
    id: u64,
    name: usize,
    limit: i64,
    token: u64,
    /// Whether its lease has been told that it is held.
    told: bool,
}

/// The rule, for claims in the order in which they joined.
fn is_granted(claims: &[Claim], index: usize) -> bool {
    let ahead = claims[..=index]
        .iter()
        .filter(|other| other.name == claims[index].name);
    let place = ahead.clone().count() as i64;
    ahead
        .map(|other| other.limit)
        .all(|limit| limit == -1 || place <= limit)
}

/// Two names with one CRC32, a third that shares only their slot, and one apart.
fn names() -> [String; 4] {
    let hash = |name: &str| crc32fast::hash(name.as_bytes());
    assert_eq!(hash("plumless"), hash("buckeroo"));
    let mut others = (0..).map(|n| format!("n{n}"));
    let third = others.find(|name| hash(name) % 16384 == hash("plumless") % 16384);
    [
        "plumless".into(),
        "buckeroo".into(),
        third.unwrap(),
        "apart".into(),
    ]
}

async fn g1_g5_every_procedure_and_the_view_grant_as_the_model_says(store: Store) {
    let site = Site::new(store).await;
    for seed in SEEDS {
        let mut world = World {
            random: Rng::with_seed(seed),
            names: names(),
            leases: [Lease::open(&site).await, Lease::open(&site).await],
            onlooker: Session::open(&site).await,
            claims: Vec::new(),
            last_id: 0,
            // Short queues are often empty, and long ones mix their limits.
            crowd: if seed % 2 == 0 { 3 } else { 16 },
        };
        for step in 0..STEPS {
            println!("seed {seed}, step {step}");
            world.step().await;
            world.compare().await;
        }
        for lease in &mut world.leases {
            lease.close().await;
        }
    }
}

struct World {
    random: Rng,
    names: [String; 4],
    leases: [Lease; 2],
    onlooker: Session,
    claims: Vec<Claim>,
    last_id: u64,
    crowd: usize,
}

impl World {
    fn item(&self, known: &Claim) -> String {
        claim(known.id, &self.names[known.name], known.token, "")
    }

    /// The lease's first waiter on each name.
    fn waiters(&self, lease: usize) -> Vec<String> {
        let mut names = BTreeSet::new();
        let own = self.claims.iter().filter(|claim| claim.lease == lease);
        let first = own.filter(|claim| !claim.told && names.insert(claim.name));
        first.map(|claim| self.item(claim)).collect()
    }

    async fn step(&mut self) {
        let lease = self.random.usize(..2);
        let most = if self.random.bool() { 1 } else { 6 };
        let mut leaves = Vec::new();
        for _ in 0..self.random.usize(..=most) {
            let own = (0..self.claims.len()).filter(|&n| self.claims[n].lease == lease);
            if let Some(index) = self.random.choice(own.collect::<Vec<_>>()) {
                let left = self.claims.remove(index);
                leaves.push(self.item(&left));
            }
        }
        let mut watch = self.waiters(lease);
        watch.truncate(self.random.usize(..=most));

        let (mut joins, mut refused) = (Vec::new(), Vec::new());
        let room = if self.claims.len() < self.crowd {
            most
        } else {
            0
        };
        for _ in 0..self.random.usize(room.min(1)..=room) {
            self.last_id += 1;
            let (id, name) = (self.last_id, self.random.usize(..4));
            let limit = self.random.choice(LIMITS).unwrap();
            let tries = self.random.u8(..8) == 0;
            let more = format!(r#","limit":{limit}{}"#, if tries { TRY } else { "" });
            joins.push(item(id, &self.names[name], &more));
            self.claims.push(Claim {
                lease,
                id,
                name,
                limit,
                token: 0,
                told: false,
            });
            if tries && !is_granted(&self.claims, self.claims.len() - 1) {
                refused.push(self.claims.pop().unwrap().id);
            }
        }

        let lists = [("leave", leaves), ("join", joins)]
            .into_iter()
            .filter(|(_, items)| !items.is_empty());
        let lists: Vec<_> = lists
            .map(|(op, items)| format!(r#""{op}":{}"#, list(&items)))
            .collect();
        let ops = format!("{{{}}}", lists.join(","));
        let watch = (!watch.is_empty()).then(|| list(&watch));
        let reply = self.leases[lease].sync(&ops, watch.as_deref()).await;
        assert!(
            refused.iter().all(|&id| reply.state(id) == "busy"),
            "{ops}: {reply:?}"
        );
        for claim in self.claims.iter_mut().filter(|claim| claim.token == 0) {
            claim.token = reply.token(claim.id);
        }
        self.hear(&reply);
    }

    fn hear(&mut self, reply: &Reply) {
        for row in reply.rows.iter().filter(|row| row.state != "busy") {
            let index = self
                .claims
                .iter()
                .position(|claim| claim.id == row.id)
                .unwrap();
            assert_eq!(row.token, Some(self.claims[index].token));
            if row.state != "waiting" {
                assert_eq!(row.state, "held");
                assert!(
                    is_granted(&self.claims, index),
                    "{row:?} in {:?}",
                    self.claims
                );
                self.claims[index].told = true;
            }
        }
    }

    async fn compare(&mut self) {
        // Not always, so that a step also meets grants of which its lease has not heard.
        if self.random.bool() {
            for lease in 0..2 {
                let waiters = self.waiters(lease);
                let reply = self.leases[lease].watch(&waiters).await;
                self.hear(&reply);
            }
            for (index, claim) in self.claims.iter().enumerate() {
                assert_eq!(
                    claim.told,
                    is_granted(&self.claims, index),
                    "{index} in {:?}",
                    self.claims
                );
            }
        }
        for (number, name) in self.names.iter().enumerate() {
            let claims = self
                .claims
                .iter()
                .enumerate()
                .filter(|(_, claim)| claim.name == number);
            let state = |index| {
                if is_granted(&self.claims, index) {
                    "held"
                } else {
                    "waiting"
                }
            };
            let expected: Vec<_> = claims
                .map(|(n, claim)| (claim.token, state(n).to_owned()))
                .collect();
            assert_eq!(queue(&mut self.onlooker, name).await, expected, "{name}");
            let view = format!(
                "SELECT CONCAT(token, state) FROM mylock_locks WHERE name = '{name}' ORDER BY token"
            );
            let shown: Vec<_> = expected
                .iter()
                .map(|(token, state)| Some(format!("{token}{state}")))
                .collect();
            assert_eq!(self.onlooker.run(&view).await, shown, "{name}");

            if let Some((token, state)) = self.random.choice(expected) {
                if state == "held" {
                    self.onlooker.fence(name, token).await;
                } else {
                    self.onlooker.refuses(&fenced(name, token), NOT_HELD).await;
                }
                self.onlooker.run("ROLLBACK").await;
            }
        }
    }
}
