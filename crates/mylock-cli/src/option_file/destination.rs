//! Which server and database the options name, and so which set of locks.

use std::fs;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use super::files::Group;
use super::machine;
use super::options::{Options, encode};
use crate::stderr;

const DEFAULT_PORT: u16 = 3306;
const SERVER_KEYS: [&str; 4] = ["host", "port", "socket", "protocol"];

pub struct Destination<'a> {
    pub server: Server,
    pub database: Option<&'a str>,
}

pub enum Server {
    Tcp { host: String, port: u16 },
    Socket(String),
}

impl<'a> Destination<'a> {
    pub fn of(options: &Options<'a>, chosen: Option<&'a str>) -> Result<Self, String> {
        options.refuse("dns-srv-name", "is not supported, so give `host`")?;
        let database = match chosen {
            Some(database) => Some(database),
            None => options.text("database")?,
        };
        let Some(client) = options.as_first_released() else {
            let server = Server::named_by(options, default_socket)?;
            return Ok(Self { server, database });
        };
        if chosen.is_none() && database != client.text("database")? {
            let advice = "choose with --database, or take `database` out of [client]";
            return Err(conflict(options, &client, "database", advice));
        }
        let server = unmoved_server(options, &client)?;
        Ok(Self { server, database })
    }
}

/// Whether the server and the database are both named, in a file that the first release refused.
pub fn is_explicit(options: &Options<'_>, database: Option<&str>) -> Result<bool, String> {
    Ok(options.as_first_released().is_none()
        && options.text("host")?.or(options.text("socket")?).is_some()
        && options.text("database")?.or(database).is_some())
}

/// The real clients ignore a port here. Whoever gives an unusual one does not mean the usual server.
fn default_socket(port: u16) -> Option<String> {
    machine::socket_from_environment()
        .or_else(|| (port == DEFAULT_PORT).then(|| machine::default_socket().into()))
}

/// The server that `options` name, unless `client` alone leads to another.
fn unmoved_server(options: &Options<'_>, client: &Options<'_>) -> Result<Server, String> {
    let earlier = Server::named_by(client, |_| None)?;
    let server = Server::named_by(options, |_| None)?;
    if server.is(&earlier) {
        return Ok(server);
    }
    if let Some(port) = earlier.local_port() {
        let listeners = machine::listeners(port);
        // Then the file never worked before, unless that server is only down.
        let is_vacant = listeners.as_ref().is_some_and(Vec::is_empty);
        let moves = match &server {
            Server::Socket(socket) if port == DEFAULT_PORT && machine::is_packaged(socket) => {
                let tls = options.text("ssl-cert")?.or(options.text("ssl-ca")?);
                let may_need_tcp = options.text("password")?.or(tls).is_some();
                let owner = machine::socket_owner(socket);
                prefers_packaged_socket(owner, listeners.as_deref(), may_need_tcp)
            }
            Server::Socket(_) => is_vacant.then_some(true),
            Server::Tcp { .. } => {
                let adds_port = server.local_port().is_some() && client.text("port")?.is_none();
                (is_vacant && adds_port).then_some(true)
            }
        };
        if is_vacant && moves == Some(true) {
            stderr::say(format!(
                "[client] alone leads to local port {port}, where nothing listens, so another group's socket or \
                 port is used; if that is right, move `database` from [client] to [mysql]"
            ));
        }
        if let Some(moves) = moves {
            return Ok(if moves { server } else { earlier });
        }
    }
    let key = SERVER_KEYS.into_iter().find(|key| {
        let is_unused = *key == "port" && matches!(server, Server::Socket(_));
        !is_unused && options.text(key) != client.text(key)
    });
    let advice = "to stay, name [client]'s server under [mylock] (host=127.0.0.1 if it has \
                  none); to move, take `database` out of [client], on all hosts at once";
    Err(conflict(options, client, key.unwrap_or("host"), advice))
}

