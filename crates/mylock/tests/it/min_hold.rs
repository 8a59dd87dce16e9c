//! One run per period.

use std::time::{Duration, Instant};

use mylock::{ClaimKind, ClaimState, Client, ErrorKind, Loss};
use mylock_testkit::{Store, all_servers, all_stores, eventually};

use crate::support::child::Child;
use crate::support::{
    LONG_TTL, RECOVERY, SHORT_TTL, Site, assert_error, assert_lost, on_a_thread, request, soon,
    with_ttl,
};

/// Longer than any lease may be.
const DAY: Duration = Duration::from_secs(86_400);

all_stores!(
    a_released_lock_stays_for_its_period_and_no_longer,
    the_period_outlives_the_client,
    g7_a_cancelled_waiter_keeps_no_period,
    g7_a_request_dropped_before_it_saw_its_grant_keeps_no_period,
    a_holder_keeps_its_lock_beyond_the_period,
    local_handoff_respects_the_period,
    a_hold_is_raised_for_every_name_and_never_shortened,
    g6_a_raised_hold_outlives_a_killed_holder_and_then_ends,
    g8_a_lost_lock_cannot_be_kept,
    a_hold_is_raised_after_a_local_handoff,
    a_hold_is_raised_without_async,
);
all_servers!(raising_inside_a_fenced_transaction_fails_and_is_done_after_it);

/// Waits for the lock, and asserts that `period` has passed since `start`.
async fn assert_free_only_after(client: &Client, start: Instant, period: Duration) {
    let guard = soon("the period ends", client.mutex("job").lock()).await;
    guard.unwrap().check().unwrap();
    assert!(start.elapsed() >= period, "after {:?}", start.elapsed());
}

async fn a_released_lock_stays_for_its_period_and_no_longer(store: Store) {
    let site = Site::new(store).await;
    let (first, second) = (site.client().await, site.client().await);
    let start = Instant::now();
    let guard = first.mutex("job").min_hold(SHORT_TTL).try_lock().await;
    guard.unwrap().unwrap().release().await.unwrap();
    assert_free_only_after(&second, start, SHORT_TTL).await;
}

async fn the_period_outlives_the_client(store: Store) {
    let site = Site::new(store).await;
    let (first, second) = (site.client().await, site.client().await);
    let released = first.mutex("job").min_hold(DAY).lock().await.unwrap();
    let _held = first.mutex("other").min_hold(DAY).lock().await.unwrap();
    soon("the release returns", released.release())
        .await
        .unwrap();
    assert!(first.mutex("job").try_lock().await.unwrap().is_none());
    first.close().await.unwrap();

    assert_eq!(second.sweep().await.unwrap(), 0);
    for name in ["job", "other"] {
        assert!(second.mutex(name).try_lock().await.unwrap().is_none());
        let claim = site.queue(name).await.remove(0);
        assert_eq!(
            (claim.state, claim.kind),
            (ClaimState::Held, ClaimKind::MinHold)
        );
        assert!(claim.expires_in.unwrap() > DAY - LONG_TTL);
    }
}

async fn g7_a_cancelled_waiter_keeps_no_period(store: Store) {
    let site = Site::new(store).await;
    let (first, second) = (site.client().await, site.client().await);
    let blocker = first.mutex("job").lock().await.unwrap();
    // The multi is first in the queue of "free", which is not yet a grant.
    let waiter = request!(second.multi(["job", "free"]).min_hold(DAY).lock());
    drop(site.enqueue("job", waiter).await);
    assert_eq!(
        site.until_queue_is("job", 1).await[0].token,
        blocker.token()
    );
    site.until_queue_is("free", 0).await;
}

async fn g7_a_request_dropped_before_it_saw_its_grant_keeps_no_period(store: Store) {
    let site = Site::new(store).await;
    let mutex = site.client().await.mutex("job").min_hold(DAY);
    let mut request = Box::pin(mutex.lock());
    assert!(futures_util::FutureExt::now_or_never(&mut request).is_none());
    site.until_queue_is("job", 1).await;
    drop(request);
    site.until_queue_is("job", 0).await;
}

async fn a_holder_keeps_its_lock_beyond_the_period(store: Store) {
    let site = Site::new(store).await;
    let period = Duration::from_millis(100);
    let (first, second) = (site.client().await, site.client().await);
    let guard = first.mutex("job").min_hold(period).lock().await.unwrap();
    let late = second.mutex("job").try_lock_for(5 * period).await;
    assert!(late.unwrap().is_none());
    guard.release().await.unwrap();
    site.until_queue_is("job", 0).await;
}

