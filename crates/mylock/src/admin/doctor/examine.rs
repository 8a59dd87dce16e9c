//! Runs the checks.

use std::time::{Duration, Instant};

use super::settings::{self, Facts};
use super::{Finding, Report, schema, topology};
use crate::admin::install::on_server;
use crate::client::Client;
use crate::config::{Config, MySqlConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::store::mysql::Session;

/// Examines the server's version, settings and topology, the schema and the account's privileges,
/// and times a real lock and release. For a [monitor](crate::admin::Role::Monitor), it times a listing.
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
    let is_monitor = findings.iter().any(schema::tells_of_a_monitor);
    let trial = if is_monitor {
        timed_listing(url).await
    } else {
        timed_lock(url).await
    };
    findings.push(match trial {
        Ok(detail) => Finding::ok("lock", detail),
        Err(error) if error.is_paused() => pause(pause_left(url).await?),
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
        Config::MySql(config) => on_server(*config, examine_server).await?,
        Config::Sqlite(_) => vec![Finding::ok(
            "topology",
            "the embedded store: it excludes only the processes of this machine",
        )],
    };
    Ok(Report { findings })
}

async fn examine_server(session: &mut Session, config: &MySqlConfig) -> Result<Vec<Finding>> {
    let facts = Facts(session.facts().await?);
    let mut findings = vec![settings::version(session)];
    findings.extend(schema::installation(session).await?);
    findings.push(schema::database(session).await?);
    findings.extend(schema::privileges(session).await);
    findings.extend([
        settings::durability(&facts),
        settings::read_only(session, &facts),
        settings::binlog_format(session, &facts),
        settings::connections(&facts),
        settings::tls(config, &facts),
        topology::describe(&facts),
    ]);
    Ok(findings)
}

/// Asked after the timed lock, which may have been the call that started the pause.
async fn pause_left(url: &str) -> Result<Duration> {
    let Config::MySql(config) = Config::parse(url)? else {
        return Ok(Duration::ZERO);
    };
    let settings = on_server(*config, async |it, _| it.settings().await);
    Ok(settings.await?.pause_left)
}

fn pause(left: Duration) -> Finding {
    let detail = format!("the pause after a failover, crash or restore lasts for {left:.1?} more");
    Finding::ok("lock", detail).warn(
        "no new lock is granted until then",
        "wait; or, if it is known that no commit was lost, run `mylock init --skip-pause`",
    )
}

async fn timed_listing(url: &str) -> Result<String> {
    let (client, started) = (Client::connect(url).await?, Instant::now());
    let timed = client
        .queue("mylock/doctor")
        .await
        .map(|_| started.elapsed());
    client.close().await?;
    if !pause_left(url).await?.is_zero() {
        return Err(Error::paused());
    }
    Ok(format!("read a lock's queue in {:.1?}", timed?))
}

async fn timed_lock(url: &str) -> Result<String> {
    let client = Client::connect(url).await?;
    // A reader's, so that two doctors do not meet.
    let (lock, started) = (client.rwlock("mylock/doctor"), Instant::now());
    let busy = "someone holds the lock \"mylock/doctor\"; release it";
    let timed = match lock.try_read().await {
        Ok(Some(guard)) => guard.release().await.map(|()| started.elapsed()),
        Ok(None) => Err(Error::new(ErrorKind::Busy, busy)),
        Err(error) => Err(error),
    };
    client.close().await?;
    Ok(format!("took and released a lock in {:.1?}", timed?))
}
