//! Which processes outside the command's group end with the lock, and which are left alone.

use mylock_testkit::{Direction, Store, all_stores, both_vendors, eventually, on_stores};
use nix::sys::signal::Signal::*;
use nix::sys::signal::{kill, killpg};
use nix::unistd::{Pid, geteuid};

use crate::scene::{Process, Scene, children_of, until_state};
use crate::supervision::watchdog_of;

const KINDS: [&str; 7] = [
    "timeout",
    "session",
    "orphan",
    "job",
    "stopped",
    "nested",
    "namespace",
];

/// Starts a daemon, and waits until it has left the group.
const DAEMON: &str = "resist daemon setsid & until [ -s daemon.pid ]; do sleep 0.05; done";

/// A holder whose command scatters, and a waiter that prints whatever is left of it when granted.
async fn scattered(scene: &Scene, arguments: &str) -> (Process, Process) {
    let holder = scene.start(&format!(
        "ulimit -c 0; exec mylock run {arguments} job -- scatter"
    ));
    scene.reached("scatter").await;
    (holder, scene.start("exec mylock run job -- alive"))
}

async fn assert_nothing_was_left(successor: Process) {
    successor.end().await.exits(0).prints("");
}

fn assert_sigterm_came_first(scene: &Scene) {
    for kind in KINDS {
        assert!(scene.has(&format!("{kind}.term")), "{kind}");
    }
}

fn supervisor_of(mylock: &Process) -> Pid {
    children_of(watchdog_of(mylock))[0]
}

async fn stop(id: Pid) {
    kill(id, SIGSTOP).unwrap();
    until_state(id, "T").await;
}

/// Also ends the daemon.
async fn assert_daemon_was_spared(scene: &Scene) {
    assert_eq!(scene.ok("mylock run job -- alive").await, "daemon");
    assert!(!scene.has("daemon.term"));
    let daemon = scene.reached("daemon").await;
    until_state(daemon, "RS").await;
    killpg(daemon, SIGKILL).unwrap();
    scene.ok("flock daemon.alive rm -f ./*.pid ./*.go").await;
}

all_stores! {
    g2_every_descendant_ends_on_break,
}

async fn g2_every_descendant_ends_on_break(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--ttl 6").await;
    scene.until_claims(3).await;
    let token = scene.ok("mylock show job --json").await;
    let token = &serde_json::from_str::<serde_json::Value>(&token).unwrap()[0]["token"];
    scene.ok(&format!("mylock break job {token}")).await;
    assert_nothing_was_left(successor).await;
    holder.end().await.exits(76).says("command was stopped");
    assert_sigterm_came_first(&scene);
}

both_vendors! {
    g2_every_descendant_ends_when_the_holder_is_cut_off,
}

async fn g2_every_descendant_ends_when_the_holder_is_cut_off(store: Store) {
    let scene = Scene::new(store).await;
    let proxy = scene.db.proxy();
    let arguments = format!("--url '{}' --ttl 6", scene.db.url_via(&proxy));
    let (holder, successor) = scattered(&scene, &arguments).await;
    proxy.blackhole(Direction::Both);
    assert_nothing_was_left(successor).await;
    holder.end().await.exits(76).says("was lost");
    assert_sigterm_came_first(&scene);
}

on_stores! { [mariadb]
    g1_every_descendant_ends_after_each_signal_that_is_passed_on,
    g1_every_descendant_ends_when_a_signal_from_elsewhere_ends_the_command,
    g1_every_descendant_ends_at_max_hold,
    g2_every_descendant_ends_when_mylock_is_killed,
    g2_every_descendant_ends_when_mylock_is_killed_by_its_command_line,
    g2_every_descendant_ends_when_mylock_is_stopped,
    g2_every_descendant_ends_when_watchdog_and_supervisor_are_stopped_too,
    g2_every_descendant_ends_when_the_watchdog_or_the_supervisor_is_killed,
    g2_every_descendant_ends_when_mylock_is_killed_with_one_of_those,
    g2_the_group_ends_and_the_lock_runs_out_when_both_of_those_are_killed,
    g2_a_descendant_that_keeps_forking_is_caught,
    leave_daemons_spares_them_however_the_command_is_stopped,
    g1_the_lock_is_kept_for_a_process_that_may_not_be_signalled,
    a_process_that_may_not_be_signalled_is_named_when_the_lock_cannot_be_kept,
}

async fn g1_every_descendant_ends_after_each_signal_that_is_passed_on(store: Store) {
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2] {
        let scene = Scene::new(store).await;
        let (holder, successor) = scattered(&scene, "--grace 0.2").await;
        holder.signal(signal);
        assert_nothing_was_left(successor).await;
        holder.end().await.exits(128 + signal as i32);
    }
}

