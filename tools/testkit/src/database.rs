//! A fresh database for one test.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use sqlx::MySqlPool;
use sqlx::mysql::MySqlPoolOptions;
use tempfile::TempDir;

use crate::runtime::BACKGROUND;
use crate::{Endpoint, Proxy, Store};

/// An empty database, which is deleted when this is dropped.
///
/// On a server it derefs to an [`Endpoint`] for queries as root. On SQLite, only [`Self::store`],
/// [`Self::url`] and [`Self::sqlite_path`] apply.
#[derive(Debug)]
pub struct Database {
    place: Place,
    name: String,
    users: Mutex<Vec<String>>,
}

#[derive(Debug)]
enum Place {
    SharedServer(Endpoint),
    /// Goes with its server, which may be dead or frozen by then.
    PrivateServer(Endpoint),
    Folder(TempDir),
}

/// An account made by [`Database::create_user`].
#[derive(Clone, Debug)]
pub struct User {
    /// Its name; its host is `%`.
    pub name: String,
    /// Its password, of letters and digits.
    pub password: String,
    /// The database's URL for this account, without options.
    pub url: String,
}

impl Database {
    /// A database on the shared server of `store`, or the path for a SQLite file in a new folder.
    pub async fn new(store: Store) -> Self {
        if store.is_server() {
            return Self::create(&Endpoint::shared(store), Place::SharedServer).await;
        }
        Self {
            place: Place::Folder(TempDir::with_prefix("mylock-").expect("make a temporary folder")),
            name: "locks.db".to_owned(),
            users: Mutex::default(),
        }
    }

    pub(crate) async fn on_private(server: &Endpoint) -> Self {
        Self::create(server, Place::PrivateServer).await
    }

    async fn create(server: &Endpoint, place: fn(Endpoint) -> Place) -> Self {
        let name = format!("test{}", random_word());
        server.execute(&format!("CREATE DATABASE {name}")).await;
        Self {
            place: place(server.using(&name)),
            name,
            users: Mutex::default(),
        }
    }

    /// The kind of database.
    pub fn store(&self) -> Store {
        self.endpoint().map_or(Store::Sqlite, Endpoint::store)
    }

    /// Its name, which needs no quoting.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its URL, as root and without options.
    pub fn url(&self) -> String {
        self.endpoint().map_or_else(
            || format!("sqlite:{}", self.sqlite_path().display()),
            Endpoint::url,
        )
    }

    /// The SQLite file, which the first client creates.
    pub fn sqlite_path(&self) -> PathBuf {
        match &self.place {
            Place::Folder(folder) => folder.path().join(&self.name),
            _ => panic!("only a SQLite database is a file"),
        }
    }

    /// Starts a proxy in front of its server.
    pub fn proxy(&self) -> Proxy {
        Proxy::start(self.port())
    }

    /// Its URL through `proxy`. This ends in `?ssl-mode=DISABLED`, so that the proxy can read along.
    pub fn url_via(&self, proxy: &Proxy) -> String {
        format!("{}?ssl-mode=DISABLED", self.url_at(&[proxy.port()]))
    }

    /// A pool of up to ten connections as root, which opens them on demand.
    pub fn pool(&self) -> MySqlPool {
        MySqlPoolOptions::new().connect_lazy_with(self.connect_options())
    }

    /// Creates an account with `privileges` on this database: `"ALL"`, say, or `"USAGE"` for none.
    pub async fn create_user(&self, privileges: &str) -> User {
        let (name, password) = (format!("user{}", random_word()), random_word());
        self.execute(&format!(
            "CREATE USER {name} IDENTIFIED BY '{password}'; GRANT {privileges} ON {}.* TO {name}",
            self.name
        ))
        .await;
        self.users.lock().unwrap().push(name.clone());
        let url = self.url_as(&name, &password, &[self.port()]);
        User {
            name,
            password,
            url,
        }
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        match &self.place {
            Place::SharedServer(endpoint) | Place::PrivateServer(endpoint) => Some(endpoint),
            Place::Folder(_) => None,
        }
    }
}

impl Deref for Database {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        self.endpoint().expect("a SQLite database has no server")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Place::SharedServer(server) = &self.place else {
            return;
        };
        let server = server.clone();
        let users = self.users.lock().unwrap();
        let mut sql: String = users
            .iter()
            .map(|user| format!("DROP USER IF EXISTS {user};"))
            .collect();
        sql += &format!("SET lock_wait_timeout = 10; DROP DATABASE {}", self.name);
        let (done, wait) = mpsc::channel();
        BACKGROUND.spawn(async move { done.send(server.try_rows(&sql).await) });
        // A transaction that the test left open blocks the drop: that is not worth a long wait.
        wait.recv_timeout(Duration::from_secs(1)).ok();
    }
}

pub(crate) fn random_word() -> String {
    format!("{:016x}", fastrand::u64(..))
}
