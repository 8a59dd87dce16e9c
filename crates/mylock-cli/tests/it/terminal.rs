//! An interactive bash on a real pty, typed at as a person would.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use mylock_testkit::{PATIENCE, Store, eventually, on_stores};
use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::unistd::{Pid, tcgetpgrp};

use crate::scene::{Scene, until_state};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const PROMPT: &str = "ready>";
/// Reads two lines from the terminal, and answers each.
const DIALOGUE: &str =
    "echo $$ >dialogue.pid; read a; echo \"first=$a\"; read b; echo \"second=$b\"";

struct Terminal {
    master: Arc<PtyMaster>,
    /// What has been shown since the last text that was expected.
    screen: Arc<Mutex<Vec<u8>>>,
    _session: tokio::process::Child,
}

impl Terminal {
    async fn shell(scene: &Scene) -> Self {
        let terminal = Self::running(scene, "bash --norc --noediting -i");
        terminal.expect(PROMPT).await;
        terminal
    }

    fn running(scene: &Scene, leader: &str) -> Self {
        scene.write("dialogue", DIALOGUE);
        let master =
            Arc::new(posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap());
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let path = ptsname_r(&master).unwrap();
        let device = || {
            File::options()
                .read(true)
                .write(true)
                .custom_flags(nix::libc::O_NOCTTY)
                .open(&path)
                .unwrap()
        };
        let session = scene
            .command("setsid")
            .args([
                "--ctty",
                "env",
                "--default-signal",
                &format!("PS1={PROMPT}"),
                "TERM=xterm",
            ])
            .args(leader.split(' '))
            .stdin(device())
            .stdout(device())
            .stderr(device())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (source, sink) = (master.clone(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut bytes) {
                sink.lock().unwrap().extend(&bytes[..count]);
            }
        });
        Self {
            master,
            screen,
            _session: session,
        }
    }

    fn press(&self, keys: &str) {
        (&*self.master).write_all(keys.as_bytes()).unwrap();
    }

    fn enter(&self, line: &str) {
        self.press(&format!("{line}\n"));
    }

    /// Waits for `text`, and returns what was shown before it.
    async fn expect(&self, text: &str) -> String {
        let started = Instant::now();
        loop {
            {
                let mut screen = self.screen.lock().unwrap();
                let shown = String::from_utf8_lossy(&screen).into_owned();
                if let Some((before, after)) = shown.split_once(text) {
                    *screen = after.into();
                    return before.to_owned();
                }
                assert!(
                    started.elapsed() < PATIENCE,
                    "expected {text:?} in {shown:?}"
                );
            }
            tokio::time::sleep(std::time::Duration::from_millis(25)).await;
        }
    }

    async fn answer(&self, which: &str, line: &str) {
        self.enter(line);
        self.expect(&format!("{which}={line}")).await;
    }

    async fn expect_exit(&self, code: i32) {
        self.expect(PROMPT).await;
        self.enter("echo code=$?.");
        self.expect(&format!("code={code}.")).await;
        self.expect(PROMPT).await;
    }

    async fn suspend(&self, command: Pid) {
        self.press(CTRL_Z);
        self.expect("Stopped").await;
        self.expect(PROMPT).await;
        until_state(command, "T").await;
    }

    async fn until_foreground(&self, group: Pid) {
        eventually("the command has the terminal", async || {
            tcgetpgrp(&*self.master) == Ok(group)
        })
        .await;
    }
}

on_stores! { [mariadb]
    g2_a_job_suspended_past_its_trust_is_killed_and_exits_76,
    a_waiter_keeps_one_live_line_and_erases_it,
    a_watched_list_follows_the_locks_through_an_outage,
}

async fn a_watched_list_follows_the_locks_through_an_outage(store: Store) {
    let scene = Scene::new(store).await;
    let (terminal, proxy) = (Terminal::shell(&scene).await, scene.db.proxy());
    let _piped = scene.start("exec mylock list --watch --json >changes");
    terminal.enter(&format!(
        "mylock list --watch --url '{}'",
        scene.db.url_via(&proxy)
    ));
    terminal.expect("0 held, 0 waiting").await;
    assert_eq!(scene.read("changes").await, "[]");

    proxy.refuse();
    terminal.expect("trying again").await;
    let _holder = scene
        .holder("--holder \"$(printf 'web\\033[31m')\" job", "job")
        .await;
    proxy.heal();
    terminal.expect("1 held, 0 waiting").await;
    assert!(!terminal.expect("[31m").await.ends_with('\x1b'));
    terminal.press(CTRL_C);
    terminal.expect_exit(130).await;
    eventually("the change is printed once", async || {
        scene.read("changes").await.lines().count() == 2
    })
    .await;
}

