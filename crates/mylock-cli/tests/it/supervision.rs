//! The command's process group never outlasts the lock, and otherwise lives as without `mylock`.

use std::fs;

use mylock_testkit::{Direction, Store, both_vendors, eventually, on_stores};
use nix::sys::signal::Signal::*;
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;

use crate::scene::{Process, Scene, children_of, status_of, until_state};

/// A holder whose command resists, and a waiter that prints whatever is left of it when granted.
pub async fn stubborn_holder_and_successor(scene: &Scene, arguments: &str) -> (Process, Process) {
    let holder = scene.start(&format!("exec mylock run {arguments} -- stubborn"));
    scene.read("family.pid").await;
    assert_eq!(scene.ok("survivors").await.lines().count(), 3);
    (holder, scene.start("exec mylock run job -- survivors"))
}

pub fn watchdog_of(mylock: &Process) -> Pid {
    let is_watchdog =
        |id: &Pid| fs::read(format!("/proc/{id}/comm")).unwrap() == b"lock-watchdog\n";
    children_of(mylock.id)
        .into_iter()
        .find(is_watchdog)
        .unwrap()
}

both_vendors! {
    g2_a_holder_that_is_cut_off_is_dead_before_the_next_starts,
}

async fn g2_a_holder_that_is_cut_off_is_dead_before_the_next_starts(store: Store) {
    let scene = Scene::new(store).await;
    let proxy = scene.db.proxy();
    let arguments = format!(
        "--url '{}' --ttl 4 --grace 1h job",
        scene.db.url_via(&proxy)
    );
    let (holder, successor) = stubborn_holder_and_successor(&scene, &arguments).await;
    proxy.blackhole(Direction::Both);
    successor.end().await.exits(0).prints("");
    holder.end().await.exits(76).says("was lost");
    assert!(scene.has("got.term"), "SIGTERM comes first");
}

on_stores! { [mariadb]
    g2_the_command_dies_when_mylock_is_killed,
    g2_the_command_dies_when_mylock_is_stopped,
    g2_the_command_dies_when_the_watchdog_is_stopped_too,
    g2_the_command_dies_when_the_watchdog_is_killed_too,
    g2_an_inner_runs_command_dies_with_the_outer_lock,
    g2_a_grant_that_ran_out_unnoticed_does_not_start_the_command,
    a_command_outlives_many_ttls_and_the_runtimes_idle_threads,
}

async fn g2_the_command_dies_when_mylock_is_killed(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = stubborn_holder_and_successor(&scene, "--ttl 4 job").await;
    killpg(holder.id, SIGKILL).unwrap();
    successor.end().await.exits(0).prints("");
}

async fn g2_the_command_dies_when_mylock_is_stopped(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = stubborn_holder_and_successor(&scene, "--ttl 4 job").await;
    killpg(holder.id, SIGSTOP).unwrap();
    successor.end().await.exits(0).prints("");
    assert!(scene.has("got.term"), "SIGTERM comes first");
    holder.signal(SIGCONT);
    holder.end().await.exits(76);
}

async fn g2_the_command_dies_when_the_watchdog_is_stopped_too(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = stubborn_holder_and_successor(&scene, "--ttl 4 job").await;
    kill(watchdog_of(&holder), SIGSTOP).unwrap();
    holder.signal(SIGSTOP);
    successor.end().await.exits(0).prints("");
    holder.signal(SIGCONT);
    holder.end().await.exits(76);
}

async fn g2_the_command_dies_when_the_watchdog_is_killed_too(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = stubborn_holder_and_successor(&scene, "--ttl 4 job").await;
    let watchdog = watchdog_of(&holder);
    // Stopped first, so that neither can act on the other's death.
    holder.signal(SIGSTOP);
    until_state(holder.id, "T").await;
    kill(watchdog, SIGKILL).unwrap();
    holder.signal(SIGKILL);
    successor.end().await.exits(0).prints("");
}

async fn g2_an_inner_runs_command_dies_with_the_outer_lock(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) =
        stubborn_holder_and_successor(&scene, "--ttl 4 job -- mylock run inner").await;
    holder.signal(SIGSTOP);
    successor.end().await.exits(0).prints("");
}

async fn g2_a_grant_that_ran_out_unnoticed_does_not_start_the_command(store: Store) {
    let scene = Scene::new(store).await;
    let _first = scene.holder("job", "first").await;
    let frozen = scene.start("exec mylock run --ttl 3 job -c '[ -e second.go ]'");
    scene.until_claims(2).await;
    frozen.signal(SIGSTOP);
    scene.pass("first");
    let _second = scene.holder("job", "second").await;
    frozen.signal(SIGCONT);
    scene.until_claims(2).await;
    scene.pass("second");
    frozen.end().await.exits(0);
}

async fn a_command_outlives_many_ttls_and_the_runtimes_idle_threads(store: Store) {
    let scene = Scene::new(store).await;
    // A host name makes tokio start a thread, which ends after ten idle seconds.
    let url = scene.db.url().replace("127.0.0.1", "localhost");
    let script =
        format!("mylock run --url {url} --ttl 4 job -c 'sleep 13; mylock check job $MYLOCK_TOKEN'");
    scene.sh(&script).await.exits(0).quietly();
}

on_stores! { [sqlite]
    g1_children_that_outlive_the_command_are_gone_before_the_release,
    a_daemon_that_leaves_the_group_runs_on_without_the_lock,
    max_hold_stops_the_command_with_term_then_kill,
    signals_are_passed_on_and_the_lock_is_held_until_the_command_exits,
    the_command_inherits_signals_and_descriptors_as_without_mylock,
    a_waiter_under_nohup_outlasts_a_hangup,
    pipes_and_a_closed_stdout_behave_as_without_mylock,
    as_pid_1_it_reaps_orphans_and_passes_signals_on,
}