async fn local_handoff_respects_the_period(store: Store) {
    let site = Site::new(store).await;
    let client = site
        .client_with(with_ttl(LONG_TTL).local_handoff(true))
        .await;
    let guard = client.mutex("job").min_hold(DAY).lock().await.unwrap();
    let waiter = site
        .enqueue("job", request!(client.mutex("job").lock()))
        .await;
    guard.release().await.unwrap();
    waiter.assert_keeps_waiting().await;
}

async fn is_kept_for_a_day(site: &Site, name: &str) -> bool {
    site.queue(name).await[0].expires_in.unwrap() > DAY - LONG_TTL
}

async fn a_hold_is_raised_for_every_name_and_never_shortened(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let both = client.multi(["a", "b"]).min_hold(SHORT_TTL);
    let guard = both.lock().await.unwrap();
    guard.raise_min_hold(DAY).await.unwrap();
    guard.raise_min_hold(SHORT_TTL).await.unwrap();
    let zero = guard.raise_min_hold(Duration::ZERO).await;
    assert_error(zero, ErrorKind::InvalidInput, &["minimum hold"]);
    guard.release().await.unwrap();
    for name in ["a", "b"] {
        assert!(is_kept_for_a_day(&site, name).await);
        assert!(client.mutex(name).try_lock().await.unwrap().is_none());
    }
}

async fn g6_a_raised_hold_outlives_a_killed_holder_and_then_ends(store: Store) {
    let site = Site::new(store).await;
    let period = 2 * SHORT_TTL;
    let next = site.client().await;
    let mut holder = Child::start(&site.url(), SHORT_TTL).await;
    holder.take("lock job").await;
    let start = Instant::now();
    let raise = format!("raise {}", period.as_millis());
    assert_eq!(holder.ask(&raise).await, "ok");
    let raised = Instant::now();
    holder.kill().await;
    assert_free_only_after(&next, start, period).await;
    assert!(raised.elapsed() < period + RECOVERY);
}

async fn g8_a_lost_lock_cannot_be_kept(store: Store) {
    let site = Site::new(store).await;
    let (first, second) = (site.client().await, site.client().await);
    let broken = first.mutex("job").lock().await.unwrap();
    second.break_lock("job").now().run().await.unwrap();
    let next = second.mutex("job").lock().await.unwrap();
    // Only the server knows the first time, and the guard the second.
    assert_lost(broken.raise_min_hold(DAY).await, Loss::Broken);
    assert_lost(broken.raise_min_hold(DAY).await, Loss::Broken);
    second.close().await.unwrap();
    assert_lost(next.raise_min_hold(DAY).await, Loss::Closed);
    site.until_queue_is("job", 0).await;
}

async fn a_hold_is_raised_after_a_local_handoff(store: Store) {
    let site = Site::new(store).await;
    let client = site
        .client_with(with_ttl(LONG_TTL).local_handoff(true))
        .await;
    let first = client.mutex("job").lock().await.unwrap();
    let second = site
        .enqueue("job", request!(client.mutex("job").lock()))
        .await;
    let third = site
        .enqueue("job", request!(client.mutex("job").lock()))
        .await;
    drop(first);
    let second = second.granted().await;
    second.raise_min_hold(DAY).await.unwrap();
    let token = second.token();
    second.release().await.unwrap();
    third.assert_keeps_waiting().await;
    assert_eq!(site.tokens("job").await[0], token);
    assert!(is_kept_for_a_day(&site, "job").await);
}

async fn a_hold_is_raised_without_async(store: Store) {
    let site = Site::new(store).await;
    let client = mylock::blocking::Client::from(site.client().await);
    let work = move || client.mutex("job").run(|guard| guard.raise_min_hold(DAY));
    soon("it returns", on_a_thread(work))
        .await
        .unwrap()
        .unwrap();
    assert!(is_kept_for_a_day(&site, "job").await);
}

async fn raising_inside_a_fenced_transaction_fails_and_is_done_after_it(store: Store) {
    let site = Site::new(store).await;
    let guard = site.client().await.mutex("job").lock().await.unwrap();
    let tx = guard
        .fence(site.pool().begin().await.unwrap())
        .await
        .unwrap();
    let start = Instant::now();
    let raised = soon("it gives up", guard.raise_min_hold(DAY)).await;
    assert_error(raised, ErrorKind::Unavailable, &["fenced transaction"]);
    assert!(start.elapsed() >= Duration::from_secs(5));
    guard.check().unwrap();
    tx.commit().await.unwrap();
    eventually("it is raised", async || {
        is_kept_for_a_day(&site, "job").await
    })
    .await;
    guard.release().await.unwrap();
    assert!(is_kept_for_a_day(&site, "job").await);
}