async fn g2_a_job_suspended_past_its_trust_is_killed_and_exits_76(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("mylock run --ttl 4 job -- stubborn");
    let main = scene
        .read("family.pid")
        .await
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    terminal.suspend(Pid::from_raw(main)).await;
    assert_eq!(scene.ok("mylock run job -- survivors").await, "");
    terminal.enter("fg");
    terminal.expect("was lost").await;
    terminal.expect_exit(76).await;
}

async fn a_waiter_keeps_one_live_line_and_erases_it(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene
        .holder("--holder \"$(printf 'night\\033ly')\" job", "a")
        .await;
    let ahead = scene.start("exec mylock run job -- true");
    scene.until_claims(2).await;
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("mylock run free job -- echo granted=$((6 * 7))");
    terminal
        .expect(r#"for "job", number 2 in line, held by night\u{1b}ly"#)
        .await;
    ahead.signal(nix::sys::signal::SIGTERM);
    let between = terminal.expect("number 1 in line").await;
    assert!(!between.contains('\n'), "{between:?}");
    scene.pass("a");
    terminal.expect("\r\x1b[Kgranted=42").await;
}

on_stores! { [sqlite]
    an_interactive_command_survives_ctrl_z_and_fg,
    a_command_that_ignores_the_terminal_is_suspended_and_continued_too,
    ctrl_c_ends_the_command_and_the_script_or_loop_around_it,
    g1_ctrl_c_ends_what_has_left_the_group_too,
    g1_the_jobs_of_an_interactive_shell_end_with_it_and_the_terminal_comes_back,
    g7_ctrl_c_while_waiting_leaves_no_claim,
    a_pager_and_the_command_each_get_the_terminal_when_they_need_it,
    a_background_job_stops_when_it_reads_and_goes_on_after_fg,
    a_script_gets_the_terminal_back_as_it_was,
    a_command_that_stops_itself_for_the_terminal_is_given_it,
    a_run_that_its_script_left_behind_does_not_take_the_terminal_from_the_shell,
    with_no_shell_above_it_ctrl_z_is_ignored,
    colour_follows_the_terminal_and_no_color,
}

async fn an_interactive_command_survives_ctrl_z_and_fg(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::shell(&scene).await;
    for line in [
        "mylock run job -- sh dialogue",
        "mylock run job -- sh dialogue | cat",
        "mylock run outer -- mylock run inner -- sh dialogue",
        "mylock run outer -- mylock run inner -- sh dialogue | cat",
        "sh -c 'mylock run job -- sh dialogue; exit'",
    ] {
        terminal.enter(line);
        let command = scene.reached("dialogue").await;
        terminal.answer("first", "one").await;
        terminal.suspend(command).await;
        terminal.enter("fg");
        terminal.until_foreground(command).await;
        terminal.answer("second", "two").await;
        terminal.expect_exit(0).await;
        scene.ok("rm dialogue.pid").await;
    }
}

async fn a_command_that_ignores_the_terminal_is_suspended_and_continued_too(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("mylock run job -c 'echo $$ >a.pid; exec sleep 600' >/dev/null");
    let command = scene.reached("a").await;
    terminal.suspend(command).await;
    terminal.enter("bg");
    terminal.expect(PROMPT).await;
    until_state(command, "S").await;
    terminal.enter("kill %1; wait %1");
    terminal.expect_exit(143).await;
}

async fn ctrl_c_ends_the_command_and_the_script_or_loop_around_it(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::shell(&scene).await;
    let run = "mylock run job -c \"echo \\$\\$ >a.pid; exec sleep 600\"";
    for line in [
        format!("for i in 1 2; do {run}; touch went-on; done"),
        format!("bash -c '{run}; touch went-on'"),
        format!("bash -c '{run} </dev/null; touch went-on'"),
    ] {
        terminal.enter(&line);
        scene.reached("a").await;
        terminal.press(CTRL_C);
        terminal.expect_exit(130).await;
        assert!(!scene.has("went-on"), "{line}");
        scene.assert_no_claims().await;
        scene.ok("rm a.pid").await;
    }
}

async fn g1_ctrl_c_ends_what_has_left_the_group_too(store: Store) {
    for trap in ["", "trap \"exit 130\" INT;"] {
        let scene = Scene::new(store).await;
        let terminal = Terminal::shell(&scene).await;
        terminal.enter(&format!(
            "mylock run --grace 0.2 job -c '{trap} resist child setsid & wait'"
        ));
        scene.reached("child").await;
        terminal.press(CTRL_C);
        terminal.expect_exit(130).await;
        assert_eq!(scene.ok("alive").await, "");
    }
}

async fn g1_the_jobs_of_an_interactive_shell_end_with_it_and_the_terminal_comes_back(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("mylock run --ttl 6 job -- bash --norc --noediting -i");
    scene.until_claims(1).await;
    terminal.enter("resist background & resist foreground");
    scene.reached("background").await;
    scene.reached("foreground").await;
    scene.ok("mylock break job").await;
    assert_eq!(scene.ok("alive").await, "");
    terminal.expect("was lost").await;
    terminal.expect_exit(76).await;
}

async fn g7_ctrl_c_while_waiting_leaves_no_claim(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene.holder("job", "a").await;
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("bash -c 'mylock run job -- touch ran; touch ran'");
    terminal.expect("number 1 in line").await;
    terminal.press(CTRL_C);
    terminal.expect_exit(130).await;
    assert_eq!(scene.claims().await.len(), 1);
    assert!(!scene.has("ran"));
}

async fn a_pager_and_the_command_each_get_the_terminal_when_they_need_it(store: Store) {
    let scene = Scene::new(store).await;
    scene.write(
        "pager",
        "read a; echo \"$a\"; read key </dev/tty; echo \"key=$key\"; touch a.go; cat",
    );
    let terminal = Terminal::shell(&scene).await;
    terminal.enter(
        "mylock run job -c 'read a; echo first=$a; hold a; read b; echo second=$b' | sh pager",
    );
    terminal.answer("first", "one").await;
    terminal.answer("key", "q").await;
    terminal.answer("second", "two").await;
    terminal.expect_exit(0).await;
}

async fn a_background_job_stops_when_it_reads_and_goes_on_after_fg(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("set -b; mylock run job -- sh dialogue &");
    terminal.expect("Stopped").await;
    terminal.enter("fg");
    terminal
        .until_foreground(scene.reached("dialogue").await)
        .await;
    terminal.answer("first", "one").await;
    terminal.answer("second", "two").await;
    terminal.expect_exit(0).await;
}

async fn a_script_gets_the_terminal_back_as_it_was(store: Store) {
    let scene = Scene::new(store).await;
    scene.write(
        "script",
        "before=$(stty -g)
         mylock run job -- ./missing
         mylock run job -c 'stty raw -echo; kill -KILL $$'
         [ \"$(stty -g)\" = \"$before\" ] && . ./dialogue",
    );
    let terminal = Terminal::running(&scene, "sh script");
    scene.reached("dialogue").await;
    terminal.answer("first", "one").await;
}

async fn a_command_that_stops_itself_for_the_terminal_is_given_it(store: Store) {
    let scene = Scene::new(store).await;
    scene.write("top", "trap : TTOU; kill -STOP $$; . ./dialogue");
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("mylock run job -- sh top | cat");
    terminal.answer("first", "one").await;
}

async fn a_run_that_its_script_left_behind_does_not_take_the_terminal_from_the_shell(store: Store) {
    let scene = Scene::new(store).await;
    scene.write("script", "mylock run job -- hold a </dev/tty & echo $! >mylock.pid; until [ -e a.pid ]; do sleep 0.05; done");
    let terminal = Terminal::shell(&scene).await;
    terminal.enter("sh script");
    terminal.expect_exit(0).await;
    let shell = tcgetpgrp(&*terminal.master);
    scene.pass("a");
    until_state(scene.reached("mylock").await, "ZX").await;
    assert_eq!(tcgetpgrp(&*terminal.master), shell);
}

async fn with_no_shell_above_it_ctrl_z_is_ignored(store: Store) {
    let scene = Scene::new(store).await;
    let terminal = Terminal::running(&scene, "mylock run job -- sh dialogue");
    terminal.answer("first", "one").await;
    terminal.press(CTRL_Z);
    terminal.expect("^Z").await;
    terminal.answer("second", "two").await;
}

async fn colour_follows_the_terminal_and_no_color(store: Store) {
    let scene = Scene::new(store).await;
    scene.ok("mylock acquire --no-expiry job").await;
    let terminal = Terminal::shell(&scene).await;
    for (line, coloured) in [
        ("mylock list", true),
        ("NO_COLOR=1 mylock list", false),
        ("mylock list | cat", false),
    ] {
        terminal.enter(line);
        let table = terminal.expect(PROMPT).await;
        assert!(
            table.contains("held") && table.contains('\x1b') == coloured,
            "{table:?}"
        );
    }
}
