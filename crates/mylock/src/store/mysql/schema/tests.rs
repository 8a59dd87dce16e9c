use std::sync::atomic::{AtomicBool, Ordering};

use mylock_testkit::{Database, Store, all_servers};

use super::*;
use crate::config::Config;
use crate::{Client, admin};

/// What a later version might do: add a column and a procedure, and go on serving this one.
const NEXT: &[Migration] = &[Migration {
    to: 2,
    statements: "ALTER TABLE mylock_claim ADD COLUMN priority INT NOT NULL DEFAULT 0;
        CREATE PROCEDURE mylock_v2_count() SQL SECURITY INVOKER SELECT COUNT(priority) FROM mylock_claim;
        UPDATE mylock_settings SET schema_version = 2, serves_older = 1 WHERE id = 1",
}];

async fn session(url: &str) -> Session {
    let Ok(Config::MySql(config)) = Config::parse(url) else {
        panic!("not a MySQL URL")
    };
    Session::open(&config, 0).await.unwrap()
}

all_servers!(an_upgrade_keeps_held_locks_grants_settings_and_running_clients);

async fn an_upgrade_keeps_held_locks_grants_settings_and_running_clients(store: Store) {
    let (db, max_ttl) = (Database::new(store).await, Duration::from_secs(90));
    admin::Install::new()
        .max_ttl(max_ttl)
        .run(&db.url())
        .await
        .unwrap();
    let app = db.create_user("USAGE").await;
    db.execute(&admin::grants(&db.url(), &app.name).unwrap())
        .await;
    let client = Client::connect(&app.url).await.unwrap();
    let held = client.mutex("held").lock().await.unwrap();

    let upgraded = AtomicBool::new(false);
    let upgrade = async {
        // The second run has nothing left to do.
        for _ in 0..2 {
            session(&db.url())
                .await
                .install(&Plan::default(), NEXT)
                .await
                .unwrap();
        }
        upgraded.store(true, Ordering::Relaxed);
    };
    let keep_locking = async {
        let mut last = 0;
        while !upgraded.load(Ordering::Relaxed) {
            let guard = client.mutex("busy").try_lock().await.unwrap().unwrap();
            assert!(std::mem::replace(&mut last, guard.token()) < guard.token());
            guard.release().await.unwrap();
        }
    };
    tokio::join!(upgrade, keep_locking);

    let mut newer = session(&app.url).await;
    assert_eq!(
        number(&newer.one("CALL mylock_v2_count()").await.unwrap(), 0).unwrap(),
        1
    );
    let settings = newer.settings().await.unwrap();
    assert_eq!((settings.version, settings.max_ttl), (2, max_ttl));

    let latecomer = Client::connect(&app.url).await.unwrap();
    assert!(latecomer.mutex("held").try_lock().await.unwrap().is_none());
    let token = held.token();
    held.release().await.unwrap();
    assert!(latecomer.mutex("held").lock().await.unwrap().token() > token);
    assert_eq!(
        crate::install(&db.url()).await.unwrap_err().kind(),
        ErrorKind::Schema
    );
}
