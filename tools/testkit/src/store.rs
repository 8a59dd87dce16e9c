//! The stores under test, and where their programs are.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

/// A kind of database that mylock runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Store {
    /// MySQL 9.
    Mysql9,
    /// MySQL 8.4.
    Mysql84,
    /// MySQL 8.0.28, which lacks the `IF NOT EXISTS` of `CREATE PROCEDURE`.
    Mysql80,
    /// MariaDB 11.8.
    MariaDb11,
    /// MariaDB 10.11.
    MariaDb,
    /// The embedded store.
    Sqlite,
}

impl Store {
    /// Every store.
    pub const ALL: [Self; 6] = [
        Self::Mysql9,
        Self::Mysql84,
        Self::Mysql80,
        Self::MariaDb11,
        Self::MariaDb,
        Self::Sqlite,
    ];

    /// Every store but SQLite.
    pub const SERVERS: [Self; 5] = *Self::ALL.first_chunk().unwrap();

    /// Its name in test names and in `MYLOCK_TEST_STORES`. None begins with another, since
    /// `--skip ::mariadb` would leave out both.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mysql9 => "mysql9",
            Self::Mysql84 => "mysql84",
            Self::Mysql80 => "mysql80",
            Self::MariaDb11 => "maria11",
            Self::MariaDb => "mariadb",
            Self::Sqlite => "sqlite",
        }
    }

    /// Whether it is anything but SQLite.
    pub fn is_server(self) -> bool {
        self != Self::Sqlite
    }

    /// Whether it is a version of MySQL, as opposed to MariaDB or SQLite.
    pub fn is_mysql(self) -> bool {
        matches!(self, Self::Mysql9 | Self::Mysql84 | Self::Mysql80)
    }

    /// The environment variable that holds the root URL of its shared server.
    pub fn url_variable(self) -> String {
        self.variable("URL")
    }

    /// Its server program: `MYLOCK_TEST_<STORE>_SERVER`, or the one that `scripts/test` installs.
    pub fn server_program(self) -> PathBuf {
        let variable = self.variable("SERVER");
        let program = env::var_os(&variable).map_or_else(|| self.installed_server(), PathBuf::from);
        assert!(
            program.exists(),
            "{} does not exist; run scripts/test to install {self}, or set {variable}",
            program.display()
        );
        program
    }

    /// Its `mysql` command-line client.
    pub fn client_program(self) -> PathBuf {
        self.program(if self.is_mysql() { "mysql" } else { "mariadb" })
    }

    /// A program from the same installation as the server, such as `mysqldump`.
    pub fn program(self, name: &str) -> PathBuf {
        self.server_program().with_file_name("../bin").join(name)
    }

    fn installed_server(self) -> PathBuf {
        match self {
            Self::Mysql9 => cache_folder().join("mysql-9/bin/mysqld"),
            Self::Mysql84 => cache_folder().join("mysql-8.4/bin/mysqld"),
            Self::Mysql80 => cache_folder().join("mysql-8.0.28/bin/mysqld"),
            Self::MariaDb11 => cache_folder().join("mariadb-11.8/bin/mariadbd"),
            Self::MariaDb => "/usr/sbin/mariadbd".into(),
            Self::Sqlite => panic!("SQLite has no server"),
        }
    }

    fn variable(self, suffix: &str) -> String {
        format!("MYLOCK_TEST_{}_{suffix}", self.name().to_uppercase())
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Store {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|store| store.name() == name)
            .ok_or_else(|| {
                let names = Self::ALL.map(Self::name).join(", ");
                format!("{name:?} is not a store; choose from {names}")
            })
    }
}

/// Where `scripts/lib.sh` installs servers and the released mylock.
pub fn cache_folder() -> PathBuf {
    env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .expect("set HOME or XDG_CACHE_HOME")
        .join("mylock")
}
