//! `list` and `show`.

use jiff::Timestamp;
use mylock_testkit::{Store, all_stores, on_stores};
use serde_json::{Value, json};

use crate::scene::Scene;

all_stores! {
    json_has_the_documented_keys_in_queue_order,
}

async fn json_has_the_documented_keys_in_queue_order(store: Store) {
    let scene = Scene::new(store).await;
    let token: u64 = scene
        .ok("mylock acquire --no-expiry --holder first job/a")
        .await
        .parse()
        .unwrap();
    let _reader = scene.start("exec mylock run -s --holder second job/a -- true");
    let _other = scene.holder("--limit 3 --holder third other", "a").await;
    scene.until_claims(3).await;

    let claims = scene.claims().await;
    let summary = |claim: &Value| {
        json!([
            claim["name"],
            claim["state"],
            claim["holder"],
            claim["limit"]
        ])
    };
    assert_eq!(
        claims.iter().map(summary).collect::<Value>(),
        json!([
            ["job/a", "held", "first", 1],
            ["job/a", "waiting", "second", null],
            ["other", "held", "third", 3]
        ])
    );
    assert_eq!(
        (&claims[0]["token"], claims[0].get("expires_at")),
        (&json!(token), Some(&Value::Null))
    );
    let time = |key| {
        claims[1][key]
            .as_str()
            .filter(|text| text.ends_with('Z'))
            .unwrap()
            .parse::<Timestamp>()
            .unwrap()
    };
    assert!(time("since") < Timestamp::now() && Timestamp::now() < time("expires_at"));

    for (script, count) in [
        ("list job/", 2),
        ("list %", 0),
        ("show job/a", 2),
        ("show job/", 0),
    ] {
        let found: Vec<Value> =
            serde_json::from_str(&scene.ok(&format!("mylock {script} --json")).await).unwrap();
        assert_eq!(found.len(), count, "{script}");
    }
}

on_stores! { [mariadb, sqlite]
    g9_tables_are_aligned_and_show_names_as_typed_but_for_control_characters,
    a_closed_pipe_ends_a_long_list_quietly,
}

async fn g9_tables_are_aligned_and_show_names_as_typed_but_for_control_characters(store: Store) {
    let scene = Scene::new(store).await;
    let names = ["Job", "job", "a'b\\", "锁🔒", "x\n\t\x1b[2J\u{202e}"];
    for name in names {
        scene.write("name", name);
        scene
            .ok(r#"mylock acquire -n --no-expiry --holder "$(cat name)" "$(cat name)""#)
            .await;
    }
    let table = scene.ok("mylock list").await;
    let width = |line: &str| {
        console::measure_text_width(&line[..line.find("never").or(line.find("EXPIRES")).unwrap()])
    };
    assert!(
        table
            .lines()
            .all(|line| width(line) == width(table.lines().next().unwrap())),
        "{table}"
    );
    let shown: Vec<_> = table
        .lines()
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert_eq!(
        shown,
        [
            "NAME",
            "Job",
            "a'b\\",
            "job",
            r"x\n\t\u{1b}[2J\u{202e}",
            "锁🔒"
        ]
    );
    assert!(!table.contains(['\x1b', '\t', '\u{202e}']));
    assert_eq!(scene.claims().await[3]["name"], names[4]);
}

async fn a_closed_pipe_ends_a_long_list_quietly(store: Store) {
    let scene = Scene::new(store).await;
    let _holder = scene.holder("$(seq -f %0300g 1000)", "a").await;
    for flags in ["", "--json"] {
        let script = format!("{{ mylock list {flags}; echo $? >code; }} | head -c 1");
        scene.sh(&script).await.quietly();
        assert_eq!(scene.read("code").await, "0");
    }
}
