//! The recipe for backup and restore, and copies of the structure alone.

use mylock_testkit::{Database, Store, User, all_servers, both_vendors};

use crate::admin::mysql;
use crate::scene::Scene;
use crate::scripts::example;

all_servers!(g3_another_account_restores_a_backup_by_the_recipe);
both_vendors!(a_copy_of_the_structure_names_the_command_that_finishes_it);

/// The page's example that has `words`, for the scene's database and with `user` logging in.
fn recipe(scene: &Scene, user: &User, words: &str) -> String {
    let (db, store) = (&scene.db, scene.db.store());
    let login = format!("--no-defaults -h127.0.0.1 -P{} -u{}", db.port(), user.name);
    let mut recipe = example(words).replace(" app >", &format!(" {} >", db.name()));
    for dumper in ["mysqldump", "mariadb-dump"] {
        let program = store.program(dumper);
        recipe = recipe.replace(dumper, &format!("{} {login}", program.display()));
    }
    let client = format!("{} {login} {}", store.client_program().display(), db.name());
    let recipe = recipe.replace("mysql app", &client);
    format!(
        "export MYSQL_PWD={} MYLOCK_URL={}\n{recipe}",
        user.password, user.url
    )
}

async fn g3_another_account_restores_a_backup_by_the_recipe(store: Store) {
    let old = Scene::without_schema(Database::new(store).await);
    let new = Scene::without_schema(Database::new(store).await);
    let (definer, loader) = (
        old.db.create_user("ALL").await,
        new.db.create_user("ALL").await,
    );
    old.ok(&format!("mylock --url {} init --max-ttl 1s", definer.url))
        .await;
    let note = "CREATE DEFINER=`a`@`b` stays";
    old.db
        .execute(&format!("CREATE TABLE notes SELECT '{note}' AS note"))
        .await;
    let kept = old.ok("mylock acquire --no-expiry kept").await;
    let dumper = if store.is_mysql() {
        "mysqldump"
    } else {
        "mariadb-dump"
    };
    old.ok(&recipe(&old, &definer, dumper)).await;
    std::fs::copy(old.path("app.sql"), new.path("app.sql")).unwrap();
    let take = "mylock run job -c 'echo $MYLOCK_TOKEN'";
    let lost: u64 = old.ok(take).await.parse().unwrap();

    let restore = recipe(&new, &loader, "sed -E");
    let as_it_is = restore.replace("DEFINER=", "NOTHING=");
    new.sh(&as_it_is).await.exits(1).says("denied");
    new.sh(&restore).await.exits(0).says(&kept);
    assert!(new.ok(take).await.parse::<u64>().unwrap() > lost);
    new.ok(&format!("mylock doctor && mylock check kept {kept}"))
        .await;
    assert_eq!(new.db.text("SELECT note FROM notes").await, note);
}

async fn a_copy_of_the_structure_names_the_command_that_finishes_it(store: Store) {
    let original = Scene::new(store).await;
    original.ok("mylock acquire --no-expiry job").await;
    for routines in ["--routines", "--skip-routines"] {
        let copy = Scene::without_schema(Database::new(store).await);
        let structure = original.db.dump(&["--no-data", routines]).await;
        copy.db.load(&structure).await;
        copy.sh("mylock run job -- true")
            .await
            .exits(78)
            .says("run `mylock init`");
        assert!(
            copy.sh("mylock doctor")
                .await
                .exits(78)
                .stdout
                .contains("`mylock init`")
        );
        if routines == "--routines" {
            let call = format!(
                "{} -e \"CALL mylock_acquire('job', 'me', 1, 0)\"",
                mysql(&copy.db)
            );
            copy.sh(&call).await.exits(1).says("run `mylock init`");
        }
        copy.ok("mylock init && mylock run -n job -- true && mylock doctor")
            .await;
    }
}
