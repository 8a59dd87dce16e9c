//! More waiters than the server has connections.

use std::time::{Duration, Instant};

use mylock_testkit::{Server, Store, both_vendors, eventually, on_stores};
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::scene::{Process, Scene};

on_stores! { [mariadb]
    g5_a_crowd_behind_one_holder_leaves_a_quarter_of_the_connections_and_all_finish,
}

both_vendors! {
    a_crowd_spread_over_many_names_leaves_a_quarter_of_the_connections,
    too_many_connections_means_wait_unless_told_not_to,
}

/// A crowd takes most of a core, so two beside the other tests would starve their servers.
pub static ONE_CROWD: Mutex<()> = Mutex::const_new(());

/// One number, or `None` while the server is full.
async fn number(scene: &Scene, sql: &str) -> Option<usize> {
    scene
        .db
        .try_rows(sql)
        .await
        .ok()?
        .pop()?
        .pop()?
        .parse()
        .ok()
}

/// Waits until there are `claims`, and then no more than `most` connections for two seconds on end.
async fn until_settled(scene: &Scene, crowd: &[Process], claims: usize, most: usize) {
    eventually("all have joined", async || {
        sleep(Duration::from_millis(200)).await;
        assert_eq!(crowd.iter().map(Process::stderr).collect::<String>(), "");
        number(scene, "SELECT COUNT(*) FROM mylock_claim").await == Some(claims)
    })
    .await;
    let mut since = Instant::now();
    eventually("a quarter of the connections stay free", async || {
        sleep(Duration::from_millis(100)).await;
        let used = number(scene, "SHOW GLOBAL STATUS LIKE 'Threads_connected'").await;
        if used.is_none_or(|used| used > most) {
            since = Instant::now();
        }
        since.elapsed() > Duration::from_secs(2)
    })
    .await;
}

async fn all_finish(crowd: Vec<Process>) {
    for process in crowd {
        process.end().await.exits(0).quietly();
    }
}

async fn g5_a_crowd_behind_one_holder_leaves_a_quarter_of_the_connections_and_all_finish(
    store: Store,
) {
    let _alone = ONE_CROWD.lock().await;
    let server = Server::start(store).await;
    let scene = Scene::on(server.database().await).await;
    let proxy = scene.db.proxy();
    let url = scene.db.url_via(&proxy);
    let unrelated = scene.holder(&format!("--url '{url}' other"), "b").await;
    let holder = scene.holder("job", "a").await;
    // TLS would double the cost of a login, which the tests that run beside this one would feel.
    let run =
        "exec mylock --url $MYLOCK_URL?ssl-mode=DISABLED run job -c 'echo $MYLOCK_TOKEN >>tokens'";
    let crowd: Vec<_> = (0..250).map(|_| scene.start(run)).collect();
    proxy.cut();
    until_settled(&scene, &crowd, 252, 151 * 3 / 4).await;
    let queue = "SELECT ticket FROM mylock_claim WHERE name = 'job' ORDER BY ticket";
    let places = scene.db.rows(queue).await.concat();
    eventually("it has reconnected", async || proxy.connections_open() == 1).await;

    scene.pass("a");
    all_finish(crowd).await;
    let tokens = scene.read("tokens").await;
    let moved = places[1..]
        .iter()
        .zip(tokens.lines())
        .find(|(place, token)| place != token);
    assert_eq!(moved, None, "a waiter lost its place");
    scene.pass("b");
    all_finish(vec![holder, unrelated]).await;
}

async fn a_crowd_spread_over_many_names_leaves_a_quarter_of_the_connections(store: Store) {
    let _alone = ONE_CROWD.lock().await;
    let server = Server::builder(store).option("--max-connections=40");
    let server = server.start().await;
    let scene = Scene::on(server.database().await).await;
    let holder = scene.holder("$(seq 50)", "a").await;
    let run = |name| scene.start(&format!("exec mylock run {name} -- true"));
    let mut crowd: Vec<_> = (1..=50).map(run).collect();
    until_settled(&scene, &crowd, 100, 30).await;
    scene.pass("a");
    crowd.push(holder);
    all_finish(crowd).await;
}

async fn too_many_connections_means_wait_unless_told_not_to(store: Store) {
    let scene = Scene::new(store).await;
    let user = scene.db.create_user("ALL").await;
    let limit = format!("ALTER USER {} WITH MAX_USER_CONNECTIONS 1", user.name);
    scene.db.execute(&limit).await;
    let holder = scene.holder(&format!("--url {} job", user.url), "a").await;
    let mylock = format!("exec mylock -v --url {}", user.url);
    for flags in ["-n -E 0", "--min-hold 1m", "-w 0.2"] {
        let outcome = scene
            .sh(&format!("{mylock} run {flags} free -- true"))
            .await;
        outcome.exits(69).says("max_user_connections");
    }
    // Those that wait for it have to give up the only connection, to let the others in.
    scene.ok("mylock acquire --ttl 1h taken >token").await;
    let waiters = [
        "run taken -- true",
        "run -w 1m taken -- true",
        "acquire --ttl 1m free",
    ]
    .map(|request| scene.start(&format!("{mylock} {request}")));
    let all_are_refused = async || waiters.iter().all(|it| it.stderr().contains("to spare"));
    eventually("all are refused", all_are_refused).await;
    scene.pass("a");
    holder.end().await.exits(0);
    scene.until_claims(4).await;
    scene.ok("mylock release taken $(cat token)").await;
    for waiter in waiters {
        waiter.end().await.exits(0);
    }
}
