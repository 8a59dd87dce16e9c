//! An initialised data folder for each server program, made once: copying it takes a moment, and
//! initialising takes many seconds.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Store;
use crate::database::random_word;
use crate::process::run;
use crate::store::cache_folder;

const ROOT_ACCOUNTS: &str = include_str!("../../sql/root.sql");

/// Copies the template to `data`, and returns root's password.
pub(super) fn copy(store: Store, data: &Path) -> String {
    let template = folder_of(store);
    let lock = File::create(template.with_extension("lock")).expect("create the template's lock");
    lock.lock().expect("lock the template");
    let password = fs::read_to_string(template.join("password"))
        .unwrap_or_else(|_| initialise(store, &template));
    drop(lock);
    run(Command::new("cp")
        .arg("-R")
        .arg(template.join("data"))
        .arg(data));
    password
}

/// A server refuses to run as root unless it is told to.
pub(super) fn user_option() -> Option<&'static str> {
    rustix::process::geteuid()
        .is_root()
        .then_some("--user=root")
}

pub(super) fn small_redo_log(store: Store) -> &'static [&'static str] {
    if store.is_mysql() {
        // The first came with 8.0.30, and overrides the second.
        &[
            "--loose-innodb-redo-log-capacity=16M",
            "--loose-innodb-log-file-size=8M",
        ]
    } else {
        &["--innodb-log-file-size=16M"]
    }
}

/// Each copy of a data folder must draw a `server_uuid` of its own.
pub(super) fn forget_identity(store: Store, data: &Path) {
    if store.is_mysql() {
        fs::remove_file(data.join("auto.cnf")).expect("remove the server's identity");
    }
}

fn folder_of(store: Store) -> PathBuf {
    let templates = cache_folder().join("templates");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&templates)
        .expect("make the cache folder");
    let program = store.server_program();
    let built = fs::metadata(&program).and_then(|file| file.modified()).ok();
    let mut hasher = DefaultHasher::new();
    (program, built, ROOT_ACCOUNTS).hash(&mut hasher);
    templates.join(format!("{store}-{:x}", hasher.finish()))
}

fn initialise(store: Store, template: &Path) -> String {
    // An interrupted attempt may have left something.
    fs::remove_dir_all(template).ok();
    fs::create_dir(template).expect("make the template's folder");
    let (data, script) = (template.join("data"), template.join("root.sql"));
    let password = random_word() + &random_word();
    // The flush loads the grant tables, which an initialising server otherwise goes without.
    let sql = format!(
        "FLUSH PRIVILEGES;\n{}",
        ROOT_ACCOUNTS.replace("{password}", &password)
    );
    fs::write(&script, sql).expect("write the template's script");

    let mut command;
    if store.is_mysql() {
        command = Command::new(store.server_program());
        command
            .args(["--no-defaults", "--initialize-insecure"])
            .args(user_option());
        command.arg(format!("--init-file={}", script.display()));
    } else {
        command = Command::new(store.program("mariadb-install-db"));
        command.args(["--no-defaults", "--skip-test-db", "--skip-name-resolve"]);
        command.arg("--auth-root-authentication-method=normal");
        command.arg(format!("--extra-file={}", script.display()));
    }
    run(command
        .arg(format!("--datadir={}", data.display()))
        .args(small_redo_log(store)));
    forget_identity(store, &data);
    fs::write(template.join("password"), &password).expect("mark the template as complete");
    password
}
