//! The URL and its options. No message quotes a part of a URL that could be a mistyped password.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::application::files::Files;
use crate::error::{Error, Result};
use crate::input::require;

const FORMS: &str =
    "write it as mysql://user:password@host:port/database, mariadb://… or sqlite:PATH";
const ENCODE: &str = "percent-encode # @ / ? % in the user and password, as %23 %40 %2F %3F %25";

#[derive(Clone, Debug)]
pub(crate) enum Config {
    MySql(Box<MySqlConfig>),
    /// `None` is a private database in memory.
    Sqlite(Option<PathBuf>),
}

#[derive(Clone, Debug)]
pub(crate) struct MySqlConfig {
    pub hosts: Vec<Address>,
    pub user: String,
    pub password: Option<Password>,
    pub database: String,
    pub socket: Option<PathBuf>,
    pub ssl_mode: SslMode,
    pub ssl_ca: Option<PathBuf>,
    pub ssl_capath: Option<PathBuf>,
    pub ssl_cert: Option<PathBuf>,
    pub ssl_key: Option<PathBuf>,
    pub allows_cleartext: bool,
    pub files: Files,
    pub max_connections: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub host: Host,
    pub port: u16,
}

#[derive(Clone)]
pub(crate) enum Password {
    Text(String),
    File(PathBuf),
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl Config {
    pub fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        let after_slashes = rest.strip_prefix("//");
        match (scheme.to_ascii_lowercase().as_str(), after_slashes) {
            ("mysql" | "mariadb", Some(rest)) => Ok(Self::MySql(MySqlConfig::parse(rest)?.into())),
            ("sqlite", path) => Self::parse_sqlite(path.unwrap_or(rest)),
            _ => Err(Error::invalid(format!(
                "the URL is of no known kind; {FORMS}"
            ))),
        }
    }

    fn parse_sqlite(path: &str) -> Result<Self> {
        require(!path.is_empty(), || {
            format!("the URL names no file; {FORMS}")
        })?;
        require(!path.contains('?'), || {
            "a sqlite: URL takes no options; write a ? in the path as %3F".into()
        })?;
        match path {
            ":memory:" => Ok(Self::Sqlite(None)),
            _ => Ok(Self::Sqlite(Some(decode(path)?.into()))),
        }
    }
}

impl MySqlConfig {
    /// The `url` crate takes one host only, and reads a stray `#` or `@` as the end of a password.
    /// So the URL is cut here, and its pieces are parsed there.
    fn parse(rest: &str) -> Result<Self> {
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        require(
            !rest.contains('#') && !tail.contains('@') && authority.matches('@').count() < 2,
            || format!("the URL has a stray #, @, / or ?; {ENCODE}"),
        )?;
        let (account, hosts) = authority.split_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (path, options) = tail.split_once('?').unwrap_or((tail, ""));
        let database = path.strip_prefix('/').unwrap_or(path);
        require(!database.is_empty() && !database.contains('/'), || {
            format!("the URL names no database; {FORMS}")
        })?;

        let addresses = hosts.split(',').map(Address::parse);
        let mut config = Self {
            hosts: addresses.collect::<Result<_>>()?,
            user: decode(user)?,
            password: Some(decode(password)?)
                .filter(|text| !text.is_empty())
                .map(Password::Text),
            database: decode(database)?,
            socket: None,
            ssl_mode: SslMode::Preferred,
            ssl_ca: None,
            ssl_capath: None,
            ssl_cert: None,
            ssl_key: None,
            allows_cleartext: false,
            files: Files::default(),
            max_connections: 4,
        };
        let mut seen = Vec::new();
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            config.set(key, &decode(value)?)?;
            require(!seen.contains(&key), || {
                format!("the URL gives {key} twice; keep one")
            })?;
            seen.push(key);
        }
        config.validate(hosts)?;
        // Whoever names a CA expects it to be used.
        if config.ssl_ca.is_some()
            && matches!(config.ssl_mode, SslMode::Preferred | SslMode::Required)
        {
            config.ssl_mode = SslMode::VerifyCa;
        }
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let path = || {
            require(!value.is_empty(), || {
                format!("the URL option {key} is empty; give it a path")
            })?;
            Ok::<_, Error>(PathBuf::from(value))
        };
        match key {
            "socket" => self.socket = Some(path()?),
            "ssl-ca" => self.ssl_ca = Some(path()?),
            "ssl-cert" => self.ssl_cert = Some(path()?),
            "ssl-key" => self.ssl_key = Some(path()?),
            "ssl-mode" => {
                let modes = "the URL option ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
                self.ssl_mode = match value.to_ascii_uppercase().as_str() {
                    "DISABLED" => SslMode::Disabled,
                    "PREFERRED" => SslMode::Preferred,
                    "REQUIRED" => SslMode::Required,
                    "VERIFY_CA" => SslMode::VerifyCa,
                    "VERIFY_IDENTITY" => SslMode::VerifyIdentity,
                    _ => return Err(Error::invalid(modes)),
                };
            }
            "ssl-capath" => self.ssl_capath = Some(path()?),
            "enable-cleartext-plugin" => self.allows_cleartext = value != "false",
            "password-file" => {
                require(!matches!(self.password, Some(Password::Text(_))), || {
                    "the URL has both a password and a password-file; keep one".into()
                })?;
                self.password = Some(Password::File(path()?));
            }
            "max-connections" => {
                self.max_connections = value.parse().unwrap_or(0);
                require((1..=1000).contains(&self.max_connections), || {
                    "the URL option max-connections must be a number from 1 to 1000".into()
                })?;
            }
            _ => {
                return Err(Error::invalid(format!(
                    "the URL has an unknown option {key:?}; the options are ssl-mode, ssl-ca, ssl-cert, \
                     ssl-key, socket, password-file and max-connections"
                )));
            }
        }
        Ok(())
    }

    fn validate(&self, hosts: &str) -> Result<()> {
        require(!self.user.is_empty(), || {
            format!("the URL names no user; {FORMS}")
        })?;
        require(
            !format!("{}{}", self.user, self.database).contains('\0'),
            || "the URL's user or database has a NUL in it; remove it".into(),
        )?;
        require(
            self.socket.is_some() || !hosts.split(',').any(str::is_empty),
            || format!("the URL names no host or socket; {FORMS}"),
        )?;
        require(self.socket.is_none() || self.hosts.len() == 1, || {
            "the URL has both a socket and several hosts; keep one or the other".into()
        })?;
        require(self.ssl_cert.is_some() == self.ssl_key.is_some(), || {
            "the URL options ssl-cert and ssl-key go together; give both".into()
        })?;
        let lacks_ca = matches!(self.ssl_mode, SslMode::VerifyCa) && self.ssl_ca.is_none();
        require(!lacks_ca, || {
            "ssl-mode=VERIFY_CA needs ssl-ca; give it, or use VERIFY_IDENTITY for a public CA"
                .into()
        })
    }

    /// Where host number `host` is, for messages.
    pub fn place(&self, host: usize) -> String {
        match (&self.socket, self.hosts.get(host)) {
            (Some(socket), _) => socket.display().to_string(),
            (None, Some(Address { host, port })) => format!("{host}:{port}"),
            (None, None) => String::new(),
        }
    }
}

