//! Opens a connection and logs in, as securely as the URL asks and the server allows.

use std::io;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use futures_util::FutureExt;
use mysql_async::{Conn, DriverError, Error as Failure, IoError, OptsBuilder};
use url::Host;

use super::errors::classify_login;
use super::tls;
use crate::config::{MySqlConfig, Password, SslMode};
use crate::error::{Error, ErrorKind, Result};

/// The most that any server allows.
const LARGEST_PACKET: usize = 1 << 30;
/// In bytes: the first length that a stock server's RSA key cannot encrypt.
const TOO_LONG_FOR_RSA: usize = 214;
/// The driver reads to the end of a reply that we have given up on, unless the peer is found dead.
const KEEPALIVE: Duration = Duration::from_secs(60);

pub(super) async fn log_in(config: &MySqlConfig, host: usize) -> Result<Conn> {
    let password = password(config).await?;
    // The driver panics in these two cases, which no retry can cure.
    let misfit = match password.as_deref().map_or(0, str::len) {
        0 => Some("it needs a password; give one"),
        TOO_LONG_FOR_RSA.. => Some("a password this long needs TLS or a socket; use one of those"),
        _ => None,
    };
    let attempt = AssertUnwindSafe(attempt(config, host, password)).catch_unwind();
    attempt.await.unwrap_or_else(|panic| match misfit {
        Some(misfit) => {
            let message = format!("{} refused the login: {misfit}", config.place(host));
            Err(Error::new(ErrorKind::AccessDenied, message))
        }
        None => resume_unwind(panic),
    })
}

async fn attempt(config: &MySqlConfig, host: usize, password: Option<String>) -> Result<Conn> {
    let connect = |options, is_private: bool| {
        let options = addressed(options, config, host)
            .pass(password.clone())
            .enable_cleartext_plugin(config.allows_cleartext && is_private);
        connect_twice_if_refused(options, password.is_some())
    };
    let plainly = || connect(OptsBuilder::default(), config.socket.is_some());
    let explain = |failure| classify_login(&failure, config, host);
    if config.socket.is_some() && config.ssl_mode >= SslMode::VerifyCa {
        return Err(Error::invalid(
            "mylock speaks no TLS on a socket, so it cannot check a certificate there; connect over TCP, or set ssl-mode=DISABLED",
        ));
    }
    if config.socket.is_some() || config.ssl_mode == SslMode::Disabled {
        return plainly().await.map_err(explain);
    }
    let lacking = &config.hosts_without_tls;
    if !lacking.contains(host) {
        let options = tls::options(config).await?;
        let mut outcome = connect(options.clone(), true).await;
        // A server that refuses our certificate may hang up while we write, and its reason is lost.
        // It is told from an outage by answering a login without one.
        if config.ssl_cert.is_some() && is_hang_up(&outcome) {
            let anonymous = MySqlConfig {
                ssl_cert: None,
                ..config.clone()
            };
            let probe = connect(tls::options(&anonymous).await?, true).await;
            let answers = matches!(probe, Ok(_) | Err(Failure::Server(_)));
            if let Ok(connection) = probe {
                _ = connection.disconnect().await;
            }
            outcome = connect(options, true).await;
            if answers && is_hang_up(&outcome) {
                let message = format!(
                    "{} hangs up on our certificate; check ssl-cert, and that the server trusts its CA",
                    config.place(host)
                );
                return Err(Error::new(ErrorKind::AccessDenied, message));
            }
        }
        match outcome {
            Err(Failure::Driver(DriverError::NoClientSslFlagFromServer))
                if config.ssl_mode == SslMode::Preferred =>
            {
                lacking.insert(host)
            }
            outcome => return outcome.map_err(explain),
        }
    }
    let outcome = plainly().await;
    match &outcome {
        Ok(_) => lacking.note_login(host),
        Err(Failure::Io(_)) => lacking.remove(host),
        Err(_) => lacking.note_refusal(host),
    }
    outcome.map_err(explain).map_err(|error| match error.is_transient() {
        true => error,
        false => Error::new(error.kind(), format!("{error}. This server has no TLS, so add ssl-mode=DISABLED: without it, a hundred refusals in a row can make the server block this machine")),
    })
}

/// The driver cuts a trailing zero byte off the random challenge of ed25519 and PARSEC, and so one right
/// login in 256 is refused. It does not tell which plugin that was.
async fn connect_twice_if_refused(
    options: OptsBuilder,
    has_password: bool,
) -> mysql_async::Result<Conn> {
    match Conn::new(options.clone()).await {
        Err(Failure::Server(reply)) if reply.code == 1045 && has_password => {
            Conn::new(options).await
        }
        outcome => outcome,
    }
}

fn is_hang_up(outcome: &mysql_async::Result<Conn>) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset};
    matches!(outcome, Err(Failure::Io(IoError::Io(cause))) if matches!(cause.kind(), BrokenPipe | ConnectionReset))
}

fn addressed(options: OptsBuilder, config: &MySqlConfig, host: usize) -> OptsBuilder {
    let socket = config.socket.as_ref().map(|path| path.to_string_lossy());
    let options = options
        .user(Some(&config.user))
        .db_name(Some(&config.database).filter(|name| !name.is_empty()))
        .socket(socket)
        .tcp_keepalive(Some(KEEPALIVE))
        // With these three given, the driver asks the server nothing of its own.
        .prefer_socket(false)
        .max_allowed_packet(Some(LARGEST_PACKET))
        .wait_timeout(Some(0));
    let Some(address) = config.hosts.get(host) else {
        return options;
    };
    let name = match &address.host {
        Host::Ipv6(ip) => ip.to_string(),
        other => other.to_string(),
    };
    options.ip_or_hostname(name).tcp_port(address.port)
}

async fn password(config: &MySqlConfig) -> Result<Option<String>> {
    Ok(match &config.password {
        Some(Password::Text(password)) => Some(password.clone()),
        Some(Password::File(path)) => {
            let text = config.files.read("password-file", path).await?;
            let first_line = text.trim_start_matches('\u{feff}').lines().next();
            first_line.map(str::to_owned)
        }
        None => None,
    })
}
