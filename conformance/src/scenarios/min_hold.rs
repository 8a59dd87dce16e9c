//! A minimum hold keeps a lock for its period, but only one that its caller was given.

use std::time::{Duration, Instant};

use mylock::{Claim, ClaimKind, ClaimState};
use mylock_testkit::eventually;
use tokio::time::sleep;

use crate::adapter::Wait;
use crate::calls;
use crate::case::Case;
use crate::client::Expect;
use crate::scenario::{MUTEX, Plan, scenarios};
use crate::site::{LONG_TTL, RECOVERY, SHORT_TTL};

/// Longer than any lease may be.
const DAY: Duration = Duration::from_secs(86_400);
const MIN_HOLD: Plan = MUTEX.needs(&["min-hold"]);

scenarios! {
    g6_a_minimum_hold_outlives_a_killed_holder_and_then_ends: MIN_HOLD,
    a_minimum_hold_counts_from_the_grant_and_then_ends: MIN_HOLD,
    a_minimum_hold_outlives_the_release_and_the_client: MIN_HOLD,
    g7_a_cancelled_waiter_keeps_no_minimum_hold: MIN_HOLD,
    g7_a_late_copy_of_a_cancelled_minimum_hold_leaves_no_lock: MIN_HOLD.on_servers(),
    g7_a_minimum_hold_that_is_cancelled_before_its_reply_is_undone: MIN_HOLD.on_servers(),
}

async fn g6_a_minimum_hold_outlives_a_killed_holder_and_then_ends(case: &Case) {
    let period = 2 * SHORT_TTL;
    let (holder, next) = tokio::join!(case.client(SHORT_TTL), case.client(LONG_TTL));
    let start = Instant::now();
    let _held = holder.take(&holder.spec().min_hold(period)).await;
    let granted = Instant::now();
    holder.kill();
    next.lock().await.check().await.unwrap();
    assert!(start.elapsed() >= period, "after {:?}", start.elapsed());
    assert!(granted.elapsed() < period + RECOVERY);
}

async fn a_minimum_hold_counts_from_the_grant_and_then_ends(case: &Case) {
    let period = Duration::from_secs(1);
    let (first, second) = case.pair().await;
    let blocker = first.lock().await;
    let spec = second.spec().min_hold(period);
    let waiter = case.enqueue_as(&second, &spec, Wait::Forever).await;
    sleep(period).await;

    let start = Instant::now();
    blocker.release().await.unwrap();
    drop(waiter.granted().await);
    first.lock().await.check().await.unwrap();
    assert!(start.elapsed() >= period, "after {:?}", start.elapsed());
}

async fn a_minimum_hold_outlives_the_release_and_the_client(case: &Case) {
    let (first, second) = case.pair().await;
    let specs = [first.spec(), first.spec_of("other")];
    let released = first.take(&specs[0].clone().min_hold(DAY)).await;
    let _held = first.take(&specs[1].clone().min_hold(DAY)).await;
    released.release().await.unwrap();
    assert!(first.is_refused().await);
    first.close().await.unwrap();

    for spec in specs {
        assert!(second.try_take(&spec).await.is_none());
        let claim = case.queue_of(&spec.names[0]).await.remove(0);
        assert_eq!(
            (claim.state, claim.kind),
            (ClaimState::Held, ClaimKind::MinHold)
        );
        assert!(claim.expires_in.unwrap() > DAY - LONG_TTL);
    }
}

async fn g7_a_cancelled_waiter_keeps_no_minimum_hold(case: &Case) {
    let (first, second) = case.pair().await;
    let blocker = first.lock().await;
    let spec = second.spec().min_hold(DAY);
    drop(case.enqueue_as(&second, &spec, Wait::Forever).await);
    assert_eq!(case.until_queue_is(1).await, [blocker.token()]);
}

async fn g7_a_late_copy_of_a_cancelled_minimum_hold_leaves_no_lock(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    let mut trap = proxy.hold(calls::keep);
    let request = client.request(&client.spec().min_hold(DAY), Wait::Forever);
    trap.caught().await;
    assert!(request.is_waiting(), "granted before its minimum hold");
    request.cancel().await;
    proxy.cut();
    case.until_queue_is(0).await;

    assert!(!trap.deliver().await.is_empty());
    assert!(case.queue().await.is_empty());
    assert!(!client.is_refused().await);
}

async fn g7_a_minimum_hold_that_is_cancelled_before_its_reply_is_undone(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    proxy.stall_replies_from(calls::keep);
    let request = client.request(&client.spec().min_hold(DAY), Wait::Forever);
    let is_kept = |claim: &Claim| claim.expires_in > Some(LONG_TTL);
    eventually("the hold is set", async || {
        case.queue().await.iter().any(is_kept)
    })
    .await;
    request.cancel().await;
    proxy.heal();
    case.until_queue_is(0).await;
}
