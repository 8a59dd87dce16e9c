use std::time::Duration;

use proptest::prelude::*;

use super::{Bench, DONE, TTL, ms, seeded};
use crate::error::{Error, Loss};
use crate::proto::Event;
use crate::proto::call::{Call, Reply, Synced};

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn g2_trust_counts_from_the_first_send_and_a_late_reply_revives_nothing(
        sent in 1000..2700u64,
        retry_after in prop::option::of(0..900u64),
        reply_after in 0..2500u64,
    ) {
        let mut bench = Bench::holding();
        bench.now = ms(sent);
        let mut call = bench.next_call().unwrap();
        let reply = bench.store.apply(&call, bench.now);
        if let Some(pause) = retry_after.filter(|pause| sent + pause < 2700) {
            bench.now += ms(pause);
            bench.engine.on_failure(Error::unanswered(), None, bench.now);
            // A bare renewal goes first, and its reply gives no trust.
            bench.next_call().unwrap();
            bench.engine.on_reply(Reply::Synced(Synced::default()), bench.now);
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
    let mut bench = Bench::holding();
    bench.now = TTL - TTL / 10;
    assert!(bench.next_call().is_none());
    assert_eq!(bench.engine.wake_at(), Some(TTL));
    bench.engine.release(1, false, DONE, bench.now);
    assert!(matches!(bench.next_call(), Some(Call::Close(_))));
}

/// A holder whose join always fails, after `failing`. Each failure costs a login, and the first
/// login for a renewal fails too, after `logging_in`.
fn keeps_its_lock(failing: Duration, logging_in: Duration) -> bool {
    let mut bench = Bench::holding();
    bench.lock(2, "b");
    let (mut can_log_in, mut tries) = (false, 0);
    while tries < 100 {
        let outcome = match bench.next_call() {
            Some(Call::Sync(batch)) if !batch.bare => {
                (can_log_in, tries) = (false, tries + 1);
                Err(failing)
            }
            Some(call) if can_log_in => Ok(bench.store.apply(&call, bench.now)),
            Some(_) => {
                can_log_in = true;
                Err(logging_in)
            }
            None => return false,
        };
        match outcome {
            Ok(reply) => bench.engine.on_reply(reply, bench.now),
            Err(after) => {
                bench.now += after;
                (bench.engine).on_failure(Error::unanswered(), Some(ms(0)), bench.now);
            }
        }
        if (bench.events().iter()).any(|event| matches!(event, Event::Ended(_))) {
            return false;
        }
    }
    true
}

#[test]
fn a_bare_renewal_keeps_its_turn_until_it_is_answered() {
    assert!(keeps_its_lock(ms(100), ms(10)));
}

#[test]
fn a_bare_renewal_starts_early_enough_for_a_slow_login() {
    assert!(keeps_its_lock(TTL / 4, TTL / 2));
}
