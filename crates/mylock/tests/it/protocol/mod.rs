//! The procedures of docs/protocol.md, as the author of a new client calls them.

mod bad_input;
mod borrowed;
mod fence;
mod lease;
mod mistakes;
mod model;
mod passing_on;

use mylock_testkit::{Store, every_version};

use self::lease::{Lease, claim, contents, item, ops, queue};
use crate::sql::session::{BAD_INPUT, Session};
use crate::support::Site;

const DOC: &str = include_str!("../../../../../docs/protocol.md");
const TRY: &str = r#","try":true"#;

every_version! {
    a_fresh_install_runs_the_documented_statements,
    a_call_means_the_same_however_it_is_spelled,
    g8_a_blocked_counter_is_answered_again_and_costs_no_renewal,
    g7_a_try_of_several_names_takes_all_or_none,
    g3_a_token_that_was_never_issued_starts_the_pause_once,
    opening_no_lease_writes_nothing_and_names_no_other_node,
    g8_a_call_closes_only_a_lease_that_is_empty_and_unbroken,
}

async fn a_fresh_install_runs_the_documented_statements(store: Store) {
    let site = Site::new(store).await;
    let old = "SELECT COUNT(*) FROM information_schema.ROUTINES
        WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME LIKE 'mylock_v1%'";
    assert_eq!(site.number(old).await, 0);
    let blocks = DOC.split("```sql\n").skip(1);
    let blocks: Vec<_> = blocks
        .map(|rest| rest.split_once("```").unwrap().0)
        .collect();
    let [by_hand, settings] = blocks[..] else {
        panic!("a block of SQL in the document is not run");
    };

    for first in ["DO 0", settings] {
        let mut sql = Session::open(&site).await;
        sql.run(first).await;
        let (mut lease, mut token) = (String::new(), String::new());
        for step in by_hand.split("CALL ").skip(1) {
            let (call, shown) = step.split_once('\n').unwrap();
            let call = call.replace("LEASE", &lease).replace("TOKEN", &token);
            let rows = sql.records(&format!("CALL {call}")).await;
            assert_eq!(rows.len(), shown.lines().count(), "{call}: {rows:?}");
            for (row, line) in rows.iter().zip(shown.lines()) {
                for pair in line.trim_start_matches("-- ").split(", ") {
                    let (column, expected) = pair.split_once(' ').unwrap();
                    let value = &row[column];
                    match expected.trim_matches('\'') {
                        "LEASE" => lease.clone_from(value),
                        "TOKEN" => token.clone_from(value),
                        "…" => {}
                        // How much trust a call gives depends on how soon it came.
                        _ if column == "ms" => {
                            assert!((19_500..=27_000).contains(&value.parse().unwrap()))
                        }
                        expected => assert_eq!(value, expected, "{call}: {column}"),
                    }
                }
            }
        }
        assert_eq!(site.number("SELECT COUNT(*) FROM mylock_lease").await, 0);
    }
}

