//! `mylock_fence_all` (G4).

use mylock_testkit::{Store, every_version};

use super::lease::{Lease, claim, item, list, quoted};
use crate::fence::{LEVELS, session_at};
use crate::sql::session::{ADD_ONE, BAD_INPUT, NOT_HELD, READ, Session, site_with_tally};

every_version! {
    g4_at_every_level_one_fence_pins_every_name,
    g4_at_every_level_one_waiters_token_fails_the_whole_list,
    g4_a_bad_list_lets_no_write_through,
}

fn fence(claims: &str) -> String {
    format!("CALL mylock_fence_all({})", quoted(claims))
}

/// Takes these names as one request, and returns its claims.
async fn hold(lease: &mut Lease, id: u64, names: &[String]) -> Vec<String> {
    let part = |n: u64| format!(r#","part":{n}"#);
    let parts = || (0..).zip(names);
    let joins: Vec<_> = parts().map(|(n, name)| item(id, name, &part(n))).collect();
    let reply = lease.apply("join", &joins).await;
    assert_eq!(reply.states(), vec!["held"; names.len()]);
    let token = |n| reply.rows.iter().find(|row| row.part == n)?.token;
    let more = |n| format!(r#"{},"token":{}"#, part(n), token(n).unwrap());
    parts().map(|(n, name)| item(id, name, &more(n))).collect()
}

async fn g4_at_every_level_one_fence_pins_every_name(store: Store) {
    let site = site_with_tally(store).await;
    let mut lease = Lease::open(&site).await;
    let mut id = 0;
    // The second name takes the long way through the checks.
    for (level, second) in LEVELS.into_iter().flat_map(|it| [(it, "b"), (it, "锁")]) {
        id += 1;
        let claims = hold(&mut lease, id, &["a".into(), second.into()]).await;
        let fenced = format!("BEGIN; {}", fence(&list(&claims)));
        let mut sql = session_at(&site, level).await;
        sql.run(&fenced).await;
        assert_eq!(lease.apply("leave", &claims).await.states(), ["pinned"; 2]);
        sql.run(&format!("{ADD_ONE}; COMMIT")).await;
        assert_eq!(lease.apply("leave", &claims[1..]).await.rows, []);
        sql.refuses(&fenced, NOT_HELD).await;
        sql.assert_cannot_write().await;
        assert_eq!(lease.apply("leave", &claims[..1]).await.rows, []);
    }
    assert_eq!(site.number(READ).await, 8);

    let names: Vec<_> = (0..1000).map(|n| n.to_string()).collect();
    let most = list(&hold(&mut lease, id + 1, &names).await);
    site.execute(&format!("BEGIN; {}; COMMIT", fence(&most)))
        .await;
}

async fn g4_at_every_level_one_waiters_token_fails_the_whole_list(store: Store) {
    let site = site_with_tally(store).await;
    let [mut other, mut lease] = [Lease::open(&site).await, Lease::open(&site).await];
    let held = claim(1, "ours", lease.join(1, "ours", "held").await, "");
    other.join(1, "lease", "held").await;
    let mut fence_behind = async |id, name| {
        let waiting = claim(id, name, lease.join(id, name, "waiting").await, "");
        format!("BEGIN; {}", fence(&list(&[held.clone(), waiting])))
    };
    let fenced = fence_behind(2, "lease").await;
    for level in LEVELS {
        let mut sql = session_at(&site, level).await;
        sql.refuses(&fenced, NOT_HELD).await;
        sql.assert_cannot_write().await;
    }

    // This holder's claim is deleted, but not committed. A SERIALIZABLE read waits for its row.
    other.sql.begin("transaction").await;
    let fenced = fence_behind(3, "transaction").await;
    for level in LEVELS {
        let mut sql = session_at(&site, level).await;
        sql.run("SET innodb_lock_wait_timeout = 1").await;
        if level == "SERIALIZABLE" {
            sql.try_run(&fenced).await.unwrap_err();
        } else {
            sql.refuses(&fenced, NOT_HELD).await;
        }
        sql.assert_cannot_write().await;
    }
}

async fn g4_a_bad_list_lets_no_write_through(store: Store) {
    let site = site_with_tally(store).await;
    let mut lease = Lease::open(&site).await;
    let token = lease.join(1, "a", "held").await;
    let good = claim(1, "a", token, "");
    let lists = [
        String::new(),
        "[]".into(),
        "{}".into(),
        "null".into(),
        "[{}]".into(),
        good.clone(),
        format!("[{good},]"),
        format!("[{good}]x"),
        format!("[[{good}]]"),
        format!("[{good}{good}]"),
        format!("[{good},null]"),
        list(&vec![good.clone(); 1001]),
        list(&[item(1, "a", "")]),
        list(&[item(1, "a", r#","token":null"#)]),
        list(&[item(1, "a", &format!(r#","token":"{token}""#))]),
        list(&[claim(1, "a", token, r#","token":1"#)]),
        list(&[claim(1, "a", token, r#","place":1"#)]),
        list(&[claim(1, "", token, ""), good.clone()]),
        list(&[good.replace(r#""61""#, r#""zz""#), good.clone()]),
        list(&[good.replace(r#""61""#, r#""ff""#)]),
    ];
    let calls = lists.iter().map(|list| fence(list));
    let mut sql = Session::open(&site).await;
    for call in calls.chain(["CALL mylock_fence_all(NULL)".into()]) {
        for opening in ["BEGIN".into(), format!("SET autocommit = 0; {ADD_ONE}")] {
            sql.refuses(&format!("{opening}; {call}"), BAD_INPUT).await;
            sql.assert_cannot_write().await;
            sql.run("COMMIT; SET autocommit = 1").await;
        }
    }
    assert_eq!(site.number(READ).await, 0);

    for list in ["[]", &format!("[{good}]")] {
        sql.refuses(&fence(list), BAD_INPUT).await;
        assert!(!sql.is_in_transaction().await);
    }
}
