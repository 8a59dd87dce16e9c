//! Sorts the server's errors into kinds. What is not known to be permanent counts as an outage.

use std::fmt::Display;
use std::io;

use mysql_async::{DriverError, Error as Failure, IoError};

use crate::config::MySqlConfig;
use crate::error::{Error, ErrorKind};

pub(super) fn error_number(failure: &Failure) -> Option<u16> {
    match failure {
        Failure::Server(reply) => Some(reply.code),
        _ => None,
    }
}

pub(super) fn classify(failure: &Failure, place: &str, database: &str) -> Error {
    match failure {
        Failure::Server(reply) => classify_reply(reply.code, &reply.message, place, database),
        Failure::Io(IoError::Io(cause)) => Error::unavailable(format!(
            "cannot reach {place}: {cause}; check the URL, and that the server is up"
        )),
        other => Error::unavailable(format!(
            "cannot talk to {place}: {other}; check the URL and the server"
        )),
    }
}

pub(super) fn classify_login(failure: &Failure, config: &MySqlConfig, host: usize) -> Error {
    let place = config.place(host);
    let known = match failure {
        Failure::Driver(cause) => refused_by_driver(cause, &place, config.allows_cleartext),
        Failure::Io(IoError::Tls(cause)) => refused_in_tls(&cause.to_string(), &place),
        Failure::Io(IoError::Io(cause))
            if cause.kind() == io::ErrorKind::InvalidInput && config.socket.is_some() =>
        {
            Some(Error::invalid(format!(
                "{place} cannot be a socket: {cause}; check the URL"
            )))
        }
        // In TLS 1.3, a server's verdict on our certificate comes after the handshake.
        Failure::Io(IoError::Io(cause)) => refused_in_tls(&cause.to_string(), &place),
        Failure::Server(reply) if reply.code == 1045 && config.socket.is_some() => {
            Some(denied(format!(
                "{place} refused the login: {}; check the user and the password, and use TCP for an account that requires TLS",
                reply.message
            )))
        }
        _ => None,
    };
    known.unwrap_or_else(|| classify(failure, &place, &config.database))
}

fn refused_by_driver(cause: &DriverError, place: &str, allows_cleartext: bool) -> Option<Error> {
    let usable = "caching_sha2_password, mysql_native_password, ed25519 or parsec";
    Some(match cause {
        DriverError::NoClientSslFlagFromServer => Error::unsupported(format!(
            "{place} offers no TLS, which the ssl-* options require; turn it on in the server"
        )),
        DriverError::CleartextPluginDisabled if allows_cleartext => denied(format!(
            "{place} asks for the password in clear text (mysql_clear_password), which is sent only over TLS or a socket; use one of those"
        )),
        DriverError::CleartextPluginDisabled => denied(format!(
            "{place} asks for the password in clear text (mysql_clear_password); to allow that over TLS or a socket, add the option enable-cleartext-plugin"
        )),
        DriverError::UnknownAuthPlugin { name } if name == "dialog" => denied(format!(
            "{place} asks for a PAM dialog, which mylock cannot hold; set pam_use_cleartext_plugin in the server, and add the option enable-cleartext-plugin"
        )),
        // MySQL also names a plugin at random for a user that it does not know.
        DriverError::UnknownAuthPlugin { name } => denied(format!(
            "{place} refused the login: it asks for the plugin {name:?}, which mylock lacks; check the user, or give the account {usable}"
        )),
        DriverError::MysqlOldPasswordDisabled => denied(format!(
            "{place} refused the login: it asks for mysql_old_password, which is unsafe; give the account {usable}"
        )),
        // A request for one more plugin, or for a second factor.
        DriverError::UnexpectedPacket { payload } if matches!(payload[..], [0xfe | 0x02, ..]) => {
            denied(format!(
                "{place} refused the login: it asks for a further way to log in, and mylock tries only one; check the password, or give the account one plugin"
            ))
        }
        _ => return None,
    })
}

