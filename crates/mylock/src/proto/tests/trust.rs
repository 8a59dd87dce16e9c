use proptest::prelude::*;

use super::{Bench, TTL, ms, seeded};
use crate::error::{Error, Loss};
use crate::proto::Event;
use crate::proto::call::Call;

fn holding() -> Bench {
    let mut bench = Bench::default();
    bench.lock(1, "a");
    bench.exchange();
    bench.events();
    bench
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn g2_trust_counts_from_the_first_send_and_a_late_reply_revives_nothing(
        sent in 1000..2700u64,
        retry_after in prop::option::of(0..900u64),
        reply_after in 0..2500u64,
    ) {
        let mut bench = holding();
        bench.now = ms(sent);
        let mut call = bench.next_call().unwrap();
        let reply = bench.queues.apply(&call, bench.now);
        if let Some(pause) = retry_after.filter(|pause| sent + pause < 2700) {
            bench.now += ms(pause);
            bench.engine.on_failure(Error::unanswered(), None, bench.now);
            // A bare renewal goes first, and is lost too.
            bench.next_call().unwrap();
            bench.engine.on_failure(Error::unanswered(), Some(ms(0)), bench.now);
            call = bench.next_call().unwrap();
        }
        prop_assert!(matches!(&call, Call::Sync(batch) if batch.seq.is_some() && !batch.bare));
        bench.now += ms(reply_after);
        bench.engine.on_reply(reply, bench.now);
        match bench.events()[..] {
            [Event::Trusted(until, true)] => prop_assert!(bench.now < TTL - TTL / 10 && until == ms(sent) + TTL - TTL / 10),
            [Event::Ended(Loss::Expired)] => prop_assert!(bench.now >= TTL - TTL / 10),
            ref other => prop_assert!(false, "{other:?}"),
        }
    }
}

#[test]
fn g2_a_lost_lease_is_not_closed_under_its_holder_before_it_can_have_expired() {
    let mut bench = holding();
    bench.now = TTL - TTL / 10;
    assert!(bench.next_call().is_none());
    assert_eq!(bench.engine.wake_at(), Some(TTL));
    bench.engine.release(1, false, true, bench.now);
    assert!(matches!(bench.next_call(), Some(Call::Close(_))));
}

#[test]
fn a_batch_that_keeps_failing_does_not_starve_the_lease() {
    let mut bench = holding();
    bench.lock(2, "b");
    while bench.now < TTL * 4 {
        match bench.next_call() {
            Some(Call::Sync(batch)) if !batch.joins.is_empty() => {
                bench
                    .engine
                    .on_failure(Error::unanswered(), None, bench.now)
            }
            Some(call) => bench.answer(&call),
            None => bench.now += ms(10),
        }
    }
    let events = bench.events();
    assert!(
        events.len() > 8
            && events
                .iter()
                .all(|event| matches!(event, Event::Trusted(..))),
        "{events:?}"
    );
}
