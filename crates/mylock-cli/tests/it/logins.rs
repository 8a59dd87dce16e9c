//! The servers' ways of logging in, and refusals that no retry can cure.

use mylock_testkit::{Server, Store, Tls, on_stores};

use crate::scene::{Outcome, Scene};

on_stores! { [maria11] ed25519_and_parsec_accounts_log_in }
on_stores! { [mysql84] a_first_caching_sha2_login_works_without_tls }
on_stores! { [mariadb]
    a_plugin_that_the_server_lacks_is_refused_at_once,
    a_server_without_procedures_is_refused_at_once,
}

async fn create(scene: &Scene, user: &str, identified: &str) {
    let create = format!("CREATE USER {user} IDENTIFIED {identified}; GRANT ALL ON *.* TO {user}");
    scene.db.execute(&create).await;
}

/// With `-w`, an outage would outlast the test's patience.
async fn run(scene: &Scene, account: &str, options: &str) -> Outcome {
    let (port, database) = (scene.db.port(), scene.db.name());
    let url = format!("mysql://{account}@localhost:{port}/{database}?{options}");
    scene
        .sh(&format!("mylock run --url '{url}' -w 1h job -- echo ran"))
        .await
}

async fn ed25519_and_parsec_accounts_log_in(store: Store) {
    let server = Server::builder(store)
        .option("--plugin-load-add=auth_ed25519;auth_parsec")
        .start()
        .await;
    let scene = Scene::on(server.database().await).await;
    let socket = format!("socket={}", server.socket().display());
    for (user, identified) in [
        ("a", "VIA ed25519 USING PASSWORD('right')"),
        ("b", "VIA parsec USING PASSWORD('right')"),
        ("c", "VIA unix_socket OR ed25519 USING PASSWORD('right')"),
        (
            "d",
            "VIA ed25519 USING PASSWORD('right') OR mysql_native_password USING 'invalid'",
        ),
    ] {
        create(&scene, user, identified).await;
        for options in ["", "ssl-mode=DISABLED", &socket] {
            run(&scene, &format!("{user}:right"), options)
                .await
                .exits(0)
                .prints("ran\n");
        }
        for account in [&format!("{user}:wrong"), user] {
            run(&scene, account, "")
                .await
                .exits(77)
                .says("refused the login")
                .hides("panic");
        }
    }

    // The driver spoils one right login in 256, so a refusal is tried once more, and no oftener.
    let proxy = scene.db.proxy();
    let url = format!(
        "mysql://a:wrong@127.0.0.1:{}/{}",
        proxy.port(),
        scene.db.name()
    );
    scene
        .sh(&format!("mylock --url {url} list"))
        .await
        .exits(77);
    assert_eq!(proxy.connections_accepted(), 2);
}

async fn a_plugin_that_the_server_lacks_is_refused_at_once(store: Store) {
    let server = Server::start(store).await;
    let scene = Scene::on(server.database().await).await;
    scene.db.execute("INSTALL SONAME 'auth_ed25519'").await;
    create(&scene, "signed", "VIA ed25519 USING PASSWORD('right')").await;
    run(&scene, "signed:right", "").await.exits(0);
    scene.db.execute("UNINSTALL SONAME 'auth_ed25519'").await;
    run(&scene, "signed:right", "")
        .await
        .exits(77)
        .says("Plugin 'ed25519' is not loaded");
}

async fn a_first_caching_sha2_login_works_without_tls(store: Store) {
    let server = Server::builder(store).tls(Tls::Off).start().await;
    let scene = Scene::on(server.database().await).await;
    let socket = format!("socket={}", server.socket().display());
    let plain_socket = format!("{socket}&ssl-mode=DISABLED");
    for (user, options) in [("a", &*socket), ("b", &plain_socket), ("c", "")] {
        create(&scene, user, "WITH caching_sha2_password BY 'right'").await;
        run(&scene, &format!("{user}:right"), options)
            .await
            .exits(0)
            .prints("ran\n");
    }
    run(&scene, "c:wrong", "")
        .await
        .exits(77)
        .says("add ssl-mode=DISABLED");
    for (database, code) in [("x".repeat(70), 64), ("information_schema".into(), 78)] {
        scene
            .sh(&format!(
                "mylock run --database {database} -w 1h job -- true"
            ))
            .await
            .exits(code);
    }
    run(&scene, "c:right", &format!("socket=/{}", "x".repeat(200)))
        .await
        .exits(64);
    let long = "x".repeat(214);
    create(&scene, "d", &format!("BY '{long}'")).await;
    run(&scene, &format!("d:{long}"), "")
        .await
        .exits(77)
        .says("needs TLS")
        .hides("panic");
    create(&scene, "old", "WITH sha256_password BY 'right'").await;
    run(&scene, "old:right", "")
        .await
        .exits(77)
        .says("sha256_password")
        .says("caching_sha2_password");
}

async fn a_server_without_procedures_is_refused_at_once(store: Store) {
    let server = Server::builder(store)
        .option("--version=8.0.11-TiDB-v8.5.0")
        .start()
        .await;
    let scene = Scene::without_schema(server.database().await);
    for command in ["init", "run -w 1h job -- true"] {
        scene
            .sh(&format!("mylock {command}"))
            .await
            .exits(78)
            .says("stored procedures");
    }
    assert!(scene.db.rows("SHOW TABLES").await.is_empty());
}
