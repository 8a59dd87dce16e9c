//! Subcommands, flags and their help.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, ArgGroup, Args, Parser, Subcommand, ValueHint};

use crate::duration;
use crate::sanitize::without_url;

/// The most names that the library reads at once.
pub const MOST_NAMES: u16 = 10_000;

/// Parses a command line. An error never quotes a URL, which may hold a password.
pub fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    Cli::try_parse_from(words).map_err(|error| {
        let masked = words.iter().map(|word| {
            let text = word.to_string_lossy();
            match without_url(&text) {
                masked if masked != text => masked.into(),
                _ => word.clone(),
            }
        });
        Cli::try_parse_from(masked)
            .err()
            .unwrap_or_else(|| clap::Error::new(error.kind()))
    })
}

/// Locks for many hosts, on the MySQL or MariaDB that you already run
#[derive(Debug, Parser)]
#[command(name = "mylock", version, max_term_width = 100, after_help = include_str!("help/mylock.txt"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Say what is happening and when, on stderr; twice for more
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 100)]
    pub verbose: u8,
    #[command(flatten)]
    pub database: Database,
}

#[derive(Args)]
#[command(
    next_help_heading = "Database (else $MYLOCK_URL, else the file named by $MYLOCK_URL_FILE)"
)]
pub struct Database {
    /// mysql://user:password@host:port/db, or sqlite:PATH. Others can see this in `ps`
    #[arg(long, global = true)]
    pub url: Option<String>,
    /// A SQLite file in your state folder, for this machine only
    #[arg(long, global = true)]
    pub local: bool,
    /// A MySQL option file, such as ~/.my.cnf. The clients' groups are read, and the mylock group wins
    #[arg(long, global = true, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub defaults_file: Option<PathBuf>,
    /// The database that holds the locks, in place of the one that the URL or the file names
    #[arg(long = "database", id = "database", global = true, value_name = "NAME")]
    pub name: Option<String>,
    /// Send the password as it is if the server asks, as for IAM, PAM or LDAP; only over TLS or a socket
    #[arg(long, global = true)]
    pub enable_cleartext_plugin: bool,
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Create the database, and install or upgrade the schema; safe while clients run
    Init(Init),
    /// Run a command while holding every NAME
    #[command(
        override_usage = "mylock run [OPTIONS] <NAME>... -- <COMMAND> [ARG]...\n       \
                          mylock run [OPTIONS] <NAME>... -c <STRING>",
        after_help = include_str!("help/run.txt")
    )]
    Run(Run),
    /// Take a detached lock, which outlives this process, and print its token
    #[command(after_help = include_str!("help/acquire.txt"))]
    Acquire(Acquire),
    /// Extend a detached lock
    Renew {
        #[command(flatten)]
        lock: HeldLock,
        /// How long from now; by default, the lock's original TTL
        #[arg(long, value_name = "D", value_parser = duration::positive)]
        ttl: Option<Duration>,
    },
    /// Release a detached lock
    #[command(override_usage = "mylock release [OPTIONS] <NAME> <TOKEN | --holder TEXT>")]
    Release(Release),
    /// Exit 0 if TOKEN holds NAME now, and 76 if not
    Check(HeldLock),
    /// List holders and waiters
    List {
        /// Only the names that start with this
        prefix: Option<String>,
        /// Keep the list up to date, until Ctrl-C
        #[arg(long)]
        watch: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show one lock's queue, in order
    Show {
        /// The lock
        #[arg(value_parser = name)]
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Show what ran and how it ended, newest first
    History(History),
    /// Print metrics for Prometheus
    Metrics(Metrics),
    /// Take a lock away; returns once the claim is gone
    Break(Break),
    /// Delete expired claims and old history, and print how many claims
    Sweep,
    /// Check whether this server is safe for locks
    Doctor(Format),
    /// Remove the schema; refuses while a lock is held
    Uninstall {
        /// Print the SQL, and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Print the man page, as roff
    Man,
}

#[derive(Debug, Args)]
pub struct Init {
    /// The longest TTL of a lease, and so the pause after a failover [at first: 60s]
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub max_ttl: Option<Duration>,
    /// How long the history keeps a run [at first: 30d]
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub keep_history: Option<Duration>,
    /// Add the procedures acquire_lock and release_lock
    #[arg(long)]
    pub compat: bool,
    /// Replace procedures of those names that are not mylock's
    #[arg(long, requires = "compat")]
    pub replace: bool,
    /// After restoring a backup: start the pause, and name the detached locks that came back
    #[arg(long)]
    pub restored: bool,
    /// After a planned switch that is known to have lost no commit: end the failover pause
    #[arg(long, conflicts_with = "restored")]
    pub skip_pause: bool,
    /// Print the SQL for a DBA to review and run, and change nothing
    #[arg(long)]
    pub print: bool,
    /// Print it as a migration, which installs or upgrades
    #[arg(
        long,
        value_name = "TOOL",
        requires = "print",
        // A tool runs a migration whenever a database lacks it, which may be right after a failover.
        conflicts_with_all = ["print_grants", "restored", "skip_pause"]
    )]
    pub format: Option<MigrationTool>,
    /// The revision that Alembic's migration follows [default: none]
    #[arg(
        long,
        value_name = "ID",
        requires = "format",
        conflicts_with = "print_grants"
    )]
    pub down_revision: Option<String>,
    /// Print the GRANT statements that an account needs; USER is name or name@host
    #[arg(
        long,
        value_name = "USER",
        conflicts_with_all = ["max_ttl", "keep_history", "compat", "replace", "restored", "skip_pause", "print"]
    )]
    pub print_grants: Option<String>,
    /// What that account is for [default: application]
    #[arg(
        long,
        requires = "print_grants",
        conflicts_with_all = ["max_ttl", "keep_history", "compat", "replace", "restored", "skip_pause", "print"]
    )]
    pub role: Option<AccountRole>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum MigrationTool {
    Flyway,
    Liquibase,
    Alembic,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum AccountRole {
    Application,
    Installer,
    Monitor,
}

/// What `run` and `acquire` have in common.
#[derive(Debug, Args)]
pub struct Request {
    /// Do not wait for the lock
    #[arg(
        short,
        long,
        visible_alias = "nb",
        alias = "nonblocking",
        conflicts_with = "wait"
    )]
    pub nonblock: bool,
    /// Wait at most this long [default: for ever]
    #[arg(short, long, visible_alias = "timeout", value_name = "D", value_parser = duration::parse)]
    pub wait: Option<Duration>,
    /// Exit with this code when the lock is busy
    #[arg(short = 'E', long, value_name = "N", default_value_t = 75)]
    pub conflict_exit_code: u8,
    /// The label that others see [default: user@host:pid]
    #[arg(long, value_name = "TEXT")]
    pub holder: Option<String>,
}

