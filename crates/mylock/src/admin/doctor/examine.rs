//! Runs the checks.

use std::time::{Duration, Instant};

use super::settings::{self, Facts};
use super::{Finding, Level, Report, schema, topology};
use crate::admin::install::with_deadline;
use crate::client::Client;
use crate::config::{Config, MySqlConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::proto::PATIENCE;
use crate::store::mysql::find_any;

/// Examines the server's version, settings and topology, the schema and the account's privileges,
/// and times a real lock and release.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let url = "sqlite::memory:";
/// assert!(mylock::admin::doctor(url).await?.is_safe());
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// Only if the URL is bad or no host can be logged in to. Anything else is a finding.
///
/// # Cancel safety
///
/// Dropping the future leaves nothing behind.
pub async fn doctor(url: &str) -> Result<Report> {
    let Report { mut findings } = examine(url).await?;
    findings.push(match timed_lock(url).await {
        Ok(detail) => Finding::ok("lock", detail),
        Err(error) if error.is_paused() => pause(url).await?,
        Err(error) => Finding::failed("lock", &error, "mend what this and the other findings name"),
    });
    Ok(Report { findings })
}

/// [`doctor`] without the timed lock, so that it writes nothing.
///
/// # Errors
///
/// As for [`doctor`].
///
/// # Cancel safety
///
/// It only reads.
pub async fn examine(url: &str) -> Result<Report> {
    let findings = match Config::parse(url)? {
        Config::MySql(config) => with_deadline(async move || examine_server(&config).await).await?,
        Config::Sqlite(_) => vec![Finding::ok(
            "topology",
            "the embedded store: it excludes only the processes of this machine",
        )],
    };
    Ok(Report { findings })
}

async fn examine_server(config: &MySqlConfig) -> Result<Vec<Finding>> {
    let mut session = find_any(config, PATIENCE).await?;
    let facts = Facts(session.facts().await?);
    let mut findings = vec![
        settings::version(&session),
        schema::installation(&mut session).await?,
        schema::database(&mut session).await?,
    ];
    match session.check_privileges().await {
        Ok(()) => findings.push(Finding::ok(
            "privileges",
            "the account has every grant on the tables",
        )),
        Err(error) if error.kind() == ErrorKind::AccessDenied => {
            findings.push(Finding::failed(
                "privileges",
                &error,
                "run the statements of `mylock init --print-grants USER`",
            ));
        }
        // A missing schema and a read-only server have findings of their own.
        Err(_) => {}
    }
    findings.extend([
        settings::durability(&facts),
        settings::read_only(&session, &facts),
        settings::binlog_format(&session, &facts),
        settings::connections(&facts),
        settings::tls(config, &facts),
        topology::describe(&facts),
    ]);
    session.close().await;
    Ok(findings)
}

/// Asked after the timed lock, which may have been the call that started the pause.
async fn pause(url: &str) -> Result<Finding> {
    let left = match Config::parse(url)? {
        Config::MySql(config) => {
            with_deadline(async move || {
                let mut session = find_any(&config, PATIENCE).await?;
                let settings = session.settings().await;
                session.close().await;
                Ok(settings?.pause_left)
            })
            .await?
        }
        Config::Sqlite(_) => Duration::ZERO,
    };
    let detail = format!("the pause after a failover, crash or restore lasts for {left:.1?} more");
    Ok(Finding::ok("lock", detail).but(
        Level::Warning,
        "no new lock is granted until then",
        "wait; or, if it is known that no commit was lost, run `mylock init --skip-pause`",
    ))
}

async fn timed_lock(url: &str) -> Result<String> {
    let client = Client::connect(url).await?;
    // A reader's, so that two doctors do not meet.
    let (lock, started) = (client.rwlock("mylock/doctor"), Instant::now());
    let busy = || {
        Error::new(
            ErrorKind::Busy,
            "someone holds the lock \"mylock/doctor\"; release it",
        )
    };
    let timed = async {
        lock.try_read()
            .await?
            .ok_or_else(busy)?
            .release()
            .await
            .map(|()| started.elapsed())
    }
    .await;
    client.close().await?;
    Ok(format!("took and released a lock in {:.1?}", timed?))
}
