//! The named statements, and how values are written into SQL.

use std::fmt::{self, Display};

pub(crate) fn sql(name: &str) -> &'static str {
    crate::store::statement(include_str!("../../../sql/mysql/statements.sql"), name)
}

/// Backticks mean the same under every `sql_mode`.
pub(super) fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A literal that is the same bytes under every character set and `sql_mode`.
pub(super) struct Hex<T>(pub T);

impl<T: AsRef<[u8]>> Display for Hex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "X'{}'", hex::encode(&self.0))
    }
}

pub(super) struct Nullable<T>(pub Option<T>);

impl<T: Display> Display for Nullable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str("NULL"),
        }
    }
}
