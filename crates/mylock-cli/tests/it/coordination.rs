//! Readers, permits, several names, periods, and runs inside runs.

use std::time::{Duration, Instant};

use mylock_testkit::{Store, all_stores, eventually, on_stores};
use nix::sys::signal::Signal::SIGKILL;

use crate::scene::Scene;

all_stores! {
    g5_readers_share_and_do_not_pass_a_waiting_writer,
    g1_a_limit_admits_that_many,
    g7_several_names_are_all_or_none,
    min_hold_gives_one_run_per_period_even_if_the_first_dies,
    a_run_inside_a_run_of_the_same_name_is_a_deadlock,
    an_acquire_inside_a_run_of_the_same_name_is_a_deadlock,
    an_acquire_of_another_name_outlives_the_run,
    siblings_under_one_run_raise_no_alarm,
}

async fn g5_readers_share_and_do_not_pass_a_waiting_writer(store: Store) {
    let scene = Scene::new(store).await;
    let _reader = scene.holder("-s job", "a").await;
    scene.ok("mylock run -n --shared job -- true").await;
    let writer = scene.start("mylock run -x job -- true");
    scene.until_claims(2).await;
    scene.sh("mylock run -n -s job -- true").await.exits(75);
    scene.pass("a");
    writer.end().await.exits(0);
}

async fn g1_a_limit_admits_that_many(store: Store) {
    let scene = Scene::new(store).await;
    let first = scene.holder("--limit 2 job", "a").await;
    let _second = scene.holder("--limit 2 job", "b").await;
    scene
        .sh("mylock run -n --limit 2 job -- true")
        .await
        .exits(75)
        .says("and 1 more");
    scene.pass("a");
    first.end().await.exits(0);
    scene.ok("mylock run -n --limit 2 job -- true").await;
}

async fn g7_several_names_are_all_or_none(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene.holder("b c", "a").await;
    scene
        .sh("mylock run -n a c -- true")
        .await
        .exits(75)
        .says("\"c\" is busy");
    assert_eq!(scene.claims().await.len(), 2);
    let first = scene
        .ok("mylock run z a z -c 'mylock check z $MYLOCK_TOKEN && echo $MYLOCK_NAME'")
        .await;
    assert_eq!(first, "z");
}

async fn min_hold_gives_one_run_per_period_even_if_the_first_dies(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .sh("mylock run --min-hold 1h short -- echo ran")
        .await
        .exits(0)
        .prints("ran\n");
    scene
        .sh("mylock run --min-hold 1h short -- echo ran")
        .await
        .exits(75)
        .prints("");

    let started = Instant::now();
    scene
        .holder("--ttl 2 --min-hold 4 killed", "a")
        .await
        .signal(SIGKILL);
    scene
        .ok("mylock run --min-hold 4 -w 1m killed -- true")
        .await;
    assert!(started.elapsed() >= Duration::from_secs(4));
    assert_eq!(scene.claims().await.last().unwrap()["state"], "held");
}

async fn a_run_inside_a_run_of_the_same_name_is_a_deadlock(store: Store) {
    let scene = Scene::new(store).await;
    let script = "mylock run --holder outer job -- mylock run other -- mylock run job -- touch ran";
    scene.sh(script).await.exits(74).says("job").says("outer");
    assert!(!scene.has("ran"));
    scene.assert_no_claims().await;
}

async fn an_acquire_inside_a_run_of_the_same_name_is_a_deadlock(store: Store) {
    let scene = Scene::new(store).await;
    let script = "mylock run --holder outer a -- mylock acquire --ttl 1h a";
    scene.sh(script).await.exits(74).says("outer").prints("");
    scene.assert_no_claims().await;
}

async fn an_acquire_of_another_name_outlives_the_run(store: Store) {
    let scene = Scene::new(store).await;
    let token = scene.ok("mylock run a -- mylock acquire --ttl 1h b").await;
    scene.ok("mylock run -n a -- true").await;
    scene.sh("mylock run -n b -- true").await.exits(75);
    scene.ok(&format!("mylock release b {token}")).await;
    scene.assert_no_claims().await;
}

async fn siblings_under_one_run_raise_no_alarm(store: Store) {
    let scene = Scene::new(store).await;
    // Long enough for the one that waits to look for a cycle.
    let sibling = "mylock run inner -- sleep 2.5";
    scene
        .sh(&format!(
            "mylock run outer -c '{sibling} & {sibling} && wait $!'"
        ))
        .await
        .exits(0)
        .quietly();
}

on_stores! { [mysql9, mariadb, sqlite]
    in_a_ring_exactly_the_youngest_waiter_fails,
}

async fn in_a_ring_exactly_the_youngest_waiter_fails(store: Store) {
    for size in [2, 3, 10] {
        ring(&Scene::new(store).await, size).await;
    }
}

async fn ring(scene: &Scene, size: usize) {
    let member = |n| {
        format!(
            "mylock run lock{n} -c 'hold {n}; mylock run lock{} -- true'",
            (n + 1) % size
        )
    };
    let mut members: Vec<_> = (0..size).map(|n| scene.start(&member(n))).collect();
    scene.until_claims(size).await;
    for n in 0..size - 1 {
        scene.pass(&n.to_string());
    }
    scene.until_claims(2 * size - 1).await;

    let mut youngest = members.pop().unwrap();
    scene.pass(&(size - 1).to_string());
    // The clock starts when the ring is closed, however long the last process took to start.
    eventually("the ring closes", async || {
        !youngest.is_running() || scene.claims().await.len() == 2 * size
    })
    .await;
    let closed = Instant::now();
    youngest.end().await.exits(74).says("lock0");
    assert!(
        closed.elapsed() < Duration::from_secs(3),
        "{:?}",
        closed.elapsed()
    );
    for member in members {
        member.end().await.exits(0).quietly();
    }
}
