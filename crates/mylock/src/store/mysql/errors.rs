//! Sorts the server's errors into kinds. What is not known to be permanent counts as an outage.

use std::fmt::Display;

use sqlx::mysql::MySqlDatabaseError;

use crate::error::{Error, ErrorKind};

fn reply(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

pub(crate) fn error_number(error: &sqlx::Error) -> Option<u16> {
    reply(error).map(MySqlDatabaseError::number)
}

pub(crate) fn classify(error: &sqlx::Error, place: &str, database: &str) -> Error {
    let Some(reply) = reply(error) else {
        return match error {
            sqlx::Error::Configuration(cause) => {
                Error::invalid(format!("{cause}; check the URL's ssl-* files"))
            }
            sqlx::Error::Tls(cause) => tls_failure(place, cause),
            // rustls reports a refused certificate through the socket.
            sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
                tls_failure(place, cause)
            }
            sqlx::Error::Io(cause) => Error::unavailable(format!(
                "cannot reach {place}: {cause}; check the URL, and that the server is up"
            )),
            other => Error::unavailable(format!(
                "cannot talk to {place}: {other}; check the URL and the server"
            )),
        };
    };
    let said = reply.message();
    let ours = said.strip_prefix("mylock: ").unwrap_or(said);
    let denied = |message: String| Error::new(ErrorKind::AccessDenied, message);
    match reply.number() {
        30064 => Error::invalid(ours),
        30069 => Error::unavailable(format!("{place}: {ours}")),
        30076 => Error::new(ErrorKind::Lost, ours),
        30078 => Error::schema(format!("{place}: {ours}")),
        // No such table, or no such procedure.
        1146 | 1305 => no_schema(database),
        1049 => Error::schema(format!(
            "{place} has no database {database:?}; check the URL, or run `mylock init` to create it"
        )),
        1054 | 1318 => Error::schema(format!(
            "the mylock schema in {database:?} is not usable: {said}; upgrade mylock, or run `mylock init`"
        )),
        1045 | 1130 | 1698 | 1820 | 1862 | 3118 | 3159 | 4151 => denied(format!(
            "{place} refused the login: {said}; check the user, the password and its percent-encoding, and ssl-mode"
        )),
        1044 | 1142 | 1143 | 1227 | 1370 => denied(format!(
            "{place}: {said}; `mylock init` needs a privileged account, and `mylock init --print-grants` shows what the rest needs"
        )),
        1205 => Error::unavailable(format!(
            "a table lock or an open transaction on {place} blocks mylock's tables; if it is a backup, give mysqldump --single-transaction, or give mylock a database of its own"
        )),
        // The server's limit, any account's, and this account's. 1226 also counts statements.
        number @ (1040 | 1203 | 1226) if number != 1226 || said.contains("connections") => {
            Error::too_many_connections(format!(
                "{place} has no connection to spare ({said}); try again later, or raise that limit"
            ))
        }
        1665 => Error::unsupported(format!(
            "{place} has binlog_format=STATEMENT; set it to ROW or MIXED"
        )),
        1290 | 1792 | 1836 => Error::unavailable(format!(
            "{place} is read-only ({said}); connect to the primary"
        )),
        number => Error::unavailable(format!(
            "{place} failed with error {number}: {said}; check the server"
        )),
    }
}

fn tls_failure(place: &str, cause: impl Display) -> Error {
    Error::unavailable(format!(
        "TLS with {place} failed: {cause}; check ssl-mode, ssl-ca and the server's certificate"
    ))
}

pub(super) fn no_schema(database: &str) -> Error {
    Error::schema(format!(
        "database {database:?} has no mylock schema; check the URL, or run `mylock init` to install it"
    ))
}

pub(super) fn malformed(cause: impl Display) -> Error {
    Error::schema(format!(
        "the server's reply makes no sense ({cause}); check that mylock's procedures are unchanged"
    ))
}
