//! Gathers what the parts and the options of a URL ask for, and refuses what contradicts itself.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::forms::{FORMS, Parts, argument_of};
use super::mysql::{MySqlConfig, Password, SslMode};
use super::spellings;
use crate::application::files::Files;
use crate::error::{Error, Result};
use crate::input::require;
use crate::plain_hosts::PlainHosts;

pub(super) const OWN_OPTIONS: [&str; 12] = [
    "ssl-mode",
    "ssl-ca",
    "ssl-capath",
    "ssl-cert",
    "ssl-key",
    "socket",
    "user",
    "password",
    "password-file",
    "database",
    "enable-cleartext-plugin",
    "max-connections",
];

/// Reads a MySQL URL of any form. The database is empty if it names none.
pub(super) fn read(url: &str) -> Result<MySqlConfig> {
    let parts = Parts::cut(url)?;
    let mut asked = Asked::default();
    asked.set("user", &parts.user)?;
    asked.set("password", &parts.password)?;
    asked.set("database", &parts.database)?;
    asked.set("socket", &parts.socket)?;

    let mut seen = HashSet::new();
    let mut may_be_password = parts.may_be_cut_short();
    for (index, (name, written)) in parts.options().enumerate() {
        let meaning_with = |value| spellings::meaning_of(parts.dialect, name, value);
        let fault = |fault| Err(Error::invalid(format!("the URL option {name} {fault}")));
        if meaning_with(None) == Some("ignore") {
            continue;
        }
        let value = written.map(|text| parts.decode(text)).transpose()?;
        let meaning = match meaning_with(value.as_deref()) {
            Some(meaning) => meaning,
            None if meaning_with(None).is_some() => return fault("must be true or false"),
            None => return Err(unknown_option(name, index, may_be_password)),
        };
        let value = value.as_deref().unwrap_or_default();
        if let Some(reason) = meaning.strip_prefix("refuse ") {
            return fault(reason);
        }
        if value.is_empty() && meaning.starts_with("set=") && meaning != "set=password" {
            return fault("is empty; give it a value");
        }
        require(seen.insert(spellings::squeeze(name)), || twice(name))?;
        meaning
            .split(' ')
            .try_for_each(|word| asked.obey(word, value))?;
        may_be_password = parts.may_be_cut_short() || meaning == "set=password";
    }
    let config = asked.into_config(&parts)?;
    validate(&config, &parts)?;
    Ok(config)
}

#[derive(Default)]
struct Asked {
    fields: HashMap<&'static str, String>,
    modes: Vec<SslMode>,
    floors: Vec<SslMode>,
    is_strict: bool,
    lowered: Vec<SslMode>,
}

impl Asked {
    /// `word` is a word of the option's meaning in the table.
    fn obey(&mut self, word: &'static str, value: &str) -> Result<()> {
        let (verb, object) = word.split_once('=').unwrap_or((word, ""));
        let mode = SslMode::ALL.into_iter().find(|mode| mode.name() == object);
        match verb {
            // Prisma writes a socket's path in brackets.
            "set" if object == "socket" => {
                self.set(object, argument_of("", value).unwrap_or(value))?
            }
            "set" => self.set(object, value)?,
            "cleartext" => self.set("enable-cleartext-plugin", object)?,
            "mode" => self.modes.extend(mode),
            "floor" => self.floors.extend(mode),
            "strict" => self.is_strict = true,
            "lowers" => self.lowered.extend(mode),
            _ => {}
        }
        Ok(())
    }

    fn set(&mut self, field: &'static str, value: &str) -> Result<()> {
        if value.is_empty() {
            return Ok(());
        }
        let earlier = self.fields.insert(field, value.to_owned());
        require(earlier.is_none_or(|earlier| earlier == value), || {
            twice(field)
        })
    }

    fn ssl_mode(&self) -> Result<SslMode> {
        if self.modes.contains(&SslMode::Disabled) {
            let is_agreed = self.modes.iter().all(|mode| *mode == SslMode::Disabled);
            require(is_agreed, || {
                "the URL both turns TLS off and asks for it (allowPublicKeyRetrieval=false asks for it too); keep one".into()
            })?;
            return Ok(SslMode::Disabled);
        }
        let lowest = self.lowered.iter().min();
        let strict = self
            .is_strict
            .then(|| lowest.unwrap_or(&SslMode::VerifyIdentity));
        let modes = self.modes.iter().chain(&self.floors).chain(strict);
        Ok(modes.copied().max().unwrap_or(SslMode::Preferred))
    }

