//! Galera, where every node takes writes.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mylock::{Client, ErrorKind, Guard};
use mylock_testkit::{Cluster, ClusterBuilder, Store, Topology, on_stores};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlPool, Row};

use crate::contention::{hold_briefly, take_turns};
use crate::deployment::{
    DEFAULT_MAX_TTL, Deployment, assert_is_renewed, lock, release_in_outage, try_lock, try_lock_at,
};
use crate::support::{BATCH, MOMENT, SHORT_TTL, Waiter, assert_error, request, with_ttl};

on_stores!([mariadb]
    clients_move_together_and_stay_when_the_first_host_is_back,
    a_node_that_is_only_full_is_not_given_up,
    clients_of_the_protocol_agree_on_a_node,
    g1_a_dump_that_is_loaded_on_another_node_starts_the_pause,
    g1_a_fresh_dump_starts_the_pause_on_a_node_that_the_settings_do_not_describe,
    galera_under_a_mysql_version_needs_no_explicit_locks,
    g1_a_node_that_is_cut_off_grants_nothing_and_is_left,
    g1_g4_clients_spread_over_the_nodes_take_turns,
    g4_a_fence_on_one_node_stops_a_commit_after_a_grant_on_another,
    g4_fences_on_a_connection_that_has_written_replicate_whole,
    g8_a_node_that_lags_gives_no_stale_answer,
    batches_that_keep_conflicting_do_not_starve_the_lease,
);

const TTL: Duration = Duration::from_secs(30);

fn pool_of(site: &Deployment, node: usize) -> MySqlPool {
    MySqlPool::connect_lazy_with(site.on(node).connect_options())
}

async fn clients_of_each_node(site: &Deployment, count: usize) -> Vec<Client> {
    join_all((0..count).map(|index| site.client_of(index % 3, TTL))).await
}

async fn clients_move_together_and_stay_when_the_first_host_is_back(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let proxies = site
        .ports()
        .into_iter()
        .map(mylock_testkit::Proxy::start)
        .collect::<Vec<_>>();
    let ports: Vec<u16> = proxies.iter().map(|proxy| proxy.port()).collect();
    let url = format!("{}?ssl-mode=DISABLED", site.db.url_at(&ports));
    let clients = join_all((0..3).map(async |_| Client::connect(&url).await.unwrap())).await;
    let nodes_written_to = async || {
        let newcomer = Client::connect(&url).await.unwrap();
        for client in clients.iter().chain([&newcomer]) {
            lock(client, "job").await.release().await.unwrap();
        }
        let wrote = |node: &usize| {
            proxies[*node]
                .take_requests()
                .iter()
                .any(|request| request.sql.contains(BATCH))
        };
        (0..3_usize).filter(wrote).collect::<Vec<_>>()
    };
    let held = lock(&clients[0], "held").await;
    assert_eq!(nodes_written_to().await, [0]);

    site.failover().await;
    nodes_written_to().await;
    assert_eq!(nodes_written_to().await, [1]);

    site.rejoin(0).await;
    let watched = Instant::now();
    while watched.elapsed() < SHORT_TTL {
        assert_eq!(nodes_written_to().await, [1]);
    }
    assert_eq!(
        site.on(1)
            .number("SELECT pause_until FROM mylock_settings")
            .await,
        0
    );

    // After a short split, some clients can have given up a node that the others never saw fail.
    let mut moved = site.on(2).connect().await;
    let opened = moved.fetch_all("CALL mylock_open('test', 0, NULL)").await;
    let choose = opened.unwrap()[0].get_unchecked::<String, _>("choose");
    moved.execute(AssertSqlSafe(choose)).await.unwrap();
    nodes_written_to().await;
    assert_eq!(nodes_written_to().await, [2]);
    held.release().await.unwrap();
}

async fn a_node_that_is_only_full_is_not_given_up(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let _chooses_the_first = site.client().await;
    site.node(0)
        .execute("SET GLOBAL max_connections = 10")
        .await;
    let mut taken = Vec::new();
    while let Ok(connection) = site.node(0).connect_options().connect().await {
        taken.push(connection);
    }
    let refused = Client::connect(&site.url()).await.unwrap_err();
    assert!(refused.is_too_many_connections(), "{refused}");
}

