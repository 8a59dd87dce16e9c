//! `metrics`, and the alert rules of docs/production.md, as Prometheus's own tool reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Instant, SystemTime};

use mylock_testkit::{Store, cache_folder, eventually, on_stores};
use nix::sys::signal::Signal::SIGKILL;

use crate::docs::{blocks, page};
use crate::scene::Scene;

type Gauges = BTreeMap<String, f64>;

fn promtool() -> String {
    let path = cache_folder().join("promtool/promtool");
    assert!(path.exists(), "promtool is missing; run scripts/test");
    format!("'{}'", path.display())
}

fn parse(text: &str) -> Gauges {
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    samples
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(series, value)| (series.to_owned(), value.parse().unwrap()))
        .collect()
}

async fn gauges(scene: &Scene, arguments: &str) -> Gauges {
    parse(&scene.ok(&format!("mylock metrics {arguments}")).await)
}

/// The last success, whether the last run was ok, and its exit code.
fn job(gauges: &Gauges, name: &str) -> [Option<f64>; 3] {
    ["success_timestamp_seconds", "run_ok", "exit_code"]
        .map(|gauge| format!("mylock_last_{gauge}{{name=\"{name}\"}}"))
        .map(|series| gauges.get(&series).copied())
}

fn metrics_named_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("mylock_")).collect()
}

on_stores! { [mysql9, sqlite]
    async fn the_gauges_follow_holders_waiters_and_runs(store: Store) {
        let scene = Scene::new(store).await;
        let killed = scene.holder("--ttl 2 killed", "killed").await;
        killed.signal(SIGKILL);
        scene.sh("mylock run --min-hold 1h failed -c 'exit 3'").await.exits(3);
        let first = scene.holder("job", "first").await;
        let second = scene.start("exec mylock run job -- hold second");
        eventually("one has waited for a second, and the other has expired", async || {
            let seen = gauges(&scene, "").await;
            seen["mylock_oldest_wait_seconds"] > 1.0 && job(&seen, "killed") == [Some(0.0), Some(0.0), None]
        })
        .await;
        let seen = gauges(&scene, "").await;
        assert_eq!([seen["mylock_holders"], seen["mylock_waiters"]], [1.0, 1.0]);
        assert!(seen["mylock_oldest_hold_seconds"] > 1.0);
        assert_eq!(job(&seen, "job"), [None; 3]);
        assert_eq!(job(&seen, "failed"), [Some(0.0), Some(0.0), Some(3.0)]);

        let passed = Instant::now();
        scene.pass("first");
        first.end().await.exits(0);
        scene.reached("second").await;
        eventually("neither the wait nor the minimum hold counts as a hold", async || {
            let hold = gauges(&scene, "").await["mylock_oldest_hold_seconds"];
            hold > 0.0 && hold < passed.elapsed().as_secs_f64()
        })
        .await;
        let seen = gauges(&scene, "j").await;
        let [Some(success), Some(1.0), Some(0.0)] = job(&seen, "job") else { panic!("{seen:?}") };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        assert!((now - passed.elapsed().as_secs_f64() - 1.0..now).contains(&success), "{seen:?}");
        assert!(seen["mylock_last_duration_seconds{name=\"job\"}"] > 1.0);
        assert_eq!(job(&seen, "failed"), [None; 3]);
        scene.pass("second");
        second.end().await.exits(0);

        scene.ok("mylock acquire --no-expiry forgotten").await;
        let seen = gauges(&scene, "--limit 3").await;
        assert!(seen["mylock_holders"] == 1.0 && seen["mylock_oldest_hold_seconds"] > 0.0);
        assert_eq!(seen["mylock_names_truncated"], 0.0);
    }
}