async fn g1_children_that_outlive_the_command_are_gone_before_the_release(store: Store) {
    let scene = Scene::new(store).await;
    let holder = scene.start("mylock run --grace 1 job -c 'stubborn & hold main; exit 3'");
    scene.read("family.pid").await;
    let successor = scene.start("mylock run job -- survivors");
    scene.until_claims(2).await;
    scene.pass("main");
    successor.end().await.exits(0).prints("");
    holder.end().await.exits(3).quietly();
    assert!(scene.has("got.term"));
}

async fn a_daemon_that_leaves_the_group_runs_on_without_the_lock(store: Store) {
    let scene = Scene::new(store).await;
    let start = "setsid timeout 60 hold daemon & until [ -e daemon.pid ]; do sleep 0.05; done";
    scene.ok(&format!("mylock run job -c '{start}'")).await;
    scene.assert_no_claims().await;
    let daemon = scene.reached("daemon").await;
    until_state(daemon, "RS").await;
    scene.pass("daemon");
    until_state(daemon, "ZX").await;
}

async fn max_hold_stops_the_command_with_term_then_kill(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .sh("mylock run --max-hold 1h job -c 'exit 3'")
        .await
        .exits(3);
    scene
        .sh("mylock run --max-hold 0.2 job -- sleep 600")
        .await
        .exits(124)
        .says("--max-hold");
    scene
        .sh("mylock run --max-hold 2 --grace 1 job -- stubborn")
        .await
        .exits(124);
    assert!(scene.has("got.term"));
    assert_eq!(scene.ok("survivors").await, "");
    scene.assert_no_claims().await;
}

async fn signals_are_passed_on_and_the_lock_is_held_until_the_command_exits(store: Store) {
    let scene = Scene::new(store).await;
    scene.write(
        "listen",
        "for name in TERM INT HUP QUIT USR1 USR2; do trap \"echo >SIG$name\" $name; done
         echo $$ >a.pid
         until [ -e a.go ]; do sleep 0.05; done",
    );
    let holder = scene.start("ulimit -c 0; exec mylock run job -- sh listen");
    scene.reached("a").await;
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2] {
        holder.signal(signal);
        scene.read(signal.as_str()).await;
    }
    scene.sh("mylock run -n job -- true").await.exits(75);
    scene.pass("a");
    holder.end().await.exits(0);
}

async fn the_command_inherits_signals_and_descriptors_as_without_mylock(store: Store) {
    let scene = Scene::new(store).await;
    for setting in [
        "",
        "--ignore-signal=HUP,PIPE,CHLD,INT,TTOU",
        "--block-signal=TERM,ALRM",
    ] {
        for probe in [
            "grep -E '^Sig(Blk|Ign)' /proc/self/status",
            "ls /proc/self/fd 7</dev/null",
        ] {
            let plain = scene.ok(&format!("env {setting} {probe}")).await;
            assert_eq!(
                scene
                    .ok(&format!("env {setting} mylock run job -- {probe}"))
                    .await,
                plain
            );
        }
    }
}

async fn a_waiter_under_nohup_outlasts_a_hangup(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene.holder("job", "a").await;
    let waiter = scene.start("exec nohup mylock run job -- echo ran");
    scene.until_claims(2).await;
    waiter.signal(SIGHUP);
    scene.pass("a");
    waiter.end().await.exits(0).prints("ran\n");
}

async fn pipes_and_a_closed_stdout_behave_as_without_mylock(store: Store) {
    let scene = Scene::new(store).await;
    assert_eq!(scene.ok("echo text | mylock run job -- cat").await, "text");
    scene
        .sh("{ mylock run job -- yes; echo $? >&2; } | head -1")
        .await
        .prints("y\n")
        .says("141");
    scene
        .sh("mylock run job -- env echo text >&-")
        .await
        .exits(1)
        .says("write error");
    // The reader sees the end of its input while the command is still running.
    scene
        .ok("mylock run job -c 'exec >&-; hold a' | { cat; touch a.go; }")
        .await;
}

async fn as_pid_1_it_reaps_orphans_and_passes_signals_on(store: Store) {
    let scene = Scene::new(store).await;
    // The command's orphans go to the supervisor. Any other process's go to PID 1.
    scene.write(
        "script",
        "(hold parent; hold stranger &) &
         exec mylock run job -c '(hold orphan &); exec hold main'",
    );
    let container = scene.start("exec unshare --map-root-user --pid --fork sh script");
    scene.reached("orphan").await;
    scene.reached("main").await;
    let init = children_of(container.id)[0];
    assert!(
        fs::read_to_string(format!("/proc/{init}/status"))
            .unwrap()
            .contains(&format!("NSpid:\t{init}\t1\n"))
    );
    scene.pass("parent");
    scene.reached("stranger").await;
    scene.pass("stranger");
    eventually("only the watchdog is left", async || {
        children_of(init).len() == 1
    })
    .await;
    let supervisor = children_of(children_of(init)[0])[0];
    assert_eq!(
        children_of(supervisor).len(),
        2,
        "the command and the orphan"
    );
    scene.pass("orphan");
    eventually("the orphan is reaped", async || {
        children_of(supervisor).len() == 1
    })
    .await;
    kill(init, SIGTERM).unwrap();
    container.end().await.exits(143);
    assert_eq!(status_of(init), None);
    scene.assert_no_claims().await;
}
