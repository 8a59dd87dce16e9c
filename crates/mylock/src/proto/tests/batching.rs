use proptest::prelude::*;

use super::{Bench, DONE, TTL, ms, seeded};
use crate::proto::call::Call;
use crate::proto::rule::Limit;
use crate::proto::{Event, Wait};

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn g5_whatever_has_gathered_goes_out_in_order_in_full_bounded_batches(requests in 1..1000u64, names in 1..50u64) {
        let mut bench = Bench::default();
        (1..=requests).for_each(|id| bench.lock(id, id % names));
        let batches = bench.exchange();
        let sent: Vec<_> = batches.iter().flat_map(|batch| &batch.joins).map(|join| join.id).collect();
        prop_assert_eq!(sent, (1..=requests).collect::<Vec<_>>());
        prop_assert_eq!(batches.len() as u64, requests.div_ceil(256));
    }

    #[test]
    fn a_call_carries_what_changed_and_not_what_is_held(held in 1..600u64) {
        let mut bench = Bench::default();
        (1..=held).for_each(|id| bench.lock(id, id));
        bench.exchange();
        bench.now += TTL / 3;
        bench.engine.release(held, false, DONE, bench.now);
        bench.lock(held + 1, "new");
        let batches = bench.exchange();
        prop_assert_eq!(batches.len(), 1);
        prop_assert_eq!((batches[0].seq.is_some(), batches[0].leaves.len(), batches[0].joins.len(), batches[0].watches.len()), (true, 1, 1, 0));
    }
}

#[test]
fn g8_a_flood_of_tries_on_a_held_name_is_answered_by_one_batch() {
    let mut bench = Bench::holding();
    for id in 2..10_002 {
        bench.ask(id, "a", Limit::EXCLUSIVE, Wait::Never);
    }
    assert_eq!(bench.exchange().len(), 1);
    let busy = |event: &Event| matches!(event, Event::Decided(_, Ok(None)));
    assert_eq!(bench.events().into_iter().filter(busy).count(), 10_000);
}

#[test]
fn g6_a_grant_that_a_wait_reports_before_its_join_is_answered_reaches_its_caller() {
    let mut bench = Bench::holding();
    bench.ask(2, "a", Limit::SHARED, Wait::Forever);
    bench.exchange();
    bench.engine.release(1, false, DONE, bench.now);
    bench.ask(3, "a", Limit::SHARED, Wait::Forever);
    let Some(Call::Sync(batch)) = bench.next_call() else {
        panic!("no batch");
    };
    let wait = (batch.lease, batch.watches[0].0.clone());
    let reply = bench.store.apply(&Call::Sync(batch), bench.now);
    let rows = bench.store.wait(&wait, bench.now);
    bench.engine.on_waited(&wait, &rows, bench.now);
    bench.engine.on_reply(reply, bench.now);
    let granted = |event: &Event| matches!(event, Event::Decided(_, Ok(Some(_))));
    assert_eq!(bench.events().into_iter().filter(granted).count(), 2);
}

#[test]
fn a_backlog_does_not_hold_up_a_renewal() {
    let mut bench = Bench::holding();
    (2..2000).for_each(|id| bench.lock(id, id));
    bench.now += TTL / 3;
    assert!(
        matches!(bench.next_call(), Some(Call::Sync(batch)) if batch.seq.is_some() && batch.joins.len() == 256)
    );
}

#[test]
fn a_client_with_no_claims_sends_nothing() {
    let mut bench = Bench::holding();
    bench.engine.release(1, false, DONE, bench.now);
    bench.exchange();
    while bench.now < TTL * 3 {
        assert!(bench.next_call().is_none() && bench.engine.wake_at().is_none());
        bench.now += ms(100);
    }
}

#[test]
fn a_crowded_server_slows_polls_only_until_that_wait_ends() {
    let mut bench = Bench::default();
    bench.ask(1, "a", Limit::SHARED, Wait::Forever);
    let mut polls_of_a_wait = |id, crowded| {
        bench.lock(id, "a");
        bench.exchange();
        if crowded {
            bench.engine.poll_gently();
        }
        let mut polls = 0;
        for _ in 0..3000 {
            bench.now += ms(1);
            polls += bench
                .exchange()
                .iter()
                .filter(|it| !it.watches.is_empty())
                .count();
        }
        bench.engine.release(id, false, None, bench.now);
        bench.exchange();
        polls
    };
    let usual = polls_of_a_wait(2, false);
    assert!(polls_of_a_wait(3, true) < usual);
    assert_eq!(polls_of_a_wait(4, false), usual);
}