on_stores! { [sqlite]
    async fn one_off_names_are_bounded_and_do_not_crowd_out_a_job(store: Store) {
        // Beside a crowd, releasing so many names can outlast the command's patience.
        let _alone = crate::crowd::ONE_CROWD.lock().await;
        let scene = Scene::new(store).await;
        scene.ok("for names in job job \"$(seq 500)\" \"$(seq 501 1000)\"; do mylock run $names -- true; done").await;
        for (arguments, names, truncated) in [("", 1000, 1.0), ("--limit 1", 1, 1.0), ("--limit 10000", 1001, 0.0)] {
            let seen = gauges(&scene, arguments).await;
            assert_eq!(seen.keys().filter(|series| series.contains('{')).count(), 4 * names);
            assert_eq!((seen["mylock_names_truncated"], job(&seen, "job")[1]), (truncated, Some(1.0)));
        }
    }

    async fn promtool_accepts_the_documented_feed_and_tests_the_documented_rules(store: Store) {
        let (scene, promtool) = (Scene::new(store).await, promtool());
        let page = page("../../docs/production.md");
        let name = "a \"b\" \\n\\\n} 1é";
        scene.write("name", name);
        scene.write("url", &scene.db.url());
        scene.ok("mylock run \"$(cat name)\" -- true").await;
        let feed = blocks(&page, "crontab")[1]
            .replace("MYLOCK_URL_FILE=/etc/mylock/", "export MYLOCK_URL= MYLOCK_URL_FILE=")
            .replace("* * * * * cd /var/lib/prometheus/node-exporter", "true")
            .replace("/usr/local/bin/", "");
        scene.ok(&feed).await;
        scene.sh(&format!("{promtool} check metrics <mylock.prom")).await.exits(0).prints("").quietly();
        let text = scene.read("mylock.prom").await;
        assert_eq!(metrics_named_in(&text), metrics_named_in(&page));
        assert_eq!(metrics_named_in(&text).len(), parse(&text).len());

        // Prometheus's own parser reads the sample into a block, whose labels it then prints.
        let sample = text.lines().find(|line| line.starts_with("mylock_last_run_ok")).unwrap();
        scene.write("sample", &format!("{sample} 1\n# EOF\n"));
        let load = format!("{promtool} tsdb create-blocks-from openmetrics -q sample data && mkdir -p data/wal");
        let stored = scene.ok(&format!("{load} && {promtool} tsdb dump data")).await;
        assert!(stored.contains(&format!("name={name:?}}} 1 ")), "{stored}");

        scene.write("url", "sqlite:no/such/folder/locks.db");
        assert_ne!(scene.sh(&feed).await.code, 0);
        assert_eq!(scene.read("mylock.prom").await, text);

        scene.write("alerts.yml", blocks(&page, "yaml")[1]);
        scene.write("test.yml", include_str!("alerts_test.yml"));
        scene.ok(&format!("{promtool} check rules --lint-fatal alerts.yml && {promtool} test rules test.yml")).await;
    }
}

on_stores! { [mysql9, mariadb]
    async fn a_monitor_gets_what_its_grants_allow_and_an_outage_is_no_success(store: Store) {
        let scene = Scene::new(store).await;
        scene.ok("mylock run job -- true; mylock acquire --ttl 1h held; mylock init --restored").await;
        let user = scene.db.create_user("USAGE").await;
        let grants = scene.ok(&format!("mylock init --print-grants {} --role monitor", user.name)).await;
        let (history, locks): (Vec<_>, Vec<_>) = (grants.lines())
            .partition(|line| ["mylock_run", "mylock_job", "mylock_history"].iter().any(|table| line.contains(table)));
        let monitor = async |words: &str| scene.sh(&format!("mylock --url '{}' {words}", user.url)).await;
        let expect = "history job --expect-success-within 1h";

        scene.db.execute(&locks.join("\n")).await;
        let seen = parse(&monitor("metrics").await.exits(0).says("left out").stdout);
        assert_eq!([seen["mylock_history_readable"], seen["mylock_holders"]], [0.0, 1.0]);
        assert!(seen["mylock_oldest_hold_seconds"] > 0.0 && seen["mylock_failover_pause_seconds"] > 0.0);
        assert_eq!(job(&seen, "job"), [None; 3]);
        monitor(expect).await.exits(77).prints("");

        scene.db.execute(&history.join("\n")).await;
        let seen = parse(&monitor("metrics").await.exits(0).quietly().stdout);
        assert_eq!((seen["mylock_history_readable"], job(&seen, "job")[1]), (1.0, Some(1.0)));
        monitor(expect).await.exits(0);

        let proxy = scene.db.proxy();
        proxy.refuse();
        for words in ["metrics", expect] {
            scene.sh(&format!("mylock --url '{}' {words}", scene.db.url_via(&proxy))).await.exits(69).prints("");
        }
    }
}
