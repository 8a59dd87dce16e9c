//! The stored procedures, as a program in another language calls them.

mod bad_input;
mod begin;
mod callers;
mod compat;
pub mod session;
mod settings;
mod waiting;

use futures_util::future::join_all;
use mylock_testkit::{Store, both_vendors, eventually, every_version};

use self::session::{Session, UNAVAILABLE, mysql_client, printed};
use crate::support::child::Child;
use crate::support::{SHORT_TTL, Site, request};

every_version! {
    g8_only_the_token_of_a_live_detached_lock_renews_or_releases_it,
    g1_the_same_holder_label_is_still_one_holder,
    g1_callers_with_autocommit_off_never_get_two_yeses,
    g9_names_are_exact_in_every_connection_character_set,
    found_rows_and_changed_rows_give_the_same_answers,
    the_view_shows_what_the_library_lists,
    sweep_clears_and_counts_only_what_has_expired,
    g8_a_pause_is_an_error_and_never_busy,
}
both_vendors! {
    one_off_names_leave_no_rows_behind,
    a_session_sweeps_each_database_that_it_locks_in,
}

async fn g8_only_the_token_of_a_live_detached_lock_renews_or_releases_it(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let released = sql.acquire("a").await.unwrap();
    assert!(sql.release("a", released).await);
    let expired = sql.number("CALL mylock_acquire('a', 'h', 0.05, 0)").await;
    site.until_expired("a").await;
    assert!(!sql.renew("a", expired).await);
    let token = sql.acquire("a").await.unwrap();
    assert!(released < expired && expired < token);
    let other = sql.acquire("b").await.unwrap();
    let guard = site.client().await.mutex("c").lock().await.unwrap();
    let mut transaction = Session::open(&site).await;
    let begun = transaction.begin("d").await;

    let wrong = [released, expired, other, 0].map(|token| ("a", token));
    for (name, token) in wrong
        .into_iter()
        .chain([("c", guard.token()), ("d", begun)])
    {
        assert!(!sql.renew(name, token).await, "{name} {token}");
        assert!(!sql.release(name, token).await, "{name} {token}");
        assert_eq!(sql.acquire(name).await, None);
    }
    guard.release().await.unwrap();
    assert!(sql.renew("a", token).await);
    assert!(sql.release("a", token).await);
    assert!(!sql.release("a", token).await);
    assert_eq!(site.tokens("b").await, [other]);
}

async fn g1_the_same_holder_label_is_still_one_holder(store: Store) {
    let site = Site::new(store).await;
    let (mut here, mut there) = (Session::open(&site).await, Session::open(&site).await);
    let twin = site
        .client_with(mylock::Client::builder().holder("sql"))
        .await;
    here.acquire("a").await.unwrap();
    assert_eq!(here.acquire("a").await, None);
    assert_eq!(there.acquire("a").await, None);
    assert!(twin.mutex("a").try_lock().await.unwrap().is_none());
    assert!(there.acquire("b").await.is_some(), "a holder may have two");
}

async fn g1_callers_with_autocommit_off_never_get_two_yeses(store: Store) {
    let site = Site::new(store).await;
    let mut callers = join_all((0..8).map(|_| Session::open(&site))).await;
    join_all(callers.iter_mut().map(|sql| sql.run("SET autocommit = 0"))).await;
    for _ in 0..10 {
        let answers = join_all(callers.iter_mut().map(|sql| sql.acquire("a"))).await;
        let tokens: Vec<_> = answers.into_iter().flatten().collect();
        assert_eq!(tokens.len(), 1);
        for sql in &mut callers {
            assert!(!sql.is_in_transaction().await);
            sql.run("ROLLBACK").await;
        }
        assert_eq!(site.tokens("a").await, tokens);
        assert!(callers[0].release("a", tokens[0]).await);
        callers[0].run("ROLLBACK").await;
    }
}