/// Chooses between a distribution's socket and local port 3306, by the users behind each. `None`
/// if they may be two servers.
fn prefers_packaged_socket(
    socket_owner: Option<u32>,
    listeners: Option<&[u32]>,
    may_need_tcp: bool,
) -> Option<bool> {
    let Some(owner) = socket_owner else {
        return Some(false);
    };
    let listeners = listeners.filter(|users| users.iter().all(|user| *user == owner))?;
    // A password or a certificate may be for TCP only. A login with neither goes by its Unix user.
    Some(listeners.is_empty() || !may_need_tcp)
}

fn conflict(options: &Options<'_>, client: &Options<'_>, key: &str, advice: &str) -> String {
    let place = |options: &Options<'_>| {
        let setting = options.last(&[key]).or_else(|| options.last(&["database"]));
        setting.map_or("", |setting| &setting.place).to_owned()
    };
    format!(
        "{}: this `{key}` leads to other locks than [client] alone does ({}), and earlier versions \
         of mylock read only that; {advice}",
        place(options),
        place(client)
    )
}

impl Server {
    fn named_by(
        options: &Options<'_>,
        default_socket: fn(u16) -> Option<String>,
    ) -> Result<Self, String> {
        let options = without_overruled(options)?;
        let host = options.parsed("host", "one name or address, without a port", parse_host)?;
        let host = host.unwrap_or_else(|| "localhost".into());
        let port = options.parsed("port", "a number from 1 to 65535", |text| {
            text.parse::<NonZeroU16>().ok()
        })?;
        let port = port.map_or(DEFAULT_PORT, NonZeroU16::get);
        let protocol = options.text("protocol")?.unwrap_or_default();
        if host != "localhost" || protocol.eq_ignore_ascii_case("tcp") {
            return Ok(Self::Tcp { host, port });
        }
        let socket = options.text("socket")?.map(str::to_owned);
        Ok(socket
            .or_else(|| default_socket(port))
            .map_or(Self::Tcp { host, port }, Self::Socket))
    }

    fn local_port(&self) -> Option<u16> {
        match self {
            Self::Tcp { host, port } if host == "localhost" || host == "127.0.0.1" => Some(*port),
            _ => None,
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.local_port().is_some() => self.local_port() == other.local_port(),
            (Self::Tcp { host: a, port: p }, Self::Tcp { host: b, port: q }) => {
                a.eq_ignore_ascii_case(b) && p == q
            }
            (Self::Socket(a), Self::Socket(b)) => {
                let real = |path: &String| fs::canonicalize(path).unwrap_or_else(|_| path.into());
                real(a) == real(b)
            }
            _ => false,
        }
    }
}

/// A host hides a socket, and a socket a port. Those of other groups must not hide `[mylock]`'s.
fn without_overruled<'a>(options: &Options<'a>) -> Result<Options<'a>, String> {
    let own = options.group(Group::Mylock);
    let overruled: &[&str] = match (own.text("socket")?, own.text("port")?) {
        (Some(_), _) => &["host", "protocol"],
        (None, Some(_)) => &["socket"],
        (None, None) => &[],
    };
    Ok(options
        .only(|setting| setting.group == Group::Mylock || !overruled.contains(&setting.name())))
}

fn parse_host(text: &str) -> Option<String> {
    match text.parse::<Ipv6Addr>() {
        Ok(address) => Some(format!("[{address}]")),
        Err(_) => (encode(text) == text).then(|| text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::prefers_packaged_socket as prefers_socket;

    #[test]
    fn debians_socket_never_replaces_another_server_on_port_3306() {
        let (mysql, docker) = (100, 0);
        assert_eq!(
            prefers_socket(Some(mysql), Some(&[mysql]), true),
            Some(false)
        );
        assert_eq!(
            prefers_socket(Some(mysql), Some(&[mysql]), false),
            Some(true)
        );
        assert_eq!(prefers_socket(Some(mysql), Some(&[]), true), Some(true));
        assert_eq!(prefers_socket(None, Some(&[docker]), false), Some(false));
        assert_eq!(prefers_socket(Some(mysql), Some(&[docker]), false), None);
        assert_eq!(prefers_socket(Some(mysql), None, false), None);
    }
}
