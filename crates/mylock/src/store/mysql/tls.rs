//! From the URL's `ssl-*` options and their files to the driver's TLS settings.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use mysql_async::{ClientIdentity, Opts, OptsBuilder, SslOpts};
use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::stack::Stack;
use openssl::x509::X509;

use crate::config::{MySqlConfig, SslMode};
use crate::error::{Error, Result};

/// The driver keeps OpenSSL's context with its options. Making one parses all the system's CAs,
/// which takes longer than a login, so it is made anew only when a file has changed.
static PREPARED: Mutex<BTreeMap<Settings, Opts>> = Mutex::new(BTreeMap::new());
const MOST_PREPARED: usize = 16;

/// The mode, and the text of the files.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Settings {
    mode: SslMode,
    /// Each with the option that named it.
    authorities: Vec<(&'static str, String)>,
    certificate_and_key: Option<(String, String)>,
}

/// Options that insist on TLS, and say nothing else.
pub(super) async fn options(config: &MySqlConfig) -> Result<OptsBuilder> {
    let settings = Settings::read(config).await?;
    let mut prepared = PREPARED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(options) = prepared.get(&settings) {
        return Ok(OptsBuilder::from_opts(options.clone()));
    }
    let options = Opts::from(OptsBuilder::default().ssl_opts(settings.for_driver()?));
    if prepared.len() == MOST_PREPARED {
        prepared.clear();
    }
    prepared.insert(settings, options.clone());
    Ok(OptsBuilder::from_opts(options))
}

impl Settings {
    async fn read(config: &MySqlConfig) -> Result<Self> {
        let read = |option, path| config.files.read(option, path);
        let mut authorities = Vec::new();
        for (option, path) in [
            ("ssl-ca", &config.ssl_ca),
            ("ssl-capath", &config.ssl_capath),
        ] {
            if let Some(path) = path {
                authorities.push((option, read(option, path).await?));
            }
        }
        let certificate_and_key = match (&config.ssl_cert, &config.ssl_key) {
            (Some(cert), Some(key)) => {
                Some((read("ssl-cert", cert).await?, read("ssl-key", key).await?))
            }
            _ => None,
        };
        Ok(Self {
            mode: config.ssl_mode,
            authorities,
            certificate_and_key,
        })
    }

    fn for_driver(&self) -> Result<SslOpts> {
        let mut roots = Vec::new();
        for (option, pem) in &self.authorities {
            for certificate in certificates(option, pem)? {
                roots.push(certificate.to_der().map_err(unusable)?.into());
            }
        }
        let identity = (self.certificate_and_key.as_ref())
            .map(|(certificate, key)| identity(certificate, key))
            .transpose()?;
        Ok(SslOpts::default()
            .with_disable_built_in_roots(!self.authorities.is_empty())
            .with_root_certs(roots)
            .with_client_identity(identity)
            .with_danger_accept_invalid_certs(self.mode < SslMode::VerifyCa)
            .with_danger_skip_domain_validation(self.mode < SslMode::VerifyIdentity))
    }
}

/// At least one.
fn certificates(option: &str, pem: &str) -> Result<Vec<X509>> {
    let found = X509::stack_from_pem(pem.as_bytes()).ok();
    found.filter(|it| !it.is_empty()).ok_or_else(|| {
        Error::invalid(format!(
            "the {option} holds no certificate, or a damaged one; give PEM text, with \"BEGIN CERTIFICATE\" lines"
        ))
    })
}

fn identity(certificate: &str, key: &str) -> Result<ClientIdentity> {
    let mut chain = certificates("ssl-cert", certificate)?;
    let own = chain.remove(0);
    // Without a passphrase, OpenSSL would ask for one on the terminal.
    let key = PKey::private_key_from_pem_passphrase(key.as_bytes(), b"").map_err(|_| {
        Error::invalid("the ssl-key holds no private key, or an encrypted one; give PEM text without a passphrase")
    })?;
    if !own.public_key().is_ok_and(|it| it.public_eq(&key)) {
        let message =
            "the ssl-key is not the key of the ssl-cert; give a pair that belongs together";
        return Err(Error::invalid(message));
    }
    // The driver takes only PKCS #12. This one never leaves memory, so it needs no strong cipher.
    let mut issuers = Stack::new().map_err(unusable)?;
    (chain.into_iter().try_for_each(|it| issuers.push(it))).map_err(unusable)?;
    let mut archive = Pkcs12::builder();
    archive
        .pkey(&key)
        .cert(&own)
        .ca(issuers)
        .key_iter(1)
        .mac_iter(1);
    let archive = archive.build2("").and_then(|it| it.to_der());
    Ok(ClientIdentity::new(archive.map_err(unusable)?.into()))
}

fn unusable(cause: ErrorStack) -> Error {
    Error::invalid(format!("{cause}; check the URL's ssl-* files"))
}
