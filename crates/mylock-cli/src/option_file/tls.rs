//! The TLS options of both vendors' clients, as a URL's. Where the two differ, the stricter counts.

use super::destination::Server;
use super::files::Group;
use super::options::Options;

const VERIFY: &str = "ssl-verify-server-cert";
/// To ignore one of these would be to trust more than the file allows.
const UNSUPPORTED_KEYS: [&str; 4] = ["ssl-crl", "ssl-crlpath", "ssl-fp", "ssl-fplist"];
/// To `mariadb`, each of these undoes an earlier `skip-ssl`.
const IMPLYING_TLS: [&str; 5] = ["ssl-ca", "ssl-capath", "ssl-cert", "ssl-key", "ssl-cipher"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

impl Mode {
    const ALL: [Self; 5] = [
        Self::Disabled,
        Self::Preferred,
        Self::Required,
        Self::VerifyCa,
        Self::VerifyIdentity,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Disabled => "DISABLED",
            Self::Preferred => "PREFERRED",
            Self::Required => "REQUIRED",
            Self::VerifyCa => "VERIFY_CA",
            Self::VerifyIdentity => "VERIFY_IDENTITY",
        }
    }
}

pub fn url_options<'a>(
    options: &Options<'a>,
    server: &Server,
) -> Result<Vec<(&'static str, &'a str)>, String> {
    let mut mode = strictest_mode(options)?;
    // Without TLS, the password would be encrypted with whatever key the other end offers.
    if options.text("server-public-key-path")?.is_some() && matches!(server, Server::Tcp { .. }) {
        if mode == Mode::Disabled {
            options.refuse("server-public-key-path", "is not supported without TLS")?;
        }
        mode = mode.max(Mode::Required);
    }
    if mode == Mode::Disabled {
        return Ok(vec![("ssl-mode", mode.name())]);
    }
    for key in UNSUPPORTED_KEYS {
        options.refuse(key, "is not supported")?;
    }
    let allows_tls_1_2 = |list: &str| list.to_ascii_lowercase().contains("tlsv1.2");
    if !options.text("tls-version")?.is_none_or(allows_tls_1_2) {
        options.refuse("tls-version", "rules out TLSv1.2, which mylock cannot do")?;
    }
    let certificate = options.text("ssl-cert")?;
    let all = [
        ("ssl-mode", (mode != Mode::Preferred).then(|| mode.name())),
        ("ssl-ca", options.text("ssl-ca")?),
        ("ssl-capath", options.text("ssl-capath")?),
        ("ssl-cert", certificate),
        // One file may hold both.
        ("ssl-key", options.text("ssl-key")?.or(certificate)),
    ];
    let given = all
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)));
    Ok(given.collect())
}

fn strictest_mode(options: &Options<'_>) -> Result<Mode, String> {
    let own = options.group(Group::Mylock);
    let own_mode_wins = own.last(&["ssl-mode"]).is_some() || own.switch("ssl")? == Some(false);
    let options = options.only(|setting| {
        let is_mode = ["ssl-mode", "ssl", VERIFY].contains(&setting.name());
        setting.group == Group::Mylock || !(is_mode && own_mode_wins)
    });
    let as_mysql = options.only(|setting| match setting.group {
        Group::Mariadb => false,
        Group::Mylock => true,
        _ => !(setting.is_loose && ["ssl", VERIFY].contains(&setting.name())),
    });
    let as_mariadb = options.only(|setting| {
        setting.group == Group::Mylock || !(setting.is_loose && setting.name() == "ssl-mode")
    });
    let mut strictest = mode(&as_mysql)?.max(mode(&as_mariadb)?);
    if let Some(client) = options.as_first_released()
        && !own_mode_wins
        && own.last(&[VERIFY]).is_none()
        && (own.last(&["ssl-ca"]).is_none() || own.text("ssl-ca")?.is_some())
    {
        strictest = strictest.max(mode(&client)?);
    }
    if !own_mode_wins && own.switch("ssl")? == Some(true) {
        strictest = strictest.max(Mode::Required);
    }
    Ok(strictest)
}

fn mode(options: &Options<'_>) -> Result<Mode, String> {
    let names = Mode::ALL.map(Mode::name).join(", ");
    let named = options.parsed("ssl-mode", &format!("one of {names}"), |text| {
        let mut modes = Mode::ALL.into_iter();
        modes.find(|mode| mode.name().eq_ignore_ascii_case(text))
    })?;
    let ssl = options.switch("ssl")?;
    let has_last_word = options
        .last(&[&IMPLYING_TLS[..], &["ssl"]].concat())
        .is_some_and(|setting| setting.name() == "ssl");
    let has_ca = options.text("ssl-ca")?.or(options.text("ssl-capath")?);
    Ok(if options.switch(VERIFY)? == Some(true) {
        Mode::VerifyIdentity
    } else if let Some(named) = named {
        named
    } else if ssl == Some(false) && has_last_word {
        Mode::Disabled
    } else if has_ca.is_some() {
        Mode::VerifyCa
    } else if ssl == Some(true) {
        Mode::Required
    } else {
        Mode::Preferred
    })
}
