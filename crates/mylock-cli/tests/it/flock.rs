//! Lines that were written for flock either work, or are refused with a line that does.

use mylock_testkit::{Store, on_stores};

use crate::scene::Scene;

on_stores! { [sqlite]
    a_program_is_not_taken_for_a_name_and_both_spellings_work,
    other_lines_for_flock_are_refused_with_what_to_write,
    names_that_only_resemble_programs_are_locks,
    flocks_spellings_of_options_work,
}

fn suggestions(message: &str) -> Vec<&str> {
    let code = message.split('`').skip(1).step_by(2);
    code.filter(|code| code.starts_with("mylock ")).collect()
}

async fn a_program_is_not_taken_for_a_name_and_both_spellings_work(store: Store) {
    let scene = Scene::new(store).await;
    scene.ok("ln -s /bin/sh 'my shell'").await;
    let job = r#"echo "it's  $MYLOCK_NAME!"; mylock list --json | grep -o '"name"' | wc -l"#;
    scene.write("job", job);
    for (line, names) in [
        ("-n -E 0 /var/lock/a /bin/bash -c", 2),
        ("--holder bash /var/lock/a bash -ec", 2),
        ("/var/lock/a /usr/bin/env bash -c", 3),
        ("/var/lock/a timeout 60 sh -c", 4),
        ("/var/lock/a './my shell' -c", 2),
    ] {
        let refused = scene
            .sh(&format!(r#"mylock run {line} "$(cat job)""#))
            .await
            .exits(64)
            .says("is a program")
            .prints("");
        let [as_flock, as_names] = suggestions(&refused.stderr)[..] else {
            panic!("{refused:#?}");
        };
        assert_eq!(scene.ok(as_flock).await, "it's  /var/lock/a!\n1");
        assert_eq!(
            scene.ok(as_names).await,
            format!("it's  /var/lock/a!\n{names}")
        );
    }
}

async fn other_lines_for_flock_are_refused_with_what_to_write(store: Store) {
    let scene = Scene::new(store).await;
    for line in [
        "run /var/lock/a echo ran",
        "run -w 1 job bash -lc 'echo ran'",
        "run /var/lock/a env -u X echo ran",
        "run job sh -c 'echo $0' ran",
        "-n /var/lock/a echo ran",
        "/var/lock/a -c 'echo ran'",
    ] {
        let refused = scene.sh(&format!("mylock {line}")).await;
        let refused = refused.exits(64).prints("");
        assert_eq!(scene.ok(suggestions(&refused.stderr)[0]).await, "ran");
    }
    for (line, hint) in [
        ("run -n 9", "file descriptor"),
        ("run /var/lock/keys passwd", "run /var/lock/keys -- passwd"),
        ("run -o job -- echo ran", "leave it out"),
        ("run /var/lock/a grep -c x file", "-- grep -c x file"),
        ("run job su app -c 'echo ran'", "-- su app -c"),
    ] {
        let refused = scene.sh(&format!("mylock {line}")).await;
        refused.exits(64).says(hint).prints("");
    }
    for job in [
        "env -phunter2 shop",
        "env --password hunter2",
        "/bin/sh -c 'MYSQL_PWD=hunter2 env'",
    ] {
        let refused = scene.sh(&format!("mylock run /var/lock/a {job}")).await;
        refused.exits(64).says("/var/lock/a -- ").hides("hunter2");
    }
}

async fn names_that_only_resemble_programs_are_locks(store: Store) {
    let scene = Scene::new(store).await;
    for line in [
        "/bin/bash -c 'echo ran'",
        "/var/lock/a /var/lock/b /tmp /etc/passwd -c 'echo ran'",
        "deploy sync test -c 'echo ran'",
        "-c 'echo ran' job /bin/bash",
        "job /bin/bash -- echo ran",
    ] {
        assert_eq!(scene.ok(&format!("mylock run {line}")).await, "ran");
    }
}

async fn flocks_spellings_of_options_work(store: Store) {
    let scene = Scene::new(store).await;
    let holder = scene.holder("-s job", "a").await;
    for options in [
        "--nb",
        "--nonblocking",
        "-en",
        "-w 0",
        "-w .05",
        "--timeout 0.05",
        "--timeout=0",
    ] {
        let line = format!("mylock run {options} -E 1 job --command 'echo ran'");
        scene.sh(&line).await.exits(1).prints("");
        assert_eq!(scene.ok(&line.replace("job", "free")).await, "ran");
    }
    scene.pass("a");
    holder.end().await.exits(0);
}
