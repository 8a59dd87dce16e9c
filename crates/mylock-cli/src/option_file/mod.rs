//! MySQL option files, for `--defaults-file`. No error quotes a value: any may be the password.

mod client;
mod files;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;

/// The URL that the file's `[client]` group describes.
pub fn url(path: &Path) -> Result<String, String> {
    client::url(&files::client_options(path)?, path)
}