async fn clients_of_the_protocol_agree_on_a_node(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    // The statement that chooses `node`, unless that is the chosen one.
    let ask = async |node| {
        let mut connection = site.node(node).connect().await;
        let open = format!("CALL {}.mylock_open('me', 0, NULL)", site.db.name());
        let rows = connection.fetch_all(AssertSqlSafe(open)).await.unwrap();
        let choose: Option<String> = rows[0].get("choose");
        assert_eq!(rows[0].get::<bool, _>("elsewhere"), choose.is_some());
        choose
    };
    let chosen = async || join_all([0, 1, 2].map(async |node| ask(node).await.is_none())).await;
    assert_eq!(chosen().await, [false; 3]);

    // Of two clients that have both found no node, the first decides.
    let (first, second) = (ask(1).await.unwrap(), ask(2).await.unwrap());
    site.node(1).execute(&first).await;
    site.node(2).execute(&second).await;
    assert_eq!(chosen().await, [false, true, false]);

    // The Rust client follows, and it can be moved again.
    lock(&site.client().await, "job")
        .await
        .release()
        .await
        .unwrap();
    assert_eq!(chosen().await, [false, true, false]);
    site.node(2).execute(&ask(2).await.unwrap()).await;
    assert_eq!(chosen().await, [false, false, true]);

    // To the others it now seems that they have restarted and lost commits. Asking them starts no pause.
    site.db
        .execute("UPDATE mylock_settings SET durable = 0, checked_at = 1")
        .await;
    let settings = "SELECT * FROM mylock_settings";
    let before = site.db.rows(settings).await;
    assert_eq!(chosen().await, [false, false, true]);
    site.wait_until_replicated().await;
    assert_eq!(site.db.rows(settings).await, before);
}

async fn g1_a_dump_that_is_loaded_on_another_node_starts_the_pause(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let dump = site.on(1).dump(&[]).await;
    let _held = lock(&site.client().await, "job").await;
    site.on(1).load(&dump).await;
    let tried = try_lock(&site.client().await, "job").await;
    assert_error(tried, ErrorKind::Unavailable, &["pause"]);
}

async fn g1_a_fresh_dump_starts_the_pause_on_a_node_that_the_settings_do_not_describe(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let (holder, next) = (site.client_of(1, TTL).await, site.client_of(1, TTL).await);
    let dump = site.on(1).dump(&[]).await;
    let _held = try_lock(&holder, "job").await.unwrap().unwrap();
    site.on(1).load(&dump).await;
    let tried = try_lock(&next, "job").await;
    assert_error(tried, ErrorKind::Unavailable, &["pause"]);
}

/// MariaDB stands in for Percona XtraDB Cluster. It forbids nothing, so its log is searched.
async fn galera_under_a_mysql_version_needs_no_explicit_locks(_: Store) {
    let options = [
        "--version=8.0.36-28.1",
        "--general-log",
        "--log-output=TABLE",
        "--log-disabled-statements=",
    ];
    let builder = options
        .into_iter()
        .fold(Cluster::builder(Topology::Galera), ClusterBuilder::option);
    let site = Deployment::install(builder.start().await, DEFAULT_MAX_TTL).await;
    let clients = join_all((0..3).map(|_| site.client())).await;
    take_turns(&clients, "job", 3, hold_briefly).await;
    drop(clients[0].multi(["a", "b"]).lock().await.unwrap());
    let begin = "SET autocommit = 0; CALL mylock_begin('order', 'me', 5); ROLLBACK";
    site.on(0).execute(&format!("{begin}; {begin}")).await;
    assert_error(
        clients[0].advisory("job").try_lock().await,
        ErrorKind::Unsupported,
        &["Galera"],
    );
    for client in clients {
        client.close().await.unwrap();
    }
    let logged = async |node: usize, pattern: &str| {
        let query = format!(
            "SELECT argument FROM mysql.general_log
            WHERE argument REGEXP '{pattern}' AND argument NOT REGEXP 'CREATE PROCEDURE|general_log'"
        );
        site.node(node).rows(&query).await.concat()
    };
    let forbidden = "(GET|RELEASE|RELEASE_ALL)_LOCKS?[(]|LOCK TABLES mylock";
    assert!(
        !logged(0, "INSERT INTO mylock_claim").await.is_empty(),
        "procedures are not logged"
    );
    assert_eq!(logged(0, forbidden).await, [""; 0]);

    // Its nodes are one cluster, so a failover needs no pause.
    site.failover().await;
    let client = site.client().await;
    try_lock(&client, "after")
        .await
        .unwrap()
        .unwrap()
        .release()
        .await
        .unwrap();
    client.close().await.unwrap();
    mylock::admin::uninstall(&site.url()).await.unwrap();
    assert_eq!(logged(1, forbidden).await, [""; 0]);
}

