//! Servers that many tests use at once.

use std::sync::OnceLock;
use std::{env, thread};

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;

use super::Server;
use crate::{Endpoint, Store, block_on};

impl Endpoint {
    /// The server of `store` that all tests share. Leave its global settings alone.
    ///
    /// If `scripts/test` has not started one, this process starts its own.
    pub fn shared(store: Store) -> Self {
        let Ok(url) = env::var(store.url_variable()) else {
            return Server::of_this_process(store);
        };
        let options: MySqlConnectOptions = url.parse().expect("the shared server's URL");
        Self {
            store,
            port: options.get_port(),
            password: options
                .to_url_lossy()
                .password()
                .unwrap_or_default()
                .to_owned(),
            database: None,
        }
    }
}

impl Server {
    /// Starts a server with room for a whole run's tests.
    pub async fn start_shared(store: Store) -> Self {
        let options = ["--max-connections=2000", "--innodb-buffer-pool-size=256M"];
        Self::builder(store).options(options).start().await
    }

    /// One that starts at the first call, and ends with this process.
    fn of_this_process(store: Store) -> Endpoint {
        static SERVERS: [OnceLock<Server>; Store::ALL.len()] = [const { OnceLock::new() }; _];
        let server = SERVERS[store as usize].get_or_init(|| {
            // The caller may be inside a runtime, where no other can be entered.
            let starting = thread::spawn(move || block_on(Self::start_shared(store)));
            starting.join().expect("start a shared server")
        });
        server.endpoint.clone()
    }
}
