//! The SQLite file is deleted under `run`.

use mylock_testkit::{Store, on_stores};

use crate::scene::Scene;

on_stores!([sqlite] g1_g2_the_command_is_stopped_before_a_newcomer_runs);

async fn g1_g2_the_command_is_stopped_before_a_newcomer_runs(store: Store) {
    for files in ["$db $db-wal $db-shm", "$db-wal $db-shm", "$db"] {
        let scene = Scene::new(store).await;
        let holder = scene.holder("job", "a").await;
        let db = scene.db.sqlite_path();
        let script = format!(
            "db={}; rm {files} && mylock run -n job -c '! kill -0 $(cat a.pid)'",
            db.display()
        );
        scene.sh(&script).await.exits(0);
        holder.end().await.exits(76).says("file was deleted");
    }
}