impl Address {
    fn parse(text: &str) -> Result<Self> {
        let text = if text.is_empty() { "localhost" } else { text };
        let bad = || Error::invalid(format!("the URL has a bad host or port; {FORMS}"));
        let url = Url::parse(&format!("mysql://{text}")).map_err(|_| bad())?;
        Ok(Self {
            host: url.host().ok_or_else(bad)?.to_owned(),
            port: url.port().unwrap_or(3306),
        })
    }
}

fn decode(text: &str) -> Result<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(is_escape) => Ok(decoded.into_owned()),
        _ => Err(Error::invalid(format!(
            "the URL has a % that does not encode UTF-8 text; {ENCODE}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mysql(url: &str) -> MySqlConfig {
        match Config::parse(url).unwrap() {
            Config::MySql(config) => *config,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn several_hosts_keep_their_order_and_ports() {
        let config = mysql("mariadb://u:p@a,b:1,[::1]:2/db");
        let places: Vec<_> = (0..3).map(|host| config.place(host)).collect();
        assert_eq!(places, ["a:3306", "b:1", "[::1]:2"]);
    }

    #[test]
    fn an_encoded_password_is_decoded_and_stays_out_of_debug_output() {
        let config = mysql("mysql://u:secret%23%40%2F%25:+@h/db");
        assert!(matches!(&config.password, Some(Password::Text(text)) if text == "secret#@/%:+"));
        assert!(!format!("{config:?}").contains("secret"));
    }

    #[test]
    fn a_password_that_is_not_encoded_is_refused_without_being_shown() {
        for password in [
            "secret#x",
            "x@secret",
            "secret/x",
            "1/secret",
            "secret%",
            "a@b#secret",
            "x?secret",
        ] {
            let message = Config::parse(&format!("mysql://u:{password}@h/db"))
                .unwrap_err()
                .to_string();
            assert!(
                message.contains("percent-encode") && !message.contains("secret"),
                "{message}"
            );
        }
    }

    #[test]
    fn naming_a_ca_turns_verification_on() {
        for mode in ["", "&ssl-mode=required"] {
            let config = mysql(&format!("mysql://u@h/db?ssl-ca=ca.pem{mode}"));
            assert!(matches!(config.ssl_mode, SslMode::VerifyCa), "{config:?}");
        }
    }
}
