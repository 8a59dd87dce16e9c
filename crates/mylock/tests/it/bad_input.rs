//! Bad input gets an error kind, and a message with the next step and without the password.

use std::time::Duration;

use mylock::{Client, ErrorKind};
use mylock_testkit::{Database, Direction, Port, Store, all_servers, all_stores, block_on};

use crate::support::{Site, assert_error, soon, with_ttl};

const SECRET: &str = "s3cr3t";

all_stores!(
    a_bad_request_is_refused_and_leaves_no_claim,
    a_bad_ttl_or_holder_is_refused,
    a_holder_of_the_greatest_length_is_kept_whole,
);
all_servers!(
    a_missing_schema_is_an_error_and_is_never_created,
    a_schema_that_is_too_new_is_refused,
    g8_a_schema_that_vanishes_is_an_error_and_never_busy,
    a_wrong_password_or_a_missing_privilege_is_access_denied,
    a_server_that_never_answers_is_unavailable,
);

async fn assert_refused(url: &str, kind: ErrorKind, words: &[&str]) {
    let outcome = soon("connecting fails", Client::connect(url)).await;
    let error = assert_error(outcome, kind, words);
    let shown = format!("{error} {error:?}");
    assert!(!shown.contains(SECRET), "{shown}");
}

#[test]
fn a_bad_url_is_refused_before_anything_is_dialled() {
    let port = Port::reserve();
    let host = format!("127.0.0.1:{}", port.number());
    let good = format!("mysql://u:{SECRET}@{host}/db");
    let cases = [
        (String::new(), "mysql://"),
        (format!("u:{SECRET}@{host}/db"), "mysql://"),
        (format!("postgres://u:{SECRET}@{host}/db"), "mysql://"),
        (format!("mysql://u:{SECRET}@{host}"), "database"),
        (format!("mysql://u:{SECRET}@127.0.0.1:99999/db"), "port"),
        (
            format!("mysql://u:{SECRET}#{SECRET}@{host}/db"),
            "percent-encod",
        ),
        (
            format!("mysql://u:{SECRET}@{SECRET}@{host}/db"),
            "percent-encod",
        ),
        (
            format!("mysql://u:{SECRET}/{SECRET}@{host}/db"),
            "percent-encod",
        ),
        (
            format!("mysql://u:{SECRET}?{SECRET}@{host}/db"),
            "percent-encod",
        ),
        (format!("mysql://u:{SECRET}%zz@{host}/db"), "percent-encod"),
        (format!("{good}?ssl_mod=REQUIRED"), "ssl-mode"),
        (format!("{good}?pasword={SECRET}"), "password-file"),
        (format!("{good}?ssl-mode=sometimes"), "VERIFY_CA"),
        (format!("{good}?max-connections=0"), "max-connections"),
        (format!("{good}?max-connections=many"), "max-connections"),
        ("sqlite:".to_owned(), "sqlite:"),
    ];
    for (url, hint) in cases {
        println!("{url}");
        block_on(assert_refused(&url, ErrorKind::InvalidInput, &[hint]));
    }
}

#[test]
fn a_dead_server_is_unavailable() {
    let port = Port::reserve();
    let host = format!("127.0.0.1:{}", port.number());
    let url = format!("mysql://u:{SECRET}@{host}/db");
    block_on(assert_refused(&url, ErrorKind::Unavailable, &[&host]));
}

async fn a_server_that_never_answers_is_unavailable(store: Store) {
    let db = Database::new(store).await;
    let proxy = db.proxy();
    proxy.blackhole(Direction::Both);
    let url = db.url_via(&proxy);
    let (_, installed) = tokio::join!(
        assert_refused(&url, ErrorKind::Unavailable, &[]),
        soon("installing fails", mylock::install(&url)),
    );
    assert_error(installed, ErrorKind::Unavailable, &[]);
}

