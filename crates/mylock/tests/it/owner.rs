//! Re-entry, and deadlocks.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mylock::{Client, ErrorKind, Guard, Owner};
use mylock_testkit::{Store, all_stores};
use tokio::time::sleep;

use crate::support::child::Child;
use crate::support::{LONG_TTL, Site, Waiter, assert_error, soon, with_ttl};

/// A deadlock is reported within this time.
const DETECTION: Duration = Duration::from_secs(3);

all_stores!(
    an_owner_reenters_and_holds_until_its_last_guard_goes,
    two_owners_of_one_client_exclude_each_other,
    writing_while_the_same_owner_reads_is_an_error,
    in_a_ring_of_processes_only_the_youngest_waiter_fails,
    a_cycle_through_a_reader_is_found_and_named,
    a_cycle_through_a_full_semaphore_is_found,
    a_semaphore_with_a_holder_that_can_finish_is_no_deadlock,
    a_long_chain_without_a_cycle_raises_no_alarm,
    waiting_for_an_ancestors_lock_is_a_deadlock,
    siblings_may_wait_for_each_other,
    detaching_what_the_owner_holds_is_a_deadlock,
    a_detached_lock_is_no_longer_its_owners,
);

async fn owner_holding(client: &Client, name: &str) -> (Owner, Guard) {
    let mut owner = client.owner();
    let guard = owner.mutex(name).lock().await.unwrap();
    (owner, guard)
}

async fn wait_for(site: &Site, mut owner: Owner, name: &str) -> Waiter<Guard> {
    let wanted = name.to_owned();
    let request = async move { owner.mutex(wanted).lock().await };
    site.enqueue(name, request).await
}

async fn an_owner_reenters_and_holds_until_its_last_guard_goes(store: Store) {
    let site = Site::new(store).await;
    let (mut owner, outer) = owner_holding(&site.client().await, "a").await;
    let inner = owner.mutex("a").try_lock().await.unwrap().unwrap();
    let with_another = owner.multi(["a", "b"]).lock().await.unwrap();
    let token = outer.token();
    assert_eq!((inner.token(), with_another.token()), (token, token));

    outer.release().await.unwrap();
    with_another.release().await.unwrap();
    inner.check().unwrap();
    assert_eq!(site.tokens("a").await, [token]);
    assert!(site.queue("b").await.is_empty());
    inner.release().await.unwrap();
    assert!(site.queue("a").await.is_empty());
    assert!(owner.mutex("a").lock().await.unwrap().token() > token);
}

