//! Runs the examples of the docs and of `--help`, with stand-ins for the jobs that they name.

use std::fs;

use mylock_testkit::{Database, Server, Store, eventually, on_stores};

use crate::scene::Scene;

const JOBS: &str = "backup.sh deploy.sh export.sh job.sh migrate.sh report.sh";

pub fn page(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let blocks: Vec<_> = fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect();
    assert!(!blocks.is_empty(), "no {language} example");
    blocks
}

async fn scene_with_jobs(db: Database) -> Scene {
    let scene = Scene::on(db).await;
    scene.write("url", &scene.db.url());
    scene.write("job", "#!/bin/sh\necho \"$MYLOCK_TOKEN\" >>ran\n");
    scene
        .ok(&format!(
            "chmod +x job; for name in {JOBS}; do cp job $name; done"
        ))
        .await;
    scene
}

/// Moves the example's absolute paths into the scene, and runs it.
async fn run(scene: &Scene, example: &str) {
    let example = example
        .replace("/etc/mylock/", "./")
        .replace("/opt/app/", "./")
        .replace("/usr/local/bin/", "");
    scene.ok(&format!("set -e\n{example}")).await;
}

on_stores! { [mariadb]
    the_shell_examples_run,
    the_query_of_the_history_finds_a_failure,
    the_readmes_two_terminals_take_turns,
    the_examples_in_the_help_run,
    the_examples_for_cron_systemd_and_kubernetes_each_run_their_job_once,
    the_option_file_example_is_read,
    the_lines_for_people_from_flock_each_run_their_job,
}

async fn the_shell_examples_run(store: Store) {
    // The shared server is not durable enough for `doctor`.
    let server = Server::start(store).await;
    for path in [
        "README.md",
        "../../docs/command.md",
        "../../docs/history.md",
        "../../docs/production.md",
    ] {
        let scene = scene_with_jobs(server.database().await).await;
        for example in blocks(&page(path), "sh") {
            run(&scene, example).await;
        }
    }
}

async fn the_query_of_the_history_finds_a_failure(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .sh("mylock run good -- true; mylock run bad -- false")
        .await
        .exits(1);
    let rows = scene
        .db
        .rows(blocks(&page("../../docs/history.md"), "sql")[0])
        .await;
    assert_eq!(
        (rows.len(), &*rows[0][0], &*rows[0][3]),
        (1, "bad", "failed")
    );
}

async fn the_readmes_two_terminals_take_turns(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let readme = page("../../README.md");
    let [local, _, first, second, ..] = blocks(&readme, "sh")[..] else {
        panic!("the README has lost an example");
    };
    let local = local.replace("cargo run --release --", "XDG_STATE_HOME=$PWD mylock");
    assert_eq!(scene.ok(&local).await, "hello");

    // The test, and not a sleep, decides when each terminal goes on.
    let until = |file| format!("sh -c 'until [ -e {file} ]; do sleep 0.02; done'");
    let holder = scene.start(&first.replace("sleep 20", &until("listed")));
    eventually("the first terminal holds", async || {
        scene.sh("mylock list").await.stdout.contains("held")
    })
    .await;
    let second = second.replace("sleep 1", &until("queued"));
    let waiter = scene.start(&second.replace("\nwait", "\ntouch listed; wait"));
    scene.until_claims(2).await;
    scene.write("queued", "");
    let seen = waiter.end().await.exits(0).stdout;
    assert!(
        seen.contains("held") && seen.contains("waiting") && seen.ends_with("hello\n"),
        "{seen}"
    );
    holder.end().await.exits(0);
}

async fn the_examples_in_the_help_run(store: Store) {
    let scene = scene_with_jobs(Database::new(store).await).await;
    for subcommand in ["", "run", "acquire"] {
        let help = scene.ok(&format!("mylock {subcommand} --help")).await;
        let lines = help
            .lines()
            .skip_while(|line| !line.starts_with("Example"))
            .skip(1);
        let commands: Vec<_> = lines
            .map_while(|line| line.strip_prefix("  ")?.split("  ").next())
            .collect();
        assert!(commands.len() >= 3, "{help}");
        run(&scene, &commands.join("\n")).await;
    }
}

async fn the_examples_for_cron_systemd_and_kubernetes_each_run_their_job_once(store: Store) {
    let page = page("../../docs/production.md");
    let setting = |language, key| {
        blocks(&page, language)[0]
            .lines()
            .find_map(|line| line.trim().strip_prefix(key))
            .unwrap()
    };
    let container: Vec<String> = serde_json::from_str(setting("yaml", "command: ")).unwrap();
    for (url_file, command) in [
        (
            setting("crontab", "MYLOCK_URL_FILE="),
            setting("crontab", "0 * * * * "),
        ),
        (
            setting("ini", "Environment=MYLOCK_URL_FILE="),
            setting("ini", "ExecStart="),
        ),
        (setting("yaml", "value: "), &container.join(" ")),
    ] {
        let scene = scene_with_jobs(Database::new(store).await).await;
        run(
            &scene,
            &format!("MYLOCK_URL= MYLOCK_URL_FILE={url_file} {command}"),
        )
        .await;
        assert!(scene.read("ran").await.parse::<u64>().is_ok());
    }
}

async fn the_option_file_example_is_read(store: Store) {
    let scene = Scene::new(store).await;
    let page = page("../../docs/command.md");
    // Later lines win, which points the example at the test's own server.
    let (port, password, database) = (scene.db.port(), scene.db.password(), scene.db.name());
    let here = format!(
        "host=127.0.0.1\nport={port}\nuser=root\npassword={password}\ndatabase={database}\nssl-mode=DISABLED\nssl-ca=\n"
    );
    scene.write("my.cnf", &format!("{}{here}", blocks(&page, "ini")[0]));
    scene
        .ok("mylock run --defaults-file my.cnf job -- true")
        .await;
}

async fn the_lines_for_people_from_flock_each_run_their_job(store: Store) {
    let scene = scene_with_jobs(Database::new(store).await).await;
    let page = page("../../docs/migrating.md");
    let lines: Vec<_> = page
        .split('`')
        .filter(|code| code.starts_with("mylock run "))
        .collect();
    run(&scene, &lines.join("\n")).await;
    assert_eq!(scene.read("ran").await.lines().count(), lines.len());
}
