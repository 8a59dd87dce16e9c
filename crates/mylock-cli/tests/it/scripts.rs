//! The printed script, in the vendor's own client. Flyway and Liquibase are among the Java tests,
//! and Alembic among Python's.

use mylock_testkit::{
    Database, Store, all_servers, both_vendors, eventually, every_version, on_stores,
};

use crate::admin::mysql;
use crate::docs::{blocks, page};
use crate::scene::Scene;
use crate::upgrade::released;

every_version!(the_script_repeats_and_leaves_the_session_as_it_was);
all_servers!(g3_a_migration_upgrades_the_release_under_its_holders_and_waiters);
both_vendors!(g1_the_script_does_not_replace_a_dropped_table_of_locks);
on_stores!([mariadb] the_dbas_examples_run, options_that_do_not_fit_are_refused);

/// The example of the DBA's page that has `words`.
pub fn example(words: &str) -> String {
    let page = page("../../docs/dba.md");
    let found = blocks(&page, "sh")
        .into_iter()
        .find(|it| it.contains(words));
    format!("set -e\n{}", found.expect(words))
}

async fn the_script_repeats_and_leaves_the_session_as_it_was(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let script = scene.ok("mylock init --print --compat").await;
    let unusual = "SET NAMES latin1 COLLATE latin1_german2_ci;
        SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY', autocommit = 0, sql_safe_updates = 1,
          sql_big_selects = 0, lock_wait_timeout = 77, time_zone = '+03:00', completion_type = 1, @mine = 7;
        SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE;";
    let look = "SELECT '=='; SELECT DATABASE(), @mine; SHOW SESSION VARIABLES WHERE Variable_name NOT IN
        ('timestamp', 'gtid_executed', 'statement_id', 'last_gtid', 'warning_count') AND Variable_name NOT LIKE 'rand_seed%';";
    scene.write(
        "all.sql",
        &format!("{unusual}\n{look}\n{script}\n{script}\n{look}\n"),
    );
    let seen = scene.ok(&format!("{} -N <all.sql", mysql(&scene.db))).await;
    let [_, before, after] = seen.split("==\n").collect::<Vec<_>>()[..] else {
        panic!("{seen}");
    };
    assert!(before.contains("latin1_german2_ci"));
    for (before, after) in before.lines().zip(after.lines()) {
        assert_eq!(before.trim_end(), after.trim_end());
    }
    scene.ok("mylock doctor").await;
}

async fn g3_a_migration_upgrades_the_release_under_its_holders_and_waiters(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let (old, mysql) = (released("mylock"), mysql(&scene.db));
    scene.ok(&format!("{old} init --compat")).await;
    let run = |step| {
        let command = format!("echo $MYLOCK_TOKEN >>tokens; hold {step}");
        scene.start(&format!("exec {old} run job -c '{command}'"))
    };
    let holder = run("first");
    scene.reached("first").await;
    let waiters = [run("later"), run("later")];
    let claims = async || scene.db.number("SELECT COUNT(*) FROM mylock_claim").await == 3;
    eventually("two wait", claims).await;

    let migrate = |options| format!("mylock init --print --format flyway {options} | {mysql}");
    scene.sh(&migrate("")).await.exits(1).says("with --compat");
    scene.ok(&migrate("--compat")).await;
    scene.ok("mylock doctor").await;
    scene.sh("mylock run -n job -- true").await.exits(75);

    scene.pass("first");
    scene.pass("later");
    for process in [holder].into_iter().chain(waiters) {
        process.end().await.exits(0);
    }
    scene
        .ok("mylock run -n job -c 'echo $MYLOCK_TOKEN >>tokens'")
        .await;
    let tokens = scene.read("tokens").await;
    let tokens: Vec<u64> = tokens.lines().map(|it| it.parse().unwrap()).collect();
    assert!(tokens.len() == 4 && tokens.is_sorted_by(|a, b| a < b));
}

async fn g1_the_script_does_not_replace_a_dropped_table_of_locks(store: Store) {
    let scene = Scene::new(store).await;
    scene.db.execute("DROP TABLE mylock_claim").await;
    let script = format!("mylock init --print | {}", mysql(&scene.db));
    scene
        .sh(&script)
        .await
        .exits(1)
        .says("held locks are unknown");
    assert!(scene.db.rows("SHOW TABLES LIKE '%claim'").await.is_empty());
}

async fn the_dbas_examples_run(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    for words in ["uninstall --print", "flyway", "--role", "--max-ttl"] {
        scene.ok(&example(words)).await;
    }
    assert!(scene.read("app.sql").await.contains("`app`@`10.%`"));
}

async fn options_that_do_not_fit_are_refused(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    for (options, named) in [
        ("--format flyway", "--print"),
        ("--print --format rails", "liquibase"),
        ("--print --format flyway --down-revision a1", "alembic"),
        (
            "--print --format alembic --down-revision 'a\"b'",
            "alembic heads",
        ),
        ("--print-grants app --format flyway", "--format"),
        ("--role monitor", "--print-grants"),
        ("--role monitor --print", "--role"),
    ] {
        let refused = scene.sh(&format!("mylock init {options}")).await;
        refused.exits(64).says(named);
    }
    assert!(scene.db.rows("SHOW TABLES").await.is_empty());
}
