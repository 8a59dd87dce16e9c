//! `run` when nothing goes wrong, and its ways of waiting.

use std::time::{Duration, Instant};

use mylock_testkit::{Server, Store, all_stores, both_vendors, eventually, on_stores};
use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGTERM};

use crate::scene::Scene;

all_stores! {
    the_command_runs_under_the_lock_and_leaves_nothing,
    g8_a_busy_lock_is_75_and_names_its_holder,
    g7_a_signal_ends_the_wait_and_leaves_no_claim,
}

async fn the_command_runs_under_the_lock_and_leaves_nothing(store: Store) {
    let scene = Scene::new(store).await;
    let script =
        r#"mylock run job -c 'mylock check "$MYLOCK_NAME" "$MYLOCK_TOKEN" && echo "$MYLOCK_NAME"'"#;
    scene.sh(script).await.exits(0).prints("job\n").quietly();
    scene.assert_no_claims().await;
}

async fn g8_a_busy_lock_is_75_and_names_its_holder(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene.holder("--holder nightly job", "a").await;
    scene
        .sh("mylock run -n job -- touch ran")
        .await
        .exits(75)
        .says("\"job\" is busy, held by nightly");
    scene
        .sh("mylock run -w 0 -E 9 job -- touch ran")
        .await
        .exits(9);
    scene
        .sh("mylock run -n -E 0 job -- touch ran")
        .await
        .exits(0)
        .quietly();
    let started = Instant::now();
    scene
        .sh("mylock run -w 700ms job -- touch ran")
        .await
        .exits(75);
    assert!(started.elapsed() >= Duration::from_millis(700));
    assert!(!scene.has("ran"));
    assert_eq!(scene.claims().await.len(), 1);
}

async fn g7_a_signal_ends_the_wait_and_leaves_no_claim(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene.holder("job", "a").await;
    for (script, signal) in [
        ("exec mylock run job -- touch ran", SIGINT),
        ("exec mylock run -w 1h other job -- touch ran", SIGTERM),
        ("exec mylock acquire --ttl 1h job", SIGHUP),
    ] {
        let waiter = scene.start(script);
        eventually("it waits", async || scene.claims().await.len() > 1).await;
        waiter.signal(signal);
        waiter
            .end()
            .await
            .exits(128 + signal as i32)
            .prints("")
            .quietly();
        assert_eq!(scene.claims().await.len(), 1);
    }
    assert!(!scene.has("ran"));
}

both_vendors! {
    g1_g3_a_hundred_processes_take_turns_within_stock_connections,
}

async fn g1_g3_a_hundred_processes_take_turns_within_stock_connections(store: Store) {
    let _alone = crate::crowd::ONE_CROWD.lock().await;
    let server = Server::start(store).await;
    assert_eq!(server.number("SELECT @@max_connections").await, 151);
    let scene = Scene::on(server.database().await).await;
    scene.write("count", "0\n");
    let increment = "mylock run job -c 'n=$(cat count); sleep 0.01; echo $((n + 1)) >count; echo $MYLOCK_TOKEN >>tokens'";
    let processes: Vec<_> = (0..100).map(|_| scene.start(increment)).collect();
    for process in processes {
        process.end().await.exits(0).quietly();
    }
    assert_eq!(scene.read("count").await, "100");
    let tokens: Vec<u64> = scene
        .read("tokens")
        .await
        .lines()
        .map(|token| token.parse().unwrap())
        .collect();
    assert!(
        tokens.is_sorted_by(|earlier, later| earlier < later),
        "{tokens:?}"
    );
}

on_stores! { [mariadb]
    an_unreachable_database_is_retried_only_with_a_wait,
    g8_a_wait_that_ends_in_an_outage_is_69_and_a_longer_one_rides_it_out,
    an_outage_after_the_command_has_finished_keeps_its_exit_code,
}

async fn an_unreachable_database_is_retried_only_with_a_wait(store: Store) {
    let scene = Scene::new(store).await;
    let proxy = scene.db.proxy();
    let run = format!("mylock --url '{}' run", scene.db.url_via(&proxy));
    proxy.refuse();
    for flags in ["", "-n -E 0", "-w 0.5"] {
        scene
            .sh(&format!("{run} {flags} job -- touch ran"))
            .await
            .exits(69)
            .hides(scene.db.password());
    }
    assert!(!scene.has("ran"));

    let patient = scene.start(&format!("{run} -v -w 1m job -- echo ran"));
    eventually("an attempt has failed", async || {
        !patient.stderr().is_empty()
    })
    .await;
    proxy.heal();
    patient.end().await.exits(0).prints("ran\n");
}

