//! `acquire`, `renew`, `release`, `check` and `sweep`.

use mylock_testkit::{Store, all_stores, eventually, on_stores};

use crate::scene::Scene;

all_stores! {
    g8_a_detached_lock_outlives_its_process_and_only_its_token_releases_it,
    release_by_holder_needs_the_same_label,
    renew_sets_the_expiry_and_sweep_clears_what_has_expired,
}

async fn g8_a_detached_lock_outlives_its_process_and_only_its_token_releases_it(store: Store) {
    let scene = Scene::new(store).await;
    let token = scene.ok("mylock acquire --ttl 1h job").await;
    let other = scene.ok("mylock acquire --no-expiry other").await;
    scene
        .sh("mylock acquire -n --ttl 1h job")
        .await
        .exits(75)
        .prints("");
    scene.sh("mylock run -w 0.1 job -- true").await.exits(75);
    for verb in ["check", "renew", "release"] {
        scene
            .sh(&format!("mylock {verb} job {other}"))
            .await
            .exits(76);
        scene
            .sh(&format!("mylock {verb} job {token}"))
            .await
            .exits(0)
            .prints("")
            .quietly();
    }
    for verb in ["check", "renew", "release"] {
        scene
            .sh(&format!("mylock {verb} job {token}"))
            .await
            .exits(76);
    }
    scene
        .ok("mylock run lease -c 'mylock release lease $MYLOCK_TOKEN; [ $? = 76 ]'")
        .await;
}

async fn release_by_holder_needs_the_same_label(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .ok("mylock acquire --no-expiry --holder deploy job")
        .await;
    let waiter = scene.start("mylock acquire --ttl 1h job");
    scene.until_claims(2).await;
    scene
        .sh("mylock release job --holder Deploy")
        .await
        .exits(76);
    scene.ok("mylock release job --holder deploy").await;
    scene
        .ok(&format!(
            "mylock check job {}",
            waiter.end().await.exits(0).stdout
        ))
        .await;
}

async fn renew_sets_the_expiry_and_sweep_clears_what_has_expired(store: Store) {
    let scene = Scene::new(store).await;
    let token = scene.ok("mylock acquire --ttl 1h job").await;
    assert_eq!(scene.ok("mylock sweep").await, "0");
    scene.ok(&format!("mylock renew job {token} --ttl 1")).await;
    eventually("it expires", async || {
        scene.claims().await[0]["state"] == "expired"
    })
    .await;
    assert_eq!(scene.ok("mylock sweep").await, "1");
    scene.assert_no_claims().await;
}

on_stores! { [sqlite]
    g7_a_lock_whose_token_cannot_be_printed_is_released,
}

async fn g7_a_lock_whose_token_cannot_be_printed_is_released(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .sh("mylock acquire --no-expiry job >/dev/full")
        .await
        .exits(71)
        .says("stdout");
    scene.assert_no_claims().await;
}
