//! Locks that outlive their process.

use std::time::Duration;

use mylock::{ClaimKind, Client, ErrorKind};
use mylock_testkit::{Store, all_servers, all_stores, eventually};

use crate::sql::session::Session;
use crate::support::{LONG_TTL, Site, Waiter, assert_error, request, soon};

all_stores! {
    a_lock_outlives_its_client_and_any_client_with_the_token_ends_it,
    g6_an_expired_lock_passes_on_by_itself_and_never_revives,
    g8_a_wrong_token_or_holder_releases_nothing,
    g5_a_waiter_takes_its_turn_and_leaves_no_claim_if_it_gives_up,
    a_broken_lock_cannot_be_renewed,
    bad_input_is_refused,
}
all_servers! {
    tokens_work_across_the_library_and_sql,
    g7_a_lost_reply_leaves_one_lock_and_an_honest_answer,
    g7_a_lock_whose_reply_is_lost_in_an_outage_is_owned_up_to_and_taken_back,
}

const INSTANT: Duration = Duration::from_millis(1);
const DAY: Duration = Duration::from_secs(86_400);

async fn time_left(site: &Site, name: &str) -> Option<Duration> {
    site.queue(name).await[0].expires_in
}

async fn a_lock_outlives_its_client_and_any_client_with_the_token_ends_it(store: Store) {
    let site = Site::new(store).await;
    let other = site.client().await;
    for ttl in [Some(DAY), None] {
        let client = site.client().await;
        let token = client.detached("a", ttl).lock().await.unwrap().token();
        client.close().await.unwrap();
        assert_eq!(other.sweep().await.unwrap(), 0);
        assert!(other.mutex("a").try_lock().await.unwrap().is_none());
        assert_eq!(site.queue("a").await[0].kind, ClaimKind::Detached);

        let lock = other.detached_lock("a", token);
        lock.check().await.unwrap();
        lock.renew_for(LONG_TTL).await.unwrap();
        assert!(time_left(&site, "a").await.unwrap() <= LONG_TTL);
        lock.renew().await.unwrap();
        let hours = |left: Duration| left.as_secs().div_ceil(3600);
        assert_eq!(time_left(&site, "a").await.map(hours), ttl.map(hours));
        lock.release().await.unwrap();
        assert!(site.queue("a").await.is_empty());
    }
}

async fn g6_an_expired_lock_passes_on_by_itself_and_never_revives(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let old = client.detached("a", DAY).lock().await.unwrap();
    old.renew_for(INSTANT).await.unwrap();
    eventually("it has expired", async || old.check().await.is_err()).await;
    assert_error(old.renew().await, ErrorKind::Lost, &[]);

    let brief = client.detached("a", Duration::from_millis(500));
    let brief = brief.try_lock().await.unwrap().unwrap();
    let new = soon("it passes on", client.detached("a", DAY).lock())
        .await
        .unwrap();
    assert!(old.token() < brief.token() && brief.token() < new.token());
    assert_error(brief.release().await, ErrorKind::Lost, &[]);
    new.check().await.unwrap();
}

async fn g8_a_wrong_token_or_holder_releases_nothing(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(Client::builder().holder("me")).await;
    let ended = client.detached("a", DAY).lock().await.unwrap();
    ended.clone().release().await.unwrap();
    let a = client.detached("a", DAY).lock().await.unwrap();
    let b = client.detached("b", DAY).lock().await.unwrap();
    let guard = client.mutex("c").lock().await.unwrap();
    let wrong = [ended.token(), b.token(), 0, u64::MAX].map(|token| ("a", token));
    for (name, token) in wrong.into_iter().chain([("c", guard.token())]) {
        let lock = client.detached_lock(name, token);
        assert_error(lock.check().await, ErrorKind::Lost, &[]);
        assert_error(lock.renew_for(INSTANT).await, ErrorKind::Lost, &[]);
        assert_error(lock.release().await, ErrorKind::Lost, &[name]);
    }
    for (name, holder) in [("a", "ME"), ("a", "me "), ("c", "me"), ("free", "me")] {
        assert_error(
            client.release_by_holder(name, holder).await,
            ErrorKind::Lost,
            &[],
        );
    }
    a.check().await.unwrap();
    guard.release().await.unwrap();
    client.release_by_holder("a", "me").await.unwrap();
    assert_error(a.check().await, ErrorKind::Lost, &[]);
    b.check().await.unwrap();
}

