//! The command beside the library and SQL, and its examples in the SQL and migration docs.

use std::fs;

use mylock::{ClaimState, Client};
use mylock_testkit::{Endpoint, PATIENCE, Store, all_servers, within};

use crate::scene::Scene;

all_servers! {
    g5_rust_command_line_and_sql_callers_exclude_each_other_and_are_served_in_order,
    the_shell_example_runs_and_is_refused_while_the_lock_is_held,
    the_commands_in_the_sql_and_migration_docs_run,
}

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Asserts that exactly these claims are left, that only the first holds, and that all tries fail.
async fn assert_queue(scene: &Scene, client: &Client, tokens: &[u64]) {
    let queue = client.queue("a").await.unwrap();
    let left: Vec<_> = queue.iter().map(|claim| claim.token).collect();
    assert_eq!(left, tokens);
    for (place, claim) in queue.iter().enumerate() {
        assert_eq!(claim.state == ClaimState::Held, place == 0, "{queue:?}");
    }
    assert!(client.mutex("a").try_lock().await.unwrap().is_none());
    scene.sh("mylock run -n a -- true").await.exits(75);
    let answer = scene.db.text("CALL mylock_acquire('a', 'h', 1, 0)").await;
    assert_eq!(answer, "NULL");
}

async fn g5_rust_command_line_and_sql_callers_exclude_each_other_and_are_served_in_order(
    store: Store,
) {
    let scene = Scene::new(store).await;
    let client = Client::connect(&scene.db.url()).await.unwrap();
    let first = client.mutex("a").lock().await.unwrap();
    let run = scene.start("exec mylock run a -- hold run");
    scene.until_claims(2).await;
    let server = Endpoint::clone(&scene.db);
    let sql =
        tokio::spawn(async move { server.text("CALL mylock_acquire('a', 'h', 600, 60)").await });
    scene.until_claims(3).await;
    let mutex = client.mutex("a");
    let rust = tokio::spawn(async move { mutex.lock().await });
    scene.until_claims(4).await;
    let acquire = scene.start("exec mylock acquire --ttl 10m a");
    scene.until_claims(5).await;
    let queue = client.queue("a").await.unwrap();
    let tokens: Vec<_> = queue.iter().map(|claim| claim.token).collect();

    assert_queue(&scene, &client, &tokens).await;
    assert!(!scene.has("run.pid"));
    first.release().await.unwrap();

    scene.reached("run").await;
    assert_queue(&scene, &client, &tokens[1..]).await;
    assert!(!sql.is_finished());
    scene.pass("run");
    run.end().await.exits(0);

    let token = sql.await.unwrap();
    assert_queue(&scene, &client, &tokens[2..]).await;
    assert!(!rust.is_finished());
    scene.ok(&format!("mylock release a {token}")).await;

    let guard = within(PATIENCE, "Rust is granted", rust)
        .await
        .unwrap()
        .unwrap();
    assert_queue(&scene, &client, &tokens[3..]).await;
    guard.release().await.unwrap();

    let last = tokens[4];
    acquire.end().await.exits(0).prints(&format!("{last}\n"));
    assert_queue(&scene, &client, &[last]).await;
    let release = format!("CALL mylock_release('a', {last})");
    assert_eq!(scene.db.number(&release).await, 1);
}

async fn the_shell_example_runs_and_is_refused_while_the_lock_is_held(store: Store) {
    let scene = Scene::new(store).await;
    let example = format!("'{REPOSITORY}/examples/shell/deploy.sh'");
    assert_eq!(scene.ok(&example).await, "build\nmigrate\nrestart");
    scene.assert_no_claims().await;
    scene.ok("mylock acquire --ttl 10m deploy").await;
    scene.sh(&example).await.exits(75).prints("");
    assert_eq!(scene.claims().await.len(), 1);
}

async fn the_commands_in_the_sql_and_migration_docs_run(store: Store) {
    let scene = Scene::new(store).await;
    for page in ["sql", "migrating"] {
        let page = fs::read_to_string(format!("{REPOSITORY}/docs/{page}.md")).unwrap();
        for block in page.split("```sh\n").skip(1) {
            let (commands, _) = block.split_once("```").unwrap();
            scene.ok(&format!("set -e\n{commands}")).await;
        }
    }
    scene
        .db
        .execute("CALL acquire_lock('a', 'h', @success)")
        .await;
    assert_eq!(scene.claims().await.len(), 1);
}
