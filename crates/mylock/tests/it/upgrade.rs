//! Installing replaces what differs while clients run, and `doctor` names it.

use mylock::admin::{self, Finding, Level};
use mylock_testkit::{Store, both_vendors, every_version, on_stores};

use crate::sql::session::{NOT_HELD, Session, fenced, mysql_client, printed};
use crate::support::{SHORT_TTL, Site, Waiter, cycle, soon, with_ttl};

every_version! {
    g4_a_changed_object_is_named_and_replaced,
    no_caller_notices_that_procedures_are_replaced,
    an_open_fence_delays_an_upgrade_and_no_holder,
}
both_vendors! {
    nothing_is_installed_over_a_later_revision,
    an_account_that_cannot_read_the_text_still_sees_a_change,
    a_client_rides_out_a_missing_procedure,
    uninstalling_removes_the_procedures_of_earlier_releases,
}
on_stores!([mariadb] the_script_upgrades_too);
on_stores!([mysql9] the_script_refuses_what_it_cannot_replace);

const FENCE_THAT_PASSES: &str = "DROP PROCEDURE mylock_fence;
    CREATE PROCEDURE mylock_fence(name TEXT, token BIGINT) SQL SECURITY INVOKER DO 1";

async fn schema(url: &str) -> Finding {
    let findings = admin::doctor(url).await.unwrap().findings;
    findings
        .into_iter()
        .find(|it| it.check == "schema")
        .unwrap()
}

async fn assert_names(url: &str, words: &str) {
    let finding = schema(url).await;
    assert!(
        finding.level == Level::Unsafe && finding.detail.contains(words),
        "{finding:?}"
    );
}

/// Makes every procedure look like another revision's, with no gap in which it is missing.
async fn outdate(site: &Site) {
    let names =
        "SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()";
    for name in site.rows(names).await.concat() {
        site.execute(&format!("ALTER PROCEDURE {name} COMMENT 'old'"))
            .await;
    }
}

