//! `init`, `uninstall`, `doctor`, and the printed manuals.

use mylock_testkit::{Database, Server, Store, both_vendors, every_version, on_stores};
use serde_json::Value;

use crate::scene::Scene;

/// The vendor's own client, as root.
pub fn mysql(db: &Database) -> String {
    let program = db.store().client_program();
    format!(
        "MYSQL_PWD={} {} --no-defaults -h127.0.0.1 -P{} -uroot {}",
        db.password(),
        program.display(),
        db.port(),
        db.name()
    )
}

every_version! {
    the_printed_sql_installs_grants_and_uninstalls,
    doctor_passes_a_stock_server,
}

async fn the_printed_sql_installs_grants_and_uninstalls(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let (mysql, user) = (mysql(&scene.db), scene.db.create_user("USAGE").await);
    let as_user = format!("mylock --url {} run job -- true", user.url);
    scene
        .ok(&format!(
            "MYLOCK_URL= mylock init --print --compat --max-ttl 10 >init.sql && {mysql} <init.sql"
        ))
        .await;
    scene.sh(&as_user).await.exits(77).hides(&user.password);

    let grants = scene
        .ok(&format!(
            "mylock init --print-grants {} | tee grants.sql",
            user.name
        ))
        .await;
    assert!(
        grants.lines().all(|line| line.starts_with("GRANT ")),
        "{grants}"
    );
    scene.ok(&format!("{mysql} <grants.sql && {as_user}")).await;
    scene
        .sh("mylock run --ttl 11 job -- true")
        .await
        .exits(64)
        .says("--max-ttl");
    assert_eq!(
        scene
            .db
            .text("CALL acquire_lock('old', 'me', @ok); SELECT @ok")
            .await,
        "1"
    );

    scene.ok(&format!("mylock release old --holder me && mylock uninstall --print >drop.sql && {mysql} <drop.sql")).await;
    assert!(scene.db.rows("SHOW TABLES").await.is_empty());
}

async fn doctor_passes_a_stock_server(store: Store) {
    let server = Server::start(store).await;
    let scene = Scene::on(server.database().await).await;
    let table = scene
        .sh("mylock doctor")
        .await
        .exits(0)
        .quietly()
        .hides(scene.db.password())
        .stdout;
    let report: Value = serde_json::from_str(&scene.ok("mylock doctor --json").await).unwrap();
    assert_eq!(report["safe"], true);
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.len() >= 9, "{report}");
    assert!(
        findings
            .iter()
            .all(|finding| table.contains(finding["check"].as_str().unwrap()))
    );
    scene.assert_no_claims().await;
}

both_vendors! {
    init_keeps_a_held_lock_and_uninstall_refuses_one,
    compat_replaces_foreign_procedures_only_when_told_to,
    g8_the_failover_pause_is_69_until_it_is_skipped,
    doctor_fails_a_server_that_can_lose_a_commit,
    doctor_fails_damaged_tables_until_they_are_mended,
}

async fn init_keeps_a_held_lock_and_uninstall_refuses_one(store: Store) {
    let scene = Scene::new(store).await;
    let holder = scene.holder("job", "a").await;
    scene.sh("mylock init").await.exits(0).prints("").quietly();
    scene.sh("mylock uninstall").await.exits(75);
    scene.pass("a");
    holder.end().await.exits(0);
    scene.ok("mylock uninstall").await;
    scene.sh("mylock list").await.exits(78);
}

async fn compat_replaces_foreign_procedures_only_when_told_to(store: Store) {
    let scene = Scene::new(store).await;
    scene
        .db
        .execute("CREATE PROCEDURE acquire_lock() DO 0")
        .await;
    scene
        .sh("mylock init --compat")
        .await
        .exits(78)
        .says("--replace");
    scene.ok("mylock init --compat --replace").await;
    assert_eq!(
        scene
            .db
            .text("CALL acquire_lock('job', 'me', @ok); SELECT @ok")
            .await,
        "1"
    );
}

async fn g8_the_failover_pause_is_69_until_it_is_skipped(store: Store) {
    let scene = Scene::new(store).await;
    scene.ok("mylock init --restored").await;
    for script in [
        "run -n job -- touch ran",
        "run -w 0.5 job -- touch ran",
        "acquire -n --ttl 1h job",
    ] {
        scene
            .sh(&format!("mylock {script}"))
            .await
            .exits(69)
            .says("pause");
    }
    assert!(!scene.has("ran"));
    scene
        .ok("mylock init --skip-pause && mylock run -n job -- true")
        .await;
}

async fn doctor_fails_a_server_that_can_lose_a_commit(store: Store) {
    let server = Server::builder(store)
        .option("--innodb-flush-log-at-trx-commit=2")
        .start()
        .await;
    let scene = Scene::on(server.database().await).await;
    let table = scene.sh("mylock doctor").await.exits(78).stdout;
    for text in [
        "unsafe",
        "innodb_flush_log_at_trx_commit",
        "risk: ",
        "fix: ",
    ] {
        assert!(table.contains(text), "{table}");
    }
    let json = scene.sh("mylock doctor --json").await.exits(78).stdout;
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["safe"], false);
}

async fn doctor_fails_damaged_tables_until_they_are_mended(store: Store) {
    let scene = Scene::on(Database::new(store).await).await;
    let schema = async || {
        let report: Value =
            serde_json::from_str(&scene.sh("mylock doctor --json").await.stdout).unwrap();
        let findings = report["findings"].as_array().unwrap();
        let finding = findings.iter().find(|finding| finding["check"] == "schema");
        finding.unwrap().to_string()
    };
    let engine = |engine| format!("ALTER TABLE mylock_claim ENGINE = {engine}");
    for (damage, table) in [
        (
            "DELETE FROM mylock_counter WHERE slot = 7",
            "mylock_counter",
        ),
        ("DROP TABLE mylock_break", "mylock_break"),
        (&engine("MyISAM"), "not InnoDB: mylock_claim"),
    ] {
        scene.db.execute(damage).await;
        let finding = schema().await;
        assert!(
            finding.contains("unsafe") && finding.contains(table),
            "{finding}"
        );
        scene.ok("mylock init").await;
    }
    scene.db.execute(&engine("InnoDB")).await;
    assert!(schema().await.contains(r#""level":"ok""#));
}

on_stores! { [sqlite]
    completions_and_the_man_page_cover_the_flags,
}

async fn completions_and_the_man_page_cover_the_flags(store: Store) {
    let scene = Scene::new(store).await;
    let complete = "mylock completions bash >c && bash -c \
        '. ./c; COMP_WORDS=(mylock run --min); COMP_CWORD=2; _mylock mylock --min run; echo $COMPREPLY'";
    assert_eq!(scene.ok(complete).await, "--min-hold");
    let page = scene.ok("mylock man").await;
    for text in [
        ".TH mylock 1",
        "MYLOCK BREAK",
        r"\-\-skip\-pause",
        "Exit codes",
    ] {
        assert!(page.contains(text), "{text}");
    }
}
