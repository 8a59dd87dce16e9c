//! Taking a lock away.

use std::time::{Duration, Instant};

use mylock::{Claim, ClaimState, ErrorKind, Loss};
use mylock_testkit::{Direction, Store, all_servers, all_stores, eventually};

use crate::support::{
    BATCH, LONG_TTL, SHORT_TTL, Site, Waiter, assert_error, assert_lost, request, soon, with_ttl,
};

all_stores!(
    g2_a_broken_holder_is_told_before_the_next_is_granted,
    a_broken_claim_stays_until_the_trust_that_was_promised_ends,
    without_a_token_every_holder_is_broken_and_no_waiter,
    a_token_breaks_only_its_own_claim,
    a_broken_waiter_is_told_and_leaves_the_queue,
    breaking_one_name_loses_the_whole_guard,
    breaking_ends_a_minimum_hold,
    breaking_now_frees_the_lock_at_once_and_tells_the_holder_later,
);
all_servers!(
    g2_a_broken_holder_that_is_cut_off_keeps_its_time,
    g2_a_repeated_reply_still_tells_of_the_break,
);

fn tokens(claims: mylock::Result<Vec<Claim>>) -> Vec<u64> {
    claims.unwrap().iter().map(|claim| claim.token).collect()
}

fn start_break(site: &Site, name: &'static str) -> Waiter<Vec<Claim>> {
    let operator = &site.onlooker;
    Waiter::spawn(request!(operator.break_lock(name).run()))
}

async fn g2_a_broken_holder_is_told_before_the_next_is_granted(store: Store) {
    let site = Site::new(store).await;
    let (holder, next) = (
        site.client_with(with_ttl(SHORT_TTL)).await,
        site.client().await,
    );
    let guard = holder.mutex("a").lock().await.unwrap();
    let bystander = holder.mutex("b").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(next.mutex("a").lock())).await;

    let breaking = start_break(&site, "a");
    let new = waiter.granted().await;
    assert_lost(guard.check(), Loss::Broken);
    assert_eq!(guard.lost().await, Loss::Broken);
    assert_eq!(tokens(breaking.outcome().await), [guard.token()]);
    assert_lost(guard.release().await, Loss::Broken);
    assert_eq!(site.tokens("a").await, [new.token()]);
    bystander.release().await.unwrap();
}

async fn a_broken_claim_stays_until_the_trust_that_was_promised_ends(store: Store) {
    let site = Site::new(store).await;
    let holder = site.client_with(with_ttl(SHORT_TTL)).await;
    let guard = holder.mutex("a").lock().await.unwrap();
    let promised = Instant::now() + guard.trusted_for();
    start_break(&site, "a").granted().await;
    assert!(Instant::now() >= promised);
    assert_eq!(guard.trusted_for(), Duration::ZERO);
    assert!(site.queue("a").await.is_empty());
}

async fn without_a_token_every_holder_is_broken_and_no_waiter(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let first = client.rwlock("a").read().await.unwrap();
    let second = client.rwlock("a").read().await.unwrap();
    let writer = site
        .enqueue("a", request!(client.rwlock("a").write()))
        .await;
    let broken = tokens(start_break(&site, "a").outcome().await);
    assert_eq!(broken, [first.token(), second.token()]);
    writer.granted().await.release().await.unwrap();
}

async fn a_token_breaks_only_its_own_claim(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let spared = client.rwlock("a").read().await.unwrap();
    let target = client.rwlock("a").read().await.unwrap();
    let break_token = async |name, token| {
        tokens(
            soon(
                "the break ends",
                site.onlooker.break_lock(name).token(token).run(),
            )
            .await,
        )
    };
    assert!(break_token("b", target.token()).await.is_empty());
    assert!(break_token("a", u64::MAX).await.is_empty());
    assert_eq!(break_token("a", target.token()).await, [target.token()]);
    assert_lost(target.check(), Loss::Broken);
    spared.release().await.unwrap();
}

async fn a_broken_waiter_is_told_and_leaves_the_queue(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let guard = client.mutex("a").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let token = site.tokens("a").await[1];
    let broken = site.onlooker.break_lock("a").token(token).run().await;
    assert_eq!(broken.unwrap()[0].state, ClaimState::Waiting);
    assert_lost(waiter.outcome().await, Loss::Broken);
    assert_eq!(site.tokens("a").await, [guard.token()]);
}

async fn breaking_one_name_loses_the_whole_guard(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let guard = client.multi(["a", "b"]).lock().await.unwrap();
    let _breaking = start_break(&site, "b");
    assert_eq!(soon("the guard is lost", guard.lost()).await, Loss::Broken);
    drop(guard);
    site.until_queue_is("a", 0).await;
}

async fn breaking_ends_a_minimum_hold(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let take = async |name| client.mutex(name).min_hold(LONG_TTL).lock().await.unwrap();
    take("released").await.release().await.unwrap();
    let held = take("held").await;
    for breaking in ["released", "held"].map(|name| start_break(&site, name)) {
        assert_eq!(breaking.granted().await.len(), 1);
    }
    assert_lost(held.check(), Loss::Broken);
    assert!(site.onlooker.list("").await.unwrap().is_empty());
}

async fn breaking_now_frees_the_lock_at_once_and_tells_the_holder_later(store: Store) {
    let site = Site::new(store).await;
    let (holder, next) = (site.client().await, site.client().await);
    let guard = holder.mutex("a").min_hold(LONG_TTL).lock().await.unwrap();
    let waiter = site.enqueue("a", request!(next.mutex("a").lock())).await;
    let broken = soon("the break ends", site.onlooker.break_lock("a").now().run()).await;
    assert_eq!(tokens(broken), [guard.token()]);
    let new = waiter.granted().await;

    // Any reply tells it.
    let _other = holder.mutex("b").lock().await.unwrap();
    assert_lost(guard.check(), Loss::Broken);
    assert_error(guard.release().await, ErrorKind::Lost, &[]);
    assert_eq!(site.tokens("a").await, [new.token()]);
}

async fn g2_a_broken_holder_that_is_cut_off_keeps_its_time(store: Store) {
    let site = Site::new(store).await;
    let (holder, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let guard = holder.mutex("a").lock().await.unwrap();
    proxy.blackhole(Direction::ToClient);
    start_break(&site, "a").granted().await;
    assert_lost(guard.check(), Loss::Expired);
}

async fn g2_a_repeated_reply_still_tells_of_the_break(store: Store) {
    let site = Site::new(store).await;
    let (holder, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let guard = holder.mutex("a").lock().await.unwrap();
    let _breaking = start_break(&site, "a");
    eventually("the break is recorded", async || {
        site.queue("a").await[0].broken
    })
    .await;

    let trap = proxy.lose_reply_to(BATCH);
    let _other = holder.mutex("b").lock().await.unwrap();
    assert!(trap.has_caught());
    assert_lost(guard.check(), Loss::Broken);
}
