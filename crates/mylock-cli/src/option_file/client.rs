//! What the options of a `[client]` group mean, as a URL.

use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::path::Path;

use nix::unistd::{User, geteuid};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::files::Setting;
use super::syntax::Value;

const ADDRESS_KEYS: [&str; 6] = ["host", "port", "socket", "user", "password", "database"];
/// To ignore one of these would be to trust more than the file allows.
const UNSUPPORTED_KEYS: [&str; 5] = [
    "ssl-capath",
    "ssl-crl",
    "ssl-crlpath",
    "ssl-fp",
    "ssl-fplist",
];
const SSL_MODES: [&str; 5] = [
    "DISABLED",
    "PREFERRED",
    "REQUIRED",
    "VERIFY_CA",
    "VERIFY_IDENTITY",
];
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn url(settings: &[Setting], path: &Path) -> Result<String, String> {
    settings.iter().try_for_each(Setting::check_key)?;
    let group = Group(settings);
    let missing = |key| format!("{}: add `{key}=` to the [client] group", path.display());
    let database = group.text("database")?.ok_or_else(|| missing("database"))?;
    let user = match group.text("user")? {
        Some(user) => user.to_owned(),
        None => {
            User::from_uid(geteuid())
                .ok()
                .flatten()
                .ok_or_else(|| missing("user"))?
                .name
        }
    };
    let password = group
        .text("password")?
        .map(|password| format!(":{}", encode(password)));
    let host = group.host()?;
    let port = group.parsed("port", "a number from 1 to 65535", |text| {
        text.parse::<NonZeroU16>().ok()
    })?;
    let tcp = group
        .text("protocol")?
        .is_some_and(|protocol| protocol.eq_ignore_ascii_case("tcp"));
    let options = [
        (
            "socket",
            group
                .text("socket")?
                .filter(|_| host == "localhost" && !tcp),
        ),
        ("ssl-mode", group.ssl_mode()?),
        ("ssl-ca", group.text("ssl-ca")?),
        ("ssl-cert", group.text("ssl-cert")?),
        ("ssl-key", group.text("ssl-key")?),
    ];

    let mut url = format!(
        "mysql://{}{}@{host}",
        encode(&user),
        password.unwrap_or_default()
    );
    url.extend(port.map(|port| format!(":{port}")));
    url.extend(["/", &encode(database)]);
    let mut separator = '?';
    for (key, value) in options {
        if let Some(value) = value {
            url += &format!("{separator}{key}={}", encode(value));
            separator = '&';
        }
    }
    Ok(url)
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

struct Group<'a>(&'a [Setting]);

impl<'a> Group<'a> {
    fn last(&self, keys: &[&str]) -> Option<&'a Setting> {
        self.0
            .iter()
            .rfind(|setting| keys.contains(&setting.key.as_str()))
    }

    /// An empty value takes back an earlier one.
    fn text(&self, key: &str) -> Result<Option<&'a str>, String> {
        let text = self.last(&[key]).map(Setting::text).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let (Some(setting), Some(text)) = (self.last(&[key]), self.text(key)?) else {
            return Ok(None);
        };
        parse(text)
            .map(Some)
            .ok_or_else(|| setting.error(&format!("must be {expected}")))
    }

    fn host(&self) -> Result<String, String> {
        let host = self.parsed(
            "host",
            "one name or address, without a port",
            |text| match text.parse::<Ipv6Addr>() {
                Ok(address) => Some(format!("[{address}]")),
                Err(_) => (encode(text) == text).then(|| text.to_owned()),
            },
        )?;
        Ok(host.unwrap_or_else(|| "localhost".into()))
    }

    /// MySQL's `ssl-mode`, else what MariaDB's switches or a CA imply.
    fn ssl_mode(&self) -> Result<Option<&'static str>, String> {
        let mode = self.parsed(
            "ssl-mode",
            &format!("one of {}", SSL_MODES.join(", ")),
            |text| {
                SSL_MODES
                    .into_iter()
                    .find(|mode| mode.eq_ignore_ascii_case(text))
            },
        )?;
        let ssl = self.switch("ssl")?;
        Ok(if mode.is_some() {
            mode
        } else if ssl == Some(false) {
            Some("DISABLED")
        } else if self.switch("ssl-verify-server-cert")? == Some(true) {
            Some("VERIFY_IDENTITY")
        } else if self.text("ssl-ca")?.is_some() {
            Some("VERIFY_CA")
        } else {
            ssl.map(|_| "REQUIRED")
        })
    }

    fn switch(&self, key: &str) -> Result<Option<bool>, String> {
        let [enable, disable, skip] =
            ["enable", "disable", "skip"].map(|verb| format!("{verb}-{key}"));
        let Some(setting) = self.last(&[key, &enable, &disable, &skip]) else {
            return Ok(None);
        };
        let on = match setting.value {
            Value::Absent => true,
            _ => match setting.text()?.to_ascii_lowercase().as_str() {
                "1" | "on" | "true" => true,
                "0" | "off" | "false" => false,
                _ => return Err(setting.error("must be on or off")),
            },
        };
        Ok(Some(on == (setting.key == key || setting.key == enable)))
    }
}

impl Setting {
    /// Other programs' options are skipped, but not what may be a garbled one of ours: with `host`
    /// skipped, the URL would name another server.
    fn check_key(&self) -> Result<(), String> {
        let key = self.key.as_str();
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{}: expected `option=value`", self.place));
        }
        if let Some(whole) = ADDRESS_KEYS
            .iter()
            .find(|whole| **whole != key && whole.starts_with(key))
        {
            return Err(format!(
                "{}: if this option is `{whole}`, spell it out",
                self.place
            ));
        }
        if UNSUPPORTED_KEYS.contains(&key) {
            return Err(self.error("is not supported; use ssl-ca, in a file without it"));
        }
        Ok(())
    }

    fn text(&self) -> Result<&str, String> {
        match &self.value {
            Value::Absent => Err(self.error("needs `=` and a value; mylock never prompts")),
            Value::Unclosed => {
                Err(self.error("opens a quote but does not end with it; quote the whole value"))
            }
            Value::Text(text) if text.contains([char::REPLACEMENT_CHARACTER, '\0']) => {
                Err(self.error("is not UTF-8 text; save the file as UTF-8"))
            }
            Value::Text(text) => Ok(text),
        }
    }

    fn error(&self, fault: &str) -> String {
        format!("{}: `{}` {fault}", self.place, self.key)
    }
}