async fn g9_names_are_exact_in_every_connection_character_set(store: Store) {
    let site = Site::new(store).await;
    let (client, mut sql) = (site.client().await, Session::open(&site).await);
    let long = ["a", "b"].map(|last| "x".repeat(511) + last);
    let short = ["Job", "job", "job ", "é", "e\u{301}", "锁", "🔒", "🔓"];
    let odd = ["a'b\\", "%", "a\0b", "a", "\"]]", &long[0], &long[1]];
    for name in short.into_iter().chain(odd) {
        let text = format!("_utf8mb4 X'{}'", hex::encode(name));
        let call = format!("CALL mylock_acquire({text}, 'h', 600, 0)");
        let token = sql.number(&call).await;
        assert!(client.mutex(name).try_lock().await.unwrap().is_none());
        let shown = format!("SELECT name FROM mylock_locks WHERE name = {text}");
        assert_eq!(sql.run(&shown).await, [Some(name.to_owned())]);
        let fence = format!("BEGIN; CALL mylock_fence({text}, {token}); COMMIT");
        sql.run(&fence).await;
    }
    let latin1 = "SET NAMES latin1; CALL mylock_acquire(_latin1 X'E9', 'h', 1, 0)";
    assert_eq!(sql.value(latin1).await, None);
}

/// sqlx asks the server for found rows, and the `mysql` client for changed rows.
async fn found_rows_and_changed_rows_give_the_same_answers(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let mut script = async |name: &str| {
        let token = sql.acquire(name).await.unwrap();
        let renew = format!("CALL mylock_renew('{name}', {token}, -1);");
        let release = format!("CALL mylock_release('{name}', {token});");
        format!("{renew} {renew} {release} {release} {renew}")
    };
    let (found, changed) = (script("found").await, script("changed").await);
    assert_eq!(site.rows(&found).await.concat(), ["1", "1", "1", "0", "0"]);
    let answers = printed(mysql_client(&site, &changed).await);
    assert_eq!(answers, "1\n1\n1\n0\n0\n");
}

async fn the_view_shows_what_the_library_lists(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let _readers = join_all([(); 2].map(|()| request!(client.rwlock("a").read()))).await;
    let _writer = site
        .enqueue("a", request!(client.rwlock("a").write()))
        .await;
    let _late = site.enqueue("a", request!(client.rwlock("a").read())).await;
    let _permit = client.semaphore("b", 3).acquire().await.unwrap();
    site.execute("CALL mylock_acquire('c', 'h', -1, 0); CALL mylock_acquire('d', 'h', 0.001, 0)")
        .await;
    let mut pin = Session::open(&site).await;
    let token = pin.acquire("e").await.unwrap();
    pin.fence("e", token).await;
    site.execute(&format!("CALL mylock_renew('e', {token}, 0.001)"))
        .await;
    site.until_expired("e").await;
    site.execute("CALL mylock_sweep()").await;

    let micros = |time: std::time::SystemTime| {
        let since = time.duration_since(std::time::UNIX_EPOCH).unwrap();
        since.as_micros().to_string()
    };
    let listed = client.list("").await.unwrap().into_iter().map(|claim| {
        let limit = claim.limit.map(|limit| limit.to_string());
        let [limit, expiry] = [limit, claim.expires_at.map(micros)]
            .map(|value| value.unwrap_or_else(|| "NULL".to_owned()));
        let (token, state) = (claim.token.to_string(), claim.state.as_str().to_owned());
        let (since, kind) = (micros(claim.since), claim.kind.as_str().to_owned());
        vec![
            claim.name,
            token,
            state,
            claim.holder,
            limit,
            since,
            expiry,
            kind,
        ]
    });
    let view = "SET time_zone = '+09:00'; SELECT name, token, state, holder, `limit`,
        TIMESTAMPDIFF(MICROSECOND, '1970-01-01', since),
        TIMESTAMPDIFF(MICROSECOND, '1970-01-01', expires_at), kind
        FROM mylock_locks ORDER BY name, token";
    let shown = site.rows(view).await;
    assert_eq!(shown, listed.collect::<Vec<_>>());
    let states: Vec<_> = shown.iter().map(|row| row[2].as_str()).collect();
    assert_eq!(
        states.join(" "),
        "held held waiting waiting held held expired"
    );
}

