//! Command lines that were written for `flock`, whose command needs no `--` before it.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use clap::error::{ContextKind, ErrorKind};
use nix::unistd::{AccessFlags, access};

use crate::args::{Cli, Command, Run};
use crate::sanitize::{may_hold_password, printable};

/// Their `-c` means what ours does, so a line that takes one for a lock would seem to work.
const SHELLS: [&str; 11] = [
    "sh", "bash", "dash", "ash", "ksh", "zsh", "csh", "tcsh", "fish", "su", "runuser",
];
const DESCRIPTOR_OPTIONS: [&str; 7] = [
    "-o",
    "--close",
    "-F",
    "--no-fork",
    "-u",
    "--unlock",
    "--fcntl",
];

/// Why `words` must not run and what to write instead, if they are a line for `flock`.
pub fn objection(words: &[OsString], parsed: Result<&Cli, &clap::Error>) -> Option<String> {
    match parsed.map(|cli| &cli.command) {
        Ok(Command::Run(run)) if run.command.is_empty() => match &run.script {
            Some(script) => program_as_name(words, run, script),
            None => descriptor(run).or_else(|| missing_separator(words)),
        },
        Ok(_) => None,
        Err(error) => match error.kind() {
            ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand => missing_subcommand(words)
                .or_else(|| program_with_options(words))
                .or_else(|| descriptor_option(error)),
            _ => None,
        },
    }
}

/// `run FILE /bin/bash -c JOB` would have every such job, on every host, share the lock `/bin/bash`.
fn program_as_name(words: &[OsString], run: &Run, script: &OsString) -> Option<String> {
    let (first, later) = run.names.split_first()?;
    let comes_before_script = |name: &str| {
        let mut ends = (0..words.len()).filter(|end| words[*end] == name);
        ends.any(|end| {
            as_run(&words[..=end]).is_some_and(|run| run.script.is_none() && run.names.len() > 1)
        })
    };
    let (_, program) = later.iter().enumerate().find(|(index, name)| {
        // Many a good name is also on the PATH, as `sync` and `test` are.
        let follows_lock_file = *index == 0 && first.starts_with('/');
        let is_suspect = name.contains('/') || follows_lock_file;
        (SHELLS.contains(&name.as_str()) || is_suspect && is_program(name))
            && comes_before_script(name)
    })?;

    let (start, _) = second_name(words)?;
    let (before, mut rest) = (&words[..start], words[start..].to_vec());
    let is_script =
        |pair: &[OsString]| (pair[0] == "-c" || pair[0] == "--command") && pair[1] == *script;
    match rest.windows(2).position(is_script) {
        Some(at) => drop(rest.drain(at..at + 2)),
        None => rest = later.iter().map(OsString::from).collect(),
    }
    let shell = ["--".into(), "/bin/sh".into(), "-c".into(), script.clone()];
    Some(format!(
        "{program:?} is a program, but here it would be the name of a lock, shared with every job \
         that names it. To run it, as flock would, write `{}`. To lock that name too, write `{}`",
        with_separator(words, start),
        spell(&[before, &rest, &shell].concat()),
    ))
}

fn descriptor(run: &Run) -> Option<String> {
    matches!(&run.names[..], [name] if name.parse::<u8>().is_ok()).then(|| {
        "no command given, and mylock cannot lock a file descriptor as flock does; write \
         `mylock run NAME -- COMMAND`, or use `mylock acquire` and `mylock release`"
            .into()
    })
}

fn missing_separator(words: &[OsString]) -> Option<String> {
    let (start, _) = second_name(words)?;
    Some(format!(
        "no command given; put `--` between the names and the command, as in `{}`",
        with_separator(words, start)
    ))
}

/// `run FILE rsync -a …`, where the unknown option is the program's.
fn program_with_options(words: &[OsString]) -> Option<String> {
    let (_, name) = second_name(words)?;
    let is_unseparated = is_program(&name) && !words.iter().any(|word| word == "--");
    is_unseparated.then(|| missing_separator(words))?
}

fn missing_subcommand(words: &[OsString]) -> Option<String> {
    let (program, rest) = words.split_first()?;
    let words = [&[program.clone(), "run".into()], rest].concat();
    let first = prefixes(&words).next()?.1.names.into_iter().next()?;
    if !first.starts_with('/') {
        return None;
    }
    let line = match second_name(&words) {
        Some((start, _)) => with_separator(&words, start),
        None => spell(&words),
    };
    Some(format!("no subcommand given; write `{line}`"))
}

fn descriptor_option(error: &clap::Error) -> Option<String> {
    let option = error.get(ContextKind::InvalidArg)?.to_string();
    DESCRIPTOR_OPTIONS.contains(&option.as_str()).then(|| {
        format!("flock's {option} is about a file descriptor, and mylock has none; leave it out")
    })
}

/// Where `flock` would take the command to start, and the word there.
fn second_name(words: &[OsString]) -> Option<(usize, String)> {
    prefixes(words)
        .take_while(|(_, run)| run.script.is_none() && run.command.is_empty())
        .find_map(|(end, run)| Some((end, run.names.into_iter().nth(1)?)))
}

/// The beginnings of the line that are a `run`, each with the index of its last word. Only the
/// parser can tell a name from an option's value.
fn prefixes(words: &[OsString]) -> impl Iterator<Item = (usize, Run)> {
    const MOST_WORDS_OF_OPTIONS: usize = 40;
    (0..words.len().min(MOST_WORDS_OF_OPTIONS))
        .filter_map(|end| Some((end, as_run(&words[..=end])?)))
}

fn as_run(words: &[OsString]) -> Option<Run> {
    match Cli::try_parse_from(words).ok()?.command {
        Command::Run(run) => Some(run),
        _ => None,
    }
}

fn is_program(name: &str) -> bool {
    let is_executable = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if name.contains('/') {
        return is_executable(Path::new(name));
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).any(|folder| is_executable(&folder.join(name)))
}

fn with_separator(words: &[OsString], start: usize) -> String {
    spell(&[&words[..start], &["--".into()], &words[start..]].concat())
}

/// Cron mails what is printed. `-p` is how MySQL's programs take a password.
fn speaks_of_secret(word: &str) -> bool {
    let word = format!(" {}", word.to_lowercase());
    [" -p", "pass", "pwd", "secret", "token", "key", "auth"]
        .iter()
        .any(|hint| word.contains(hint))
}

/// The line as a shell takes it. A word that cannot be shown is left for the reader to fill in,
/// and until then the line does not run.
fn spell(words: &[OsString]) -> String {
    let program = words.iter().position(|word| word == "--").map(|at| at + 1);
    let before_arguments = program.or_else(|| words.iter().position(|word| word == "-c"));
    let quoted = words.windows(2).enumerate().map(|(at, pair)| {
        let is_argument = before_arguments.is_some_and(|start| at >= start);
        let before = pair[0].to_string_lossy();
        let is_secrets_value =
            before.starts_with('-') && !before.contains('=') && speaks_of_secret(&before);
        (pair[1].to_str())
            .filter(|word| !(is_argument && (is_secrets_value || speaks_of_secret(word))))
            .filter(|word| !may_hold_password(word) && printable(word) == *word)
            .and_then(|word| shlex::try_quote(word).ok())
            .unwrap_or("(hidden)".into())
    });
    format!("mylock {}", quoted.collect::<Vec<_>>().join(" "))
}
