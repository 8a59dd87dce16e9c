//! Writes answers.

use std::io::{self, Write};
use std::process;

use mylock::{Error, ErrorKind, Loss, Result};

/// Exits if nobody reads any more, as at the end of the input.
pub fn say(line: &str) {
    if writeln!(io::stdout(), "{line}").is_err() {
        process::exit(0);
    }
}

pub fn answer(id: u64, outcome: Result<String>) {
    let text = outcome.unwrap_or_else(|error| format!("error {} {error}", kind(&error)));
    say(&format!("{id} {}", text.replace('\n', " ")));
}

pub fn done(id: u64, outcome: Result<()>) {
    answer(id, outcome.map(|()| "ok".to_owned()));
}

pub fn lost(id: u64, loss: Loss) {
    answer(id, Ok(format!("error lost {}", reason(loss))));
}

fn kind(error: &Error) -> String {
    match error.kind() {
        ErrorKind::Lost => format!("lost {}", error.loss().map_or("refused".to_owned(), reason)),
        ErrorKind::InvalidInput => "invalid".to_owned(),
        kind @ (ErrorKind::Unavailable | ErrorKind::Closed) => format!("{kind:?}").to_lowercase(),
        _ => "other".to_owned(),
    }
}

fn reason(loss: Loss) -> String {
    format!("{loss:?}").to_lowercase()
}