async fn g8_a_wait_that_ends_in_an_outage_is_69_and_a_longer_one_rides_it_out(store: Store) {
    let scene = Scene::new(store).await;
    let proxy = scene.db.proxy();
    let run = format!("exec mylock --url '{}' run", scene.db.url_via(&proxy));
    let _holder = scene.holder("job", "a").await;
    let [patient, signalled] =
        [(); 2].map(|()| scene.start(&format!("{run} --ttl 5 job -- echo ran")));
    scene.until_claims(3).await;
    let hasty = scene.start(&format!("{run} --ttl 5 -w 5 job -- echo ran"));
    scene.until_claims(4).await;
    proxy.refuse();
    signalled.signal(SIGTERM);
    signalled.end().await.exits(143);
    hasty.end().await.exits(69).prints("");
    proxy.heal();
    scene.pass("a");
    patient.end().await.exits(0).prints("ran\n");
}

async fn an_outage_after_the_command_has_finished_keeps_its_exit_code(store: Store) {
    let scene = Scene::new(store).await;
    let proxy = scene.db.proxy();
    let holder = scene
        .holder(
            &format!("--url '{}' --ttl 6 job", scene.db.url_via(&proxy)),
            "a",
        )
        .await;
    proxy.refuse();
    scene.pass("a");
    holder
        .end()
        .await
        .exits(0)
        .says("not confirmed the release");
}

on_stores! { [sqlite]
    the_exit_code_is_the_commands,
    arguments_reach_the_command_as_they_are,
    local_is_one_file_in_the_state_folder_and_never_a_fallback,
    verbose_speaks_on_stderr_from_either_side_of_the_subcommand,
}

async fn the_exit_code_is_the_commands(store: Store) {
    let scene = Scene::new(store).await;
    scene.write("not-executable", "");
    for (command, code) in [
        ("-c 'exit 3'", 3),
        ("-c 'kill -KILL $$'", 137),
        ("-c 'kill -INT $$'", 130),
        ("-c 'kill -40 $$'", 168),
        ("-- ./not-executable", 126),
        ("-- ./missing", 127),
    ] {
        scene
            .sh(&format!("exec mylock run job {command}"))
            .await
            .exits(code);
        scene.assert_no_claims().await;
    }
}

async fn arguments_reach_the_command_as_they_are(store: Store) {
    let scene = Scene::new(store).await;
    let script =
        r#"mylock run job -- printf '%s|' -n -- 'a b' '$HOME' "$(printf '\377')" | tr '\377' X"#;
    assert_eq!(scene.ok(script).await, "-n|--|a b|$HOME|X|");
}

async fn local_is_one_file_in_the_state_folder_and_never_a_fallback(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .sh("mylock run --local job -- mylock --local check job 1")
        .await
        .exits(76);
    assert!(scene.has(".local/state/mylock/locks.db"));
    scene
        .ok("XDG_STATE_HOME=$PWD/'odd ?%#' mylock run --local job -- true")
        .await;
    assert!(scene.has("odd ?%#/mylock/locks.db"));
    scene
        .sh("MYLOCK_URL= mylock run job -- true")
        .await
        .exits(64)
        .says("MYLOCK_URL");
}

async fn verbose_speaks_on_stderr_from_either_side_of_the_subcommand(store: Store) {
    let scene = Scene::new(store).await;
    for script in [
        "mylock -v run job -- echo hi",
        "mylock run job --verbose -- echo hi",
    ] {
        scene
            .sh(script)
            .await
            .exits(0)
            .prints("hi\n")
            .says("granted")
            .says("started the command");
    }
}

both_vendors!(g8_a_run_closes_its_lease_with_its_release_even_if_that_reply_is_lost);

async fn g8_a_run_closes_its_lease_with_its_release_even_if_that_reply_is_lost(store: Store) {
    let scene = Scene::new(store).await;
    let proxy = scene.db.proxy();
    let url = scene.db.url_via(&proxy);
    let leases = "SELECT COUNT(*) FROM mylock_lease";
    for flags in ["", "--no-history"] {
        let run = format!("mylock run --url '{url}' {flags} job -- true");
        scene.sh(&run).await.exits(0).quietly();
        let calls = proxy.take_requests();
        let writes = ["mylock_open", "mylock_sync", "mylock_close"]
            .map(|name| calls.iter().filter(|it| it.sql.contains(name)).count());
        assert_eq!(writes, [1, 2, 0], "{calls:#?}");
        assert_eq!(scene.db.number(leases).await, 0);

        let trap = proxy.lose_reply_to("\"leave\"");
        scene.sh(&run).await.exits(0);
        assert!(trap.has_caught());
        assert_eq!(scene.db.number(leases).await, 0);
        proxy.take_requests();
    }
}
