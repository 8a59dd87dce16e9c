//! The API without async. The contract suite covers its mutex.

use std::time::Duration;

use mylock::blocking::Client;
use mylock_testkit::{Database, Store, block_on};

use crate::support::{on_a_thread, soon};

/// Each face once, with a call that is granted and one that is refused.
fn use_every_face(url: &str) {
    let wait = Duration::from_millis(20);
    mylock::blocking::install(url).unwrap();
    let client = Client::builder().holder("sync").connect(url).unwrap();

    let reading = client.rwlock("a").read().unwrap();
    assert!(client.rwlock("a").try_read().unwrap().is_some());
    assert!(client.rwlock("a").try_write_for(wait).unwrap().is_none());
    assert!(client.multi(["a", "b"]).try_lock().unwrap().is_none());
    assert!(client.holds("a", reading.token()).unwrap());
    reading.release().unwrap();

    let permits = client.semaphore("permits", 2);
    let _both = [permits.acquire().unwrap(), permits.acquire().unwrap()];
    assert!(permits.try_acquire().unwrap().is_none());

    let election = client.election("e");
    let _leading = election.campaign("me").unwrap();
    assert_eq!(election.leader().unwrap().unwrap().holder(), "sync");
    assert_eq!(
        election.observe().next().unwrap().unwrap().unwrap().value(),
        "me"
    );

    let mut owner = client.owner();
    let outer = owner.mutex("o").lock().unwrap();
    assert_eq!(owner.mutex("o").lock().unwrap().token(), outer.token());

    let inside = client.mutex("r").run(|_| client.queue("r").unwrap().len());
    assert_eq!(inside.unwrap(), 1);
    client.close().unwrap();
    assert!(outer.check().is_err());
}

mylock_testkit::on_stores!([mysql9, sqlite] every_face_forwards, a_call_from_async_code_neither_panics_nor_freezes);

async fn every_face_forwards(store: Store) {
    let db = Database::new(store).await;
    let url = db.url();
    soon("it finishes", on_a_thread(move || use_every_face(&url))).await;
}

async fn a_call_from_async_code_neither_panics_nor_freezes(store: Store) {
    let db = Database::new(store).await;
    let url = db.url();
    let from_async_code = move || {
        let one_thread = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        one_thread.block_on(async {
            // Enough calls to use up the task's budget, after which tokio's channels stop answering.
            use_every_face(&url);
            let mutex = Client::connect(&url).unwrap().mutex("a");
            for _ in 0..200 {
                mutex.lock().unwrap().release().unwrap();
            }
        });
        block_on(async {
            tokio::spawn(async move { use_every_face(&url) })
                .await
                .unwrap()
        });
    };
    soon("it finishes", on_a_thread(from_async_code)).await;
}
