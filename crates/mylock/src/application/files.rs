//! Reads the password and certificate files. One may be a pipe, or on a mount that hangs.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, fs};

use tokio::time::timeout;

use crate::error::{Error, Result};

const MOST_BYTES: u64 = 4 << 20;
/// Within the time allowed for connecting, so that the error can name the file.
const FIRST_READ: Duration = Duration::from_secs(4);
/// After this, a login goes ahead with what the file held before.
const LATER_READ: Duration = Duration::from_millis(100);

/// The files of one URL.
#[derive(Clone, Default)]
pub(crate) struct Files(Arc<Mutex<HashMap<PathBuf, Arc<File>>>>);

#[derive(Default)]
struct File {
    /// Held throughout a read, so that a file that hangs takes only one thread.
    reading: Arc<tokio::sync::Mutex<()>>,
    last: Mutex<Option<String>>,
}

impl Files {
    /// Reads anew, so that passwords and certificates can be rotated.
    pub async fn read(&self, option: &'static str, path: &Path) -> Result<String> {
        let file = lock(&self.0).entry(path.into()).or_default().clone();
        let limit = file.last().map_or(FIRST_READ, |_| LATER_READ);
        let reading = async {
            let turn = file.reading.clone().lock_owned().await;
            let (file, path) = (file.clone(), path.to_owned());
            let read = move || {
                let _turn = turn;
                file.read(option, &path)
            };
            tokio::task::spawn_blocking(read).await?
        };
        let advice = |cause: &dyn fmt::Display| {
            format!(
                "cannot read the {option} {path:?}: {cause}; check the path and its permissions"
            )
        };
        match timeout(limit, reading).await {
            Ok(text) => text.map_err(|cause| Error::invalid(advice(&cause))),
            Err(_) => file
                .last()
                .ok_or_else(|| Error::unavailable(advice(&"the read does not end"))),
        }
    }
}

impl File {
    fn last(&self) -> Option<String> {
        lock(&self.last).clone()
    }

    fn read(&self, option: &str, path: &Path) -> io::Result<String> {
        let file = fs::File::open(path)?;
        let text = match file.metadata()?.is_dir() && option == "ssl-capath" {
            true => hashed_certificates(path)?,
            false => io::read_to_string((&file).take(MOST_BYTES + 1))?,
        };
        if text.len() as u64 > MOST_BYTES {
            return Err(io::Error::other("it is over 4 MiB"));
        }
        // A pipe, as from `<(...)`, gives its text only once.
        if text.is_empty()
            && !file.metadata()?.is_file()
            && let Some(last) = self.last()
        {
            return Ok(last);
        }
        Ok(lock(&self.last).insert(text).clone())
    }
}

/// The files that OpenSSL would trust in a folder: those with names such as `9d66eef0.0`.
fn hashed_certificates(folder: &Path) -> io::Result<String> {
    let is_hashed = |name: &str| {
        name.split_once('.').is_some_and(|(hash, index)| {
            hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && index.parse::<u8>().is_ok()
        })
    };
    let mut text = String::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let room = (MOST_BYTES + 1).saturating_sub(text.len() as u64);
        // A link may outlive its certificate.
        if entry.file_name().to_str().is_some_and(is_hashed) && entry.path().is_file() {
            fs::File::open(entry.path())?
                .take(room)
                .read_to_string(&mut text)?;
            text.push('\n');
        }
    }
    match text.is_empty() {
        true => Err(io::Error::other(
            "no file there is named by its hash, as `openssl rehash` does",
        )),
        false => Ok(text),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}