async fn g1_a_node_that_is_cut_off_grants_nothing_and_is_left(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let (holder, stranded) = (site.client().await, site.client_of(0, TTL).await);
    let held = lock(&holder, "job").await;
    let waiter = site.enqueue(0, "job").await;
    let pool = pool_of(&site, 0);
    let transaction = pool.begin().await.unwrap();

    site.isolate(0).await;
    assert_error(
        try_lock(&stranded, "free").await,
        ErrorKind::Unavailable,
        &[],
    );
    assert_error(
        try_lock_at(&site.on(0).url()).await,
        ErrorKind::Unavailable,
        &[],
    );
    assert_error(held.fence(transaction).await, ErrorKind::Unavailable, &[]);
    assert!(
        site.on(0)
            .try_rows("CALL mylock_acquire('free', 'me', 10, 0)")
            .await
            .is_err()
    );

    release_in_outage(held).await;
    let next = waiter.granted().await;
    site.rejoin(0).await;
    assert_eq!(site.tokens_on(0, "job").await, [next.token()]);
}

async fn g1_g4_clients_spread_over_the_nodes_take_turns(_: Store) {
    const ROUNDS: usize = 15;
    let site = Deployment::start(Topology::Galera).await;
    site.db
        .execute(
            "CREATE TABLE tally (id INT PRIMARY KEY, n BIGINT); INSERT INTO tally VALUES (1, 0)",
        )
        .await;
    // The server can fail to abort a transaction that is about to be certified. A lone applier then
    // waits for that transaction's row, and the transaction for write sets that nobody takes up.
    for node in 0..3 {
        let appliers = "SET GLOBAL wsrep_slave_threads = 16";
        site.node(node).execute(appliers).await;
    }
    let clients = clients_of_each_node(&site, 6).await;
    let pools = [0, 1, 2].map(|node| pool_of(&site, node));

    // Each fences on another node than the one that granted it.
    let count = async |index: usize, guard: &Guard| {
        let begin = pools[(index + 1) % 3].begin_with("SET wsrep_sync_wait = 1; BEGIN");
        let transaction = begin.await.unwrap();
        let mut transaction = guard.fence(transaction).await.unwrap();
        let n: i64 = transaction
            .fetch_one("SELECT n FROM tally")
            .await
            .unwrap()
            .get(0);
        let update = AssertSqlSafe(format!("UPDATE tally SET n = {}", n + 1));
        transaction.execute(update).await.unwrap();
        transaction.commit().await.unwrap();
    };
    take_turns(&clients, "job", ROUNDS, count).await;
    site.wait_until_replicated().await;
    assert_eq!(
        site.db.text("SELECT n FROM tally").await,
        (clients.len() * ROUNDS).to_string()
    );

    // Galera's own part in a transaction is not taken for work that came before the fence.
    let guard = lock(&clients[0], "job").await;
    let fence = format!("CALL mylock_fence('job', {})", guard.token());
    let level = "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE";
    site.on(0)
        .execute(&format!("{level}; BEGIN; {fence}; COMMIT"))
        .await;

    // GET_LOCK would be granted on every node at once.
    let advisory = clients[0].advisory("job").try_lock().await;
    assert_error(advisory, ErrorKind::Unsupported, &["Galera"]);
}

async fn g4_a_fence_on_one_node_stops_a_commit_after_a_grant_on_another(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    site.db
        .execute("CREATE TABLE work (id INT PRIMARY KEY)")
        .await;
    let proxy = site.db.proxy();
    let holder = with_ttl(2 * SHORT_TTL)
        .connect(&site.db.url_via(&proxy))
        .await
        .unwrap();
    let old = lock(&holder, "job").await;
    site.wait_until_replicated().await;
    let pool = pool_of(&site, 1);
    let mut fenced = old.fence(pool.begin().await.unwrap()).await.unwrap();
    fenced.execute("INSERT INTO work VALUES (1)").await.unwrap();
    let mut begun = site.on(1).connect().await;
    begun
        .execute(
            "SET autocommit = 0; CALL mylock_begin('order', 'me', 0); INSERT INTO work VALUES (2)",
        )
        .await
        .unwrap();

    // Row locks stay on their node, so the open transactions cannot delay these grants.
    proxy.refuse();
    let next = site.client_of(2, TTL).await;
    let _guards = (lock(&next, "job").await, lock(&next, "order").await);

    assert!(fenced.commit().await.is_err());
    assert!(begun.execute("COMMIT").await.is_err());
    site.wait_until_replicated().await;
    assert_eq!(site.db.number("SELECT COUNT(*) FROM work").await, 0);
}

