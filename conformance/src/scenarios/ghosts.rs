//! G7: a request that is given up leaves no claim.

use std::time::{Duration, Instant};

use mylock::ClaimState;
use mylock_testkit::{Direction, PATIENCE, within};
use tokio::time::timeout;

use crate::adapter::Wait;
use crate::calls;
use crate::case::Case;
use crate::client::{Expect, MOMENT};
use crate::scenario::{CANCELLABLE, EVERY_FACE, ONE_AND_SEVERAL, scenarios};
use crate::site::LONG_TTL;

scenarios! {
    g7_a_timed_out_request_leaves_no_claim: EVERY_FACE,
    g7_a_timed_wait_behind_the_clients_own_waiter_ends_as_busy: EVERY_FACE,
    g7_a_dropped_guard_passes_the_lock_on: EVERY_FACE,
    g7_a_cancelled_waiter_leaves_the_queue: CANCELLABLE,
    g7_a_request_cancelled_at_any_moment_leaves_no_claim: EVERY_FACE,
    g7_a_request_cancelled_while_its_outcome_is_unknown_leaves_no_claim: ONE_AND_SEVERAL.on_servers(),
}

async fn g7_a_timed_out_request_leaves_no_claim(case: &Case) {
    let (first, second) = case.pair().await;
    let held = first.lock().await;
    let started = Instant::now();
    let outcome = second.ask(Wait::For(MOMENT)).outcome().await;
    assert!(outcome.unwrap().is_none());
    assert!(started.elapsed() >= MOMENT);
    case.until_queue_is(1).await;

    let longest = Wait::For(Duration::MAX);
    let patient = case.enqueue_as(&second, &second.spec(), longest).await;
    held.release().await.unwrap();
    patient.granted().await;
}

/// A client may watch only its first waiter on a name, but owes an answer to those behind it too.
async fn g7_a_timed_wait_behind_the_clients_own_waiter_ends_as_busy(case: &Case) {
    let (holder, client) = case.pair().await;
    let held = holder.lock().await;
    let patient = case.enqueue(&client).await;
    let tokens = case.tokens().await;
    let started = Instant::now();
    let timed = client.ask(Wait::For(MOMENT)).outcome();
    let outcome = within(PATIENCE, "the timed wait ends", timed).await;
    assert!(outcome.unwrap().is_none());
    assert!(started.elapsed() >= MOMENT);
    assert_eq!(case.until_queue_is(2).await, tokens);
    assert!(patient.is_waiting());

    held.release().await.unwrap();
    assert_eq!(patient.granted().await.token(), tokens[1]);
}

async fn g7_a_dropped_guard_passes_the_lock_on(case: &Case) {
    let (first, second) = case.pair().await;
    let held = first.lock().await;
    let waiter = case.enqueue(&second).await;
    let states: Vec<_> = case.queue().await.iter().map(|claim| claim.state).collect();
    assert_eq!(states, [ClaimState::Held, ClaimState::Waiting]);
    drop(held);
    drop(waiter.granted().await);
    case.until_queue_is(0).await;
}

async fn g7_a_cancelled_waiter_leaves_the_queue(case: &Case) {
    let (first, second) = case.pair().await;
    let held = first.lock().await;
    let (cancelled, last) = (case.enqueue(&second).await, case.enqueue(&second).await);
    let tokens = case.tokens().await;
    cancelled.cancel().await;
    assert_eq!(case.until_queue_is(2).await, [tokens[0], tokens[2]]);
    held.release().await.unwrap();
    last.granted().await;
}

async fn g7_a_request_cancelled_at_any_moment_leaves_no_claim(case: &Case) {
    let (fickle, steady) = case.pair().await;
    // The span runs from before the request leaves until after its grant.
    for micros in (0..16).map(|step| 1 << step) {
        let span = Duration::from_micros(micros);
        drop(timeout(span, fickle.ask(Wait::Forever).outcome()).await);
        drop(timeout(span, fickle.ask(Wait::Never).outcome()).await);
        drop(fickle.ask(Wait::Forever));
    }
    fickle.lock().await.release().await.unwrap();
    steady.lock().await.release().await.unwrap();
    case.until_queue_is(0).await;
}

async fn g7_a_request_cancelled_while_its_outcome_is_unknown_leaves_no_claim(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    let _opens_the_lease = client.take(&client.spec_of("other")).await;
    let mut trap = proxy.stall_replies_from(calls::join);
    let request = case.enqueue(&client).await;
    trap.caught().await;
    request.cancel().await;
    proxy.cut();
    proxy.resume(Direction::ToClient);
    case.until_queue_is(0).await;
}
