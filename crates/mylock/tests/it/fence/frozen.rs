//! A holder whose process stops for longer than its TTL, just before it writes.

use std::env;
use std::process::Stdio;

use mylock_testkit::{Store, all_servers, block_on};
use rustix::process::{Pid, Signal, getpid, kill_process};
use tokio::process::Child;

use crate::sql::session::{ADD_ONE, NOT_HELD, READ, Session, printed, site_with_tally};
use crate::support::child::{alone, url_from_parent};
use crate::support::{SHORT_TTL, Site, request, soon, with_ttl};

all_servers! {
    g4_a_frozen_holder_does_damage_without_the_fence_and_none_with_it,
    g4_a_holder_frozen_after_its_fence_keeps_the_lock_until_it_commits,
}

/// Reads the tally under the lock, stops itself, and on waking writes what it read plus 100.
#[test]
#[ignore = "the child process of other tests"]
fn holder() {
    block_on(async {
        let (url, fence_at) = (url_from_parent(), env::var("CHILD_FENCES").unwrap());
        let mut sql = Session::at(&url).await;
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        let guard = client.mutex("a").lock().await.unwrap();
        // Made while the guard is trusted, so that only the server can refuse it.
        let fence = guard.fence_sql().await.unwrap();
        let write = format!(
            "UPDATE tally SET n = {} + 100; COMMIT",
            sql.number(READ).await
        );
        sql.run("BEGIN").await;
        if fence_at == "before" {
            sql.run(&fence).await;
        }
        guard.check().unwrap();
        kill_process(getpid(), Signal::STOP).unwrap();
        // The signal may take a moment to reach this thread.
        guard.lost().await;
        if fence_at == "after" {
            sql.refuses(&format!("{fence}; {write}"), NOT_HELD).await;
        } else {
            sql.run(&write).await;
        }
    });
}

async fn freeze_a_holder(site: &Site, fence_at: &str) -> Child {
    let mut command = alone("fence::frozen::holder");
    command
        .env("CHILD_URL", site.url())
        .env("CHILD_FENCES", fence_at);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    site.until_expired("a").await;
    child.unwrap()
}

async fn thaw(child: Child) {
    let pid = Pid::from_raw(child.id().unwrap().cast_signed()).unwrap();
    kill_process(pid, Signal::CONT).unwrap();
    let output = soon("the holder ends", child.wait_with_output()).await;
    assert!(printed(output.unwrap()).contains("1 passed"));
}

async fn g4_a_frozen_holder_does_damage_without_the_fence_and_none_with_it(store: Store) {
    let tally_after = async |fence_at| {
        let site = site_with_tally(store).await;
        let frozen = freeze_a_holder(&site, fence_at).await;
        let guard = site.client().await.mutex("a").lock().await.unwrap();
        site.execute(ADD_ONE).await;
        thaw(frozen).await;
        guard.release().await.unwrap();
        site.number(READ).await
    };
    let (without, with) = tokio::join!(tally_after("never"), tally_after("after"));
    assert_eq!(without, 100, "the new holder's update is overwritten");
    assert_eq!(with, 1);
}

async fn g4_a_holder_frozen_after_its_fence_keeps_the_lock_until_it_commits(store: Store) {
    let site = site_with_tally(store).await;
    let frozen = freeze_a_holder(&site, "before").await;
    let client = site.client().await;
    let next = site.enqueue("a", request!(client.mutex("a").lock())).await;
    assert_eq!(client.sweep().await.unwrap(), 0);
    next.assert_keeps_waiting().await;
    thaw(frozen).await;
    let _guard = next.granted().await;
    assert_eq!(site.number(READ).await, 100);
}
