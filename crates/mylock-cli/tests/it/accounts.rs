//! What the printed grants let an installer and a monitor do, and what they do not.

use mylock_testkit::{Database, Server, Store, User, all_servers, both_vendors};

use crate::admin::mysql;
use crate::scene::{Outcome, Scene};
use crate::upgrade::released;

all_servers!(a_monitor_looks_but_neither_takes_nor_breaks);
both_vendors!(an_installer_needs_no_super_and_a_monitor_outlasts_a_restart);

/// The vendor's own client, as `user`.
pub fn mysql_as(db: &Database, user: &User) -> String {
    let client = mysql(db).replace(db.password(), &user.password);
    client.replace("-uroot", &format!("-u{}", user.name))
}

async fn account(scene: &Scene, role: &str) -> User {
    let user = scene.db.create_user("USAGE").await;
    let print = format!("mylock init --print-grants {} --role {role}", user.name);
    scene.db.execute(&scene.ok(&print).await).await;
    user
}

async fn run_as(scene: &Scene, user: &User, script: &str) -> Outcome {
    let url = &user.url;
    scene
        .sh(&format!("set -e; export MYLOCK_URL={url}; {script}"))
        .await
}

async fn a_monitor_looks_but_neither_takes_nor_breaks(store: Store) {
    let scene = Scene::new(store).await;
    let monitor = account(&scene, "monitor").await;
    let token = scene.ok("mylock acquire --ttl 1h job").await;
    let before = scene.db.rows("SELECT * FROM mylock_locks").await;

    for (words, expected) in [
        ("list", token.as_str()),
        ("show job", &token),
        (&format!("check job {token}"), ""),
        ("doctor", "is a monitor"),
    ] {
        let seen = run_as(&scene, &monitor, &format!("mylock {words}")).await;
        assert!(seen.exits(0).stdout.contains(expected), "{words}");
    }
    for words in [
        "run free -- true",
        "acquire --ttl 1m free",
        "break job",
        "break --now job",
        &format!("release job {token}"),
        &format!("renew job {token} --ttl 1s"),
        "init --restored",
        "uninstall",
    ] {
        let refused = run_as(&scene, &monitor, &format!("mylock {words}")).await;
        // Held locks are reason enough to refuse an uninstallation.
        refused.exits(if words == "uninstall" { 75 } else { 77 });
    }
    let client = mysql_as(&scene.db, &monitor);
    for sql in [
        "CALL mylock_acquire('free', 'me', 60, 0)",
        "SET autocommit = 0; CALL mylock_begin('free', 'me', 0)",
        "CALL mylock_open('me', 10, NULL)",
        &format!("CALL mylock_release('job', {token})"),
        &format!("CALL mylock_internal_break('job', {token}, TRUE, 'me', NULL)"),
        "DELETE FROM mylock_claim",
        "UPDATE mylock_lease SET expires_at = 0",
        "LOCK TABLES mylock_claim READ",
        "DROP PROCEDURE mylock_fence",
    ] {
        let refused = scene.sh(&format!("{client} -e \"{sql}\"")).await;
        refused.exits(1).says("denied");
    }
    assert_eq!(scene.db.rows("SELECT * FROM mylock_locks").await, before);

    // With one grant to write, it is an application's account that lacks the others.
    let grant = format!("GRANT UPDATE ON mylock_lease TO {}", monitor.name);
    scene.db.execute(&grant).await;
    run_as(&scene, &monitor, "mylock doctor").await.exits(78);
}

/// The binary log is on, as it is on a managed service.
async fn an_installer_needs_no_super_and_a_monitor_outlasts_a_restart(store: Store) {
    let options = ["--log-bin=binlog", "--server-id=1", "--sync-binlog=1"];
    let server = Server::builder(store).options(options).start().await;
    let scene = Scene::without_schema(server.database().await);
    let (installer, name) = (account(&scene, "installer").await, scene.db.name());
    let install = async |script: &str| run_as(&scene, &installer, script).await.exits(0);
    server.execute(&format!("DROP DATABASE {name}")).await;
    install("mylock init --compat; mylock doctor; mylock uninstall").await;
    assert!(scene.db.rows("SHOW TABLES").await.is_empty());

    let old = released("mylock");
    let script = format!("{old} init --compat; {old} acquire --no-expiry job");
    let token = install(&script).await.stdout;
    install(&format!(
        "mylock init; mylock doctor; mylock check job {token}"
    ))
    .await;
    let client = mysql_as(&scene.db, &installer);
    install(&format!("mylock init --print --format flyway | {client}")).await;

    scene.db.execute("CREATE TABLE orders (id INT)").await;
    for sql in ["SELECT * FROM orders", "DROP TABLE orders"] {
        let refused = scene.sh(&format!("{client} -e '{sql}'")).await;
        refused.exits(1).says("denied");
    }

    // Nobody who may write has told the settings of this restart.
    let monitor = account(&scene, "monitor").await;
    server.stop().await;
    server.restart().await;
    let seen = run_as(&scene, &monitor, "mylock list; mylock doctor").await;
    assert!(seen.exits(0).stdout.contains(token.trim()));
    install("mylock init --restored").await;
    let seen = run_as(&scene, &monitor, "mylock doctor").await;
    assert!(seen.exits(0).stdout.contains("the pause"));
}
