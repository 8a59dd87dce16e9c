//! Writes a URL of any form again, with one option changed.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::forms;
use super::mysql::{Address, MySqlConfig, Password};
use super::options::{self, OWN_OPTIONS};
use crate::error::Result;
use crate::input::require;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Returns a `mysql://` URL that means what `url` does, but with `option` set to `value`.
///
/// `url` may have any form that mylock takes for MySQL, and need not name a database. `option` is
/// one of mylock's own, such as `database` or `ssl-mode`, and replaces what `url` says of it.
/// The result holds the password, if `url` does.
///
/// ```
/// let application = "app:secret@tcp(db:3306)/shop?parseTime=true";
/// let url = mylock::with_url_option(application, "database", "locks")?;
/// assert!(url.starts_with("mysql://app:secret@db:3306/locks"));
/// # Ok::<(), mylock::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad URL, option or value, and for a
/// `sqlite:` URL.
pub fn with_url_option(url: &str, option: &str, value: &str) -> Result<String> {
    require(OWN_OPTIONS.contains(&option), || {
        format!(
            "{option:?} cannot be set; use one of {}",
            OWN_OPTIONS.join(", ")
        )
    })?;
    require(forms::sqlite_path(url).is_none(), || {
        format!("a sqlite: URL takes no {option}; leave that out, or give a MySQL URL")
    })?;
    require(!value.is_empty(), || {
        format!("{option} is empty; give it a value")
    })?;
    let config = options::read(url)?;
    let mut settings = settings_of(&config);
    settings.insert(option, encode(value));

    let mut take = |name| settings.remove(name).unwrap_or_default();
    let (user, password, database) = (take("user"), take("password"), take("database"));
    let hosts: Vec<_> = config.hosts.iter().map(Address::to_string).collect();
    let query: Vec<_> = (settings
        .iter()
        .map(|(name, value)| format!("{name}={value}")))
    .collect();
    let (hosts, query) = (hosts.join(","), query.join("&"));
    let url = format!("mysql://{user}:{password}@{hosts}/{database}?{query}");
    options::read(&url)?;
    Ok(url)
}

/// The encoded value of each of mylock's own options that `config` has.
fn settings_of<'a>(config: &MySqlConfig) -> BTreeMap<&'a str, String> {
    let (password, password_file) = match &config.password {
        Some(Password::Text(text)) => (Some(text.clone()), None),
        Some(Password::File(path)) => (None, Some(path.clone())),
        None => (None, None),
    };
    let texts = [
        ("user", Some(config.user.clone())),
        ("password", password),
        ("database", Some(config.database.clone())),
        ("ssl-mode", Some(config.ssl_mode.name().to_owned())),
        (
            "enable-cleartext-plugin",
            config.allows_cleartext.then(|| "true".to_owned()),
        ),
        ("max-connections", Some(config.max_connections.to_string())),
    ];
    let paths = [
        ("password-file", &password_file),
        ("socket", &config.socket),
        ("ssl-ca", &config.ssl_ca),
        ("ssl-capath", &config.ssl_capath),
        ("ssl-cert", &config.ssl_cert),
        ("ssl-key", &config.ssl_key),
    ];
    let paths =
        paths.map(|(name, path)| (name, path.as_ref().map(|path| path.display().to_string())));
    (texts.into_iter().chain(paths))
        .filter_map(|(name, value)| Some((name, encode(&value?))))
        .collect()
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
