//! Runs the examples, and the SQL of the docs. The command's own tests run those in shell.

#[path = "../../examples/fenced_job.rs"]
mod fenced_job;
#[path = "../../examples/flash_sale.rs"]
mod flash_sale;

use std::path::{Path, PathBuf};

use mylock::admin::Install;
use mylock_testkit::{PATIENCE, Store, all_servers, within};
use tokio::process::Command;

use crate::sql::session::{Session, printed};
use crate::support::Site;
use crate::support::child::alone;

all_servers! {
    the_flash_sale_ends_at_exactly_zero,
    the_fenced_job_runs_unless_its_lock_is_busy,
    the_java_program_for_a_hand_made_table_runs,
    the_sql_in_the_docs_answers_as_it_says,
}

/// Where Debian's libmariadb-java is found.
const JDBC_DRIVER: &str = "/usr/share/java/mariadb-java-client.jar";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

#[test]
#[ignore = "the child process of other tests"]
fn run_flash_sale() {
    flash_sale::main().unwrap();
}

#[test]
#[ignore = "the child process of other tests"]
fn run_fenced_job() {
    fenced_job::main().unwrap();
}

async fn assert_prints(site: &Site, command: &mut Command, expected: &str) {
    let output = command
        .env("MYLOCK_URL", site.url())
        .kill_on_drop(true)
        .output();
    let output = printed(
        within(2 * PATIENCE, "the example ends", output)
            .await
            .unwrap(),
    );
    assert!(output.contains(expected), "{output}");
}

async fn the_flash_sale_ends_at_exactly_zero(store: Store) {
    let site = Site::new(store).await;
    assert_prints(
        &site,
        &mut alone("examples::run_flash_sale"),
        "sold 100, 0 left\n",
    )
    .await;
    assert_eq!(site.number("SELECT items FROM example_stock").await, 0);
}

async fn the_fenced_job_runs_unless_its_lock_is_busy(store: Store) {
    let site = Site::new(store).await;
    let mut job = alone("examples::run_fenced_job");
    let guard = site.onlooker.mutex("report").lock().await.unwrap();
    assert_prints(&site, &mut job, "busy\n").await;
    let written = format!(
        "SELECT COUNT(*) FROM example_report WHERE token > {}",
        guard.token()
    );
    guard.release().await.unwrap();
    assert_prints(&site, &mut job, "wrote 3 pages\n").await;
    assert_eq!(site.number(&written).await, 3);
    assert!(site.queue("report").await.is_empty());
}

async fn the_java_program_for_a_hand_made_table_runs(store: Store) {
    let site = Site::new(store).await;
    Install::new().compat(true).run(&site.url()).await.unwrap();
    let (port, database, password) = (site.port(), site.name(), site.password());
    let url = format!(
        "jdbc:mysql://127.0.0.1:{port}/{database}?user=root&password={password}&allowPublicKeyRetrieval=true"
    );
    let compat = "web-1 acquires: true\nweb-2 acquires: false\nweb-2 releases: false\nweb-1 releases: true\n";
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", JDBC_DRIVER])
        .env("JDBC_URL", &url)
        .arg(in_repository("examples/java/Compat.java"));
    assert_prints(&site, &mut java, compat).await;
}

/// A statement ends at a `;`. In it, `:token` is the last token returned. A comment after it may
/// say what it returns: `-- token`, or `-- ok = 1` and the like.
async fn the_sql_in_the_docs_answers_as_it_says(store: Store) {
    let site = Site::new(store).await;
    Install::new().compat(true).run(&site.url()).await.unwrap();
    let mut sql = Session::open(&site).await;
    sql.run(
        "CREATE TABLE invoices (id INT PRIMARY KEY, state TEXT); INSERT INTO invoices VALUES (42, 'due');
        CREATE TABLE old_locks (name VARCHAR(128) PRIMARY KEY)",
    )
    .await;
    for page in ["docs/sql.md", "docs/migrating.md"] {
        let page = std::fs::read_to_string(in_repository(page)).unwrap();
        let blocks = page.split("```sql\n").skip(1);
        let lines = blocks.flat_map(|block| block.lines().take_while(|line| line.trim() != "```"));
        let (mut statement, mut token, mut checked) = (String::new(), String::new(), 0);
        for line in lines {
            let (code, comment) = line.split_once("-- ").unwrap_or((line, ""));
            statement = format!("{statement}\n{}", code.replace(":token", &token));
            if !code.trim_end().ends_with(';') {
                continue;
            }
            let answer = sql.run(std::mem::take(&mut statement).trim()).await;
            if comment == "token" {
                token = answer[0].clone().expect(line);
            } else if let Some((_, expected)) = comment.split_once(" = ") {
                assert_eq!(answer[0].as_deref().unwrap_or("NULL"), expected, "{line}");
                checked += 1;
            }
        }
        assert!(checked > 0 && statement.trim().is_empty());
    }
    assert_eq!(site.text("SELECT state FROM invoices").await, "paid");
    assert!(site.onlooker.list("").await.unwrap().is_empty());
}
