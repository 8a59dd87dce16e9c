//! The options of some groups, of which the last wins, and the kinds of value that they have.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::files::{Group, Setting};
use super::syntax::Value;

const KEYS: [&str; 20] = [
    "host",
    "port",
    "socket",
    "protocol",
    "dns-srv-name",
    "user",
    "password",
    "database",
    "ssl-mode",
    "ssl-ca",
    "ssl-capath",
    "ssl-cert",
    "ssl-key",
    "ssl-cipher",
    "ssl-crl",
    "ssl-crlpath",
    "ssl-fp",
    "ssl-fplist",
    "tls-version",
    "server-public-key-path",
];
const SWITCHES: [&str; 3] = ["ssl", "ssl-verify-server-cert", "enable-cleartext-plugin"];
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub struct Options<'a>(Vec<&'a Setting>);

impl<'a> Options<'a> {
    /// In the order of the files, but with `[mylock]` last.
    pub fn checked(settings: &'a [Setting]) -> Result<Self, String> {
        settings.iter().try_for_each(Setting::check_key)?;
        let mut settings: Vec<_> = settings.iter().collect();
        settings.sort_by_key(|setting| setting.group == Group::Mylock);
        Ok(Self(settings))
    }

    pub fn only(&self, keep: impl Fn(&Setting) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|one| keep(one)).collect())
    }

    pub fn group(&self, group: Group) -> Self {
        self.only(|setting| setting.group == group)
    }

    /// `[client]` alone, if that names a database. It was all that the first release read, so hosts
    /// that have not been upgraded may be holding locks wherever it leads.
    pub fn as_first_released(&self) -> Option<Self> {
        let client = self.group(Group::Client);
        matches!(client.text("database"), Ok(Some(_))).then_some(client)
    }

    pub fn last(&self, keys: &[&str]) -> Option<&'a Setting> {
        let mut settings = self.0.iter().copied();
        settings.rfind(|setting| keys.contains(&setting.name()))
    }

    /// An empty value takes back an earlier one.
    pub fn text(&self, key: &str) -> Result<Option<&'a str>, String> {
        let text = self.last(&[key]).map(Setting::text).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub fn parsed<T>(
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

    /// An error if `key` has a value that mylock cannot obey.
    pub fn refuse(&self, key: &str, reason: &str) -> Result<(), String> {
        match (self.last(&[key]), self.text(key)?) {
            (Some(setting), Some(_)) => Err(setting.error(&format!(
                "{reason}; to go without it, put `{key}=` with no value under [mylock]"
            ))),
            _ => Ok(()),
        }
    }

    pub fn switch(&self, key: &str) -> Result<Option<bool>, String> {
        let Some(setting) = self.last(&[key]) else {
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
        let is_negated = setting.key != key && !setting.key.starts_with("enable-");
        Ok(Some(on != is_negated))
    }
}

impl Setting {
    /// The key, without the `skip-` or the like that a switch may have.
    pub fn name(&self) -> &str {
        match self.key.split_once('-') {
            Some(("enable" | "disable" | "skip", name)) if SWITCHES.contains(&name) => name,
            _ => &self.key,
        }
    }

    /// Other programs' options are skipped, but not what may be a garbled one of ours: with `host`
    /// skipped, the URL would name another server.
    fn check_key(&self) -> Result<(), String> {
        let (key, place) = (self.name(), &self.place);
        let mut known = KEYS.iter().chain(&SWITCHES);
        if known.clone().any(|known| *known == key) {
            Ok(())
        } else if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            Err(format!("{place}: expected `option=value`"))
        } else if let Some(whole) = known.find(|whole| whole.starts_with(key)) {
            Err(format!(
                "{place}: if this option is `{whole}`, spell it out"
            ))
        } else if self.group == Group::Mylock && !self.is_loose {
            Err(format!(
                "{place}: [mylock] has no such option; check its spelling, or remove it"
            ))
        } else {
            Ok(())
        }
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
