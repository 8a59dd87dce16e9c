//! The named statements, and how values are written into SQL.

use std::fmt::{self, Display};

pub(crate) fn sql(name: &str) -> &'static str {
    crate::store::statement(include_str!("../../../sql/mysql/statements.sql"), name)
}

/// Backticks mean the same under every `sql_mode`.
pub(super) fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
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
