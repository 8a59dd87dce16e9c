//! A database that both versions use, with an account that has only the release's grants.

use mylock_testkit::{Database, Store, cache_folder};
use serde_json::Value;
use sqlx::{Connection, SqliteConnection};
use tokio::sync::{Mutex, MutexGuard};

use crate::scene::{Process, Scene};

/// A site has some forty clients. Several sites at once would starve the other tests.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

#[derive(Clone, Copy, Debug)]
pub enum Version {
    Old,
    New,
}

impl Version {
    /// Its `mylock`, for a script.
    pub fn command(self) -> String {
        match self {
            Self::Old => released("mylock"),
            Self::New => "mylock".to_owned(),
        }
    }
}

/// A program that `need_release` in `scripts/lib.sh` has built, for a script.
pub fn released(program: &str) -> String {
    let path = cache_folder().join("release-45994cf").join(program);
    assert!(
        path.exists(),
        "{path:?} does not exist; scripts/test builds it, from the repository's whole history"
    );
    format!("'{}'", path.display())
}

pub struct Site {
    /// Its scripts run as root.
    pub scene: Scene,
    /// What the clients connect to.
    pub url: String,
    _turn: MutexGuard<'static, ()>,
}

impl Site {
    pub async fn installed_by(versions: &[Version], store: Store) -> Self {
        let turn = ONE_AT_A_TIME.lock().await;
        let scene = Scene::without_schema(Database::new(store).await);
        let mut site = Self {
            url: scene.db.url(),
            scene,
            _turn: turn,
        };
        for &version in versions {
            site.init(version).await;
        }
        if site.is_server() {
            let user = site.scene.db.create_user("USAGE").await;
            let print = format!("{} init --print-grants {}", released("mylock"), user.name);
            site.scene.db.execute(&site.scene.ok(&print).await).await;
            site.url = user.url;
        }
        site
    }

    pub fn is_server(&self) -> bool {
        self.scene.db.store().is_server()
    }

    /// Today's clients need today's procedures, but a SQLite file is the same to both.
    pub fn newest_before_the_upgrade(&self) -> Version {
        if self.is_server() {
            Version::Old
        } else {
            Version::New
        }
    }

    pub async fn init(&self, version: Version) {
        let compat = if self.is_server() { "--compat" } else { "" };
        let init = format!("{} init {compat}", version.command());
        self.scene.ok(&init).await;
    }

    /// Starts a script as a client.
    pub fn start(&self, script: &str) -> Process {
        self.scene
            .start(&format!("export MYLOCK_URL='{}'; {script}", self.url))
    }

    pub async fn assert_busy(&self, name: &str) {
        for version in [Version::Old, Version::New] {
            self.assert_busy_to(version, name).await;
        }
    }

    pub async fn assert_busy_to(&self, version: Version, name: &str) {
        let run = format!("{} run -n {name} -- true", version.command());
        self.start(&run).end().await.exits(75);
    }

    /// What `version` lists of the names that start with `kept-`, but for the times.
    pub async fn kept_claims(&self, version: Version) -> Vec<String> {
        let list = format!("{} list kept- --json", version.command());
        let listed = self.start(&list).end().await.exits(0).stdout;
        let claims: Vec<Value> = serde_json::from_str(&listed).unwrap();
        let keys = ["name", "token", "state", "holder", "limit", "kind", "value"];
        let describe = |claim: &Value| keys.map(|key| claim[key].to_string()).join(" ");
        claims.iter().map(describe).collect()
    }

    /// The definitions of all objects, and the settings.
    pub async fn schema(&self) -> Vec<Vec<String>> {
        if self.is_server() {
            return self.scene.db.rows(include_str!("schema.sql")).await;
        }
        let mut file = SqliteConnection::connect(&self.url).await.unwrap();
        let objects = sqlx::query_scalar("SELECT sql FROM sqlite_schema WHERE sql NOTNULL");
        vec![objects.fetch_all(&mut file).await.unwrap()]
    }

    /// Whether a statement that contains `text` waits for one.
    pub async fn has_metadata_lock_waiter(&self, text: &str) -> bool {
        let waiters = format!(
            "SELECT COUNT(*) FROM information_schema.PROCESSLIST \
             WHERE DB = DATABASE() AND STATE LIKE '%metadata lock' AND INFO LIKE '%{text}%'"
        );
        self.scene.db.number(&waiters).await > 0
    }
}
