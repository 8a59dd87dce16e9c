use std::sync::Arc;

use proptest::prelude::*;

use super::{Bench, TTL, ms, request, seeded};
use crate::error::Error;
use crate::proto::call::Call;
use crate::proto::rule::Limit;
use crate::proto::{Event, Wait};

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn g5_whatever_has_gathered_goes_out_in_order_in_full_bounded_batches(requests in 1..1000u64, names in 1..50u64) {
        let mut bench = Bench::default();
        (1..=requests).for_each(|id| bench.lock(id, id % names));
        let batches = bench.exchange();
        let sent: Vec<_> = batches.iter().flat_map(|batch| &batch.joins).map(|join| join.claim.request()).collect();
        prop_assert_eq!(sent, (1..=requests).collect::<Vec<_>>());
        prop_assert_eq!(batches.len() as u64, requests.div_ceil(256));
    }

    #[test]
    fn a_call_carries_what_changed_and_not_what_is_held(held in 1..600u64) {
        let mut bench = Bench::default();
        (1..=held).for_each(|id| bench.lock(id, id));
        bench.exchange();
        bench.now += TTL / 3;
        bench.engine.release(held, false, true, bench.now);
        bench.lock(held + 1, "new");
        let batches = bench.exchange();
        prop_assert_eq!(batches.len(), 1);
        prop_assert_eq!((batches[0].seq.is_some(), batches[0].leaves.len(), batches[0].joins.len(), batches[0].watches.len()), (true, 1, 1, 0));
    }

    #[test]
    fn g7_after_an_unknown_outcome_the_same_batch_is_sent_again(later in 1..20u64, was_applied: bool) {
        let mut bench = Bench::default();
        bench.lock(1, "held");
        bench.exchange();
        bench.lock(2, "a");
        let first = bench.next_call().unwrap();
        if was_applied {
            bench.queues.apply(&first, bench.now);
        }
        bench.engine.on_failure(Error::unanswered(), None, bench.now);
        (3..3 + later).for_each(|id| bench.lock(id, "a"));
        let batches = bench.exchange();
        prop_assert!(matches!(first, Call::Sync(first) if Arc::ptr_eq(&first, &batches[0])));
        prop_assert_eq!(bench.queues.claims.len() as u64, 2 + later);
    }
}

#[test]
fn g8_a_flood_of_tries_on_a_held_name_is_answered_by_one_batch() {
    let mut bench = Bench::default();
    bench.lock(1, "a");
    bench.exchange();
    bench.events();
    for id in 2..10_002 {
        bench
            .engine
            .request(id, request(["a"], Limit::EXCLUSIVE), Wait::Never, bench.now);
    }
    assert_eq!(bench.exchange().len(), 1);
    let busy = |event: &Event| matches!(event, Event::Decided(_, Ok(None)));
    assert_eq!(bench.events().into_iter().filter(busy).count(), 10_000);
}

#[test]
fn a_backlog_does_not_hold_up_a_renewal() {
    let mut bench = Bench::default();
    bench.lock(1, "held");
    bench.exchange();
    (2..2000).for_each(|id| bench.lock(id, id));
    bench.now += TTL / 3;
    assert!(
        matches!(bench.next_call(), Some(Call::Sync(batch)) if batch.seq.is_some() && batch.joins.len() == 256)
    );
}

#[test]
fn a_client_with_no_claims_sends_nothing() {
    let mut bench = Bench::default();
    bench.lock(1, "a");
    bench.exchange();
    bench.engine.release(1, false, true, bench.now);
    bench.exchange();
    while bench.now < TTL * 3 {
        assert!(bench.next_call().is_none() && bench.engine.wake_at().is_none());
        bench.now += ms(100);
    }
}
