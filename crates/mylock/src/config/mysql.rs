//! What a MySQL URL means, however it was written.

use std::fmt;
use std::path::PathBuf;

use url::Host;

use crate::application::files::Files;
use crate::plain_hosts::PlainHosts;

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
    pub hosts_without_tls: PlainHosts,
    pub max_connections: usize,
}

impl MySqlConfig {
    /// Where host number `host` is, for messages.
    pub fn place(&self, host: usize) -> String {
        match (&self.socket, self.hosts.get(host)) {
            (Some(socket), _) => socket.display().to_string(),
            (None, Some(address)) => address.to_string(),
            (None, None) => String::new(),
        }
    }
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

impl SslMode {
    pub(super) const ALL: [Self; 5] = [
        Self::Disabled,
        Self::Preferred,
        Self::Required,
        Self::VerifyCa,
        Self::VerifyIdentity,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Disabled => "DISABLED",
            Self::Preferred => "PREFERRED",
            Self::Required => "REQUIRED",
            Self::VerifyCa => "VERIFY_CA",
            Self::VerifyIdentity => "VERIFY_IDENTITY",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub host: Host,
    pub port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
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
