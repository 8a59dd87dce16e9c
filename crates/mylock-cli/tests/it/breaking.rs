//! `break`.

use mylock_testkit::{Store, all_stores, on_stores};

use crate::scene::Scene;
use crate::supervision::stubborn_holder_and_successor;

all_stores! {
    g2_break_stops_the_holder_before_the_next_starts,
    break_now_says_what_it_gives_up_and_frees_a_lock_without_expiry,
}

async fn g2_break_stops_the_holder_before_the_next_starts(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) =
        stubborn_holder_and_successor(&scene, "--ttl 5 --holder stuck job").await;
    let broken = scene.sh("mylock break job").await.exits(0).quietly();
    assert!(broken.stdout.contains("holder stuck"), "{broken:?}");
    assert!(
        scene
            .claims()
            .await
            .iter()
            .all(|claim| claim["holder"] != "stuck")
    );
    successor.end().await.exits(0).prints("");
    holder.end().await.exits(76).says("was lost");
    assert!(scene.has("got.term"), "SIGTERM comes first");
}

async fn break_now_says_what_it_gives_up_and_frees_a_lock_without_expiry(store: Store) {
    let scene = Scene::new(store).await;
    let token = scene.ok("mylock acquire --no-expiry job").await;
    scene.sh("mylock break job").await.exits(64).says("--now");
    scene.sh("mylock break --now job 1").await.exits(76);
    scene.ok(&format!("mylock check job {token}")).await;
    scene
        .sh(&format!("mylock break --now job {token}"))
        .await
        .exits(0)
        .says("G1")
        .says("G2");
    scene.assert_no_claims().await;
    scene
        .sh("mylock break job")
        .await
        .exits(0)
        .prints("")
        .says("nobody holds");
}

on_stores! { [mariadb, sqlite]
    g8_a_holder_hears_of_break_now_at_its_next_renewal_or_its_release,
}

async fn g8_a_holder_hears_of_break_now_at_its_next_renewal_or_its_release(store: Store) {
    let scene = Scene::new(store).await;
    let renewing = scene.holder("--ttl 4 a", "a").await;
    scene.ok("mylock break --now a").await;
    renewing.end().await.exits(76);
    scene
        .sh("mylock run b -- mylock break --now b")
        .await
        .exits(76);
}
