//! Cuts each form of URL into its parts, by the quoting rules of that form.
//!
//! The `url` crate takes one host only, and reads a stray `#` or `@` as the end of a password.
//! So the URL is cut here, and only its hosts are parsed there.

use percent_encoding::percent_decode_str;
use url::Url;

use super::mysql::Address;
use super::spellings;
use crate::error::{Error, Result};
use crate::input::require;

pub(super) const FORMS: &str =
    "write it as mysql://user:password@host:port/database, mariadb://… or sqlite:PATH";
const ENCODE: &str =
    "percent-encode # @ / ? & % in the user and password, as %23 %40 %2F %3F %26 %25";

const CONNECTOR_J: &str = "jdbc:mysql";
const MARIADB_JDBC: &str = "jdbc:mariadb";

/// A part that the URL lacks is empty.
#[derive(Default)]
pub(super) struct Parts<'a> {
    pub dialect: &'static str,
    pub user: String,
    pub password: String,
    pub hosts: &'a str,
    pub socket: String,
    pub database: String,
    query: &'a str,
}

pub(super) fn sqlite_path(url: &str) -> Option<&str> {
    let (scheme, path) = unquote(url).split_once(':')?;
    let path = path.strip_prefix("//").unwrap_or(path);
    scheme.eq_ignore_ascii_case("sqlite").then_some(path)
}

/// Takes off what a `.env` file leaves around a value, when its reader knows no quoting.
fn unquote(url: &str) -> &str {
    let url = url.trim();
    let inside = |quote| url.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(url)
}

impl<'a> Parts<'a> {
    pub fn cut(url: &'a str) -> Result<Self> {
        let url = unquote(url);
        let is_scheme = |text: &str| text.split([':', '+']).all(spellings::is_plain);
        match url.split_once("://") {
            Some((scheme, rest)) if is_scheme(scheme) => match spellings::dialect_of(scheme) {
                Some(dialect) => Self::cut_url(dialect, rest),
                None => Err(unknown_scheme(scheme)),
            },
            _ => Self::cut_go(url),
        }
    }

    fn cut_url(dialect: &'static str, rest: &'a str) -> Result<Self> {
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = location.split_once('/').unwrap_or((location, ""));
        let (account, hosts) = authority.split_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let mut parts = Self {
            dialect,
            query,
            ..Self::default()
        };
        // With this option, it is MariaDB's driver that reads a jdbc:mysql: URL.
        if dialect == CONNECTOR_J && parts.options().any(|(name, _)| name == "permitMysqlScheme") {
            parts.dialect = MARIADB_JDBC;
        }
        let stray_in_query: &[char] = match parts.dialect {
            MARIADB_JDBC => &[],
            CONNECTOR_J => &['#'],
            _ => &['#', '@'],
        };
        let has_stray = location.contains('#')
            || hosts.contains('@')
            || database.contains('@')
            || query.contains(stray_in_query);
        require(!has_stray, || {
            format!("the URL has a stray #, @, / or ?; {ENCODE}")
        })?;
        parts.user = parts.decode(user)?;
        parts.password = parts.decode(password)?;
        parts.database = parts.decode(one_segment(database)?)?;
        match hosts {
            "" if parts.is_jdbc() => parts.hosts = "localhost",
            // Django's way to name a socket.
            _ if hosts.to_ascii_uppercase().starts_with("%2F") => parts.socket = decode(hosts)?,
            // Go's tools for migrations put its form of address in a URL.
            _ => parts.hosts = argument_of("tcp", hosts).unwrap_or(hosts),
        }
        Ok(parts)
    }

