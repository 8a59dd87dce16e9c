//! Documents that are not as docs/protocol.md says. The server has three ways to read a call: one
//! for the shortest, a match of the text for long and plain ones, and a check item by item.

use mylock_testkit::{Store, all_servers};
use sqlx::mysql::MySqlDatabaseError;

use super::lease::{Lease, Row, claim, contents, item, list, ops, quoted};
use crate::sql::session::BAD_INPUT;
use crate::support::Site;

all_servers! {
    a_bad_item_is_refused_in_a_list_of_any_length,
    a_bad_watch_is_refused_beside_ordinary_joins,
    a_bad_document_is_refused,
    the_largest_values_are_taken,
}

/// Asserts that all are refused and change nothing. It names every one that is not.
async fn assert_refused(site: &Site, lease: &mut Lease, calls: Vec<String>) {
    let before = contents(site).await;
    let mut wrong = Vec::new();
    for call in calls {
        let outcome = lease.sql.try_run(&call).await;
        let error = outcome.as_ref().err().and_then(|e| e.as_database_error());
        let number = error.map(|error| error.downcast_ref::<MySqlDatabaseError>().number());
        if number != Some(BAD_INPUT) {
            let end = call.char_indices().rev().take(90).last().unwrap().0;
            wrong.push(format!(
                "{number:?} for {} bytes: {}",
                call.len(),
                &call[end..]
            ));
            site.execute("UPDATE mylock_lease SET seq = 0").await;
        }
        assert!(!lease.sql.is_in_transaction().await, "{call}");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(contents(site).await, before);
}

/// Items of `op`, each with one thing wrong.
fn bad_items(op: &str) -> Vec<String> {
    const NO_INTEGER: &str = r#"null true "1" "x" 1.5 1e30 [1] {} 99999999999999999999"#;
    let good = match op {
        "join" => vec![("id", "1"), ("name", r#""61""#)],
        "keep" | "detach" => vec![
            ("id", "1"),
            ("name", r#""61""#),
            ("token", "1"),
            ("ms", "1"),
        ],
        "record" => vec![
            ("id", "1"),
            ("name", r#""61""#),
            ("token", "1"),
            ("holder", r#""61""#),
            ("waited", "0"),
            ("ms", "0"),
        ],
        _ => vec![("id", "1"), ("name", r#""61""#), ("token", "1")],
    };
    let names = r#"null 61 true ["61"] "" "6" "616" "6g" "job" "0x61" "é" "ff" "61c3" "c080""#;
    let mut values = vec![
        ("id", format!("{NO_INTEGER} 0 -1 01 9007199254740992")),
        ("name", format!(r#"{names} "{}""#, "61".repeat(513))),
        ("part", format!("{NO_INTEGER} -1 1024")),
        ("unknown", "1 null".to_owned()),
        ("ID", "1".to_owned()),
    ];
    values.extend(match op {
        "join" => vec![
            ("limit", format!("{NO_INTEGER} 0 -2 4294967296")),
            ("try", r#"null 1 2 "true" "yes" []"#.to_owned()),
            (
                "value",
                format!(r#"null 61 "6" "zz" "ff" "{}""#, "61".repeat(4097)),
            ),
            (
                "owner",
                format!(r#"null 12 "" "me" "{}""#, "a".repeat(1025)),
            ),
            ("record", r#"null 1 "true""#.to_owned()),
            ("token", "1".to_owned()),
        ],
        "record" => vec![
            (
                "holder",
                format!(r#"null 61 "" "6" "ff" "{}""#, "61".repeat(256)),
            ),
            ("waited", format!("{NO_INTEGER} -1 315360000001")),
            ("ms", "-1 315360000001".to_owned()),
            ("outcome", r#"null 1 "" "OK" "expired" "unused""#.to_owned()),
            ("exit", "0".to_owned()),
        ],
        "keep" => vec![("ms", format!("{NO_INTEGER} -1 315360000001"))],
        "detach" => vec![("ms", format!("{NO_INTEGER} 0 -2 315360000001"))],
        "watch" => vec![("place", format!("{NO_INTEGER} -1"))],
        _ => vec![("ms", "1".to_owned()), ("place", "1".to_owned())],
    });
    if op != "join" {
        values.push(("token", format!("{NO_INTEGER} 0 -1")));
    }

    let write = |pairs: &[(&str, &str)]| {
        let pairs: Vec<_> = pairs
            .iter()
            .map(|(key, value)| format!(r#""{key}":{value}"#))
            .collect();
        format!("{{{}}}", pairs.join(","))
    };
    let mut items = ["1", "null", "[]", "{}"].map(str::to_owned).to_vec();
    items.push(format!("[{}]", write(&good)));
    for n in 0..good.len() {
        items.push(write(&[&good[..n], &good[n + 1..]].concat()));
        items.push(write(&[&good[..], &good[n..=n]].concat()));
    }
    for (key, values) in &values {
        for value in values.split(' ') {
            let mut pairs = good.clone();
            match pairs.iter_mut().find(|pair| pair.0 == *key) {
                Some(pair) => pair.1 = value,
                None => pairs.push((key, value)),
            }
            items.push(write(&pairs));
        }
    }
    items
}

fn good_items(op: &str, count: u64) -> Vec<String> {
    let good = |id| match op {
        "join" => item(id, "a", ""),
        "keep" | "detach" => claim(id, "a", 1, r#","ms":1"#),
        "record" => item(id, "a", r#","outcome":"unused""#),
        _ => claim(id, "a", 1, ""),
    };
    // The shortest that there are.
    (0..count).map(|n| good(n % 8 + 2)).collect()
}

async fn a_bad_item_is_refused_in_a_list_of_any_length(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let mut calls = Vec::new();
    for op in [
        "join", "leave", "watch", "keep", "detach", "abandon", "record",
    ] {
        let mut lists = vec![good_items(op, 1001)];
        for bad in bad_items(op) {
            lists.extend([0, 20].map(|count| [good_items(op, count), vec![bad.clone()]].concat()));
        }
        calls.extend(lists.iter().map(|items| match op {
            "watch" => lease.statement(None, None, Some(&list(items))),
            _ => lease.statement(Some(1), Some(&ops(op, items)), None),
        }));
    }
    assert_refused(&site, &mut lease, calls).await;
}

async fn a_bad_watch_is_refused_beside_ordinary_joins(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    // A session's first call is no ordinary one.
    lease.join(100, "held", "held").await;
    lease.sql.put_off_sweeps().await;
    let mut calls = Vec::new();
    for count in [1, 2] {
        let joins = ops("join", &good_items("join", count));
        for bad in bad_items("watch") {
            calls.push(lease.statement(Some(2), Some(&joins), Some(&list(&[bad]))));
        }
    }
    assert_refused(&site, &mut lease, calls).await;
}

async fn a_bad_document_is_refused(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let mut calls = Vec::new();
    for count in [1, 20] {
        let [joins, claims] = ["join", "watch"].map(|op| good_items(op, count).join(","));
        let good = format!(r#"{{"join":[{joins}]}}"#);
        let documents = [
            "",
            "null",
            "1",
            "[]",
            r#""join""#,
            "{",
            "[GOOD]",
            "GOOD,",
            "GOODGOOD",
            r#"{"join":[JOINS]"#,
            r#"{"join":[JOINS,]}"#,
            r#"{"join":[JOINSJOINS]}"#,
            r#"{"leave":[CLAIMS],}"#,
            r#"{"leave":[CLAIMS]"join":[JOINS]}"#,
            r#"{"join":JOINS}"#,
            r#"{"join":null}"#,
            r#"{"join":{}}"#,
            r#"{"Join":[JOINS]}"#,
            r#"{"watch":[CLAIMS]}"#,
            r#"{"join":[JOINS],"join":[JOINS]}"#,
            r#"{"join":[JOINS],"leave":null}"#,
            r#"{"join":[JOINS],"more":[]}"#,
            r#"{"join":[JOINS],"close":1}"#,
            r#"{"join":[JOINS],"close":"true"}"#,
            r#"{"join":[JOINS],"close":true,"close":true}"#,
            "{'join':[JOINS]}",
        ];
        let fill = |text: &str| {
            text.replace("GOOD", &good)
                .replace("JOINS", &joins)
                .replace("CLAIMS", &claims)
        };
        calls.extend(documents.map(|ops| lease.statement(Some(1), Some(&fill(ops)), None)));
        for watch in [
            "",
            "null",
            "{}",
            "CLAIMS",
            "[CLAIMS",
            "[CLAIMS,]",
            "[CLAIMSCLAIMS]",
            "[JOINS]",
            "GOOD",
        ] {
            calls.push(lease.statement(Some(1), Some(&good), Some(&fill(watch))));
        }
        calls.extend([None, Some(0)].map(|seq| lease.statement(seq, Some(&good), None)));
        calls.push(format!("CALL mylock_sync(NULL, 1, '{good}', NULL)"));
        calls.push(format!(
            "CALL mylock_sync('{}', -1, '{good}', NULL)",
            lease.id
        ));
    }

    let long = format!(r#"{{OURS,"name":"{}","token":1}}"#, "61".repeat(513));
    for seen in [
        "",
        "null",
        "{}",
        "[{OURS}]",
        "{OURS",
        "{OURS,OURS}",
        r#"{"installation":null}"#,
        r#"{"installation":1}"#,
        r#"{OURS,"more":1}"#,
        r#"{OURS,"name":"61"}"#,
        r#"{OURS,"token":1}"#,
        r#"{OURS,"name":null,"token":null}"#,
        r#"{OURS,"name":"6","token":1}"#,
        r#"{OURS,"name":"job","token":1}"#,
        r#"{OURS,"name":61,"token":1}"#,
        r#"{OURS,"name":"61","token":-1}"#,
        r#"{OURS,"name":"61","token":1.5}"#,
        r#"{OURS,"name":"61","token":"1"}"#,
        r#"{OURS,"name":"61","token":1,"token":1}"#,
        r#"{OURS,"name":"ff","token":1}"#,
        &long,
    ] {
        let seen = seen.replace(
            "OURS",
            &format!(r#""installation":"{}""#, lease.installation),
        );
        calls.push(format!("CALL mylock_open('test', 30, {})", quoted(&seen)));
    }
    let others = [
        "open(NULL, 30, NULL)",
        "open('', 30, NULL)",
        "open(REPEAT('x', 256), 30, NULL)",
        "open('h', NULL, NULL)",
        "open('h', 0.5, NULL)",
        "open('h', -1, NULL)",
        "open('h', 86401, NULL)",
        "close(NULL)",
        "queue(NULL)",
        "queue('')",
        "queue(REPEAT('x', 513))",
        "wait(NULL, 1, 1)",
        "wait('a', NULL, 1)",
        "wait('a', 1, 0)",
        "wait('a', 1, 61)",
    ];
    calls.extend(others.map(|call| format!("CALL mylock_{call}")));
    assert_refused(&site, &mut lease, calls).await;
}

async fn the_largest_values_are_taken(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let last = (1 << 53) - 1;
    lease.join(last, "alone", "held").await;
    let more = format!(
        r#", "part": 1023, "limit": 4294967295, "try": false, "record": true, "value": "{}", "owner": "0123456789abcdef""#,
        "61".repeat(1400)
    );
    let joins: Vec<_> = (1..=1000)
        .map(|n| item(last - n, &format!("{n:0512}"), &more))
        .collect();
    let reply = lease.apply("join", &joins).await;
    assert_eq!(reply.states(), ["held"; 1000]);
    assert_eq!((reply.rows[0].id, reply.rows[0].part), (last - 1, 1023));
    let ending = |row: &Row| {
        let most = r#""waited": 315360000000, "ms": 315360000000, "outcome": "failed", "exit": -2147483648"#;
        let (token, holder) = (row.token.unwrap(), hex::encode("𝄞".repeat(255)));
        let more = format!(r#", "part": 1023, "token": {token}, "holder": "{holder}", {most}"#);
        item(row.id, &format!("{:0512}", last - row.id), &more)
    };
    let endings: Vec<_> = reply.rows.iter().map(ending).collect();
    lease.apply("record", &endings).await;
    let failed = "SELECT COUNT(*) FROM mylock_history WHERE outcome = 'failed' AND exit_code < 0";
    assert_eq!(site.number(failed).await, 1000);
    lease.join(1, "\u{10ffff}\0", "held").await;
    lease.close().await;
    assert_eq!(site.number("SELECT COUNT(*) FROM mylock_claim").await, 0);
}
