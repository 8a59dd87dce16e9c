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
    pub async fn read(&self, option: &str, path: &Path) -> Result<String> {
        let file = lock(&self.0).entry(path.into()).or_default().clone();
        let limit = file.last().map_or(FIRST_READ, |_| LATER_READ);
        let reading = async {
            let turn = file.reading.clone().lock_owned().await;
            let (file, path) = (file.clone(), path.to_owned());
            let read = move || {
                let _turn = turn;
                file.read(&path)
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

    fn read(&self, path: &Path) -> io::Result<String> {
        let file = fs::File::open(path)?;
        let text = io::read_to_string((&file).take(MOST_BYTES + 1))?;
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

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}