    /// `user:password@tcp(host:port)/database?options`, whose user and password are not encoded.
    fn cut_go(text: &'a str) -> Result<Self> {
        let is_address = |at: &usize| {
            let after = text.get(*at..).unwrap_or_default();
            after.starts_with("tcp(") || after.starts_with("unix(")
        };
        let after_ats = || text.rmatch_indices('@').map(|(at, _)| at + 1).chain([0]);
        let start = after_ats().find(is_address).or(after_ats().next());
        let (account, rest) = text.split_at(start.unwrap_or_default());
        let account = account.strip_suffix('@').unwrap_or(account);
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (address, database) = location.rsplit_once('/').ok_or_else(unknown_kind)?;
        let (hosts, socket) = match (argument_of("tcp", address), argument_of("unix", address)) {
            (Some(hosts), _) => (hosts, ""),
            (_, Some(socket)) => ("", socket),
            _ if !account.is_empty() && matches!(address, "" | "tcp") => ("127.0.0.1", ""),
            _ => return Err(unknown_kind()),
        };
        Ok(Self {
            dialect: "go",
            user: user.to_owned(),
            password: password.to_owned(),
            hosts,
            socket: socket.to_owned(),
            database: decode(database)?,
            query,
        })
    }

    pub fn is_jdbc(&self) -> bool {
        matches!(self.dialect, CONNECTOR_J | MARIADB_JDBC)
    }

    /// Each option's name, and its value as written unless it is bare.
    pub fn options(&self) -> impl Iterator<Item = (&'a str, Option<&'a str>)> + use<'a> {
        let options = self.query.split('&').filter(|option| !option.is_empty());
        options.map(|option| match option.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (option, None),
        })
    }

    /// Whether an `@` among the options may be the end of a password with a stray `?` in it.
    pub fn may_be_cut_short(&self) -> bool {
        let is_login = |name: &str| matches!(name, "user" | "password");
        self.options()
            .any(|(name, value)| !is_login(name) && value.is_some_and(|text| text.contains('@')))
    }

    pub fn decode(&self, text: &str) -> Result<String> {
        match self.dialect {
            CONNECTOR_J => decode(&text.trim().replace('+', " ")),
            MARIADB_JDBC => Ok(text.to_owned()),
            _ => decode(text),
        }
    }

    pub fn addresses(&self) -> Result<Vec<Address>> {
        let address = |text: &str| {
            let text = if text.is_empty() { "localhost" } else { text };
            // Connector/J can have a password in the brackets of a host.
            let url = Url::parse(&format!("mysql://{text}")).ok();
            let url = url.filter(|_| !text.contains(['(', ')', '/', '?', '#', '@']))?;
            Some(Address {
                host: url.host()?.to_owned(),
                port: url.port().unwrap_or(3306),
            })
        };
        let addresses: Option<_> = self.hosts.split(',').map(address).collect();
        addresses.ok_or_else(|| Error::invalid(format!("the URL has a bad host or port; {FORMS}")))
    }
}

/// The `text` of `name(text)`.
pub(super) fn argument_of<'a>(name: &str, call: &'a str) -> Option<&'a str> {
    call.strip_prefix(name)?
        .strip_prefix('(')?
        .strip_suffix(')')
}

fn one_segment(path: &str) -> Result<&str> {
    require(!path.contains('/'), || {
        format!("the URL names no database, or has a stray / in its name; {FORMS}")
    })?;
    Ok(path)
}

fn unknown_scheme(scheme: &str) -> Error {
    let scheme = scheme.to_ascii_lowercase();
    let spreading = ["balance", "replication", "failover", "aurora", "+srv"];
    if scheme.starts_with("jdbc:m") && spreading.iter().any(|word| scheme.contains(word)) {
        return Error::invalid(
            "the URL is of a kind that spreads calls over servers, and locks need the one that takes \
             writes; list the hosts as jdbc:mysql://host1,host2/database, and mylock finds it",
        );
    }
    unknown_kind()
}

fn unknown_kind() -> Error {
    Error::invalid(format!("the URL is of no known kind; {FORMS}"))
}

pub(super) fn decode(text: &str) -> Result<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(is_escape) => Ok(decoded.into_owned()),
        _ => Err(Error::invalid(format!(
            "the URL has a % that does not encode UTF-8 text; {ENCODE}"
        ))),
    }
}
