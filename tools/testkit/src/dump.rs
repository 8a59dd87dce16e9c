//! Dumping and loading a database with the server's own programs, as an operator does.

use std::io::{Seek, Write};
use std::path::PathBuf;

use tokio::process::Command;

use crate::{Endpoint, PATIENCE, within};

impl Endpoint {
    /// What `mysqldump` writes for this endpoint's database, given `options` such as `--routines`.
    pub async fn dump(&self, options: &[&str]) -> String {
        let mut command = self.logged_in(self.store.program("mysqldump"));
        if self.store.is_mysql() {
            // With GTIDs on, the dump could otherwise not be loaded into the server it came from.
            command.arg("--set-gtid-purged=OFF");
        }
        // Raw bytes in a binary column would not be text.
        output_of(command.arg("--hex-blob").args(options)).await
    }

    /// Feeds `dump` to the `mysql` client, in this endpoint's database.
    pub async fn load(&self, dump: &str) {
        let mut file = tempfile::tempfile().expect("make a file for the dump");
        file.write_all(dump.as_bytes()).expect("write the dump");
        file.rewind().expect("rewind the dump");
        output_of(self.logged_in(self.store.client_program()).stdin(file)).await;
    }

    fn logged_in(&self, program: PathBuf) -> Command {
        let database = self.database.as_ref().expect("an endpoint with a database");
        let mut command = Command::new(program);
        command
            .args(["--no-defaults", "--protocol=TCP", "--host=127.0.0.1"])
            .arg(format!("--port={}", self.port))
            .args(["--user=root", database])
            .env("MYSQL_PWD", &self.password)
            .kill_on_drop(true);
        command
    }
}

async fn output_of(command: &mut Command) -> String {
    let program = command.as_std().get_program().to_owned();
    let what = format!("{program:?} ends");
    let output = within(2 * PATIENCE, &what, command.output()).await;
    let output = output.unwrap_or_else(|error| panic!("start {program:?}: {error}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program:?} failed:\n{complaint}");
    String::from_utf8(output.stdout).expect("output in UTF-8")
}
