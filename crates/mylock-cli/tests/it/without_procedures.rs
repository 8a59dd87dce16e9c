//! Where the schema can never be installed, `init` says so at once and leaves nothing of it.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use mylock_testkit::{Database, Server, Store, both_vendors, on_stores};

use crate::accounts::mysql_as;
use crate::scene::Scene;

both_vendors!(
    a_missing_grant_leaves_nothing_half_installed,
    g1_a_failed_init_spares_what_a_script_has_finished_meanwhile
);
on_stores!([mariadb] a_server_without_procedures_is_refused, a_server_that_does_not_know_the_syntax_is_refused);

const OBJECTS: &str = "SHOW TABLES; SHOW PROCEDURE STATUS WHERE Db = DATABASE()";

/// Its `init` fails only after the tables.
const NO_VIEW: &str =
    "CREATE, CREATE ROUTINE, ALTER ROUTINE, EXECUTE, LOCK TABLES, DROP, SELECT, INSERT, UPDATE";

async fn g1_a_failed_init_spares_what_a_script_has_finished_meanwhile(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let (user, proxy) = (scene.db.create_user(NO_VIEW).await, scene.db.proxy());
    let url = user.url.replace(
        &format!(":{}/", scene.db.port()),
        &format!(":{}/", proxy.port()),
    );
    let mut failure = proxy.stall_replies_from("INVOKER VIEW mylock_");
    let init = scene.start(&format!("mylock --url '{url}?ssl-mode=DISABLED' init"));
    failure.caught().await;
    // It has then looked at what is installed, and is about to take that back.
    let mut undo = proxy.stall_replies_from("wsrep_provider");
    proxy.heal();
    undo.caught().await;
    let installer = scene.db.create_user("ALL").await;
    scene
        .ok(&format!(
            "mylock init --print | {}",
            mysql_as(&scene.db, &installer)
        ))
        .await;
    scene.ok("mylock acquire --no-expiry job").await;
    proxy.heal();
    init.end().await.exits(77);
    scene.sh("mylock run -n job -- true").await.exits(75);
}

async fn a_missing_grant_leaves_nothing_half_installed(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    // The first could not drop a table again.
    let no_routines = "CREATE, CREATE VIEW, SELECT, INSERT, UPDATE";
    for grants in [no_routines, NO_VIEW] {
        let user = scene.db.create_user(grants).await;
        let init = format!("mylock --url {} init", user.url);
        scene.sh(&init).await.exits(77).says("denied");
        if grants == no_routines {
            let script = format!("mylock init --print | {}", mysql_as(&scene.db, &user));
            scene.sh(&script).await.exits(1).says("denied");
        }
        assert_eq!(scene.db.rows(OBJECTS).await, [[""; 0]; 0], "{grants}");
    }
}

async fn a_server_without_procedures_is_refused(store: Store) {
    let server = Server::start(store).await;
    let scene = Scene::without_schema(server.database().await);
    let missing = server.using("missing").url();
    for damage in [
        "ALTER TABLE mysql.proc DROP COLUMN aggregate",
        "DROP TABLE mysql.proc",
    ] {
        server.execute(damage).await;
        for url in [&scene.db.url(), &missing] {
            let refused = scene.sh(&format!("mylock --url {url} init")).await;
            refused
                .exits(78)
                .says("stored procedures")
                .says("mariadb-upgrade");
        }
        let left = "SHOW TABLES; SHOW DATABASES LIKE 'missing'";
        assert!(scene.db.rows(left).await.is_empty(), "{damage}");
    }
}

async fn a_server_that_does_not_know_the_syntax_is_refused(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = scene.db.url_at(&[listener.local_addr().unwrap().port()]);
    let port = scene.db.port();
    thread::spawn(move || {
        listener
            .incoming()
            .try_for_each(|client| garble(client?, port))
    });

    let init = format!("mylock --url '{url}?ssl-mode=DISABLED' init");
    let refused = scene.sh(&init).await.exits(78);
    refused.says("stored procedures (error 1064)");
    assert!(scene.db.rows(OBJECTS).await.is_empty());
}

/// Relays a connection, and misspells `CREATE PROCEDURE` so that the server cannot parse it.
fn garble(mut client: TcpStream, port: u16) -> io::Result<()> {
    const CREATE: &[u8] = b"CREATE PROCEDURE";
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut back));
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let request = &mut buffer[..length];
        if let Some(start) = request.windows(CREATE.len()).position(|it| it == CREATE) {
            request[start] = b'K';
        }
        server.write_all(request)?;
    }
    Ok(())
}