async fn g5_a_waiter_takes_its_turn_and_leaves_no_claim_if_it_gives_up(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    let impatient = client.detached("a", None);
    assert!(impatient.try_lock().await.unwrap().is_none());
    assert!(
        impatient
            .try_lock_for(50 * INSTANT)
            .await
            .unwrap()
            .is_none()
    );
    drop(
        site.enqueue("a", request!(client.detached("a", None).lock()))
            .await,
    );
    site.until_queue_is("a", 1).await;

    let first = site
        .enqueue("a", request!(client.detached("a", None).lock()))
        .await;
    let second = site.enqueue("a", request!(client.mutex("a").lock())).await;
    guard.release().await.unwrap();
    let lock = first.granted().await;
    second.assert_keeps_waiting().await;
    lock.release().await.unwrap();
    drop(second.granted().await);
}

async fn a_broken_lock_cannot_be_renewed(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let lock = client.detached("a", DAY).lock().await.unwrap();
    let breaking = Waiter::spawn(request!(client.break_lock("a").run()));
    eventually("the break is recorded", async || {
        site.queue("a").await[0].broken
    })
    .await;
    assert_error(lock.renew().await, ErrorKind::Lost, &[]);
    assert!(client.mutex("a").try_lock().await.unwrap().is_none());
    assert_error(lock.release().await, ErrorKind::Lost, &[]);
    assert_eq!(breaking.granted().await.len(), 1);
}

async fn bad_input_is_refused(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let lock = client.detached("held", DAY).lock().await.unwrap();
    for ttl in [Duration::ZERO, INSTANT / 2, 3651 * DAY, Duration::MAX] {
        assert_error(
            client.detached("a", ttl).lock().await,
            ErrorKind::InvalidInput,
            &["TTL"],
        );
        assert_error(lock.renew_for(ttl).await, ErrorKind::InvalidInput, &["TTL"]);
    }
    for name in [String::new(), "x".repeat(513)] {
        let taken = client.detached(&name, DAY).lock().await;
        assert_error(taken, ErrorKind::InvalidInput, &["name"]);
        let released = client.detached_lock(name, 1).release().await;
        assert_error(released, ErrorKind::InvalidInput, &["name"]);
    }
    assert_eq!(client.list("").await.unwrap().len(), 1);
}

async fn tokens_work_across_the_library_and_sql(store: Store) {
    let site = Site::new(store).await;
    let (client, mut sql) = (site.client().await, Session::open(&site).await);
    let token = client.detached("a", DAY).lock().await.unwrap().token();
    sql.run(&format!("CALL mylock_renew('a', {token}, -1)"))
        .await;
    assert_eq!(time_left(&site, "a").await, None);
    assert!(sql.release("a", token).await);
    let lock = client.detached_lock("a", sql.acquire("a").await.unwrap());
    lock.renew().await.unwrap();
    lock.release().await.unwrap();
}

async fn g7_a_lost_reply_leaves_one_lock_and_an_honest_answer(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(Client::builder()).await;
    let traps = ["\"detach\"", "'renew'", "'release'"].map(|action| proxy.lose_reply_to(action));
    let lock = client.detached("a", None).lock().await.unwrap();
    assert_eq!(site.tokens("a").await, [lock.token()]);
    lock.renew_for(DAY).await.unwrap();
    lock.release().await.unwrap();
    assert!(traps.iter().all(|trap| trap.has_caught()));
    client.close().await.unwrap();
    assert_eq!(site.number("SELECT COUNT(*) FROM mylock_lease").await, 0);
}

async fn g7_a_lock_whose_reply_is_lost_in_an_outage_is_owned_up_to_and_taken_back(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(Client::builder()).await;
    let (mut trap, taker) = (proxy.hold("\"detach\""), client.detached("a", None));
    let taking = Waiter::spawn(async move { taker.try_lock().await });
    trap.caught().await;
    proxy.refuse();
    trap.deliver().await;
    let words = ["may have been taken", "mylock show"];
    assert_error(taking.outcome().await, ErrorKind::Unavailable, &words);
    assert_eq!(site.queue("a").await[0].kind, ClaimKind::Detached);
    proxy.heal();
    site.until_no_claim_is_left().await;
}