async fn g1_every_descendant_ends_when_a_signal_from_elsewhere_ends_the_command(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--grace 2").await;
    kill(scene.reached("scatter").await, SIGKILL).unwrap();
    assert_nothing_was_left(successor).await;
    holder.end().await.exits(137);
    assert_sigterm_came_first(&scene);
    assert_eq!(scene.read("session.term").await, "TERM", "only once");
}

async fn g1_every_descendant_ends_at_max_hold(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--max-hold 6 --grace 2").await;
    assert_nothing_was_left(successor).await;
    holder.end().await.exits(124);
    assert_sigterm_came_first(&scene);
}

async fn g2_every_descendant_ends_when_mylock_is_killed(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--ttl 4").await;
    killpg(holder.id, SIGKILL).unwrap();
    assert_nothing_was_left(successor).await;
}

async fn g2_every_descendant_ends_when_mylock_is_killed_by_its_command_line(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--ttl 4").await;
    // What `pkill -9 -f mylock` would find, with none of them able to act in between.
    let matches = |id: &Pid| {
        let line = std::fs::read_to_string(format!("/proc/{id}/cmdline"));
        line.unwrap().contains("mylock")
    };
    let watchdog = watchdog_of(&holder);
    let all = [vec![holder.id, watchdog], children_of(watchdog)].concat();
    let found: Vec<_> = all.into_iter().filter(matches).collect();
    for id in &found {
        stop(*id).await;
    }
    for id in found.into_iter().rev() {
        kill(id, SIGKILL).unwrap();
    }
    assert_nothing_was_left(successor).await;
}

async fn g2_every_descendant_ends_when_mylock_is_stopped(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--ttl 6").await;
    holder.signal(SIGSTOP);
    assert_nothing_was_left(successor).await;
    assert_sigterm_came_first(&scene);
    holder.signal(SIGCONT);
    holder.end().await.exits(76);
}

async fn g2_every_descendant_ends_when_watchdog_and_supervisor_are_stopped_too(store: Store) {
    let scene = Scene::new(store).await;
    let (holder, successor) = scattered(&scene, "--ttl 6").await;
    let watchdog = watchdog_of(&holder);
    for id in [vec![holder.id, watchdog], children_of(watchdog)].concat() {
        stop(id).await;
    }
    assert_nothing_was_left(successor).await;
    holder.signal(SIGCONT);
    holder.end().await.exits(76);
}

async fn g2_every_descendant_ends_when_the_watchdog_or_the_supervisor_is_killed(store: Store) {
    for victim in [watchdog_of, supervisor_of] {
        let scene = Scene::new(store).await;
        let (holder, successor) = scattered(&scene, "").await;
        kill(victim(&holder), SIGKILL).unwrap();
        assert_nothing_was_left(successor).await;
        holder
            .end()
            .await
            .exits(76)
            .says("process died, so the command was stopped");
    }
}

async fn g2_every_descendant_ends_when_mylock_is_killed_with_one_of_those(store: Store) {
    for victim in [watchdog_of, supervisor_of] {
        let scene = Scene::new(store).await;
        let (holder, successor) = scattered(&scene, "--ttl 4").await;
        stop(holder.id).await;
        kill(victim(&holder), SIGKILL).unwrap();
        holder.signal(SIGKILL);
        assert_nothing_was_left(successor).await;
    }
}

async fn g2_the_group_ends_and_the_lock_runs_out_when_both_of_those_are_killed(store: Store) {
    let scene = Scene::new(store).await;
    let holder = scene.start("exec mylock run job -- resist member");
    scene.reached("member").await;
    let (watchdog, supervisor) = (watchdog_of(&holder), supervisor_of(&holder));
    // In this order, none can continue another or act on its death.
    for id in [holder.id, watchdog, supervisor] {
        stop(id).await;
    }
    kill(supervisor, SIGKILL).unwrap();
    kill(watchdog, SIGKILL).unwrap();
    scene.ok("flock member.alive true").await;
    holder.signal(SIGCONT);
    holder.end().await.exits(76).says("may still be running");
    scene.sh("mylock run -n job -- true").await.exits(75);
}

async fn g2_a_descendant_that_keeps_forking_is_caught(store: Store) {
    for signal in [SIGTERM, SIGKILL] {
        let scene = Scene::new(store).await;
        let holder = scene.start(
            "exec mylock run --ttl 4 --grace 0 job -c \
             'exec 9>hop.alive; flock 9; hop; hop; exec hold main'",
        );
        scene.reached("main").await;
        holder.signal(signal);
        assert_nothing_was_left(scene.start("exec mylock run job -- alive")).await;
    }
}