async fn g4_a_changed_object_is_named_and_replaced(store: Store) {
    let site = Site::new(store).await;
    let url = site.url();
    let recreated = async |name, old, new| {
        let show = format!("SHOW CREATE PROCEDURE {name}");
        let edited = site.rows(&show).await[0][2].replace(old, new);
        format!(
            "DROP PROCEDURE {name}; SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; {edited}"
        )
    };
    for (damage, words) in [
        (FENCE_THAT_PASSES, "changed: mylock_fence"),
        (
            &recreated("mylock_internal_fence", "IF NOT v_held", "IF FALSE").await,
            "changed: mylock_internal_fence",
        ),
        (
            "ALTER PROCEDURE mylock_renew SQL SECURITY DEFINER",
            "changed: mylock_renew",
        ),
        (
            &recreated(
                "mylock_internal_take",
                "p_name VARBINARY(512)",
                "p_name VARBINARY(4)",
            )
            .await,
            "changed: mylock_internal_take",
        ),
        (
            "DROP PROCEDURE mylock_internal_take",
            "granted: mylock_internal_take",
        ),
        (
            "CREATE OR REPLACE VIEW mylock_locks AS SELECT 1 AS name",
            "changed: mylock_locks",
        ),
        ("DROP VIEW mylock_locks", "granted: mylock_locks"),
        (
            "ALTER TABLE mylock_settings DROP COLUMN orphans",
            "granted: mylock_settings.orphans",
        ),
    ] {
        site.execute(damage).await;
        assert_names(&url, words).await;
        mylock::install(&url).await.unwrap();
        assert_eq!(schema(&url).await.level, Level::Ok, "after {damage}");
        Session::open(&site)
            .await
            .refuses(&fenced("job", 1), NOT_HELD)
            .await;
    }
    site.execute("ALTER TABLE mylock_claim MODIFY name VARCHAR(512) NOT NULL, DROP KEY by_lease")
        .await;
    assert_names(
        &url,
        "changed: mylock_claim.name (varchar(512), not varbinary(512))",
    )
    .await;
    assert_names(&url, "granted: mylock_claim.by_lease").await;
    site.execute("ALTER TABLE mylock_lease CONVERT TO CHARACTER SET latin1;
        CREATE TRIGGER meddle BEFORE INSERT ON mylock_claim FOR EACH ROW SET NEW.max_holders = NULL").await;
    assert_names(&url, "mylock_lease.holder (varchar(255) in latin1").await;
    assert_names(&url, "the trigger meddle").await;
}

async fn no_caller_notices_that_procedures_are_replaced(store: Store) {
    let site = Site::new(store).await;
    outdate(&site).await;
    assert_names(&site.url(), "changed: mylock_acquire").await;
    // They take any error as final, as released clients do.
    let keep_locking = async |name: &str| {
        let mut sql = Session::open(&site).await;
        loop {
            let token = sql
                .number(&format!("CALL mylock_acquire('{name}', 'h', 600, 50)"))
                .await;
            sql.fence(name, token).await;
            sql.run("COMMIT").await;
            assert!(sql.release(name, token).await);
        }
    };
    let url = site.url();
    tokio::select! {
        installed = mylock::install(&url) => installed.unwrap(),
        _ = futures_util::future::join_all(["a", "a", "b"].map(&keep_locking)) => {}
    }
    assert_eq!(schema(&url).await.level, Level::Ok);

    let proxy = site.proxy();
    mylock::install(&site.url_via(&proxy)).await.unwrap();
    assert!(
        proxy.requests("SQL SECURITY").is_empty(),
        "nothing differs now"
    );
}

async fn an_open_fence_delays_an_upgrade_and_no_holder(store: Store) {
    let site = Site::new(store).await;
    // As an earlier revision would have it: without that column, and with nothing that reads it.
    for name in ["mylock_open", "mylock_internal_examine"] {
        let text = site.rows(&format!("SHOW CREATE PROCEDURE {name}")).await[0][2]
            .replace("galera_node <> @mylock_node, galera_node", "FALSE, NULL")
            .replace("s.galera_node", "NULL");
        site.execute(&format!("DROP PROCEDURE {name}; {text}"))
            .await;
    }
    site.execute("ALTER PROCEDURE mylock_internal_fence COMMENT 'old'; ALTER TABLE mylock_settings DROP COLUMN galera_node").await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let guard = client.mutex("job").lock().await.unwrap();
    let mut sql = Session::open(&site).await;
    sql.fence("job", guard.token()).await;
    sql.run("SELECT * FROM mylock_locks").await;

    let url = site.url();
    let upgrade = Waiter::spawn(async move { mylock::install(&url).await });
    let loss = tokio::time::timeout(2 * SHORT_TTL, guard.lost()).await;
    assert!(loss.is_err() && upgrade.is_waiting(), "{loss:?}");
    sql.run("COMMIT").await;
    upgrade.granted().await;
    guard.release().await.unwrap();
    assert_eq!(schema(&site.url()).await.level, Level::Ok);
}

async fn nothing_is_installed_over_a_later_revision(store: Store) {
    let site = Site::new(store).await;
    site.execute(&format!(
        "UPDATE mylock_settings SET revision = 1000; {FENCE_THAT_PASSES}"
    ))
    .await;
    mylock::install(&site.url()).await.unwrap();
    let refused = mysql_client(&site, &admin::Install::new().script().unwrap()).await;
    assert!(!refused.status.success());
    site.execute("CALL mylock_fence('job', 1)").await;
    assert_eq!(
        site.number("SELECT revision FROM mylock_settings").await,
        1000
    );
    assert_eq!(schema(&site.url()).await.level, Level::Warning);
}

async fn an_account_that_cannot_read_the_text_still_sees_a_change(store: Store) {
    let site = Site::new(store).await;
    let user = site.create_user("USAGE").await;
    site.execute(&admin::grants(&site.url(), &user.name).unwrap())
        .await;
    assert_eq!(schema(&user.url).await.level, Level::Ok);
    site.execute(FENCE_THAT_PASSES).await;
    assert_names(&user.url, "changed: mylock_fence").await;
}

async fn a_client_rides_out_a_missing_procedure(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let create = site.rows("SHOW CREATE PROCEDURE mylock_open").await[0][2].clone();
    let mut admin = Session::open(&site).await;
    admin.run("DROP PROCEDURE mylock_open").await;
    // The second call is held until the procedure is back.
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let is_retry = move |sql: &str| {
        sql.contains("mylock_open") && calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 1
    };
    let mut trap = proxy.lose_reply_to(is_retry);
    let restore = async {
        soon("the client tries again", trap.caught()).await;
        admin.run(&create).await;
    };
    tokio::join!(cycle(&client, "job"), restore);
}

async fn uninstalling_removes_the_procedures_of_earlier_releases(store: Store) {
    let site = Site::new(store).await;
    site.execute("CREATE PROCEDURE mylock_v1_identify() DO 0")
        .await;
    admin::uninstall(&site.url()).await.unwrap();
    let left = "SELECT COUNT(*) FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()";
    assert_eq!(site.number(left).await, 0);
}

async fn the_script_upgrades_too(store: Store) {
    let site = Site::new(store).await;
    site.execute(&format!(
        "ALTER TABLE mylock_settings DROP COLUMN galera_node; {FENCE_THAT_PASSES}"
    ))
    .await;
    printed(mysql_client(&site, &admin::Install::new().script().unwrap()).await);
    assert_eq!(schema(&site.url()).await.level, Level::Ok);
}

async fn the_script_refuses_what_it_cannot_replace(store: Store) {
    let site = Site::new(store).await;
    site.execute(FENCE_THAT_PASSES).await;
    let script = admin::Install::new().script().unwrap();
    let refused = mysql_client(&site, &script).await;
    assert!(String::from_utf8_lossy(&refused.stderr).contains("mylock init"));

    // The way that the message gives, for a DBA who only runs scripts.
    let migration = admin::Install::new().migration(&admin::Migration::Flyway);
    printed(mysql_client(&site, &migration.unwrap()).await);
    assert_eq!(schema(&site.url()).await.level, Level::Ok);
}
