//! Tests of the protocol's decisions, against a store in memory, with no sleep.

mod batching;
mod deadlock;
mod rule;
mod simulation;
mod store;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use store::Store;

use super::call::{Batch, Call};
use super::rule::Limit;
use super::{Ending, Engine, Event, Request, RequestId, Time, Verdict, Wait};

const TTL: Duration = Duration::from_secs(3);
const DONE: Option<Verdict> = Some((Ending::Ok, None));

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn request(names: impl IntoIterator<Item = impl ToString>, limit: Limit) -> Request {
    let names = names.into_iter().map(|it| it.to_string().into()).collect();
    Request {
        names,
        limit,
        owner: None,
        value: None,
        keep: None,
        records: false,
    }
}

/// One engine on a perfect network.
#[derive(Default)]
struct Bench {
    engine: Engine,
    store: Store,
    now: Time,
}

impl Bench {
    /// It holds `a`, by request 1.
    fn holding() -> Self {
        let mut bench = Self::default();
        bench.lock(1, "a");
        bench.exchange();
        bench.events();
        bench
    }

    fn ask(&mut self, id: RequestId, name: impl ToString, limit: Limit, wait: Wait) {
        let request = request([name], limit);
        self.engine.request(id, request, wait, self.now);
    }

    fn lock(&mut self, id: RequestId, name: impl ToString) {
        self.ask(id, name, Limit::EXCLUSIVE, Wait::Forever);
    }

    fn next_call(&mut self) -> Option<Call> {
        self.engine.tick(self.now);
        self.engine.next_call(self.now)
    }

    /// Makes every call that is due, and returns the batches among them.
    fn exchange(&mut self) -> Vec<Arc<Batch>> {
        let mut batches = Vec::new();
        while let Some(call) = self.next_call() {
            let reply = self.store.apply(&call, self.now);
            self.engine.on_reply(reply, self.now);
            if let Call::Sync(batch) = call {
                batches.push(batch);
            }
        }
        batches
    }

    fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.engine.pop_event()).collect()
    }
}
