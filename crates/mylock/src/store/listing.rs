//! The rows that both stores list, one for each claim.

use sqlx::{ColumnIndex, Decode};

use crate::proto::rule::Limit;
use crate::proto::{ClaimId, LeaseId, Token};

/// Which names to list.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub first: Vec<u8>,
    pub last: Vec<u8>,
    pub most: i64,
    /// Leaves out the names that have only one claim.
    pub contended: bool,
}

impl Selection {
    pub fn name(name: &str) -> Self {
        Self {
            first: name.into(),
            last: name.into(),
            most: i64::MAX,
            contended: false,
        }
    }

    pub fn prefix(prefix: &str) -> Self {
        // No UTF-8 text has this byte.
        Self {
            last: [prefix.as_bytes(), &[0xff]].concat(),
            ..Self::name(prefix)
        }
    }
}

/// Times are microseconds since 1970, by the store's clock.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub name: String,
    pub token: Token,
    pub lease: LeaseId,
    pub claim: ClaimId,
    pub limit: Limit,
    pub since: i64,
    pub owner: Option<String>,
    pub value: Option<String>,
    pub kind: String,
    pub holder: String,
    /// Its lease's.
    pub seq: i64,
    /// When anyone may delete it. `None` for never.
    pub ends: Option<i64>,
    pub broken: bool,
    /// Whether a failover pause keeps it from being granted.
    pub paused: bool,
    pub now: i64,
}

impl Row {
    pub(super) fn decode<'r, R>(row: &'r R) -> sqlx::Result<Self>
    where
        R: sqlx::Row,
        usize: ColumnIndex<R>,
        i64: Decode<'r, R::Database>,
        &'r [u8]: Decode<'r, R::Database>,
    {
        let number = |column: usize| row.try_get_unchecked::<i64, _>(column);
        let maybe = |column: usize| row.try_get_unchecked::<Option<i64>, _>(column);
        let text = |column: usize| {
            let bytes = row.try_get_unchecked::<Option<&[u8]>, _>(column)?;
            sqlx::Result::<_>::Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
        };
        let (token, keep_until, expires_at, deadline) =
            (number(1)?, number(6)?, number(11)?, maybe(13)?);
        Ok(Self {
            name: text(0)?.unwrap_or_default(),
            token: token.cast_unsigned(),
            lease: number(2)?.cast_unsigned(),
            claim: ClaimId(number(3)?.cast_unsigned()),
            limit: Limit::new(maybe(4)?.and_then(|limit| limit.try_into().ok())),
            since: number(5)?,
            owner: text(7)?,
            value: text(8)?,
            kind: text(9)?.unwrap_or_default(),
            holder: text(10)?.unwrap_or_default(),
            seq: number(12)?,
            ends: Some(expires_at.max(keep_until).min(deadline.unwrap_or(i64::MAX)))
                .filter(|ends| *ends < i64::MAX),
            broken: deadline.is_some(),
            paused: maybe(15)?.is_some_and(|barrier| token >= barrier),
            now: number(14)?,
        })
    }

    pub fn has_expired(&self) -> bool {
        self.ends.is_some_and(|ends| ends <= self.now)
    }
}