/// From its first write on, a connection's savepoints go into its write sets. One that is cut short
/// cannot be applied, and the other nodes then expel the writer.
async fn g4_fences_on_a_connection_that_has_written_replicate_whole(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let client = site.client_of(0, TTL).await;
    let guard = lock(&client, "job").await;
    let mut connection = site.on(0).connect().await;
    let mut run = async |sql: &str| connection.execute(AssertSqlSafe(sql)).await;
    run("CREATE TABLE work (id SERIAL); INSERT INTO work VALUES ()")
        .await
        .unwrap();

    let by_hand = format!("CALL mylock_fence('job', {})", guard.token());
    let own = guard.fence_sql().await.unwrap();
    let write = "INSERT INTO work VALUES ()";
    let mut rows = 1;
    for (level, before) in [
        ("REPEATABLE READ", "DO 0"),
        ("REPEATABLE READ", "SAVEPOINT own"),
        ("REPEATABLE READ", "SELECT * FROM work"),
        ("READ COMMITTED", write),
        ("READ UNCOMMITTED", "DO 0"),
        ("SERIALIZABLE", "DO 0"),
    ] {
        for fence in [&by_hand, &own] {
            let begin = format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}; BEGIN");
            let transaction = format!("{begin}; {before}; {fence}; {write}; COMMIT");
            run(&transaction).await.expect(&transaction);
            rows += 1 + i64::from(before == write);
        }
    }
    let late = format!("BEGIN; SELECT * FROM work; {own}");
    assert!(run(&late).await.is_err());
    assert!(run("BEGIN; CALL mylock_fence('job', NULL)").await.is_err());
    assert!(run(write).await.is_err());
    run("ROLLBACK").await.unwrap();

    site.wait_until_replicated().await;
    for node in 0..3 {
        assert_eq!(
            site.on(node).number("SELECT COUNT(*) FROM work").await,
            rows
        );
    }
}

async fn g8_a_node_that_lags_gives_no_stale_answer(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let (here, there) = (site.client_of(0, TTL).await, site.client_of(1, TTL).await);
    let mut brake = site.on(1).connect().await;
    // Runs `change` on node 0 while node 1 applies nothing, and asks node 1 before it may go on.
    macro_rules! behind {
        ($change:expr, $question:expr) => {{
            brake.execute("FLUSH TABLES WITH READ LOCK").await.unwrap();
            $change;
            let release = async {
                tokio::time::sleep(MOMENT).await;
                brake.execute("UNLOCK TABLES").await.unwrap();
            };
            tokio::join!($question, release).0
        }};
    }

    let guard = lock(&here, "job").await;
    let token = guard.token();
    site.wait_until_replicated().await;
    assert!(!behind!(guard.release().await.unwrap(), there.holds("job", token)).unwrap());

    let guard = lock(&here, "job").await;
    site.wait_until_replicated().await;
    let free = behind!(guard.release().await.unwrap(), try_lock(&there, "job"));
    assert!(free.unwrap().is_some(), "busy, although nobody has a claim");

    // A new SQL connection has no setting of ours yet.
    let node = site.on(1);
    let token;
    let released = behind!(
        token = site
            .on(0)
            .text("CALL mylock_acquire('chore', 'me', 60, 0)")
            .await,
        async {
            node.number(&format!("CALL mylock_release('chore', {token})"))
                .await
        }
    );
    assert_eq!(released, 1);

    // Nor has the application's own, which must see the grant to pass the fence.
    let (order, pool) = (here.mutex("order"), pool_of(&site, 1));
    behind!({}, order.begin(&pool))
        .unwrap()
        .commit()
        .await
        .unwrap();
}

async fn batches_that_keep_conflicting_do_not_starve_the_lease(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    // Every batch that claims "hot" loses, as if another node always came first.
    site.db
        .execute(
            "CREATE TRIGGER conflict BEFORE INSERT ON mylock_claim FOR EACH ROW
             IF NEW.name = 'hot' THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF",
        )
        .await;
    let client = site.client_of(1, 2 * SHORT_TTL).await;
    let held = lock(&client, "held").await;
    let loser = Waiter::spawn(request!(client.mutex("hot").lock()));

    assert_is_renewed(&held).await;
    assert_is_renewed(&held).await;
    assert!(loser.is_waiting());
    site.db.execute("DROP TRIGGER conflict").await;
    loser.granted().await.release().await.unwrap();
    held.release().await.unwrap();
}
