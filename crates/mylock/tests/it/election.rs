//! Leaders and those who watch them.

use std::time::Instant;

use mylock::{ErrorKind, Observer};
use mylock_testkit::{Store, all_servers, all_stores};

use crate::support::child::Child;
use crate::support::{LONG_TTL, RECOVERY, SHORT_TTL, Site, assert_error, request, soon, with_ttl};

all_stores!(
    the_leader_is_shown_with_its_value_until_it_resigns,
    an_observer_sees_the_present_state_and_then_each_change,
    g6_a_killed_leader_is_followed_within_its_ttl_and_a_second,
    an_expired_leader_is_never_reported,
    a_value_is_kept_exactly_up_to_its_limit,
);
all_servers!(an_observer_that_is_cut_off_stops_vouching_for_the_leader);

async fn next_value(observer: &mut Observer) -> Option<String> {
    let change = soon("the observer reports", observer.next()).await;
    let leader = change.unwrap().unwrap();
    leader.map(|leader| leader.value().to_owned())
}

async fn the_leader_is_shown_with_its_value_until_it_resigns(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(LONG_TTL).holder("host-a")).await;
    let election = site.onlooker.election("e");
    assert!(election.leader().await.unwrap().is_none());

    let first = client.election("e").campaign("one").await.unwrap();
    let second = site
        .enqueue("e", request!(client.election("e").campaign("two")))
        .await;
    let leader = election.leader().await.unwrap().unwrap();
    let shown = (leader.value(), leader.holder(), leader.token());
    assert_eq!(shown, ("one", "host-a", first.token()));

    first.release().await.unwrap();
    let second = second.granted().await;
    assert_eq!(election.leader().await.unwrap().unwrap().value(), "two");
    second.release().await.unwrap();
    assert!(election.leader().await.unwrap().is_none());
}

async fn an_observer_sees_the_present_state_and_then_each_change(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let mut observer = site.onlooker.election("e").observe();
    assert_eq!(next_value(&mut observer).await, None);

    let first = client.election("e").campaign("same").await.unwrap();
    assert_eq!(next_value(&mut observer).await.unwrap(), "same");
    let second = site
        .enqueue("e", request!(client.election("e").campaign("same")))
        .await;
    first.release().await.unwrap();
    let second = second.granted().await;
    let successor = soon("a change", observer.next()).await.unwrap().unwrap();
    assert_eq!(successor.unwrap().token(), second.token());

    drop(second);
    assert_eq!(next_value(&mut observer).await, None);
}

async fn g6_a_killed_leader_is_followed_within_its_ttl_and_a_second(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let mut leader = Child::start(&site.url(), SHORT_TTL).await;
    leader.take("campaign e old").await;
    let next = site
        .enqueue("e", request!(client.election("e").campaign("new")))
        .await;
    let mut observer = site.onlooker.election("e").observe();
    assert_eq!(next_value(&mut observer).await.unwrap(), "old");

    leader.kill().await;
    let killed = Instant::now();
    let _leading = next.granted().await;
    assert!(killed.elapsed() < SHORT_TTL + RECOVERY);
    // The observer may look in the instant between the two.
    let seen = match next_value(&mut observer).await {
        None => next_value(&mut observer).await,
        some => some,
    };
    assert_eq!(seen.unwrap(), "new");
}

async fn an_expired_leader_is_never_reported(store: Store) {
    let site = Site::new(store).await;
    let mut leader = Child::start(&site.url(), SHORT_TTL).await;
    leader.take("campaign e old").await;
    let election = site.onlooker.election("e");
    let (mut eager, mut late) = (election.observe(), election.observe());
    assert_eq!(next_value(&mut eager).await.unwrap(), "old");

    leader.kill().await;
    assert_eq!(next_value(&mut eager).await, None);
    assert_eq!(next_value(&mut late).await, None);
    assert!(election.leader().await.unwrap().is_none());
}

async fn an_observer_that_is_cut_off_stops_vouching_for_the_leader(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let _leading = client.election("e").campaign("one").await.unwrap();
    let (watcher, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let mut observer = watcher.election("e").observe();
    assert_eq!(next_value(&mut observer).await.unwrap(), "one");

    proxy.refuse();
    let report = soon("the observer reports", observer.next()).await;
    assert_error(report.unwrap(), ErrorKind::Unavailable, &[]);
    proxy.heal();
    let leader = soon("the observer recovers", async {
        loop {
            if let Ok(leader) = observer.next().await.unwrap() {
                break leader;
            }
        }
    });
    assert_eq!(leader.await.unwrap().value(), "one");
}

async fn a_value_is_kept_exactly_up_to_its_limit(store: Store) {
    let site = Site::new(store).await;
    let election = site.client().await.election("e");
    for value in [
        String::new(),
        "null".into(),
        "'\"\\\0🔒 ".into(),
        "\u{1}".repeat(4096),
    ] {
        let guard = election.campaign(&value).await.unwrap();
        assert_eq!(election.leader().await.unwrap().unwrap().value(), value);
        guard.release().await.unwrap();
    }
    let overlong = election.campaign("x".repeat(4097)).await;
    assert_error(overlong, ErrorKind::InvalidInput, &["4096"]);
    assert!(site.queue("e").await.is_empty());
}
