//! The embedded store's files are deleted or replaced under its clients.

use std::fs;
use std::time::Duration;

use mylock::{Client, Loss};
use mylock_testkit::{Store, on_stores};

use crate::support::child::Child;
use crate::support::{LONG_TTL, SHORT_TTL, Site, Waiter, assert_lost, request, soon, with_ttl};

on_stores!([sqlite]
    g2_g3_the_holder_is_told_and_nobody_is_granted_until_it_lets_go,
    g8_a_release_just_after_the_deletion_says_lost,
    g6_a_holder_that_never_lets_go_holds_others_up_only_for_its_ttl,
    a_detached_lock_outlives_the_wal,
    g1_a_file_that_is_put_in_place_is_not_mixed_with_the_old_wal,
    the_holder_is_told_when_the_folder_goes_and_its_neighbours_are_not_held_up,
);

const DELETIONS: [&[&str]; 5] = [
    &["", "-wal", "-shm"],
    &["-wal", "-shm"],
    &[""],
    &["-wal"],
    &["-shm"],
];

fn delete(site: &Site, suffixes: &[&str]) {
    for suffix in suffixes {
        fs::remove_file(format!("{}{suffix}", site.sqlite_path().display())).unwrap();
    }
}

async fn g2_g3_the_holder_is_told_and_nobody_is_granted_until_it_lets_go(store: Store) {
    for suffixes in DELETIONS {
        let site = Site::new(store).await;
        let (holder, early) = (site.client().await, site.client().await);
        let guard = holder.mutex("a").lock().await.unwrap();
        let waiter = site.enqueue("a", request!(early.mutex("a").lock())).await;
        delete(&site, suffixes);
        let url = site.url();
        let newcomer = Waiter::spawn(async move {
            let guard = Client::connect(&url).await?.mutex("b").lock().await?;
            Ok(guard.token())
        });

        assert_eq!(soon("it is told", guard.lost()).await, Loss::Forgotten);
        waiter.assert_keeps_waiting().await;
        assert!(newcomer.is_waiting(), "without {suffixes:?}");
        let token = guard.token();
        assert_lost(guard.release().await, Loss::Forgotten);
        let next = waiter.granted().await;
        assert!(next.token() > token && newcomer.granted().await > token);
        // All are on one file again.
        assert!(holder.mutex("a").try_lock().await.unwrap().is_none());
        assert_eq!(site.tokens("a").await, [next.token()]);
    }
}

async fn g8_a_release_just_after_the_deletion_says_lost(store: Store) {
    for suffixes in DELETIONS {
        let site = Site::new(store).await;
        let guard = site.client().await.mutex("a").lock().await.unwrap();
        delete(&site, suffixes);
        assert_lost(guard.release().await, Loss::Forgotten);
    }
}

async fn g6_a_holder_that_never_lets_go_holds_others_up_only_for_its_ttl(store: Store) {
    let site = Site::new(store).await;
    let mut holder = Child::start(&site.url(), SHORT_TTL).await;
    holder.take("lock a").await;
    let other = site.client().await;
    delete(&site, DELETIONS[0]);
    let _next = soon("it passes on", other.mutex("a").lock()).await.unwrap();
    assert!(holder.ask("check").await.starts_with("Lost"));
}

async fn a_detached_lock_outlives_the_wal(store: Store) {
    let site = Site::new(store).await;
    let mut other = Child::start(&site.url(), LONG_TTL).await;
    let lock = site.onlooker.detached("a", Duration::from_secs(600));
    let token = lock.lock().await.unwrap().token();
    delete(&site, DELETIONS[1]);
    other.take("lock b").await;
    let mut newcomer = Child::start(&site.url(), SHORT_TTL).await;
    newcomer.ask("join 1 a").await;
    assert_eq!(site.until_queue_is("a", 2).await[0].token, token);
}

async fn g1_a_file_that_is_put_in_place_is_not_mixed_with_the_old_wal(store: Store) {
    let (site, backup) = (Site::new(store).await, Site::new(store).await);
    let lock = backup.onlooker.detached("b", Duration::from_secs(600));
    let token = lock.lock().await.unwrap().token();
    backup.onlooker.close().await.unwrap();
    let guard = site.client().await.mutex("a").lock().await.unwrap();
    fs::rename(backup.sqlite_path(), site.sqlite_path()).unwrap();
    assert_eq!(soon("it is told", guard.lost()).await, Loss::Forgotten);
    drop(guard);
    assert_eq!(site.tokens("b").await, [token]);
}

async fn the_holder_is_told_when_the_folder_goes_and_its_neighbours_are_not_held_up(store: Store) {
    let site = Site::new(store).await;
    let guard = site.client().await.mutex("a").lock().await.unwrap();
    let neighbour = with_ttl(SHORT_TTL).connect(&(site.url() + "2")).await;
    neighbour.unwrap().close().await.unwrap();
    fs::remove_dir_all(site.sqlite_path().parent().unwrap()).unwrap();
    assert_eq!(soon("it is told", guard.lost()).await, Loss::Forgotten);
}
