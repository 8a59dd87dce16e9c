//! Futures that are dropped, on every async face. `conformance/` has what any client must do.

use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::join_all;
use mylock::{Client, Guard, Result};
use mylock_testkit::{Store, all_stores};

use crate::support::{LONG_TTL, Site, soon, with_ttl};

all_stores!(
    g7_a_request_dropped_after_one_poll_leaves_no_claim,
    g7_a_request_dropped_as_it_is_granted_passes_the_lock_on,
);

/// Each face takes the lock of its own name.
const FACES: [&str; 7] = [
    "mutex",
    "write",
    "semaphore",
    "multi",
    "election",
    "owner",
    "handoff",
];

async fn lock(client: Client, face: &str) -> Result<Guard> {
    match face {
        "write" => client.rwlock(face).write().await,
        "semaphore" => client.semaphore(face, 1).acquire().await,
        "multi" => client.multi([face, "second"]).lock().await,
        "election" => client.election(face).campaign("value").await,
        "owner" => client.owner().mutex(face).lock().await,
        _ => client.mutex(face).lock().await,
    }
}

/// Runs `case` with two clients for each face, all at once.
async fn on_every_face(store: Store, case: impl AsyncFn(&Site, &'static str, Client, Client)) {
    let sites = Site::for_parallel_runs(store, FACES.len()).await;
    let runs = FACES.into_iter().zip(sites.iter().cycle());
    join_all(runs.map(async |(face, site)| {
        let connect = || site.client_with(with_ttl(LONG_TTL).local_handoff(face == "handoff"));
        soon(face, case(site, face, connect().await, connect().await)).await;
    }))
    .await;
}

async fn g7_a_request_dropped_after_one_poll_leaves_no_claim(store: Store) {
    on_every_face(store, async |site, face, fickle, steady| {
        for _ in 0..16 {
            drop(lock(fickle.clone(), face).now_or_never());
            tokio::task::yield_now().await;
        }
        for client in [&fickle, &steady] {
            let held = lock(client.clone(), face).await.unwrap();
            held.release().await.unwrap();
        }
        site.until_queue_is(face, 0).await;
    })
    .await;
}

async fn g7_a_request_dropped_as_it_is_granted_passes_the_lock_on(store: Store) {
    on_every_face(store, async |site, face, fickle, steady| {
        let held = lock(steady.clone(), face).await.unwrap();
        let last = {
            let mut request = pin!(lock(fickle.clone(), face));
            tokio::select! {
                _ = &mut request => panic!("two holders"),
                _ = site.until_queue_is(face, 2) => {}
            }
            let last = site.enqueue(face, lock(steady.clone(), face)).await;
            held.release().await.unwrap();
            // The grant now reaches a future that nobody polls again.
            last.assert_keeps_waiting().await;
            last
        };
        let held = last.granted().await;
        assert_eq!(site.tokens(face).await, [held.token()]);
    })
    .await;
}
