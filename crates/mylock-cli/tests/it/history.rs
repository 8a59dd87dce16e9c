//! How `history` shows and selects runs, and what it tells a monitor.

use mylock_testkit::{Store, on_stores};
use serde_json::Value;

use crate::scene::Scene;

async fn runs(scene: &Scene, arguments: &str) -> Vec<Value> {
    let script = format!("mylock history --json {arguments}");
    serde_json::from_str(&scene.ok(&script).await).unwrap()
}

/// Checks that it says one line, on stdout, and returns that.
async fn expect(scene: &Scene, span: &str, code: i32) -> String {
    let script = format!("mylock history job --expect-success-within {span}");
    let line = scene.sh(&script).await.exits(code).quietly().stdout;
    assert_eq!(line.lines().count(), 1, "{line}");
    line
}

on_stores! { [mariadb, sqlite]
    async fn runs_are_shown_newest_first_and_as_text(store: Store) {
        let scene = Scene::new(store).await;
        scene.sh("mylock history --json").await.exits(0).prints("[]\n");
        scene.sh("mylock -v history").await.exits(0).prints("").says("no recorded runs");
        scene.ok("mylock run $(seq 100) -- true").await;
        scene.sh("mylock -v history").await.exits(0).hides("newest");
        scene.sh("mylock run --holder app@web1:4711 backup -c 'exit 3'").await.exits(3);
        let (name, reason) = ("a\tb\n\x1b[2J", "it's \"stuck\"\n\x1b[2J");
        scene.write("name", name);
        scene.write("reason", reason);
        scene.ok(r#"mylock acquire --ttl 1h --holder h "$(cat name)"; mylock break --now "$(cat name)" --reason "$(cat reason)""#).await;

        let table = scene.ok("TZ=IST-5:30 mylock history --limit 2").await;
        let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
        assert_eq!(rows.len(), 4, "{table}");
        assert_eq!(rows[0], ["STARTED", "(IST)", "NAME", "OUTCOME", "EXIT", "RAN", "WAITED", "HOLDER"]);
        assert_eq!(rows[1][3..6], [r"a\tb\n\u{1b}[2J", "broken", "-"]);
        assert_eq!(rows[2][..2], ["broken", "by"]);
        assert_eq!(rows[2][3..], ["it's", r#""stuck"\n\u{1b}[2J"#]);
        assert_eq!(rows[3][3..6], ["backup", "failed", "3"]);
        assert!(table.lines().all(|line| line.len() <= 80), "{table}");
        assert!(scene.ok("CLICOLOR_FORCE=1 mylock history backup").await.contains("\x1b[31mfailed"));

        let newest = runs(&scene, "").await;
        assert_eq!(newest.len(), 100);
        assert!(newest[0]["name"] == name && newest[0]["reason"] == reason && newest[0]["waited_seconds"].is_null());
        let [granted, ended] = ["granted_at", "ended_at"].map(|key| newest[1][key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        let lasted = ended.duration_since(granted);
        assert!((newest[1]["duration_seconds"].as_f64().unwrap() - lasted.as_secs_f64()).abs() < 1e-7);
        assert!(table.contains(&(granted + jiff::SignedDuration::from_mins(330)).strftime("%b %d %T ").to_string()), "{table}");
        scene.sh("mylock -v history").await.exits(0).says("newest 100 runs");
        for (arguments, count) in [("--since 1d", 102), ("--since 25h --limit 101", 101), ("--since 1ms", 0), ("backup", 1)] {
            assert_eq!(runs(&scene, arguments).await.len(), count, "{arguments}");
        }
    }

    async fn a_monitor_learns_in_one_line_whether_a_job_is_overdue(store: Store) {
        let scene = Scene::new(store).await;
        assert_eq!(
            expect(&scene, "30d", 1).await,
            "OVERDUE: \"job\" has no success in the history, which keeps runs for 30d; nobody holds it now\n"
        );
        scene.ok("mylock run job -- true").await;
        let holder = scene.holder("--holder 'web\n2' job", "job").await;
        let line = expect(&scene, "1ms", 1).await;
        assert!(line.starts_with("OVERDUE: \"job\" last succeeded ") && line.contains(r"; held by web\n2 for "), "{line}");
        scene.pass("job");
        holder.end().await.exits(0);

        scene.sh("mylock run --min-hold 1h job -c 'exit 3'").await.exits(3);
        let line = expect(&scene, "25h", 0).await;
        assert!(line.starts_with("OK: ") && line.contains("; its last run failed (exit code 3); nobody holds it now, but"), "{line}");
        // SQLite has no clock but the command's.
        if store.is_server() {
            scene.ok("faketime -f +2d mylock history job --expect-success-within 1d").await;
        }
        // Its stdout is a pipe whose reader has gone.
        let unread = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; mylock history job --expect-success-within 1ms >&4";
        scene.sh(unread).await.exits(1).quietly();
    }
}

on_stores! { [sqlite]
    async fn the_year_and_each_rows_zone_are_shown_where_they_matter(store: Store) {
        let scene = Scene::new(store).await;
        let script = "export TZ=CET-1CEST,M3.5.0,M10.5.0/3
            for day in 20 30; do faketime \"2021-03-$day 12:00:00\" mylock run job -- true; done
            mylock history";
        let table = scene.ok(script).await;
        let rows: Vec<_> = table.lines().collect();
        assert!(rows[1].starts_with("Mar 30 2021 12:00:") && rows[1].contains(" CEST "), "{table}");
        assert!(rows[2].starts_with("Mar 20 2021 12:00:") && rows[2].contains(" CET "), "{table}");
    }

    async fn a_question_that_makes_no_sense_is_refused(store: Store) {
        let scene = Scene::new(store).await;
        for (words, cause) in [
            ("history --expect-success-within 1h", "NAME"),
            ("history job --expect-success-within 1h --json", "--json"),
            ("history job --expect-success-within 1h --since 1h", "--since"),
            ("history job --expect-success-within 1h --limit 1", "--limit"),
            ("history job --expect-success-within 0", "more than zero"),
            ("history --limit 0", "from 1"),
            ("metrics --limit 10001", "10000"),
        ] {
            scene.sh(&format!("mylock {words}")).await.exits(64).prints("").says(cause);
        }
    }
}
