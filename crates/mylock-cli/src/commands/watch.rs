//! `list --watch`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use jiff::Timestamp;
use mylock::{Claim, ClaimState, Client, ErrorKind};

use crate::args::{Database, Format};
use crate::commands::inspect;
use crate::failure::{Failure, Result};
use crate::sanitize::printable;
use crate::{output, stderr};

const REDRAW: Duration = Duration::from_secs(1);

// Nothing here needs undoing, so any signal may end it.
const HOME: &str = "\x1b[H";
const CLEAR_SCREEN: &str = "\x1b[2J";
const CLEAR_LINE: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";

/// It rides out outages. Where there is no screen to draw on, it prints the list each time that it changes.
pub async fn watch(database: &Database, prefix: &str, format: &Format) -> Result {
    let client = Client::connect(&database.url()?).await?;
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let has_screen = io::stdout().is_terminal() && !is_dumb && !format.json;
    let (mut shown, mut opening) = (None, CLEAR_SCREEN);
    loop {
        let listing = match client.list(prefix).await {
            Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error.into()),
            listing => listing,
        };
        if has_screen {
            draw(std::mem::take(&mut opening), &listing)?;
        } else {
            let standing = |it: &Claim| (it.name.clone(), it.token, it.state, it.kind, it.broken);
            let now = (listing.as_ref().ok()).map(|it| it.iter().map(standing).collect::<Vec<_>>());
            if shown.replace(now.clone()) != Some(now) {
                match listing {
                    Ok(claims) => inspect::print(&claims, format)?,
                    Err(error) => stderr::say(error),
                }
            }
        }
        tokio::time::sleep(REDRAW).await;
    }
}

fn draw(opening: &str, listing: &mylock::Result<Vec<Claim>>) -> Result {
    let (rows, columns) = console::Term::stdout().size();
    let time = Timestamp::now().strftime("%H:%M:%S UTC");
    let text = match listing {
        Ok(claims) => {
            // Besides the claims, there are the summary, a blank line, the headings and the cursor's line.
            let fit = claims.len().min(usize::from(rows).saturating_sub(4));
            let mut table = Vec::new();
            output::write_live_claims(&mut table, &claims[..fit])
                .map_err(Failure::os("cannot draw"))?;
            let table = String::from_utf8_lossy(&table);
            format!("{time}  {}\n\n{table}", summary(claims, fit))
        }
        Err(error) => format!("{time}  trying again\n\n{}", printable(&error.to_string())),
    };
    output::print(|out| {
        write!(out, "{opening}{HOME}")?;
        for line in text.lines() {
            let line = console::truncate_str(line, usize::from(columns).saturating_sub(1), "…");
            writeln!(out, "{line}{CLEAR_LINE}")?;
        }
        write!(out, "{CLEAR_BELOW}")
    })
}

fn summary(claims: &[Claim], shown: usize) -> String {
    let count = |state| claims.iter().filter(|it| it.state == state).count();
    let (held, waiting) = (count(ClaimState::Held), count(ClaimState::Waiting));
    match claims.len() - shown {
        0 => format!("{held} held, {waiting} waiting; Ctrl-C ends this"),
        hidden => format!("{held} held, {waiting} waiting; {hidden} do not fit, so give a prefix"),
    }
}