async fn a_bad_request_is_refused_and_leaves_no_claim(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let refusals = [
        (client.semaphore("a", 0).acquire().await, "limit"),
        (client.multi(["a"]).limit(0).lock().await, "limit"),
        (client.multi(Vec::<String>::new()).lock().await, "name"),
        (client.multi(["a", ""]).lock().await, "name"),
        (
            client.mutex("a").min_hold(Duration::MAX).lock().await,
            "hold",
        ),
    ];
    for (outcome, word) in refusals {
        assert_error(outcome, ErrorKind::InvalidInput, &[word]);
    }
    assert_error(client.queue("").await, ErrorKind::InvalidInput, &["name"]);
    assert_error(
        client.break_lock("").run().await,
        ErrorKind::InvalidInput,
        &["name"],
    );
    assert_error(
        client.election("").leader().await,
        ErrorKind::InvalidInput,
        &["name"],
    );
    for parent in ["", "no owner's id", &"a".repeat(2000)] {
        assert_error(
            client.owner_within(parent),
            ErrorKind::InvalidInput,
            &["owner"],
        );
    }
    assert!(!client.holds("a", u64::MAX).await.unwrap());
    assert!(client.list("").await.unwrap().is_empty());
}

async fn a_bad_ttl_or_holder_is_refused(store: Store) {
    let db = Database::new(store).await;
    let url = db.url();
    mylock::install(&url).await.unwrap();
    let refusals = [
        (with_ttl(Duration::ZERO), "TTL"),
        (with_ttl(Duration::from_millis(999)), "TTL"),
        (with_ttl(Duration::from_secs(61)), "--max-ttl"),
        (with_ttl(Duration::MAX), "TTL"),
        (Client::builder().holder("x".repeat(256)), "255"),
    ];
    for (builder, word) in refusals {
        assert_error(
            builder.connect(&url).await,
            ErrorKind::InvalidInput,
            &[word],
        );
    }
    for max_ttl in [Duration::ZERO, Duration::MAX] {
        let install = mylock::admin::Install::new().max_ttl(max_ttl);
        assert_error(install.run(&url).await, ErrorKind::InvalidInput, &[]);
    }
}

async fn a_holder_of_the_greatest_length_is_kept_whole(store: Store) {
    let site = Site::new(store).await;
    let holder = "🔒".repeat(254) + " ";
    let client = site.client_with(Client::builder().holder(&holder)).await;
    let _guard = client.mutex("a").lock().await.unwrap();
    assert_eq!(site.queue("a").await[0].holder, holder);
}

async fn a_missing_schema_is_an_error_and_is_never_created(store: Store) {
    let db = Database::new(store).await;
    assert_refused(&db.url(), ErrorKind::Schema, &[db.name(), "mylock init"]).await;
    assert!(db.rows("SHOW TABLES").await.is_empty());
    assert_refused(&(db.url() + "typo"), ErrorKind::Schema, &["typo"]).await;
}

async fn a_schema_that_is_too_new_is_refused(store: Store) {
    let site = Site::new(store).await;
    site.execute("UPDATE mylock_settings SET schema_version = 99")
        .await;
    assert_refused(&site.url(), ErrorKind::Schema, &["99", "upgrade"]).await;
    assert_error(
        mylock::install(&site.url()).await,
        ErrorKind::Schema,
        &["99"],
    );

    site.execute("UPDATE mylock_settings SET serves_older = 98")
        .await;
    let guard = site.client().await.mutex("a").lock().await.unwrap();
    guard.release().await.unwrap();
}

async fn g8_a_schema_that_vanishes_is_an_error_and_never_busy(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    site.execute("DROP TABLE mylock_claim").await;
    assert_error(client.mutex("a").try_lock().await, ErrorKind::Schema, &[]);
    let patient = soon("a waiter gives up", client.mutex("a").lock()).await;
    assert_error(patient, ErrorKind::Schema, &[]);
}

async fn a_wrong_password_or_a_missing_privilege_is_access_denied(store: Store) {
    let site = Site::new(store).await;
    let reader = site.create_user("SELECT").await;
    let wrong = reader.url.replace(&reader.password, SECRET);
    assert_refused(&wrong, ErrorKind::AccessDenied, &["password"]).await;
    let locked = async { Client::connect(&reader.url).await?.mutex("a").lock().await };
    assert_error(
        soon("it fails", locked).await,
        ErrorKind::AccessDenied,
        &["--print-grants"],
    );
}
