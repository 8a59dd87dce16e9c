//! From flags and environment to the one URL that the library takes.

use std::env::{self, VarError};
use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use etcetera::BaseStrategy;
use mylock::Client;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use crate::args::Database;
use crate::failure::{Failure, Result};
use crate::option_file;
use crate::sanitize::without_url;

const MAX_URL_BYTES: u64 = 64 * 1024;
/// `PATH=DATABASE`, which holds for as long as `MYLOCK_URL_FILE` is that path.
const FILE_DATABASE: &str = "MYLOCK_URL_FILE_DATABASE";

impl Database {
    pub fn url(&self) -> Result<String> {
        let mut name = self.name.clone();
        // The server's error would repeat a URL that was given as the name.
        if (name.as_ref()).is_some_and(|name| name.is_empty() || without_url(name) != *name) {
            return Err(Failure::Usage(
                "--database takes the name of a database; a URL goes in --url".into(),
            ));
        }
        // Checked here, because clap does not compare flags on the two sides of a subcommand.
        let mut url = match (&self.url, self.local, &self.defaults_file) {
            (Some(url), false, None) => Ok(url.clone()),
            (None, true, None) => local_url(),
            (None, false, Some(path)) => option_file::url(path, name.as_deref()),
            (None, false, None) => url_from_environment().map(|(url, handed_down)| {
                name = name.take().or(handed_down);
                url
            }),
            _ => Err("give only one of --url, --local and --defaults-file".into()),
        }
        .map_err(Failure::Usage)?;

        if url.trim_start().to_ascii_lowercase().starts_with("sqlite:") {
            if name.is_some() || self.enable_cleartext_plugin {
                return Err(Failure::Usage(
                    "--database and --enable-cleartext-plugin are for a MySQL server; \
                     leave them out with --local or sqlite:"
                        .into(),
                ));
            }
            return Ok(url);
        }
        if let Some(name) = name {
            url = mylock::with_url_option(&url, "database", &name)?;
        }
        if self.enable_cleartext_plugin || environment_allows_cleartext() {
            url = mylock::with_url_option(&url, "enable-cleartext-plugin", "true")?;
        }
        Ok(url)
    }

    /// The variable by which a `mylock` inside the command, which inherits the source of `url`,
    /// finds the same locks although flags have changed it.
    pub fn handed_down(&self, url: &str) -> Option<(&'static str, String)> {
        let is_changed = self.name.is_some() || self.enable_cleartext_plugin;
        let inherited = variable("MYLOCK_URL").ok()?;
        let is_inherited =
            self.defaults_file.is_none() && (self.url.is_none() || self.url == inherited);
        if !is_changed || !is_inherited {
            return None;
        }
        if inherited.is_some() {
            return Some(("MYLOCK_URL", url.to_owned()));
        }
        // Whoever uses a file wants its password kept out of the environment.
        let path = variable("MYLOCK_URL_FILE").ok()??;
        Some((FILE_DATABASE, format!("{path}={}", self.name.as_ref()?)))
    }

    /// Connects, does `work`, and says goodbye, so that the server logs no aborted connection.
    pub async fn with_client<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> mylock::Result<T>,
    ) -> Result<T> {
        let client = Client::connect(&self.url()?).await?;
        let result = work(&client).await;
        close(client).await;
        Ok(result?)
    }
}

/// Withdraws whatever the client still claims. If the server is away, its lease runs out instead.
pub async fn close(client: Client) {
    let patience = std::time::Duration::from_secs(1);
    if tokio::time::timeout(patience, client.close())
        .await
        .is_err()
    {
        // Dropping it would wait for the server once more.
        std::mem::forget(client);
    }
}

/// The value of an environment variable. An empty one counts as not set.
pub fn variable(name: &str) -> std::result::Result<Option<String>, String> {
    match env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(format!("{name} is not valid UTF-8")),
    }
}

/// As the `mysql` client reads it.
fn environment_allows_cleartext() -> bool {
    env::var("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN")
        .is_ok_and(|value| value.starts_with(['1', 'Y', 'y']))
}

/// The URL, and the database that an enclosing `mylock run` has chosen for it.
fn url_from_environment() -> std::result::Result<(String, Option<String>), String> {
    if let Some(url) = variable("MYLOCK_URL")? {
        return Ok((url, None));
    }
    let path = variable("MYLOCK_URL_FILE")?.ok_or(
        "no database given; set MYLOCK_URL to mysql://user:password@host/db, or use \
         MYLOCK_URL_FILE, --url, --defaults-file, or --local for this machine only",
    )?;
    let shown = without_url(&path);
    let text = read_text(Path::new(&path))
        .map_err(|cause| format!("cannot read {shown}, which MYLOCK_URL_FILE names: {cause}"))?;
    let database = variable(FILE_DATABASE)?
        .and_then(|value| Some(value.strip_prefix(&format!("{path}="))?.to_owned()));
    match text.trim().lines().collect::<Vec<_>>()[..] {
        [url] => Ok((url.to_owned(), database)),
        _ => Err(format!(
            "{shown}, which MYLOCK_URL_FILE names, must hold one URL on one line"
        )),
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?
        .take(MAX_URL_BYTES)
        .read_to_end(&mut bytes)? as u64
        == MAX_URL_BYTES
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn local_url() -> std::result::Result<String, String> {
    let state = etcetera::base_strategy::Xdg::new()
        .ok()
        .and_then(|folders| folders.state_dir());
    let folder = state
        .ok_or("--local needs a home folder; set HOME")?
        .join("mylock");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(|cause| {
            format!(
                "cannot create {}: {cause}; set XDG_STATE_HOME to a folder of yours",
                folder.display()
            )
        })?;
    let file = folder.join("locks.db");
    const IN_PATH: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');
    Ok(format!(
        "sqlite:{}",
        percent_encode(file.as_os_str().as_bytes(), IN_PATH)
    ))
}

/// A new owner, on behalf of the `mylock run` that this process is inside, if any.
pub fn owner(client: &Client) -> Result<mylock::Owner> {
    let Some(parent) = variable("MYLOCK_OWNER").map_err(Failure::Usage)? else {
        return Ok(client.owner());
    };
    client.owner_within(&parent).map_err(|error| {
        Failure::Usage(format!(
            "MYLOCK_OWNER was not set by `mylock run`; unset it ({error})"
        ))
    })
}
