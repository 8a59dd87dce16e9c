//! Messages for people. A failure to print one is never a reason to stop supervising.

use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Sender};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::sanitize::printable;

const ERASE_LINE: &str = "\r\x1b[K";

/// How many messages wait for a blocked stderr before more are dropped.
const BACKLOG: usize = 4096;
/// How long a terminal that takes no output can hold up the command's start, or a suspension.
const TIME_TO_ERASE: Duration = Duration::from_millis(100);

static STATE: Mutex<State> = Mutex::new(State {
    is_live: false,
    queued: 0,
    dropped: 0,
});
static WRITTEN: Condvar = Condvar::new();
static BACKGROUND: OnceLock<Sender<String>> = OnceLock::new();

struct State {
    /// Whether the cursor stands at the end of a live line, once all that is queued is written.
    is_live: bool,
    queued: usize,
    dropped: usize,
}

/// From now on a thread does the writing, so that a blocked stderr holds up no lock.
pub fn write_in_background() {
    let (sender, texts) = mpsc::channel::<String>();
    let write = move || {
        for text in texts {
            let _ = io::stderr().write_all(text.as_bytes());
            state().queued -= 1;
            WRITTEN.notify_all();
        }
    };
    if std::thread::Builder::new().spawn(write).is_ok() {
        let _ = BACKGROUND.set(sender);
    }
}

/// Waits until all has been written.
pub fn flush() {
    drop(WRITTEN.wait_while(state(), |state| state.queued > 0));
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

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
    if state().is_live {
        write("", false);
        drop(WRITTEN.wait_timeout_while(state(), TIME_TO_ERASE, |state| state.queued > 0));
    }
}

fn write(text: &str, is_live: bool) {
    let mut state = state();
    if state.queued >= BACKLOG {
        state.dropped += 1;
        return;
    }
    let was_live = std::mem::replace(&mut state.is_live, is_live);
    let erase = if was_live { ERASE_LINE } else { "" };
    let text = match std::mem::take(&mut state.dropped) {
        0 => format!("{erase}{text}"),
        dropped => {
            format!("{erase}mylock: stderr was blocked, so {dropped} messages were dropped\n{text}")
        }
    };
    match BACKGROUND.get() {
        Some(background) => state.queued += usize::from(background.send(text).is_ok()),
        None => _ = io::stderr().write_all(text.as_bytes()),
    }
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
        let mut line = format!("{:.3} ", jiff::Timestamp::now());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        say(line);
    }
}
