//! How many transactions one `mylock run` commits.
//!
//! They are counted in a binary log. InnoDB's own counters show more than were committed, and
//! `Com_commit` misses a statement that commits by itself.

use anyhow::Result;
use mylock_testkit::Database;
use tokio::process::Command;

use super::command::{RUN, finish, program};
use crate::figure::Figure;
use crate::profile::Conditions;
use crate::sql_server::SqlServer;
use crate::system::Vendor;

pub async fn measure(vendor: Vendor) -> Result<Vec<Figure>> {
    let options = ["--log-bin=commits", "--sync-binlog=1"];
    let server = SqlServer::start(vendor, &options, &Conditions::Loopback).await?;
    let (database, url) = server.installed_database().await?;
    // The first run on a new database may have more to do.
    finish(Command::new(program()?).args(RUN), &url).await?;
    let before = commits_so_far(&database).await;
    finish(Command::new(program()?).args(RUN), &url).await?;
    let commits = commits_so_far(&database).await - before;
    let what = "`mylock run NAME -- true`: commits";
    Ok(vec![Figure::new(what, commits as f64, "")])
}

async fn commits_so_far(database: &Database) -> usize {
    const EVENT_TYPE: usize = 2;
    let events = database.rows("SHOW BINLOG EVENTS").await;
    let commits = events.iter().filter(|event| event[EVENT_TYPE] == "Xid");
    commits.count()
}
