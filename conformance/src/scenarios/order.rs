//! G5: first come, first served.

use crate::case::Case;
use crate::client::Expect;
use crate::scenario::{EVERY_FACE, scenarios};

scenarios! {
    g5_waiters_are_granted_in_the_order_of_arrival: EVERY_FACE,
    g5_a_try_never_passes_a_waiter: EVERY_FACE,
}

async fn g5_waiters_are_granted_in_the_order_of_arrival(case: &Case) {
    let (first, second) = case.pair().await;
    let mut held = first.lock().await;
    let mut waiters = Vec::new();
    for client in [&second, &first, &first, &second, &second, &first] {
        waiters.push(case.enqueue(client).await);
    }
    while !waiters.is_empty() {
        assert!(waiters.iter().all(|waiter| waiter.is_waiting()));
        held.release().await.unwrap();
        held = waiters.remove(0).granted().await;
    }
}

async fn g5_a_try_never_passes_a_waiter(case: &Case) {
    let (first, second) = case.pair().await;
    let held = first.lock().await;
    let waiter = case.enqueue(&second).await;
    // Dropped, so that the release and the try can share a batch.
    drop(held);
    assert!(first.is_refused().await);
    waiter.granted().await;
}
