//! Where the schema can never be installed, `init` says so at once and leaves nothing of it.

use mylock_testkit::{Database, Server, Store, both_vendors, on_stores};

use crate::accounts::mysql_as;
use crate::scene::Scene;

both_vendors!(a_missing_grant_leaves_nothing_half_installed);
on_stores!([mariadb] a_server_without_procedures_is_refused);

const OBJECTS: &str = "SHOW TABLES; SHOW PROCEDURE STATUS WHERE Db = DATABASE()";

async fn a_missing_grant_leaves_nothing_half_installed(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    // The first could not drop a table again. The second fails only after the tables.
    let no_routines = "CREATE, CREATE VIEW, SELECT, INSERT, UPDATE";
    let no_view = "CREATE, CREATE ROUTINE, ALTER ROUTINE, EXECUTE, DROP, SELECT, INSERT, UPDATE";
    for grants in [no_routines, no_view] {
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