/// The driver passes on only OpenSSL's words. A handshake that is merely cut short has none of these.
fn refused_in_tls(cause: &str, place: &str) -> Option<Error> {
    let says = |words: &[&str]| words.iter().any(|it| cause.contains(it));
    if says(&["certificate verify failed"]) {
        let reason = cause
            .rsplit_once(" (")
            .map_or(cause, |it| it.1.trim_end_matches(')'));
        Some(denied(format!(
            "the TLS certificate of {place} is not trusted ({reason}); check that ssl-ca has its CA and, for VERIFY_IDENTITY, that it names this host"
        )))
    } else if says(&["certificate", "unknown ca", "key too small", "md too weak"]) {
        Some(denied(format!(
            "TLS with {place} failed over a certificate: {cause}; check ssl-cert, and that the server trusts its CA"
        )))
    } else if says(&[
        "unsupported protocol",
        "protocol version",
        "alert handshake failure",
    ]) {
        Some(Error::unsupported(format!(
            "TLS with {place} failed: {cause}; the server needs TLS 1.2 or later, with a current cipher"
        )))
    } else {
        None
    }
}

fn denied(message: String) -> Error {
    Error::new(ErrorKind::AccessDenied, message)
}

/// `said` is the text of the server's error `number`.
pub(crate) fn classify_reply(number: u16, said: &str, place: &str, database: &str) -> Error {
    let ours = said.strip_prefix("mylock: ").unwrap_or(said);
    match number {
        30064 => Error::invalid(ours),
        30069 => Error::unavailable(format!("{place}: {ours}")),
        30076 => Error::new(ErrorKind::Lost, ours),
        30078 => Error::schema(format!("{place}: {ours}")),
        1146 | 1548 | 1558 | 1728 | 1805 if said.contains("mysql.proc") => Error::unsupported(
            format!("{place} cannot keep stored procedures: {said}; run mariadb-upgrade on it"),
        ),
        // No such table, or no such procedure.
        1109 | 1146 | 1305 => no_schema(database),
        1049 => Error::schema(format!(
            "{place} has no database {database:?}; check the URL, or run `mylock init` to create it"
        )),
        1054 | 1318 => Error::schema(format!(
            "the mylock schema in {database:?} is not usable: {said}; upgrade mylock, or run `mylock init`"
        )),
        1045 | 1130 | 1698 | 1820 | 1862 | 3118 | 3159 | 4151 => denied(format!(
            "{place} refused the login: {said}; check the user, the password and its percent-encoding, and ssl-mode"
        )),
        1129 | 1251 | 1275 | 1524 | 3955 | 4150 => denied(format!(
            "{place} refused the login: {said}; check the user, or ask the server's administrator"
        )),
        1059 | 1102 | 1300 => Error::invalid(format!("{place}: {said}; check the URL")),
        // A statement, variable, character set, engine or feature that the server lacks.
        1064 | 1115 | 1193 | 1235 | 1273 | 1286 | 1289 | 8108 => Error::unsupported(format!(
            "{place} cannot run mylock's SQL (error {number}: {said}); mylock needs MySQL 8.0 or MariaDB 10.11, or later, with InnoDB and stored procedures"
        )),
        1044 | 1142 | 1143 | 1227 | 1370 => denied(format!(
            "{place}: {said}; `mylock init` needs a privileged account, and `mylock init --print-grants` shows what the rest needs"
        )),
        1205 => Error::unavailable(format!(
            "a table lock or an open transaction on {place} blocks mylock's tables; if it is a backup, give mysqldump --single-transaction, or give mylock a database of its own"
        )),
        // The server's limit, any account's, and this account's. 1226 also counts statements.
        1040 | 1203 | 1226 if number != 1226 || said.contains("connections") => {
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
        _ => Error::unavailable(format!(
            "{place} failed with error {number}: {said}; check the server"
        )),
    }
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