#[derive(Debug, Args)]
pub struct Run {
    /// The locks to hold: all or none
    #[arg(value_name = "NAME", required = true, value_parser = name)]
    pub names: Vec<String>,
    #[command(flatten)]
    pub request: Request,
    /// How long the lock outlives a dead holder [default: 30s, or max_ttl if lower]
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub ttl: Option<Duration>,
    /// A read lock: share with other readers
    #[arg(short, long, conflicts_with_all = ["exclusive", "limit"])]
    pub shared: bool,
    /// A write lock (the default)
    #[arg(short = 'x', short_alias = 'e', long, conflicts_with = "limit")]
    pub exclusive: bool,
    /// A semaphore: at most N holders at once
    #[arg(long, value_name = "N", value_parser = limit)]
    pub limit: Option<u32>,
    /// Keep the lock until D after the grant, even if the command ends sooner. Implies -n unless -w is given
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub min_hold: Option<Duration>,
    /// If the command fails, take the minimum hold back, so that another host may try again
    #[arg(long, requires = "min_hold")]
    pub release_on_failure: bool,
    /// Leave this run out of the history
    #[arg(long)]
    pub no_history: bool,
    /// Stop a command that is still running after D, and exit 124
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub max_hold: Option<Duration>,
    /// Time from SIGTERM to SIGKILL when the command is stopped; at most a third of the TTL is used
    #[arg(long, value_name = "D", value_parser = duration::parse, default_value = "5s")]
    pub grace: Duration,
    /// Never stop processes that have left the command's process group, though they outlast the lock
    #[arg(long)]
    pub leave_daemons: bool,
    /// The command, for /bin/sh
    #[arg(
        short = 'c',
        long = "command",
        value_name = "STRING",
        conflicts_with = "command"
    )]
    pub script: Option<OsString>,
    /// The command and its arguments
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("lifetime").required(true).args(["ttl", "no_expiry"]))]
pub struct Acquire {
    /// The lock
    #[arg(value_parser = name)]
    pub name: String,
    #[command(flatten)]
    pub request: Request,
    /// How long the lock lasts unless it is renewed
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub ttl: Option<Duration>,
    /// Keep the lock until it is released or broken
    #[arg(long)]
    pub no_expiry: bool,
}