    fn into_config(mut self, parts: &Parts<'_>) -> Result<MySqlConfig> {
        match self.fields.remove("ssl-cert-or-ca") {
            Some(path) if self.fields.contains_key("ssl-key") => self.set("ssl-cert", &path)?,
            Some(path) => {
                self.set("ssl-ca", &path)?;
                self.floors.push(SslMode::VerifyCa);
            }
            None => {}
        }
        let has = |field| self.fields.contains_key(field);
        let ssl_mode = match self.ssl_mode()? {
            // Java's drivers then trust the public CAs, which sign for anyone: so check the name too.
            SslMode::VerifyCa if parts.is_jdbc() && !has("ssl-ca") && !has("ssl-capath") => {
                SslMode::VerifyIdentity
            }
            mode => mode,
        };
        require(has("ssl-cert") == has("ssl-key"), || {
            "the URL options ssl-cert and ssl-key go together; give both".into()
        })?;
        require(!has("password") || !has("password-file"), || {
            "the URL has both a password and a password-file; keep one".into()
        })?;

        let text = |field| self.fields.get(field).cloned();
        let path = |field| text(field).map(PathBuf::from);
        let tls_file = |field| path(field).filter(|_| ssl_mode != SslMode::Disabled);
        Ok(MySqlConfig {
            hosts: parts.addresses()?,
            user: text("user").unwrap_or_default(),
            password: (text("password").map(Password::Text))
                .or(path("password-file").map(Password::File)),
            database: text("database").unwrap_or_default(),
            socket: path("socket"),
            ssl_mode,
            ssl_ca: tls_file("ssl-ca"),
            ssl_capath: tls_file("ssl-capath"),
            ssl_cert: tls_file("ssl-cert"),
            ssl_key: tls_file("ssl-key"),
            allows_cleartext: text("enable-cleartext-plugin").is_some_and(|flag| flag == "true"),
            files: Files::default(),
            hosts_without_tls: PlainHosts::default(),
            max_connections: text("max-connections").map_or(4, |text| text.parse().unwrap_or(0)),
        })
    }
}

fn validate(config: &MySqlConfig, parts: &Parts<'_>) -> Result<()> {
    require(!config.user.is_empty(), || match parts.is_jdbc() {
        true => "the URL names no user; add the options user and password, or password-file".into(),
        false => format!("the URL names no user; {FORMS}"),
    })?;
    require(
        !config.user.contains('\0') && !config.database.contains('\0'),
        || "the URL's user or database has a NUL in it; remove it".into(),
    )?;
    let names = format!("{}/{}", config.user, config.database).to_ascii_lowercase();
    require(
        !names.contains("password=") && !names.contains("passwd="),
        || {
            "the URL has an option inside its user or database; begin the options with ?, and join them with &".into()
        },
    )?;
    let prefers_host = matches!(parts.dialect, "rails" | "mysqldb")
        && !matches!(parts.hosts.split(':').next(), Some("" | "localhost"));
    require(config.socket.is_none() || !prefers_host, || {
        "the URL has both a socket and a host, which its own driver would prefer; keep one or the other".into()
    })?;
    require(
        config.socket.is_some() || !parts.hosts.split(',').any(str::is_empty),
        || format!("the URL names no host or socket; {FORMS}"),
    )?;
    require(config.socket.is_none() || config.hosts.len() == 1, || {
        "the URL has both a socket and several hosts; keep one or the other".into()
    })?;
    require((1..=1000).contains(&config.max_connections), || {
        "the URL option max-connections must be a number from 1 to 1000".into()
    })?;
    let has_ca = config.ssl_ca.is_some() || config.ssl_capath.is_some();
    require(has_ca || config.ssl_mode != SslMode::VerifyCa, || {
        "ssl-mode=VERIFY_CA needs ssl-ca; give it, or use VERIFY_IDENTITY for a public CA".into()
    })
}

fn twice(name: &str) -> String {
    format!("the URL gives {name} twice; keep one")
}

fn unknown_option(name: &str, index: usize, may_be_password: bool) -> Error {
    let which = match may_be_password || !spellings::is_plain(name) {
        true => format!(
            "(number {}, not shown: it may be part of a password, in which & and ? must be percent-encoded)",
            index + 1
        ),
        false => format!("{name:?}"),
    };
    Error::invalid(format!(
        "the URL has an unknown option {which}; correct or remove it. mylock's own options are {}",
        OWN_OPTIONS.join(", ")
    ))
}