async fn leave_daemons_spares_them_however_the_command_is_stopped(store: Store) {
    let scene = Scene::new(store).await;
    let start = |flags| {
        scene.start(&format!(
            "exec mylock run --leave-daemons --ttl 4 --grace 0.2 {flags} job -c \
             '{DAEMON}; resist member & wait'"
        ))
    };
    for signal in [SIGTERM, SIGKILL, SIGSTOP] {
        let holder = start("");
        scene.reached("member").await;
        holder.signal(signal);
        assert_daemon_was_spared(&scene).await;
    }
    for victim in [watchdog_of, supervisor_of] {
        let holder = start("");
        scene.reached("member").await;
        kill(victim(&holder), SIGKILL).unwrap();
        holder.end().await.exits(76);
        assert_daemon_was_spared(&scene).await;
    }
    let holder = start("");
    scene.reached("member").await;
    scene.ok("mylock break job").await;
    holder.end().await.exits(76);
    assert_daemon_was_spared(&scene).await;

    start("--max-hold 3").end().await.exits(124);
    assert_daemon_was_spared(&scene).await;
}

/// Runs a program as root, which for anyone else takes a user namespace with a range of ids.
fn as_root() -> &'static str {
    if geteuid().is_root() {
        ""
    } else {
        "unshare --map-root-user --map-auto"
    }
}

/// A holder that may not signal other users' processes, as is so for all but root. `{other}` in
/// `script` is such a process, which runs until `other.go` exists.
async fn holder_with_other_user(scene: &Scene, flags: &str, script: &str) -> Process {
    scene.write(
        "other",
        "echo $$ >other.pid; until [ -e other.go ] || [ ! -e other ]; do sleep 0.05; done",
    );
    let holder = scene.start(&format!(
        "chmod 777 .; chmod 644 other; exec {} setpriv --bounding-set -kill --inh-caps -kill \
         mylock run {flags} job -c '{}'",
        as_root(),
        script.replace("{other}", "setpriv --reuid 1 sh other"),
    ));
    scene.reached("other").await;
    holder
}

async fn until_named(scene: &Scene, holder: &Process, consequence: &str) {
    let other = scene.reached("other").await;
    let message = format!("process {other} (sh): not permitted to signal it; {consequence}");
    eventually(&message, async || holder.stderr().contains(&message)).await;
}

async fn g1_the_lock_is_kept_for_a_process_that_may_not_be_signalled(store: Store) {
    for (flags, script, signal, code) in [
        ("", "setsid {other} & wait", Some(SIGTERM), 143),
        ("", "exec {other}", Some(SIGTERM), 0),
        ("--max-hold 2", "setsid {other} & wait", None, 124),
        (
            "",
            "{other} & until [ -e other.pid ]; do sleep 0.05; done",
            None,
            0,
        ),
    ] {
        let scene = Scene::new(store).await;
        let flags = format!("--ttl 4 --grace 0.2 {flags}");
        let holder = holder_with_other_user(&scene, &flags, script).await;
        if let Some(signal) = signal {
            holder.signal(signal);
        }
        until_named(&scene, &holder, "keeping the lock").await;
        // Longer than the TTL.
        scene.sh("mylock run -w 4.5 job -- true").await.exits(75);
        scene.pass("other");
        holder.end().await.exits(code);
        scene.assert_no_claims().await;
    }
}

async fn a_process_that_may_not_be_signalled_is_named_when_the_lock_cannot_be_kept(store: Store) {
    let script = "resist own setsid & setsid {other} & wait";
    let scene = Scene::new(store).await;
    let holder = holder_with_other_user(&scene, "--ttl 4", script).await;
    scene.reached("own").await;
    holder.signal(SIGKILL);
    until_named(&scene, &holder, "the lock cannot be kept").await;
    assert_eq!(scene.ok("mylock run job -- alive").await, "");

    let scene = Scene::new(store).await;
    let holder = holder_with_other_user(&scene, "--ttl 4", script).await;
    scene.reached("own").await;
    scene.ok("mylock break job").await;
    assert_eq!(scene.ok("alive").await, "");
    until_named(&scene, &holder, "the lock cannot be kept").await;
    holder.end().await.exits(76).says("may still be running");
}

on_stores! { [sqlite]
    g1_a_job_under_timeout_does_not_run_beside_the_next_holder,
    a_daemon_survives_a_command_that_ends_by_itself,
    g1_a_daemon_survives_a_signal_only_if_the_command_exits_0,
    g1_a_command_that_exits_0_at_max_hold_leaves_no_daemon,
    a_child_from_before_exec_and_its_orphans_are_left_alone,
    as_pid_1_it_ends_the_descendants_and_no_other_orphan,
    g1_a_descendant_that_proc_hides_ends_too,
}