async fn a_call_means_the_same_however_it_is_spelled(store: Store) {
    let site = Site::new(store).await;
    let spellings: [fn(&str) -> String; 5] = [
        str::to_owned,
        |text| format!(" {}\n", text.replace(':', " :\t").replace(',', " ,\r\n")),
        |text| text.replace("6a6f", "6A6F"),
        // With its keys sorted.
        |text| {
            serde_json::from_str::<serde_json::Value>(text)
                .unwrap()
                .to_string()
        },
        |text| text.replace(r#""name""#, r#""part":0,"name""#),
    ];
    for name in ["job".to_owned(), "job".repeat(60), "job锁".to_owned()] {
        for spell in spellings {
            let [mut first, mut second] = [Lease::open(&site).await, Lease::open(&site).await];
            let join = |id, more| spell(&ops("join", &[item(id, &name, more)]));
            let held = first.sync(&join(1, r#","limit":2"#), None).await;
            let reader = first
                .sync(&join(2, r#","limit":-1,"try":true"#), None)
                .await;
            let busy = second.sync(&join(1, TRY), None).await;
            let waiting = second.sync(&join(2, ""), None).await;
            let states = [
                held.state(1),
                reader.state(2),
                busy.state(1),
                waiting.state(2),
            ];
            assert_eq!(states, ["held", "held", "busy", "waiting"]);
            assert_eq!((busy.rows.len(), busy.rows[0].token), (1, None));

            let watch = spell(&format!("[{}]", claim(2, &name, waiting.token(2), "")));
            for (id, token, state) in [(1, held.token(1), "waiting"), (2, reader.token(2), "held")]
            {
                let leave = spell(&ops("leave", &[claim(id, &name, token, "")]));
                assert_eq!(first.sync(&leave, None).await.rows, []);
                let reply = second.call(None, None, Some(&watch)).await;
                assert_eq!((reply.lease.as_str(), reply.trust), ("ok", None));
                assert_eq!(
                    (reply.states(), reply.token(2)),
                    (vec![state], waiting.token(2))
                );
            }
            first.close().await;
            second.close().await;
        }
    }
}

async fn g8_a_blocked_counter_is_answered_again_and_costs_no_renewal(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let token = lease.join(1, "left", "held").await;
    let counter = "SELECT 1 FROM mylock_counter WHERE slot = CRC32('a') % 16384 FOR UPDATE";
    let blocker = site.open_transaction(counter).await;
    let (leave, join) = (claim(1, "left", token, ""), item(2, "a", TRY));
    let reply = lease
        .sync(&format!(r#"{{"leave":[{leave}],"join":[{join}]}}"#), None)
        .await;
    assert_eq!(reply.states(), ["again"]);
    assert!(reply.trust.is_some() && site.queue("left").await.is_empty());

    // A renewal is due.
    site.execute("UPDATE mylock_lease SET expires_at = expires_at - 400000000")
        .await;
    let expiry = "SELECT expires_at FROM mylock_lease";
    let before = site.number(expiry).await;
    let joins = [item(2, "a", ""), item(3, "b", "")];
    let reply = lease.apply("join", &joins).await;
    assert_eq!(
        (reply.states(), reply.trust),
        (vec!["again"; 2], Some(540_000))
    );
    assert!(site.number(expiry).await > before + 400_000_000);
    assert_eq!(site.number("SELECT seq FROM mylock_lease").await, 3);

    sqlx::Connection::close(blocker).await.unwrap();
    assert_eq!(lease.apply("join", &joins).await.states(), ["held"; 2]);
}

async fn g7_a_try_of_several_names_takes_all_or_none(store: Store) {
    let site = Site::new(store).await;
    let [mut other, mut lease] = [Lease::open(&site).await, Lease::open(&site).await];
    other.join(1, "taken", "held").await;
    let part = |id, name, part| item(id, name, &format!(r#","part":{part}{TRY}"#));
    for parts in [
        vec![("taken", 0), ("a", 1), ("b", 2)],
        vec![("a", 0), ("taken", 1), ("b", 2)],
        vec![("a", 0), ("b", 1), ("taken", 2)],
        vec![("a", 2), ("b", 1), ("taken", 0)],
        vec![("taken", 1), ("taken", 0)],
        vec![("a", 0), ("a", 1)],
        vec![("a", 1), ("a", 0)],
    ] {
        // Between a try that is refused and one that is granted.
        let id = lease.seq * 10 + 1;
        let mut joins = vec![item(id, "taken", TRY)];
        joins.extend(parts.iter().map(|&(name, n)| part(id + 1, name, n)));
        joins.extend([part(id + 2, "a", 0), part(id + 2, "c", 1)]);
        let reply = lease.apply("join", &joins).await;
        assert_eq!(
            reply.states(),
            ["busy", "busy", "held", "held"],
            "{parts:?}"
        );
        assert_eq!(site.number("SELECT COUNT(*) FROM mylock_claim").await, 3);
        let leaves = reply.rows[2..].iter().zip(["a", "c"]);
        let leaves: Vec<_> = leaves
            .map(|(row, name)| {
                claim(
                    row.id,
                    name,
                    row.token.unwrap(),
                    &format!(r#","part":{}"#, row.part),
                )
            })
            .collect();
        lease.apply("leave", &leaves).await;
    }
}

async fn g3_a_token_that_was_never_issued_starts_the_pause_once(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let token = lease.join(1, "a", "held").await;
    let ours = lease.installation.clone();
    let show = |installation: &str, token: u64| {
        let seen = format!(r#"{{"installation":"{installation}","name":"61","token":{token}}}"#);
        format!("CALL mylock_open('test', 0, '{seen}')")
    };
    let before = contents(&site).await;
    assert_eq!(lease.sql.value(&show(&ours, token)).await, None);
    lease
        .sql
        .refuses(&show(&ours, (1 << 53) - 1), BAD_INPUT)
        .await;
    lease.sql.refuses(&show("another", token + 5), 30078).await;
    assert_eq!(contents(&site).await, before);

    lease
        .sql
        .run("SET sql_safe_updates = 1, autocommit = 0")
        .await;
    lease.sql.run(&show(&ours, token + 5)).await;
    let paused = contents(&site).await;
    assert_ne!(paused, before);
    lease.sql.run(&show(&ours, token + 5)).await;
    assert_eq!(contents(&site).await, paused);

    let joins = ops("join", &[item(2, "b", TRY), item(3, "c", "")]);
    let reply = lease.call(Some(2), Some(&joins), None).await;
    assert_eq!((reply.state(2), reply.rows[0].token), ("paused", None));
    assert!(reply.rows[1].state == "paused" && reply.token(3) > token + 5);
    assert_eq!(queue(&mut lease.sql, "a").await, [(token, "held".into())]);
    assert_eq!(queue(&mut lease.sql, "c").await[0].1, "waiting");
}

async fn opening_no_lease_writes_nothing_and_names_no_other_node(store: Store) {
    let site = Site::new(store).await;
    site.execute("UPDATE mylock_settings SET server = 'another', galera_node = 'another'")
        .await;
    let before = contents(&site).await;
    let mut sql = Session::open(&site).await;
    for ttl in [0, 30] {
        let open = format!("CALL mylock_open('test', {ttl}, NULL)");
        let row = &sql.records(&open).await[0];
        assert_eq!((row["elsewhere"].as_str(), row.get("choose")), ("0", None));
        assert_eq!(contents(&site).await == before, ttl == 0);
    }
}

async fn g8_a_call_closes_only_a_lease_that_is_empty_and_unbroken(store: Store) {
    let site = Site::new(store).await;
    let closing = |id, name, token| {
        format!(
            r#"{{"leave":[{}],"close":true}}"#,
            claim(id, name, token, "")
        )
    };
    let mut lease = Lease::open(&site).await;
    let (a, b) = (
        lease.join(1, "a", "held").await,
        lease.join(2, "b", "held").await,
    );
    lease.sync(&closing(1, "a", a), None).await;
    assert_eq!(site.tokens("b").await, [b]);
    for state in ["closed", "lost"] {
        let reply = lease.call(Some(4), Some(&closing(2, "b", b)), None).await;
        assert_eq!((reply.lease.as_str(), reply.trust), (state, None));
        assert_eq!(site.number("SELECT COUNT(*) FROM mylock_lease").await, 0);
    }

    let mut lease = Lease::open(&site).await;
    let token = lease.join(1, "a", "held").await;
    site.onlooker.break_lock("a").now().run().await.unwrap();
    for _ in 0..2 {
        let reply = lease
            .call(Some(2), Some(&closing(1, "a", token)), None)
            .await;
        assert_eq!((reply.lease.as_str(), reply.state(1)), ("ok", "broken"));
    }
}