async fn sweep_clears_and_counts_only_what_has_expired(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let mut tokens = Vec::new();
    for name in 0..140 {
        tokens.push(sql.acquire(&name.to_string()).await.unwrap());
    }
    for (name, token) in tokens.iter().enumerate().skip(1) {
        let shorten = format!("CALL mylock_renew('{name}', {token}, 0.001)");
        sql.run(&shorten).await;
    }
    site.until_expired("139").await;
    assert_eq!(sql.number("CALL mylock_sweep()").await, 139);
    assert_eq!(sql.number("CALL mylock_sweep()").await, 0);
    assert_eq!(
        sql.number("SELECT token FROM mylock_locks").await,
        tokens[0]
    );
}

async fn g8_a_pause_is_an_error_and_never_busy(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("kept").await.unwrap();
    let restore = mylock::admin::Install::new().compat(true).restored(true);
    restore.run(&site.url()).await.unwrap();
    for call in [
        "CALL mylock_acquire('a', 'h', 1, 0)",
        "CALL mylock_acquire('a', 'h', 1, 0.1)",
        "SET autocommit = 0; CALL mylock_begin('a', 'h', 0)",
        "CALL acquire_lock('a', 'h', @success)",
    ] {
        assert!(sql.refuses(call, UNAVAILABLE).await.contains("pause"));
        assert!(!sql.is_in_transaction().await);
    }
    assert!(site.queue("a").await.is_empty());
    assert!(sql.renew("kept", token).await);
    sql.fence("kept", token).await;
}

async fn one_off_names_leave_no_rows_behind(store: Store) {
    let site = Site::new(store).await;
    let counts = "SELECT (SELECT COUNT(*) FROM mylock_claim), (SELECT COUNT(*) FROM mylock_lease),
        (SELECT COUNT(*) FROM mylock_counter), (SELECT COUNT(*) FROM mylock_break),
        (SELECT COUNT(*) FROM mylock_settings)";
    let after_init = site.rows(counts).await;
    let thousand = |batch: u32| (0..1000).map(move |n| format!("order/{batch}/{n}"));

    let client = site.client().await;
    for batch in 0..97 {
        let guard = client.multi(thousand(batch)).lock().await.unwrap();
        guard.release().await.unwrap();
    }
    let singly = thousand(97).map(|name| request!(client.mutex(name).lock()));
    assert!(join_all(singly).await.iter().all(Result::is_ok));
    let mut dying = Child::start(&site.url(), SHORT_TTL).await;
    for batch in 98..100 {
        let names: Vec<_> = thousand(batch).collect();
        dying.ask(&format!("join 1 {}", names.join(" "))).await;
        site.until_queue_is(&names[0], 1).await;
    }
    let mut sql = Session::open(&site).await;
    for n in 0..30 {
        sql.run(&format!(
            "CALL mylock_acquire('forgotten/{n}', 'h', 1, 0);
            SET autocommit = 0; CALL mylock_begin('committed/{n}', 'h', 0); COMMIT;
            CALL mylock_begin('undone/{n}', 'h', 0); ROLLBACK; SET autocommit = 1"
        ))
        .await;
    }
    dying.kill().await;

    eventually("only the live client's lease is left", async || {
        for _ in 0..10 {
            let guard = client.mutex("ordinary").lock().await.unwrap();
            guard.release().await.unwrap();
        }
        sql.number("SELECT COUNT(*) FROM mylock_lease").await == 1
    })
    .await;
    client.close().await.unwrap();
    assert_eq!(site.rows(counts).await, after_init);
}

async fn a_session_sweeps_each_database_that_it_locks_in(store: Store) {
    let (first, second) = (Site::new(store).await, Site::new(store).await);
    second.abandon(&["left"]).await;
    second.until_expired("left").await;
    let mut sql = Session::open(&first).await;
    for site in [&first, &second] {
        let acquire = format!("CALL {}.mylock_acquire('job', 'h', 60, 0)", site.name());
        sql.number(&acquire).await;
    }
    assert!(second.queue("left").await.is_empty());
}
