//! Readers, permits and several names at once.

use futures_util::future::join_all;
use mylock::{ErrorKind, MAX_NAMES};
use mylock_testkit::{Store, all_stores};

use crate::support::{MOMENT, Site, assert_error, request, soon};

all_stores!(
    g1_readers_share_and_keep_a_writer_out,
    g5_a_waiting_writer_is_never_passed,
    g1_a_semaphore_admits_its_limit_and_any_holder_frees_a_permit,
    g1_callers_that_disagree_on_the_limit_each_get_their_promise,
    g1_several_names_are_taken_all_or_none,
    requests_for_the_same_names_in_any_order_never_deadlock,
    a_name_given_twice_is_taken_once,
    a_thousand_names_of_the_greatest_length_are_one_request,
);

async fn g1_readers_share_and_keep_a_writer_out(store: Store) {
    let site = Site::new(store).await;
    let (a, b) = (site.client().await, site.client().await);
    let first = a.rwlock("n").read().await.unwrap();
    let second = b.rwlock("n").try_read().await.unwrap().unwrap();
    assert!(site.queue("n").await.iter().all(|c| c.limit.is_none()));
    assert!(a.rwlock("n").try_write().await.unwrap().is_none());

    let writer = site.enqueue("n", request!(b.rwlock("n").write())).await;
    second.release().await.unwrap();
    writer.assert_keeps_waiting().await;
    first.release().await.unwrap();
    let _writing = writer.granted().await;
    assert!(a.rwlock("n").try_read_for(MOMENT).await.unwrap().is_none());
}

async fn g5_a_waiting_writer_is_never_passed(store: Store) {
    let site = Site::new(store).await;
    let (a, b) = (site.client().await, site.client().await);
    let reading = a.rwlock("n").read().await.unwrap();
    let writer = site.enqueue("n", request!(b.rwlock("n").write())).await;
    assert!(a.rwlock("n").try_read().await.unwrap().is_none());
    let mut readers = Vec::new();
    for client in [&a, &b, &a] {
        readers.push(site.enqueue("n", request!(client.rwlock("n").read())).await);
    }

    reading.release().await.unwrap();
    let writing = writer.granted().await;
    assert!(readers.iter().all(|reader| reader.is_waiting()));
    writing.release().await.unwrap();
    for guard in join_all(readers.into_iter().map(|reader| reader.granted())).await {
        guard.check().unwrap();
    }
}

async fn g1_a_semaphore_admits_its_limit_and_any_holder_frees_a_permit(store: Store) {
    let site = Site::new(store).await;
    let (holders, other) = (site.client().await, site.client().await);
    for freed in 0..3 {
        let mut permits = Vec::new();
        for _ in 0..3 {
            permits.push(holders.semaphore("n", 3).acquire().await.unwrap());
        }
        let fourth = other.semaphore("n", 3).try_acquire().await;
        assert!(fourth.unwrap().is_none());
        let acquire = || request!(other.semaphore("n", 3).acquire());
        let (fourth, fifth) = (
            site.enqueue("n", acquire()).await,
            site.enqueue("n", acquire()).await,
        );

        permits.remove(freed).release().await.unwrap();
        let _permit = fourth.granted().await;
        fifth.assert_keeps_waiting().await;
    }
}

async fn g1_callers_that_disagree_on_the_limit_each_get_their_promise(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let permit = async |limit| client.semaphore("n", limit).try_acquire().await.unwrap();
    let of_five = permit(5).await.unwrap();
    assert!(permit(1).await.is_none(), "it would not be alone");
    let of_two = permit(2).await.unwrap();
    assert!(permit(5).await.is_none(), "a holder was promised two");
    assert!(client.rwlock("n").try_read().await.unwrap().is_none());

    of_two.release().await.unwrap();
    let more = [permit(5).await.unwrap(), permit(u32::MAX).await.unwrap()];
    assert!(permit(3).await.is_none());
    assert_eq!(site.queue("n").await[2].limit, Some(u32::MAX));
    drop((of_five, more));
}

async fn g1_several_names_are_taken_all_or_none(store: Store) {
    let site = Site::new(store).await;
    let (a, b) = (site.client().await, site.client().await);
    let middle = a.mutex("y").lock().await.unwrap();
    assert!(b.multi(["x", "y", "z"]).try_lock().await.unwrap().is_none());
    assert_eq!(site.onlooker.list("").await.unwrap().len(), 1);
    let timed = b.multi(["x", "y", "z"]).try_lock_for(MOMENT).await;
    assert!(timed.unwrap().is_none());
    site.until_queue_is("z", 0).await;
    assert_eq!(site.onlooker.list("").await.unwrap().len(), 1);

    let waiter = site
        .enqueue("y", request!(b.multi(["z", "y", "x"]).lock()))
        .await;
    waiter.assert_keeps_waiting().await;
    middle.release().await.unwrap();
    let all = waiter.granted().await;
    assert_eq!((all.name(), Some(all.token())), ("z", all.token_of("z")));
    assert_eq!(all.token_of("w"), None);
    assert_eq!(all.tokens().count(), 3);
    for (name, token) in all.tokens() {
        assert_eq!(site.tokens(name).await, [token]);
    }
    all.release().await.unwrap();
    assert!(site.onlooker.list("").await.unwrap().is_empty());
}

async fn requests_for_the_same_names_in_any_order_never_deadlock(store: Store) {
    let site = Site::new(store).await;
    let contend = async |seed| {
        let (client, mut random) = (site.client().await, fastrand::Rng::with_seed(seed));
        let mut names = ["a", "b", "c", "d", "e", "f"];
        for _ in 0..20 {
            random.shuffle(&mut names);
            let guard = client.multi(names[..3].to_vec()).lock().await.unwrap();
            guard.release().await.unwrap();
        }
    };
    soon("all finish", join_all((0..6).map(contend))).await;
    assert!(site.onlooker.list("").await.unwrap().is_empty());
}

async fn a_name_given_twice_is_taken_once(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.multi(["x", "y", "x"]).try_lock().await.unwrap();
    assert_eq!(guard.as_ref().unwrap().tokens().count(), 2);
    assert_eq!(site.queue("x").await.len(), 1);
}

async fn a_thousand_names_of_the_greatest_length_are_one_request(store: Store) {
    let site = Site::new(store).await;
    let (a, b) = (site.client().await, site.client().await);
    let names: Vec<_> = (0..=MAX_NAMES).map(|n| format!("{n:0512}")).collect();
    let too_many = a.multi(&names).lock().await;
    assert_error(too_many, ErrorKind::InvalidInput, &["1000"]);

    let names = &names[..1000];
    let first = a.multi(names).lock().await.unwrap();
    assert_eq!(first.tokens().count(), 1000);
    assert!(b.mutex(&names[999]).try_lock().await.unwrap().is_none());
    let reversed: Vec<_> = names.iter().rev().cloned().collect();
    let waiter = site
        .enqueue(&names[0], request!(b.multi(reversed).lock()))
        .await;
    drop(first);
    drop(waiter.granted().await);
    site.until_no_claim_is_left().await;
}
