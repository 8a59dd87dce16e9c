//! Whether the database has this version's schema, and has it to itself.

use std::time::Duration;

use super::Finding;
use crate::error::{ErrorKind, Result};
use crate::store::mysql::Session;
use crate::store::mysql::schema::{Differences, REVISION, history_grants};

const MONITOR: &str = "the account is a monitor: it can only look";

/// The schema's finding, and the history's if that can be told.
pub(super) async fn installation(session: &mut Session) -> Result<Vec<Finding>> {
    let settings = match session.settings().await {
        Ok(settings) => settings,
        Err(error) if error.is_transient() => return Err(error),
        Err(error) => {
            let fix = "check the URL and the grants, then run `mylock init`";
            return Ok(vec![Finding::failed("schema", &error, fix)]);
        }
    };
    let mut detail = format!(
        "version {}, revision {}, max_ttl {:?}",
        settings.version, settings.revision, settings.max_ttl
    );
    if settings.revision > REVISION {
        return Ok(vec![Finding::ok("schema", detail).warn(
            "a newer mylock has installed it, so this one cannot tell whether it is whole",
            "run the newer `mylock doctor`",
        )]);
    }
    let (differences, of_history) = session.differences().await?;
    let faults = faults(&differences);
    detail += &faults;
    if differences.unread {
        detail +=
            "; this account may not read the definitions, so only their checksums were compared";
    }
    let schema = Finding::ok("schema", detail).unsafe_if(
        !faults.is_empty(),
        "calls can fail, or a lock can have two holders",
        "run `mylock init`, and check the grants. Undo a change to a table yourself",
    );
    Ok(vec![
        schema,
        history(session, &of_history, settings.keep_history).await,
    ])
}

/// Each kind comes after a semicolon.
fn faults(differences: &Differences) -> String {
    let faults = [
        ("not InnoDB", &differences.off_innodb),
        ("changed", &differences.changed),
        ("missing, or not granted", &differences.missing),
    ];
    let found = faults.iter().filter(|(_, names)| !names.is_empty());
    found
        .map(|(label, names)| format!("; {label}: {}", names.join(", ")))
        .collect()
}

/// Never unsafe: locks work without it.
async fn history(session: &mut Session, differences: &Differences, keep: Duration) -> Finding {
    let days = keep.as_secs_f64() / 86400.0;
    let kept = if days >= 1.0 {
        format!("{days} days")
    } else {
        format!("{keep:?}")
    };
    let mut faults = faults(differences);
    if faults.is_empty()
        && let Err(error) = session.check_history_privileges().await
        && error.kind() == ErrorKind::AccessDenied
        && !session.is_monitor().await
    {
        faults = "; the account lacks a grant on mylock_run or mylock_job".into();
    }
    let grants = history_grants(&session.database)
        .trim_end()
        .replace('\n', " ");
    Finding::ok("history", format!("runs are kept for {kept}{faults}")).warn_if(
        !faults.is_empty(),
        "locks work, but runs and breaks may go unrecorded",
        &format!("run `mylock init`, and give the account these grants, as `mylock init --print-grants USER` does: {grants}"),
    )
}

pub(super) async fn database(session: &mut Session) -> Result<Finding> {
    let other = session.other_table().await?;
    let name = &session.database;
    let detail = match &other {
        Some(other) => format!("{name:?} is shared with other tables, such as {other:?}"),
        None => format!("{name:?} has only mylock's tables, as far as this account can see"),
    };
    Ok(Finding::ok("database", detail).warn_if(
        other.is_some(),
        "a plain mysqldump of it locks mylock's tables too, and a long one costs every holder its lock",
        "give mylock a database of its own, or give mysqldump --single-transaction",
    ))
}

pub(super) async fn privileges(session: &mut Session) -> Option<Finding> {
    let Err(error) = session.check_privileges().await else {
        let detail = "the account has every grant on the tables";
        return Some(Finding::ok("privileges", detail));
    };
    let fix = "run the statements of `mylock init --print-grants USER`";
    if session.is_monitor().await {
        let finding = Finding::ok("privileges", MONITOR);
        return Some(finding.warn(
            "it can take no lock, so none was tried",
            &format!("none for a monitor; for an application, {fix}"),
        ));
    }
    // A missing schema and a read-only server have findings of their own.
    (error.kind() == ErrorKind::AccessDenied).then(|| Finding::failed("privileges", &error, fix))
}

pub(super) fn tells_of_a_monitor(finding: &Finding) -> bool {
    finding.detail == MONITOR
}
