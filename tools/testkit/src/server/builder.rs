//! Chooses a private server's settings, and starts it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Server, template};
use crate::process::{Supervisor, run};
use crate::{Endpoint, Port, Store};

/// What a server offers for TLS. Left unset, it has a self-signed certificate, but MariaDB 10.11
/// has none.
#[derive(Clone, Debug)]
pub enum Tls {
    /// No TLS at all.
    Off,
    /// These PEM files.
    Certificates {
        /// The authority that client certificates are checked against.
        ca: PathBuf,
        /// The server's certificate.
        cert: PathBuf,
        /// The server's private key.
        key: PathBuf,
    },
}

/// Chooses the settings of a [`Server`].
///
/// By default its caches are small and its files are in memory, where there is room. Its limit of
/// 151 connections and its durability settings are stock.
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerBuilder {
    store: Store,
    stepping_clock: bool,
    options: Vec<String>,
    stock: bool,
    os_user: Option<&'static str>,
}

impl Server {
    /// Starts a server with the default settings.
    pub async fn start(store: Store) -> Self {
        Self::builder(store).start().await
    }

    /// Chooses a server's settings.
    pub fn builder(store: Store) -> ServerBuilder {
        ServerBuilder::new(store)
    }
}

impl ServerBuilder {
    fn new(store: Store) -> Self {
        Self {
            store,
            stepping_clock: false,
            options: Vec::new(),
            stock: false,
            os_user: None,
        }
    }

    /// Adds a command-line option, such as `--autocommit=0`. It overrides the kit's own.
    pub fn option(self, option: impl Into<String>) -> Self {
        self.options([option])
    }

    /// Adds several command-line options.
    pub fn options(mut self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.extend(options.into_iter().map(Into::into));
        self
    }

    /// Keeps the vendor's sizes, and the data on a real disk (in `/var/tmp`): for measurements.
    pub fn stock(mut self) -> Self {
        self.stock = true;
        self
    }

    /// Chooses what it offers for TLS.
    pub fn tls(self, tls: Tls) -> Self {
        match tls {
            // MySQL 8.4 dropped --skip-ssl, and 8.0.28 refuses an empty list.
            Tls::Off if matches!(self.store, Store::Mysql9 | Store::Mysql84) => {
                self.option("--tls-version=")
            }
            Tls::Off => self.option("--skip-ssl"),
            Tls::Certificates { ca, cert, key } => self.options(
                [("ca", ca), ("cert", cert), ("key", key)]
                    .map(|(name, path)| format!("--ssl-{name}={}", path.display())),
            ),
        }
    }

    /// Runs it under libfaketime, for [`Server::set_clock_offset`].
    pub fn stepping_clock(mut self) -> Self {
        self.stepping_clock = true;
        self
    }

    /// Runs it as another user of the machine, which only root can do.
    pub fn os_user(mut self, user: &'static str) -> Self {
        self.os_user = Some(user);
        self.option(format!("--user={user}"))
    }

    /// Starts the server, and waits until it takes connections.
    pub async fn start(self) -> Server {
        let server = self.create(Port::reserve());
        server.restart().await;
        server
    }

    /// Lays out the server's files without starting it.
    pub(crate) fn create(self, port: Port) -> Server {
        let parent = if self.stock {
            "/var/tmp".into()
        } else {
            fast_folder()
        };
        let process = Supervisor::new_in(&parent);
        let password = self.lay_out(process.folder());
        let endpoint = Endpoint {
            store: self.store,
            port: port.number(),
            password,
            database: None,
        };
        let server = Server {
            arguments: self.arguments(),
            stepping_clock: self.stepping_clock,
            endpoint,
            process,
            _port: port,
        };
        if self.stepping_clock {
            server.set_clock_offset(0.0);
        }
        server
    }

    /// Puts new data into `folder`, and returns root's password.
    fn lay_out(&self, folder: &Path) -> String {
        let password = template::copy(self.store, &folder.join("data"));
        if let Some(user) = self.os_user {
            run(Command::new("chown").args(["-R", user]).arg(folder));
        }
        password
    }

    /// The options that do not depend on where the server lives.
    fn arguments(&self) -> Vec<String> {
        let mut arguments = vec!["--bind-address=127.0.0.1", "--skip-name-resolve"];
        arguments.extend(template::user_option().filter(|_| self.os_user.is_none()));
        if self.store.is_mysql() {
            arguments.push("--loose-mysqlx=OFF");
        }
        if !self.stock {
            arguments.extend(template::small_redo_log(self.store));
            // Kernel AIO slots are a machine-wide limit, which many servers at once would reach.
            arguments.extend([
                "--innodb-buffer-pool-size=32M",
                "--innodb-use-native-aio=OFF",
            ]);
            if self.store.is_mysql() {
                arguments.extend(SMALL_MYSQL);
            }
        }
        // conda-forge's 8.0.28 looks for its plugins in the wrong folder.
        let plugins = self.store.server_program().with_file_name("../lib/plugin");
        let plugin_option = format!("--plugin-dir={}", plugins.display());
        if self.store == Store::Mysql80 && plugins.is_dir() {
            arguments.push(&plugin_option);
        }
        arguments.extend(self.options.iter().map(String::as_str));
        arguments.into_iter().map(str::to_owned).collect()
    }
}

const SMALL_MYSQL: [&str; 5] = [
    "--innodb-log-buffer-size=4M",
    // Their spinning costs more than it gains on a few cores.
    "--innodb-log-writer-threads=OFF",
    // These take most of the memory and start-up time of the performance schema.
    "--performance-schema-error-size=0",
    "--performance-schema-events-statements-history-long-size=0",
    "--performance-schema-digests-size=200",
];

/// Shared memory if it has room for a test run's servers, or else the temporary folder.
fn fast_folder() -> PathBuf {
    const ROOM: u64 = 4 << 30;
    match rustix::fs::statvfs("/dev/shm") {
        Ok(space) if space.f_bavail * space.f_frsize >= ROOM => "/dev/shm".into(),
        _ => env::temp_dir(),
    }
}
