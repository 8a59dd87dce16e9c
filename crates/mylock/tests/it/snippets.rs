//! Runs the Node and Go programs of docs/sql.md, as they stand there.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use mylock_testkit::{
    PATIENCE, Store, all_servers, block_on, cache_folder, eventually_some, within,
};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::sql::session::{Session, printed};
use crate::support::{Site, cycle};

all_servers!(the_node_program_locks, the_go_program_locks);

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/sql.md");
const NAME: &str = "invoice/42";
const TTL: Duration = Duration::from_secs(60);

/// Writes the page's programs into a folder below the drivers.
fn programs() -> TempDir {
    let folder = TempDir::new_in(cache_folder().join("snippets"))
        .expect("run scripts/test, which installs the Node and Go drivers");
    let page = std::fs::read_to_string(PAGE).unwrap();
    for (language, file) in [("js", "lock.mjs"), ("go", "lock.go")] {
        let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
        let (program, _) = rest.split_once("```").unwrap();
        std::fs::write(folder.path().join(file), program).unwrap();
    }
    folder
}

fn start(folder: &Path, line: &str, variables: &[(&str, &str)]) -> Child {
    let mut words = line.split(' ');
    Command::new(words.next().unwrap())
        .args(words)
        .current_dir(folder)
        // As in scripts/snippets.sh, whose build cache this needs.
        .env("CGO_ENABLED", "0")
        .envs(variables.iter().copied())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect(line)
}

async fn finish(program: Child) -> Output {
    let output = within(2 * PATIENCE, "the program ends", program.wait_with_output());
    output.await.unwrap()
}

#[test]
fn the_programs_pass_their_linters() {
    let folder = programs();
    for line in [
        "node ../node_modules/.bin/prettier --list-different lock.mjs",
        "gofmt -d lock.go",
        "go vet lock.go",
    ] {
        let output = block_on(async { finish(start(folder.path(), line, &[])).await });
        let is_clean = output.status.success() && output.stdout.is_empty();
        assert!(is_clean, "{line}: {output:?}");
    }
}

async fn the_node_program_locks(store: Store) {
    let (site, folder) = (Site::new(store).await, programs());
    let variables = [("MYLOCK_URL", &*site.url())];
    assert_locks(&site, || start(folder.path(), "node lock.mjs", &variables)).await;
}

async fn the_go_program_locks(store: Store) {
    let (site, folder) = (Site::new(store).await, programs());
    printed(finish(start(folder.path(), "go build lock.go", &[])).await);
    let (password, port, database) = (site.password(), site.port(), site.name());
    let dsn = format!("root:{password}@tcp(127.0.0.1:{port})/{database}");
    assert_locks(&site, || start(folder.path(), "./lock", &[("DSN", &dsn)])).await;
}

async fn assert_locks(site: &Site, run: impl Fn() -> Child) {
    let fails = async |program| {
        let output = finish(program).await;
        let has_failed = !output.status.success() && output.stdout.is_empty();
        assert!(has_failed, "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    let state = async || site.text("SELECT state FROM invoices").await;

    // The work fails.
    let errors = fails(run()).await;
    let is_the_works = errors.contains("invoices' doesn't exist") && !errors.contains("mylock: ");
    assert!(is_the_works, "{errors}");
    assert!(site.queue(NAME).await.is_empty());
    site.execute(
        "CREATE TABLE invoices (id INT PRIMARY KEY, state TEXT); INSERT INTO invoices VALUES (42, 'due')",
    )
    .await;

    // The library has the lock.
    let guard = site.onlooker.mutex(NAME).lock().await.unwrap();
    assert_eq!(printed(finish(run()).await), "busy\n");
    guard.release().await.unwrap();
    assert_eq!(state().await, "due");

    // The transaction's connection is lost, so its rollback fails too.
    let row_lock = site.open_transaction("DELETE FROM invoices").await;
    let program = run();
    let connection = connection_at_work(site, "0").await;
    site.execute(&format!("KILL {connection}")).await;
    fails(program).await;
    // The fence may outlast the release, until the server has rolled back.
    within(TTL / 2, "the lock is free", cycle(&site.onlooker, NAME)).await;

    // Only a fence in the work's own transaction can keep the lock past a release.
    let program = run();
    connection_at_work(site, &connection).await;
    let mut sql = Session::open(site).await;
    sql.release(NAME, site.tokens(NAME).await[0]).await;
    assert_eq!(sql.acquire(NAME).await, None);
    drop(row_lock);
    assert_eq!(printed(finish(program).await), "sent\n");
    assert_eq!(state().await, "sent");

    // Nothing is in the way.
    assert_eq!(printed(finish(run()).await), "sent\n");
    assert!(site.queue(NAME).await.is_empty());

    // A call that fails is not taken for busy.
    site.execute("DROP PROCEDURE mylock_acquire").await;
    let errors = fails(run()).await;
    assert!(errors.contains("mylock_acquire does not exist"), "{errors}");
}

/// Waits until a connection other than `killed` has sent the program's `UPDATE`, and returns its id.
async fn connection_at_work(site: &Site, killed: &str) -> String {
    let query = format!(
        "SELECT id FROM information_schema.processlist
        WHERE db = DATABASE() AND info LIKE 'UPDATE invoices%' AND id <> {killed}"
    );
    let find = async || site.rows(&query).await.pop()?.pop();
    eventually_some("the program is at work", find).await
}
