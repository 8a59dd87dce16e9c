//! What is particular to the embedded store.

use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use mylock::{Client, ErrorKind};
use mylock_testkit::{Database, Store, on_stores};
use tempfile::TempDir;

use crate::support::assert_error;
use crate::support::child::Child;

on_stores!([sqlite]
    g1_g3_processes_that_start_together_on_a_new_file_take_turns,
    a_path_is_percent_decoded,
    a_missing_folder_is_not_created,
    a_file_that_is_no_database_is_left_alone,
    each_memory_store_is_private,
    there_is_no_fence_and_no_advisory_lock,
);

async fn g1_g3_processes_that_start_together_on_a_new_file_take_turns(store: Store) {
    let db = Database::new(store).await;
    let file = db.sqlite_path().with_file_name("tokens");
    fs::write(&file, "").unwrap();
    let count = async |_| {
        let mut child = Child::start(&db.url(), Duration::from_secs(30)).await;
        assert_eq!(
            child.ask(&format!("count {} 10", file.display())).await,
            "ok"
        );
    };
    join_all((0..10).map(count)).await;

    let written = fs::read_to_string(file).unwrap();
    let tokens: Vec<u64> = written.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(tokens.len(), 100);
    assert!(tokens.is_sorted_by(|a, b| a < b));
}

async fn a_path_is_percent_decoded(_: Store) {
    let folder = TempDir::new().unwrap();
    let url = format!("sqlite:{}/a%20b%3F%25.db", folder.path().display());
    Client::connect(&url).await.unwrap();
    assert!(folder.path().join("a b?%.db").exists());
}

async fn a_missing_folder_is_not_created(_: Store) {
    let parent = TempDir::new().unwrap();
    let url = format!("sqlite:{}/typo/locks.db", parent.path().display());
    assert_error(
        Client::connect(&url).await,
        ErrorKind::Unavailable,
        &["typo"],
    );
    assert!(!parent.path().join("typo").exists());
}

async fn a_file_that_is_no_database_is_left_alone(store: Store) {
    let db = Database::new(store).await;
    let notes = "These are somebody's notes.\n".repeat(100);
    fs::write(db.sqlite_path(), &notes).unwrap();
    assert_error(
        Client::connect(&db.url()).await,
        ErrorKind::Schema,
        &[db.name()],
    );
    assert_eq!(fs::read_to_string(db.sqlite_path()).unwrap(), notes);
}

async fn each_memory_store_is_private(_: Store) {
    let connect = async || Client::connect("sqlite::memory:").await.unwrap();
    let (first, second) = (connect().await, connect().await);
    let _guard = first.mutex("a").lock().await.unwrap();
    assert_eq!(first.list("").await.unwrap().len(), 1);
    assert!(first.clone().mutex("a").try_lock().await.unwrap().is_none());
    assert!(second.mutex("a").try_lock().await.unwrap().is_some());
}

async fn there_is_no_fence_and_no_advisory_lock(store: Store) {
    let db = Database::new(store).await;
    let client = Client::connect(&db.url()).await.unwrap();
    let guard = client.mutex("a").lock().await.unwrap();
    assert_error(guard.fence_sql().await, ErrorKind::Unsupported, &[]);
    assert_error(
        client.advisory("a").lock().await,
        ErrorKind::Unsupported,
        &[],
    );
}
