//! Messages for people. A failure to print one is never a reason to stop supervising.

use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::output::printable;

const ERASE_LINE: &str = "\r\x1b[K";

/// Whether the cursor stands at the end of a live line.
static LIVE: Mutex<bool> = Mutex::new(false);

pub fn say(message: impl Display) {
    write(
        &format!("mylock: {}\n", printable(&message.to_string())),
        false,
    );
}

/// Says what is only worth saying to someone who is watching.
pub fn remark(message: impl Display) {
    if is_watched() {
        say(message);
    }
}

pub fn is_watched() -> bool {
    io::stderr().is_terminal() || tracing::enabled!(Level::INFO)
}

/// Shows a line that the next message replaces.
pub fn show_live(message: &str) {
    let columns = usize::from(console::Term::stderr().size().1);
    let line = format!("mylock: {}", printable(message));
    write(
        &console::truncate_str(&line, columns.saturating_sub(1), "..."),
        true,
    );
}

pub fn erase_live() {
    write("", false);
}

fn write(text: &str, is_live: bool) {
    let mut live: MutexGuard<'_, bool> = LIVE.lock().unwrap_or_else(PoisonError::into_inner);
    let erase = if *live { ERASE_LINE } else { "" };
    let _ = io::stderr().write_all(format!("{erase}{text}").as_bytes());
    *live = is_live;
}

/// Prints the events of the library and of this command, as `-v` asks.
pub fn show_events(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let ours = Targets::new().with_target("mylock", level);
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(ours).with(Events),
    );
}

struct Events;

impl<S: Subscriber> Layer<S> for Events {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        say(line);
    }
}