async fn two_owners_of_one_client_exclude_each_other(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let (owner, _guard) = owner_holding(&client, "a").await;
    assert!(
        client
            .owner()
            .mutex("a")
            .try_lock()
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(site.queue("a").await[0].owner.as_deref(), Some(owner.id()));
}

async fn writing_while_the_same_owner_reads_is_an_error(store: Store) {
    let site = Site::new(store).await;
    let mut owner = site.client().await.owner();
    let reading = owner.rwlock("a").read().await.unwrap();
    let upgrade = soon("the write is refused", owner.rwlock("a").write()).await;
    assert_error(upgrade, ErrorKind::Deadlock, &["\"a\""]);
    assert_eq!(site.tokens("a").await, [reading.token()]);
}

async fn in_a_ring_of_processes_only_the_youngest_waiter_fails(store: Store) {
    let site = Site::new(store).await;
    let ring = async |size: usize| {
        let name = |place: usize| format!("ring{size}/{}", place % size);
        let mut members = Vec::new();
        for place in 0..size {
            let mut member = Child::start(&site.url(), LONG_TTL).await;
            member.take(&format!("own {}", name(place))).await;
            members.push(member);
        }
        for (place, member) in members.iter_mut().enumerate() {
            member.send(&format!("own {}", name(place + 1))).await;
            site.until_queue_is(&name(place + 1), 2).await;
        }
        let closed = Instant::now();
        let mut youngest = members.pop().unwrap();
        let error = youngest.answer().await;
        assert!(closed.elapsed() < DETECTION, "{:?}", closed.elapsed());
        assert!(error.starts_with("Deadlock"), "{error}");
        assert!(
            (0..size).all(|place| error.contains(&name(place))),
            "{error}"
        );

        assert_eq!(youngest.ask("release").await, "ok");
        for member in members.iter_mut().rev() {
            let answer = member.answer().await;
            assert!(answer.parse::<u64>().is_ok(), "{answer}");
            assert_eq!(member.ask("release").await, "ok");
        }
    };
    join_all([2, 3, 10].map(ring)).await;
}

async fn a_cycle_through_a_reader_is_found_and_named(store: Store) {
    let site = Site::new(store).await;
    let ann = site.client_with(with_ttl(LONG_TTL).holder("ann")).await;
    let bob = site.client_with(with_ttl(LONG_TTL).holder("bob")).await;
    let mut reader = ann.owner();
    let _reading = reader.rwlock("catalog").read().await.unwrap();
    let (writer, ledger) = owner_holding(&bob, "ledger").await;
    let older = wait_for(&site, reader, "ledger").await;
    let younger = wait_for(&site, writer, "catalog").await;

    let words = ["catalog", "ledger", "ann", "bob"];
    assert_error(younger.outcome().await, ErrorKind::Deadlock, &words);
    site.until_queue_is("catalog", 1).await;
    drop(ledger);
    drop(older.granted().await);
}

/// Two owners hold the permits, and the first waits for the lock of a third, who wants a permit.
struct FullSemaphore {
    first: Waiter<Guard>,
    second: Owner,
    permits: Vec<Guard>,
    third: Owner,
    lock: Guard,
}

impl FullSemaphore {
    async fn new(site: &Site) -> Self {
        let client = site.client().await;
        let (mut first, mut second) = (client.owner(), client.owner());
        let permits = vec![
            first.semaphore("pool", 2).acquire().await.unwrap(),
            second.semaphore("pool", 2).acquire().await.unwrap(),
        ];
        let (third, lock) = owner_holding(&site.client().await, "lock").await;
        Self {
            first: wait_for(site, first, "lock").await,
            second,
            permits,
            third,
            lock,
        }
    }
}

async fn wait_for_permit(site: &Site, mut owner: Owner) -> Waiter<Guard> {
    let request = async move { owner.semaphore("pool", 2).acquire().await };
    site.enqueue("pool", request).await
}

async fn a_cycle_through_a_full_semaphore_is_found(store: Store) {
    let site = Site::new(store).await;
    let scene = FullSemaphore::new(&site).await;
    let second = wait_for(&site, scene.second, "lock").await;
    let third = wait_for_permit(&site, scene.third).await;
    assert_error(
        third.outcome().await,
        ErrorKind::Deadlock,
        &["pool", "lock"],
    );
    drop(scene.lock);
    drop(scene.first.granted().await);
    drop(second.granted().await);
}

async fn a_semaphore_with_a_holder_that_can_finish_is_no_deadlock(store: Store) {
    let site = Site::new(store).await;
    let mut scene = FullSemaphore::new(&site).await;
    let third = wait_for_permit(&site, scene.third).await;
    sleep(DETECTION).await;
    drop(scene.permits.pop());
    drop(third.granted().await);
    drop(scene.lock);
    drop(scene.first.granted().await);
}

async fn a_long_chain_without_a_cycle_raises_no_alarm(store: Store) {
    let site = Site::new(store).await;
    let clients = [site.client().await, site.client().await];
    let (_head, mut ahead) = owner_holding(&clients[0], "0").await;
    let mut links = Vec::new();
    for link in 1..20 {
        let (owner, guard) = owner_holding(&clients[link % 2], &link.to_string()).await;
        links.push((wait_for(&site, owner, &(link - 1).to_string()).await, guard));
    }
    sleep(DETECTION).await;
    for (waiter, guard) in links {
        ahead.release().await.unwrap();
        drop(waiter.granted().await);
        ahead = guard;
    }
}

async fn waiting_for_an_ancestors_lock_is_a_deadlock(store: Store) {
    let site = Site::new(store).await;
    let (parent, _guard) = owner_holding(&site.client().await, "a").await;
    let other = site.client().await;
    let child = other.owner_within(parent.id()).unwrap();
    let mut grandchild = other.owner_within(child.id()).unwrap();
    let nested = soon("the deadlock is found", grandchild.mutex("a").lock()).await;
    assert_error(nested, ErrorKind::Deadlock, &["\"a\""]);
}

async fn siblings_may_wait_for_each_other(store: Store) {
    let site = Site::new(store).await;
    let (parent, _guard) = owner_holding(&site.client().await, "outer").await;
    let other = site.client().await;
    let mut elder = other.owner_within(parent.id()).unwrap();
    let guard = elder.mutex("inner").lock().await.unwrap();
    let younger = wait_for(&site, other.owner_within(parent.id()).unwrap(), "inner").await;
    sleep(DETECTION).await;
    drop(guard);
    drop(younger.granted().await);
}

async fn detaching_what_the_owner_holds_is_a_deadlock(store: Store) {
    let site = Site::new(store).await;
    let (mut owner, guard) = owner_holding(&site.client().await, "a").await;
    let detached = owner.detached("a", LONG_TTL);
    assert!(detached.try_lock().await.unwrap().is_none());
    let waited = soon("the deadlock is found", detached.lock()).await;
    assert_error(waited, ErrorKind::Deadlock, &["\"a\""]);
    assert_eq!(site.until_queue_is("a", 1).await[0].token, guard.token());
    assert_eq!(
        owner.mutex("a").lock().await.unwrap().token(),
        guard.token()
    );
}

async fn a_detached_lock_is_no_longer_its_owners(store: Store) {
    let site = Site::new(store).await;
    let (mut owner, _guard) = owner_holding(&site.client().await, "a").await;
    let detached = owner.detached("b", LONG_TTL).lock().await.unwrap();
    assert_eq!(site.queue("b").await[0].owner, None);
    // Anyone with the token may release it, so this is neither re-entry nor a deadlock.
    let waiter = wait_for(&site, owner, "b").await;
    sleep(DETECTION).await;
    assert!(waiter.is_waiting());
    detached.release().await.unwrap();
    drop(waiter.granted().await);
}
