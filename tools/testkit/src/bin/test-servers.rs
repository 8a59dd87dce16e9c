//! Runs the shared servers for `scripts/test`: `test-servers ENV_FILE STORE...`.
//!
//! Once they are up it writes their addresses to the file, for a shell to source. They end with
//! this process.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::{env, future};

use mylock_testkit::{Server, Store};
use tempfile::NamedTempFile;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let env_file = PathBuf::from(
        arguments
            .next()
            .ok_or("usage: test-servers ENV_FILE STORE...")?,
    );
    let stores: Vec<Store> = arguments
        .map(|name| name.parse())
        .collect::<Result<_, _>>()?;
    let starting: Vec<_> = stores
        .into_iter()
        .filter(|store| store.is_server())
        .map(|store| tokio::spawn(Server::start_shared(store)))
        .collect();

    let mut draft = NamedTempFile::new_in(env_file.with_file_name("."))?;
    let mut servers = Vec::new();
    for server in starting {
        let server = server.await?;
        writeln!(
            draft,
            "export {}={}",
            server.store().url_variable(),
            server.url()
        )?;
        servers.push(server);
    }
    if let Some(server) = servers.first() {
        writeln!(draft, "export MYLOCK_URL={}", server.database().await.url())?;
    }
    draft.persist(env_file)?;
    future::pending().await
}
