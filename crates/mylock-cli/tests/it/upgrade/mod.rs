//! The release and today's code on one database: upgrading under load, and the other orders.

mod lines;
mod load;
mod site;
mod sql;
mod turns;

use mylock_testkit::{Store, all_stores, both_vendors, eventually, on_stores};

use lines::Lines;
use load::Load;
pub use site::released;
use site::{Site, Version, Version::*};
use sql::{Caller, SqlCallers};

all_stores!(an_upgrade_under_load_loses_no_holder_and_no_waiter);
on_stores!(
    [mysql9, mariadb, sqlite]
    new_clients_before_the_upgrade_do_no_harm,
    released_clients_work_on_a_new_installation
);
both_vendors!(calls_under_way_outlast_the_new_columns);

async fn an_upgrade_under_load_loses_no_holder_and_no_waiter(store: Store) {
    let site = Site::installed_by(&[Old], store).await;
    let mut clients = Clients::start(&site, site.newest_before_the_upgrade()).await;
    if store.is_server() {
        site.scene.sh("mylock doctor").await.exits(78);
    }

    let mut init = site.scene.start("exec mylock init");
    if let Some(sql) = &mut clients.sql {
        eventually("open transactions hold init up", async || {
            assert!(init.is_running(), "init has ended: {}", init.stderr());
            site.has_metadata_lock_waiter("").await
        })
        .await;
        clients.load.goes_on().await;
        sql.end_transactions().await;
    }
    init.end().await.exits(0);
    site.scene.ok("mylock doctor").await;
    clients.load.add_command("new-command", New);
    clients.lines.extend([New, Old]).await;
    clients.load.goes_on().await;
    clients.claims = clients.claims_kept_and_added().await;

    let upgraded = site.schema().await;
    site.init(Old).await;
    assert_eq!(site.schema().await, upgraded);
    site.scene.ok("mylock doctor").await;
    clients.finish().await;
}

async fn calls_under_way_outlast_the_new_columns(store: Store) {
    let site = Site::installed_by(&[Old], store).await;
    let connect = async || Caller::connect(&site.scene.db.url()).await;
    let (mut fencer, mut releaser) = (connect().await, connect().await);
    let (mut reader, mut blocker) = (connect().await, connect().await);
    let fenced = fencer.acquire("fenced").await;
    let released = releaser.acquire("released").await;
    let stop = site.scene.path("stop");
    let fences = tokio::spawn(async move {
        while !stop.exists() {
            fencer.fence("fenced", fenced).await.unwrap();
            fencer.run("COMMIT").await;
        }
    });
    reader.run("SELECT COUNT(*) FROM mylock_break").await;
    let init = site.scene.start("exec mylock init");
    let alter_waits = async || site.has_metadata_lock_waiter("ALTER TABLE").await;
    eventually("the ALTER waits", alter_waits).await;

    // This stops the release between its read of that table and its write.
    blocker.run("LOCK TABLES mylock_claim READ").await;
    let release = tokio::spawn(async move { releaser.release("released", released).await });
    eventually("the release waits", async || {
        site.has_metadata_lock_waiter("mylock_claim").await
    })
    .await;
    eventually("the ALTER waits again", alter_waits).await;
    blocker.run("UNLOCK TABLES").await;
    reader.run("COMMIT").await;
    release.await.unwrap();

    init.end().await.exits(0);
    site.scene.write("stop", "");
    fences.await.unwrap();
}

/// On a server they need today's procedures, and say so. A file needs no `init`, and gains the history.
async fn new_clients_before_the_upgrade_do_no_harm(store: Store) {
    let site = Site::installed_by(&[Old], store).await;
    let released = site.schema().await;
    if store.is_server() {
        let refused = site.start("mylock run job -- true").end().await.exits(78);
        assert!(
            refused.stderr.contains("run `mylock init`"),
            "{}",
            refused.stderr
        );
        assert_eq!(site.schema().await, released);
    } else {
        Clients::start(&site, New).await.finish().await;
        site.scene
            .ok("mylock history free --expect-success-within 1h")
            .await;
    }
}

/// A released client needs its own `init`, for the procedures that today's no longer creates.
async fn released_clients_work_on_a_new_installation(store: Store) {
    let site = Site::installed_by(&[New, Old], store).await;
    site.scene.ok("mylock doctor").await;
    Clients::start(&site, New).await.finish().await;

    // It knows nothing of the history, and the run that it clears reads as expired all the same.
    drop(site.scene.holder("--ttl 3 killed", "killed").await);
    let successor = format!("{} run killed -- true", Old.command());
    site.start(&successor).end().await.exits(0);
    site.scene.only_run("killed", "expired").await;
}

/// Holders and waiters of every kind and of both versions, and others that come and go.
struct Clients<'a> {
    site: &'a Site,
    lines: Lines<'a>,
    sql: Option<SqlCallers<'a>>,
    load: Load<'a>,
    claims: Vec<String>,
}

impl<'a> Clients<'a> {
    async fn start(site: &'a Site, newest: Version) -> Self {
        let lines = Lines::form(site, [Old, Old, newest, Old]).await;
        let mut sql = None;
        if site.is_server() {
            sql = Some(SqlCallers::start(site).await);
        }
        Self {
            site,
            lines,
            sql,
            claims: site.kept_claims(Old).await,
            load: Load::start(site, newest).await,
        }
    }

    async fn claims_kept_and_added(&self) -> Vec<String> {
        let claims = self.site.kept_claims(Old).await;
        let lost: Vec<_> = self
            .claims
            .iter()
            .filter(|it| !claims.contains(it))
            .collect();
        assert!(lost.is_empty(), "{lost:?}");
        claims
    }

    /// Finds every claim as it was, and lets each in turn hold its lock.
    async fn finish(self) {
        for version in [Old, New] {
            assert_eq!(self.site.kept_claims(version).await, self.claims);
            // A pause would refuse this for a minute.
            let free = format!("{} run -n free -- true", version.command());
            self.site.start(&free).end().await.exits(0);
        }
        self.load.stop().await;
        if let Some(sql) = self.sql {
            sql.finish().await;
        }
        self.lines.drain().await;
    }
}