async fn g1_a_job_under_timeout_does_not_run_beside_the_next_holder(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .sh("mylock run --max-hold 2 job -c 'timeout 90 flock job.alive sleep 90; true'")
        .await
        .exits(124);
    assert_eq!(scene.ok("mylock run job -- alive").await, "");
}

async fn a_daemon_survives_a_command_that_ends_by_itself(store: Store) {
    let scene = Scene::new(store).await;
    for code in [0, 3] {
        let member = "resist member & until [ -s member.pid ]; do sleep 0.05; done";
        let script = format!("mylock run --grace 0.2 job -c '{DAEMON}; {member}; exit {code}'");
        scene.sh(&script).await.exits(code).quietly();
        assert_daemon_was_spared(&scene).await;
    }
    // A signal that is ignored ends nothing.
    let holder = scene.start(&format!(
        "exec nohup mylock run job -c 'trap \"exit 3\" WINCH; {DAEMON}; hold main & wait'"
    ));
    scene.reached("main").await;
    holder.signal(SIGHUP);
    holder.signal(SIGWINCH);
    holder.end().await.exits(3);
    assert_daemon_was_spared(&scene).await;
}

async fn g1_a_daemon_survives_a_signal_only_if_the_command_exits_0(store: Store) {
    let scene = Scene::new(store).await;
    for code in [0, 1] {
        let holder = scene.start(&format!(
            "exec mylock run --grace 0.2 job -c 'trap \"exit {code}\" TERM; {DAEMON}; hold main'"
        ));
        scene.reached("main").await;
        holder.signal(SIGTERM);
        holder.end().await.exits(code);
        if code == 0 {
            assert_daemon_was_spared(&scene).await;
        }
    }
    assert_eq!(scene.ok("alive").await, "");
}

async fn g1_a_command_that_exits_0_at_max_hold_leaves_no_daemon(store: Store) {
    let scene = Scene::new(store).await;
    let command = format!("trap \"exit 0\" TERM; {DAEMON}; wait");
    let script = format!("mylock run --max-hold 2 --grace 1 job -c '{command}'");
    scene.sh(&script).await.exits(124);
    assert_eq!(scene.ok("alive").await, "");
}

/// Runs `mylock` with a child that it did not start, which later leaves an orphan. Returns once
/// that orphan and the command's own daemon are running.
async fn holder_with_strangers(scene: &Scene, wrapper: &str) -> Process {
    scene.write(
        "script",
        &format!(
            "(hold parent; resist orphan setsid --fork; exec resist child) &
             exec mylock run --grace 2 job -c '{DAEMON}; resist member & hold main'"
        ),
    );
    let holder = scene.start(&format!("exec {wrapper} sh script"));
    scene.reached("member").await;
    scene.pass("parent");
    scene.reached("orphan").await;
    scene.reached("child").await;
    holder
}

async fn a_child_from_before_exec_and_its_orphans_are_left_alone(store: Store) {
    for supervisor_dies in [false, true] {
        let scene = Scene::new(store).await;
        let holder = holder_with_strangers(&scene, "").await;
        if supervisor_dies {
            kill(supervisor_of(&holder), SIGKILL).unwrap();
        } else {
            holder.signal(SIGTERM);
        }
        holder.end().await;
        assert_eq!(scene.ok("alive").await, "child\norphan");
        assert!(!scene.has("child.term") && !scene.has("orphan.term"));
    }
}

async fn as_pid_1_it_ends_the_descendants_and_no_other_orphan(store: Store) {
    // Without a /proc of its own, the ids in there are not those that it can signal.
    for proc in ["", "--mount-proc"] {
        let scene = Scene::new(store).await;
        let wrapper = format!("unshare --map-root-user --pid --fork {proc}");
        let container = holder_with_strangers(&scene, &wrapper).await;
        let init = children_of(container.id)[0];
        kill(init, SIGTERM).unwrap();
        container.end().await.exits(143);
        // The end of PID 1 kills them all, so only the SIGTERM tells them apart.
        assert!(scene.has("daemon.term"));
        assert!(!scene.has("child.term") && !scene.has("orphan.term"));
    }
}

async fn g1_a_descendant_that_proc_hides_ends_too(store: Store) {
    let scene = Scene::new(store).await;
    // Without this capability `hidepid` applies to root too. The shell is PID 1, so `mylock`'s exit
    // does not end the namespace.
    scene.write(
        "script",
        "mount -t proc -o hidepid=2,gid=1 proc /proc || exit
         setpriv --bounding-set -sys_ptrace --inh-caps -sys_ptrace mylock run --max-hold 2 job -c \
             'exec 9>hidden.alive; flock 9; setsid setpriv --reuid 1 sleep 600 & wait'
         echo $?; alive",
    );
    let script = format!("{} unshare --mount --pid --fork sh script", as_root());
    assert_eq!(scene.ok(&script).await, "124");
}