#[derive(Debug, Args)]
pub struct HeldLock {
    /// The lock
    #[arg(value_parser = name)]
    pub name: String,
    /// The token of the grant
    pub token: u64,
}

#[derive(Debug, Args)]
pub struct Release {
    /// The lock
    #[arg(value_parser = name)]
    pub name: String,
    /// The token that `acquire` printed
    #[arg(required_unless_present = "holder")]
    pub token: Option<u64>,
    /// Release the lock that has this label
    #[arg(long, value_name = "TEXT", conflicts_with = "token")]
    pub holder: Option<String>,
}

#[derive(Debug, Args)]
pub struct Break {
    /// The lock
    #[arg(value_parser = name)]
    pub name: String,
    /// Only this claim [default: all current holders]
    pub token: Option<u64>,
    /// Do not wait for the holder to stop. It may still be at work when the next one starts
    #[arg(long)]
    pub now: bool,
    /// Why; the holder is told, and the history keeps it
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Debug, Args)]
pub struct History {
    /// Only the runs of this lock
    #[arg(value_parser = name)]
    pub name: Option<String>,
    /// Only the runs that started within this time
    #[arg(long, value_name = "D", value_parser = duration::positive)]
    pub since: Option<Duration>,
    /// At most this many runs [default: 100, or all with --since]
    #[arg(long, value_name = "N", value_parser = runs)]
    pub limit: Option<usize>,
    #[command(flatten)]
    pub format: Format,
    /// For a monitor: print one line, and exit 1 unless a run of NAME ended well within this time
    #[arg(
        long,
        value_name = "D",
        value_parser = duration::positive,
        requires = "name",
        conflicts_with_all = ["since", "limit", "json"]
    )]
    pub expect_success_within: Option<Duration>,
}

#[derive(Debug, Args)]
pub struct Metrics {
    /// Only the names that start with this
    pub prefix: Option<String>,
    /// At most this many names get metrics of their own; up to 10000
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1000,
        value_parser = clap::value_parser!(u16).range(..=i64::from(MOST_NAMES))
    )]
    pub limit: u16,
}

#[derive(Debug, Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn limit(text: &str) -> Result<u32, &'static str> {
    let limit = text.parse().ok().filter(|limit| *limit > 0);
    limit.ok_or("give the most holders at once, from 1 to 4294967295")
}

fn runs(text: &str) -> Result<usize, &'static str> {
    let runs = text.parse().ok().filter(|runs| *runs > 0);
    runs.ok_or("give the most runs to show, from 1 up")
}

fn name(text: &str) -> Result<String, mylock::Error> {
    mylock::validate_name(text).map(|()| text.to_owned())
}
