//! Calls that are well formed, but wrong. None may make a second holder.

use mylock_testkit::{Store, all_servers};

use super::TRY;
use super::lease::{Lease, claim, contents, item, list, ops, queue};
use crate::support::Site;

all_servers! {
    g1_the_token_of_another_lease_does_nothing,
    g1_the_lease_of_a_detached_lock_is_not_a_clients,
    g1_a_repeated_id_or_name_is_one_more_claim,
    g1_a_wrong_seq_applies_nothing,
}

const MS: &str = r#","ms":600000"#;

async fn g1_the_token_of_another_lease_does_nothing(store: Store) {
    let site = Site::new(store).await;
    let [mut holder, mut careless] = [Lease::open(&site).await, Lease::open(&site).await];
    let token = holder.join(1, "a", "held").await;
    let own = careless.join(1, "a", "waiting").await;
    let claims = "SELECT ticket, lease_id, keep_until FROM mylock_claim ORDER BY ticket";
    let before = site.rows(claims).await;
    for count in [1, 20] {
        let items = |token, more| vec![claim(1, "a", token, more); count];
        assert_eq!(careless.watch(&items(token, "")).await.state(1), "broken");
        for op in ["leave", "abandon"] {
            assert_eq!(careless.apply(op, &items(token, "")).await.rows, []);
        }
        // Nor can a claim that only waits be made to last.
        for (op, token) in [
            ("keep", token),
            ("detach", token),
            ("keep", own),
            ("detach", own),
        ] {
            assert_eq!(
                careless.apply(op, &items(token, MS)).await.state(1),
                "broken"
            );
        }
        // The holder's own token under another name or id.
        assert_eq!(
            holder.watch(&[claim(2, "a", token, "")]).await.state(2),
            "broken"
        );
        holder
            .apply("leave", &vec![claim(1, "A", token, ""); count])
            .await;
        assert_eq!(site.rows(claims).await, before);
    }

    // A watch of the holder's claim must not vouch for a join behind it.
    let watch = list(&[claim(1, "a", token, "")]);
    let reply = careless
        .sync(&ops("join", &[item(2, "a", "")]), Some(&watch))
        .await;
    assert_eq!([reply.state(1), reply.state(2)], ["broken", "waiting"]);
    let leaves = [own, own, token].map(|token| claim(1, "a", token, ""));
    careless.apply("leave", &leaves).await;
    assert_eq!(site.tokens("a").await, [token, reply.token(2)]);
}

async fn g1_the_lease_of_a_detached_lock_is_not_a_clients(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let mut locks = vec![("sql", lease.sql.acquire("sql").await.unwrap())];
    for op in ["detach", "keep"] {
        let token = lease.join(1, op, "held").await;
        lease.apply(op, &[claim(1, op, token, MS)]).await;
        lease.apply("leave", &[claim(1, op, token, "")]).await;
        locks.push((op, token));
    }
    // It takes the right id and the right lease to abandon one.
    let abandons = |id| {
        let items = locks
            .iter()
            .map(|&(name, token)| claim(id, name, token, ""));
        ops("abandon", &items.collect::<Vec<_>>())
    };
    lease.sync(&abandons(2), None).await;
    lease.close().await;
    let own = lease.id.clone();
    lease.id = (own.parse::<u64>().unwrap() ^ 1).to_string();
    lease.call(None, Some(&abandons(1)), None).await;

    let before = contents(&site).await;
    for &(name, token) in &locks {
        lease.id = site
            .text(&format!(
                "SELECT lease_id FROM mylock_claim WHERE name = '{name}'"
            ))
            .await;
        for ops in [
            ops("leave", &[claim(1, name, token, "")]),
            ops("join", &[item(2, "b", "")]),
            "{}".into(),
        ] {
            let reply = lease.call(Some(1), Some(&ops), None).await;
            assert_eq!(
                (reply.lease.as_str(), reply.trust, reply.rows),
                ("lost", None, vec![])
            );
        }
        lease.close().await;
        assert_eq!(queue(&mut lease.sql, name).await, [(token, "held".into())]);
    }
    assert_eq!(contents(&site).await, before);

    lease.id = own;
    lease.call(None, Some(&abandons(1)), None).await;
    assert_eq!(site.rows("SELECT name FROM mylock_locks").await, [["sql"]]);
}

async fn g1_a_repeated_id_or_name_is_one_more_claim(store: Store) {
    let site = Site::new(store).await;
    for (ids, more) in [
        ([1, 1, 1], ""),
        ([1, 2, 3], ""),
        ([1, 1, 1], TRY),
        ([1, 2, 1], TRY),
    ] {
        let mut lease = Lease::open(&site).await;
        let joins = ops("join", &ids.map(|id| item(id, "a", more)));
        let mut rows = lease.sync(&joins, None).await.rows;
        rows.extend(lease.call(Some(1), Some(&joins), None).await.rows);
        rows.extend(lease.sync(&joins, None).await.rows);
        let first = site.tokens("a").await.first().copied();
        let mut held = rows.iter().filter(|row| row.state == "held");
        assert!(held.all(|row| row.token == first), "{joins}: {rows:?}");
        lease.close().await;
    }
}

async fn g1_a_wrong_seq_applies_nothing(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    let token = lease.join(1, "a", "held").await;
    lease.join(2, "b", "held").await;
    let before = contents(&site).await;
    let (leave, join) = (claim(1, "a", token, ""), item(3, "a", ""));
    let swap = format!(r#"{{"leave":[{leave}],"join":[{join}]}}"#);
    for (seq, ops, state) in [
        (1, Some(swap.as_str()), "lost"),
        (4, Some(&swap), "forgotten"),
        (0, None, "lost"),
        (3, None, "forgotten"),
    ] {
        let reply = lease.call(Some(seq), ops, None).await;
        assert_eq!(
            (reply.lease.as_str(), reply.trust, reply.rows),
            (state, None, vec![])
        );
    }
    assert_eq!(contents(&site).await, before);

    // A number that is used again makes a repeat, which joins nothing.
    let reply = lease
        .call(Some(2), Some(&ops("join", &[item(3, "c", "")])), None)
        .await;
    assert_eq!(reply.states(), ["again"]);
    assert!(site.queue("c").await.is_empty());
}
