//! The URL and its options. No message quotes a part of a URL that could be a mistyped password.

mod forms;
mod mysql;
mod options;
mod rewrite;
mod spellings;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use self::mysql::{Address, MySqlConfig, Password, SslMode};
pub use self::rewrite::with_url_option;
use crate::error::Result;
use crate::input::require;

#[derive(Clone, Debug)]
pub(crate) enum Config {
    MySql(Box<MySqlConfig>),
    /// `None` is a private database in memory.
    Sqlite(Option<PathBuf>),
}

impl Config {
    pub fn parse(url: &str) -> Result<Self> {
        if let Some(path) = forms::sqlite_path(url) {
            return Self::parse_sqlite(path);
        }
        let config = options::read(url)?;
        require(!config.database.is_empty(), || {
            format!("the URL names no database; {}", forms::FORMS)
        })?;
        Ok(Self::MySql(config.into()))
    }

    fn parse_sqlite(path: &str) -> Result<Self> {
        require(!path.is_empty(), || {
            format!("the URL names no file; {}", forms::FORMS)
        })?;
        require(!path.contains('?'), || {
            "a sqlite: URL takes no options; write a ? in the path as %3F".into()
        })?;
        match path {
            ":memory:" => Ok(Self::Sqlite(None)),
            _ => Ok(Self::Sqlite(Some(forms::decode(path)?.into()))),
        }
    }
}
