//! Tests of the protocol's decisions, with no server and no sleep.

mod batching;
mod deadlock;
mod queues;
mod rule;
mod simulation;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use queues::Queues;

use super::call::{Batch, Call};
use super::rule::Limit;
use super::{Engine, Event, Name, Request, RequestId, Time, Wait};

const TTL: Duration = Duration::from_secs(3);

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
    let names = names
        .into_iter()
        .map(|name| Name::from(name.to_string()))
        .collect();
    Request {
        names,
        limit,
        owner: None,
        value: None,
        keep: None,
    }
}

/// One engine on a perfect network.
#[derive(Default)]
struct Bench {
    engine: Engine,
    queues: Queues,
    now: Time,
}

impl Bench {
    fn lock(&mut self, id: RequestId, name: impl ToString) {
        self.engine.request(
            id,
            request([name], Limit::EXCLUSIVE),
            Wait::Forever,
            self.now,
        );
    }

    fn next_call(&mut self) -> Option<Call> {
        self.engine.tick(self.now);
        self.engine.next_call(self.now)
    }

    fn answer(&mut self, call: &Call) {
        self.engine
            .on_reply(self.queues.apply(call, self.now), self.now);
    }

    /// Makes every call that is due, and returns the batches among them.
    fn exchange(&mut self) -> Vec<Arc<Batch>> {
        let mut batches = Vec::new();
        while let Some(call) = self.next_call() {
            self.answer(&call);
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
