//! `--database`, and that nothing reaches another set of locks in silence.

use mylock_testkit::{Database, Port, Store, on_stores};

use crate::scene::Scene;

on_stores! { [mariadb]
    the_flag_names_the_database_of_any_url_or_file,
    a_nested_mylock_locks_in_the_database_of_the_flag,
    a_conflict_between_groups_is_64_until_it_is_settled,
}

fn login(db: &Database) -> String {
    let (port, password) = (db.port(), db.password());
    format!("[client]\nhost=127.0.0.1\nport={port}\nuser=root\npassword={password}\n")
}

async fn the_flag_names_the_database_of_any_url_or_file(store: Store) {
    let (scene, other) = (Scene::new(store).await, Scene::new(store).await);
    other.ok("mylock acquire --no-expiry job").await;
    let (port, password, name) = (scene.db.port(), scene.db.password(), other.db.name());
    scene.write("url", &scene.db.url());
    scene.write("my.cnf", &login(&scene.db));
    for start in [
        "mylock".into(),
        "MYLOCK_URL= MYLOCK_URL_FILE=url mylock".into(),
        "mylock --defaults-file my.cnf".into(),
        format!("mylock --url mysql://root:{password}@127.0.0.1:{port}"),
        format!("mylock --url 'root:{password}@tcp(127.0.0.1:{port})/shop?parseTime=true'"),
        format!("mylock --url 'jdbc:mysql://127.0.0.1:{port}/shop?user=root&password={password}'"),
    ] {
        let script = format!("{start} run --database {name} -n job -- true");
        scene.sh(&script).await.exits(75);
    }
    for (arguments, hint) in [
        ("--defaults-file my.cnf", "--database"),
        ("--local --database locks", "--local"),
        ("--url sqlite:locks.db --database locks", "sqlite:"),
        ("--local --enable-cleartext-plugin", "--local"),
        ("--database ''", "name"),
        ("--database $MYLOCK_URL", "--url"),
    ] {
        let refused = scene.sh(&format!("mylock list {arguments}")).await;
        refused.exits(64).says(hint).hides(password);
    }
    scene
        .ok("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN=1 mylock list --local")
        .await;
}

async fn a_nested_mylock_locks_in_the_database_of_the_flag(store: Store) {
    let (scene, other) = (Scene::new(store).await, Scene::new(store).await);
    scene.write("url", &scene.db.url());
    scene.write("own-url", &scene.db.url());
    let run = format!("mylock run --database {} job --", other.db.name());
    let from_file = format!("MYLOCK_URL= MYLOCK_URL_FILE=url {run}");
    let try_job = "mylock run -n job -- true";
    for (script, code) in [
        (format!("{run} {try_job}"), 75),
        (
            format!("{run} {try_job}").replacen("run", "run --url $MYLOCK_URL", 1),
            75,
        ),
        (format!("{from_file} {try_job}"), 75),
        (format!("{from_file} mylock run inner -- {try_job}"), 75),
        (format!("{run} env MYLOCK_URL=$MYLOCK_URL {try_job}"), 0),
        (
            format!("{from_file} env MYLOCK_URL_FILE=own-url {try_job}"),
            0,
        ),
    ] {
        scene.sh(&script).await.exits(code);
    }
    for (value, is_allowed) in [("1", true), ("y", true), ("0", false)] {
        let script = format!("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN={value} {run} printenv MYLOCK_URL");
        let url = scene.ok(&script).await;
        assert_eq!(url.contains("enable-cleartext-plugin=true"), is_allowed);
    }
    let environment = scene.sh(&format!("{from_file} env")).await;
    environment.exits(0).hides(scene.db.password());
}

async fn a_conflict_between_groups_is_64_until_it_is_settled(store: Store) {
    let (scene, other) = (Scene::new(store).await, Scene::new(store).await);
    scene.ok("mylock acquire --no-expiry job").await;
    let (name, port) = (scene.db.name(), scene.db.port());
    let client = format!("{}database={name}\n", login(&scene.db));
    let try_job = async |groups: String, flags: &str| {
        scene.write("my.cnf", &format!("{client}{groups}\n"));
        let script = format!("mylock run --defaults-file my.cnf {flags} -n job -- echo ran");
        scene.sh(&script).await.prints("")
    };
    let choice = format!("--database {name}");
    let elsewhere = format!("[mysql]\ndatabase={}", other.db.name());
    let refused = try_job(elsewhere.clone(), "").await.exits(64);
    refused.says("my.cnf:8").says("my.cnf:6").says("--database");
    try_job(elsewhere, &choice).await.exits(75);

    let unused = Port::reserve();
    let elsewhere = format!("[client-mariadb]\nport={}", unused.number());
    let refused = try_job(elsewhere.clone(), &choice).await.exits(64);
    refused.says("my.cnf:8").says("my.cnf:3").says("[mylock]");
    let settled = format!("{elsewhere}\n[mylock]\nport={port}");
    try_job(settled, "").await.exits(75);

    // The port has a server, and nothing says that the socket is the same one's.
    let socket = "host=localhost\n[client-server]\nsocket=other.sock".into();
    try_job(socket, "").await.exits(64).says("`socket`");
}
