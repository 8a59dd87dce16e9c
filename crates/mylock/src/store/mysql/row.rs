//! Reads the columns of a reply, whatever types the server gives them.

pub(super) use mysql_async::Row;
use mysql_async::prelude::{ColumnIndex, FromValue};

use super::errors::malformed;
use crate::error::Result;

pub(super) fn last_row(mut rows: Vec<Row>) -> Result<Row> {
    rows.pop().ok_or_else(|| malformed("no row"))
}

pub(super) fn number(row: &Row, column: impl ColumnIndex) -> Result<i64> {
    value(row, column)
}

pub(super) fn number_or_null(row: &Row, column: impl ColumnIndex) -> Result<Option<i64>> {
    value(row, column)
}

/// NULL reads as empty.
pub(super) fn text(row: &Row, column: impl ColumnIndex) -> Result<String> {
    Ok(text_or_null(row, column)?.unwrap_or_default())
}

pub(super) fn text_or_null(row: &Row, column: impl ColumnIndex) -> Result<Option<String>> {
    let bytes: Option<Vec<u8>> = value(row, column)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

fn value<T: FromValue>(row: &Row, column: impl ColumnIndex) -> Result<T> {
    let value = row.get_opt(column);
    (value.ok_or_else(|| malformed("a column is missing"))?).map_err(malformed)
}
