//! `acquire_lock` and `release_lock`, which `init --compat` adds.

use futures_util::future::join_all;
use mylock::admin::Install;
use mylock::{ClaimKind, ErrorKind};
use mylock_testkit::{Store, all_servers};

use super::session::{BAD_INPUT, Session};
use crate::support::{Site, assert_error};

all_servers! {
    g8_only_the_same_holder_releases_and_a_failure_is_an_error,
    someone_elses_procedures_are_replaced_only_when_asked,
}

/// On a new connection, as the programs that use these procedures do.
async fn call(site: &Site, procedure: &str, name: &str, holder: &str) -> i64 {
    let call = format!("CALL {procedure}_lock('{name}', '{holder}', @success); SELECT @success");
    site.number(&format!("SET autocommit = 0; {call}")).await
}

async fn g8_only_the_same_holder_releases_and_a_failure_is_an_error(store: Store) {
    let site = Site::new(store).await;
    Install::new().compat(true).run(&site.url()).await.unwrap();
    let racers = join_all((0..10).map(|_| call(&site, "acquire", "job", "me"))).await;
    assert_eq!(racers.iter().sum::<i64>(), 1);
    assert_eq!(call(&site, "acquire", "Job", "me").await, 1);
    let claim = site.queue("job").await.remove(0);
    assert_eq!((claim.kind, claim.expires_at), (ClaimKind::Detached, None));
    for stranger in ["you", "ME", "me ", "mé", "%"] {
        assert_eq!(call(&site, "release", "job", stranger).await, 0);
    }
    assert_eq!(call(&site, "release", "job", "me").await, 1);
    assert_eq!(call(&site, "release", "job", "me").await, 0);

    let client = site
        .client_with(mylock::Client::builder().holder("me"))
        .await;
    let guard = client.mutex("job").lock().await.unwrap();
    assert_eq!(call(&site, "acquire", "job", "me").await, 0);
    assert_eq!(call(&site, "release", "job", "me").await, 0);
    guard.release().await.unwrap();

    let mut sql = Session::open(&site).await;
    for procedure in ["acquire_lock", "release_lock"] {
        for arguments in ["NULL, 'h'", "'', 'h'", "'a', NULL", "'a', ''"] {
            let call = format!("CALL {procedure}({arguments}, @success)");
            sql.refuses(&call, BAD_INPUT).await;
        }
        let overlong = format!("CALL {procedure}(REPEAT('x', 129), 'h', @success)");
        let error = sql.try_run(&overlong).await.unwrap_err();
        assert!(error.to_string().contains("too long"), "{error}");
    }
    sql.run("RENAME TABLE mylock_claim TO elsewhere").await;
    for procedure in ["acquire_lock", "release_lock"] {
        let call = format!("CALL {procedure}('Job', 'me', @success)");
        assert!(sql.try_run(&call).await.is_err());
        assert!(!sql.is_in_transaction().await);
    }
}

async fn someone_elses_procedures_are_replaced_only_when_asked(store: Store) {
    let site = Site::new(store).await;
    site.execute("CREATE PROCEDURE Acquire_Lock(a TEXT, b TEXT, OUT c INT) SET c = 7")
        .await;
    let compat = Install::new().compat(true);
    let refused = compat.run(&site.url()).await;
    assert_error(
        refused,
        ErrorKind::Schema,
        &["acquire_lock", "drain", "--replace"],
    );
    assert_eq!(call(&site, "acquire", "a", "h").await, 7);

    compat.clone().replace(true).run(&site.url()).await.unwrap();
    assert_eq!(call(&site, "acquire", "a", "h").await, 1);
    compat.run(&site.url()).await.unwrap();
    mylock::install(&site.url()).await.unwrap();
    assert_eq!(call(&site, "release", "a", "h").await, 1);
}
