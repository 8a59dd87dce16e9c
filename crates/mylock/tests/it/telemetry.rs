//! Metrics and log events. Their recorders are global, so each test has a process to itself.

use std::collections::BTreeMap;

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use mylock_testkit::{Store, block_on, on_stores};
use tracing_subscriber::filter::LevelFilter;

use crate::support::child::{assert_passes_alone, url_from_parent};
use crate::support::{MOMENT, SHORT_TTL, Site, with_ttl};

on_stores!([mysql9, sqlite] metrics_count_what_happened_and_name_no_lock);
on_stores!([mysql9] the_log_tells_the_story_without_the_password);

/// Two grants, a refusal, a timeout, a release, and a loss that a renewal brings.
async fn story() {
    let client = with_ttl(SHORT_TTL)
        .connect(&url_from_parent())
        .await
        .unwrap();
    let mutex = client.mutex("invoice/42");
    let guard = mutex.lock().await.unwrap();
    assert!(mutex.try_lock().await.unwrap().is_none());
    assert!(mutex.try_lock_for(MOMENT).await.unwrap().is_none());
    guard.release().await.unwrap();

    let guard = mutex.lock().await.unwrap();
    client.break_lock("invoice/42").run().await.unwrap();
    guard.release().await.unwrap_err();
    client.close().await.unwrap();
}

async fn metrics_count_what_happened_and_name_no_lock(store: Store) {
    assert_passes_alone("telemetry::record_metrics", &*Site::new(store).await).await;
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn record_metrics() {
    let recorder = DebuggingRecorder::new();
    let snapshots = recorder.snapshotter();
    recorder.install().unwrap();
    block_on(story());

    let mut series = BTreeMap::<String, Vec<f64>>::new();
    for (key, _, _, value) in snapshots.snapshot().into_vec() {
        let labels = key
            .key()
            .labels()
            .map(|label| format!(" {}={}", label.key(), label.value()));
        let values = match value {
            DebugValue::Counter(count) => vec![count as f64],
            DebugValue::Gauge(value) => vec![value.0],
            DebugValue::Histogram(values) => values.iter().map(|value| value.0).collect(),
        };
        series.insert(
            key.key().name().to_owned() + &labels.collect::<String>(),
            values,
        );
    }
    println!("{series:#?}");
    let longest = |name: &str| series[name].iter().copied().fold(0.0, f64::max);
    assert_eq!(series["mylock_wait_seconds outcome=granted"].len(), 2);
    assert_eq!(series["mylock_wait_seconds outcome=busy"].len(), 2);
    assert!(longest("mylock_wait_seconds outcome=busy") >= MOMENT.as_secs_f64());
    assert_eq!(series["mylock_hold_seconds"].len(), 2);
    assert!(longest("mylock_hold_seconds") >= MOMENT.as_secs_f64());
    assert_eq!(series["mylock_losses_total reason=broken"], [1.0]);
    assert!(longest("mylock_renewals_total") >= 1.0);
    assert!(longest("mylock_batch_size") >= 1.0);
    assert!(series.keys().all(|key| !key.contains("invoice")));
}

async fn the_log_tells_the_story_without_the_password(store: Store) {
    let site = Site::new(store).await;
    let log = assert_passes_alone("telemetry::record_events", &site).await;
    assert!(!log.contains(site.password()));
    let events = [
        ("INFO", "connected"),
        ("INFO", "asking"),
        ("INFO", "granted"),
        ("INFO", "released"),
        ("WARN", "lost"),
    ];
    for (level, word) in events {
        let tells = |line: &str| {
            [level, "mylock", word]
                .iter()
                .all(|part| line.contains(part))
        };
        assert!(log.lines().any(tells), "no {level} {word:?} in:\n{log}");
    }
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn record_events() {
    tracing_subscriber::fmt()
        .with_max_level(LevelFilter::TRACE)
        .init();
    block_on(story());
}
