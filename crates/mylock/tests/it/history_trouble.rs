//! No trouble with the history fails or weakens a lock.

use futures_util::future::join_all;
use mylock::admin::{self, Level};
use mylock::{Client, ErrorKind, Outcome};
use mylock_testkit::{Store, all_servers, both_vendors, on_stores};
use sqlx::{Connection, SqliteConnection};

use crate::history::recorded_cycle;
use crate::support::{SHORT_TTL, Site, assert_error, request, with_ttl};

/// Takes, awaits, hands over and breaks recorded locks.
async fn assert_locks_work(site: &Site, client: &Client) {
    let lock = client.mutex("job").recorded();
    let first = lock.lock().await.unwrap();
    assert!(lock.try_lock().await.unwrap().is_none());
    let waiter = site.enqueue("job", request!(lock.lock())).await;
    first.release().await.unwrap();
    let second = waiter.granted().await;
    assert_eq!(site.tokens("job").await, [second.token()]);

    client
        .break_lock("job")
        .reason("stuck")
        .now()
        .run()
        .await
        .unwrap();
    assert_error(second.release().await, ErrorKind::Lost, &["stuck"]);
    client.sweep().await.unwrap();
    site.until_no_claim_is_left().await;
}

on_stores! { [mysql84, mariadb, sqlite]
    async fn locks_work_without_the_historys_tables_and_init_brings_them_back(store: Store) {
        let site = Site::new(store).await;
        let client = site.client().await;
        let drop_table = "DROP TABLE mylock_run";
        if store.is_server() {
            site.execute(drop_table).await;
        } else {
            let mut file = SqliteConnection::connect(&site.url()).await.unwrap();
            sqlx::raw_sql(drop_table).execute(&mut file).await.unwrap();
        }
        assert_locks_work(&site, &client).await;

        mylock::install(&site.url()).await.unwrap();
        recorded_cycle(&site.client().await, "job").await;
        site.until_outcomes("job", &[Outcome::Ok]).await;
    }
}

all_servers! {
    async fn an_account_without_the_historys_grants_keeps_locking(store: Store) {
        let site = Site::new(store).await;
        let user = site.create_user("EXECUTE").await;
        let grants = admin::grants(&site.url(), &user.name).unwrap();
        let is_for_history = |line: &&str| ["_run ", "_job ", "_history "].iter().any(|it| line.contains(it));
        let (for_history, for_locks): (Vec<_>, Vec<_>) = grants.lines().partition(is_for_history);
        site.execute(&for_locks.concat()).await;

        mylock::install(&user.url).await.unwrap();
        let client = Client::connect(&user.url).await.unwrap();
        assert_locks_work(&site, &client).await;
        assert_eq!(site.runs("job").await, []);
        assert_error(client.history().read().await, ErrorKind::AccessDenied, &["mylock_run", "--print-grants"]);

        let history = async || {
            let report = admin::doctor(&user.url).await.unwrap();
            assert!(report.is_safe(), "{report:?}");
            report.findings.into_iter().find(|it| it.check == "history").unwrap()
        };
        let fix = history().await.fix.unwrap();
        assert!(fix.contains("GRANT SELECT, INSERT, UPDATE, DELETE ON") && fix.contains("mylock_run"), "{fix}");
        site.execute(&for_history.concat()).await;
        assert_eq!(history().await.level, Level::Ok);
        recorded_cycle(&Client::connect(&user.url).await.unwrap(), "job").await;
        site.until_outcomes("job", &[Outcome::Ok]).await;
    }
}

both_vendors! {
    async fn locks_work_while_someone_has_locked_the_history(store: Store) {
        let site = Site::new(store).await;
        for blocking in ["LOCK TABLES mylock_run WRITE", "BEGIN; DELETE FROM mylock_run"] {
            let mut blocker = site.connect().await;
            sqlx::raw_sql(blocking).execute(&mut blocker).await.unwrap();
            assert_locks_work(&site, &site.client_with(with_ttl(SHORT_TTL * 2)).await).await;

            // They wait side by side. One after another, the last would run out of patience.
            let clients = join_all((0..12).map(|_| site.client())).await;
            let read = async |client: &Client| client.rwlock("job").recorded().try_read().await.unwrap().unwrap();
            drop(join_all(clients.iter().map(read)).await);
            site.until_no_claim_is_left().await;
        }
    }

    async fn a_call_whose_record_fails_halfway_is_applied_whole(store: Store) {
        let site = Site::new(store).await;
        site.execute("ALTER TABLE mylock_job ADD CONSTRAINT refuses CHECK (repeats > 1)").await;
        assert_locks_work(&site, &site.client().await).await;
        // The break needs no row of that table.
        site.until_outcomes("job", &[Outcome::Broken]).await;
    }
}

on_stores! { [mysql9, mariadb]
    async fn nothing_is_recorded_in_a_table_that_a_dump_is_about_to_fill(store: Store) {
        let site = Site::new(store).await;
        let client = site.client().await;
        let (ended, broken) = (client.mutex("ended").recorded(), client.mutex("broken").recorded());
        let (ended, _broken) = (ended.lock().await.unwrap(), broken.lock().await.unwrap());
        // The pause that the dump's earlier tables have started.
        site.execute("UPDATE mylock_settings SET server = 'another'").await;
        let create = site.rows("SHOW CREATE TABLE mylock_run").await.remove(0).remove(1);
        let (recreate, rows) = (format!("DROP TABLE mylock_run; {create}"), "SELECT COUNT(*) FROM mylock_run");
        site.execute(&recreate).await;
        ended.release().await.unwrap();
        assert_eq!(site.number(rows).await, 0);
        site.execute(&recreate).await;
        client.break_lock("broken").now().run().await.unwrap();
        assert_eq!(site.number(rows).await, 0);
    }
}
