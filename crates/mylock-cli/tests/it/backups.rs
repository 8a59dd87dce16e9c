//! A database of the locks' own, and what `init`, `doctor` and `run` say where it is shared.

use mylock_testkit::{Database, Server, Store, both_vendors};

use crate::scene::Scene;

both_vendors! {
    init_creates_the_database_and_says_so,
    init_and_doctor_say_that_a_database_is_shared,
    init_prints_what_doctor_finds_unsafe,
    a_lock_that_is_lost_to_a_table_lock_says_so,
    a_restore_names_the_detached_locks_that_came_back,
}

async fn init_creates_the_database_and_says_so(store: Store) {
    let server = Server::start(store).await;
    let scene = Scene::without_schema(server.database().await);
    let url = server.using("my%60locks").url();
    let refused = mylock::install(&url).await.unwrap_err();
    assert_eq!(refused.kind(), mylock::ErrorKind::Schema);
    let mylock = async |words| scene.sh(&format!("mylock --url '{url}' {words}")).await;
    mylock("list").await.exits(78).says("mylock init");

    mylock("init").await.exits(0).says("created the database");
    mylock("init").await.exits(0).quietly();
    mylock("run job -- true").await.exits(0);
    assert_eq!(
        server.text("SHOW DATABASES LIKE 'my_locks'").await,
        "my`locks"
    );
}

async fn init_and_doctor_say_that_a_database_is_shared(store: Store) {
    let server = Server::start(store).await;
    let scene = Scene::on(server.database().await).await;
    assert!(!scene.ok("mylock doctor").await.contains("shared"));
    scene
        .db
        .execute("CREATE TABLE orders (id INT PRIMARY KEY)")
        .await;
    scene
        .sh("mylock init")
        .await
        .exits(0)
        .says("shared")
        .says("--single-transaction");
    let table = scene.ok("mylock doctor").await;
    assert!(
        table.contains("shared") && table.contains("orders"),
        "{table}"
    );
}

async fn init_prints_what_doctor_finds_unsafe(store: Store) {
    let setting = "innodb_flush_log_at_trx_commit=0";
    let server = Server::builder(store)
        .option(format!("--{setting}"))
        .start()
        .await;
    let scene = Scene::without_schema(server.database().await);
    scene
        .sh("mylock init")
        .await
        .exits(0)
        .says("unsafe")
        .says(setting);
}

async fn a_lock_that_is_lost_to_a_table_lock_says_so(store: Store) {
    let scene = Scene::new(store).await;
    let dump = "LOCK TABLES mylock_claim READ, mylock_lease READ; DO SLEEP(50)";
    let mysql = crate::admin::mysql(&scene.db);
    let run = format!("mylock run --ttl 9 --grace 0.5 backup -- env {mysql} -e '{dump}'");
    let ended = scene.sh(&run).await.exits(76);
    ended
        .says("table lock")
        .says("--single-transaction")
        .hides("network");
}

async fn a_restore_names_the_detached_locks_that_came_back(store: Store) {
    let scene = Scene::on(Database::new(store).await).await;
    let token = scene
        .ok("mylock acquire --no-expiry --holder web-1 import")
        .await;
    let dump = scene.db.dump(&[]).await;
    scene.ok(&format!("mylock release import {token}")).await;
    scene.db.load(&dump).await;
    scene
        .sh("mylock run -n job -- true")
        .await
        .exits(69)
        .says("pause");
    let said = scene.sh("mylock init --restored").await.exits(0);
    said.says("\"import\"").says(&token).says("web-1");
}
