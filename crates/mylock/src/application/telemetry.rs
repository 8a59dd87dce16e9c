//! Hands log events and metrics to a thread each, through queues that never wait.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Level};

/// How many events, or measurements, may be queued. Warnings and losses have as much room again.
const ROOM: usize = 1 << 16;

static EVENTS: LazyLock<Queue> = LazyLock::new(|| Queue::start("events", Duration::ZERO));
/// Nothing tells whether there is a recorder, so these are gathered, not worth a wake-up each.
static METRICS: LazyLock<Queue> =
    LazyLock::new(|| Queue::start("metrics", Duration::from_millis(20)));

/// `event!(INFO, ...)` is `tracing::event!`, later and elsewhere. It moves what it mentions.
macro_rules! event {
    ($level:ident, $($event:tt)+) => {
        $crate::application::telemetry::queue_event(tracing::Level::$level, move || {
            tracing::event!(tracing::Level::$level, $($event)+)
        })
    };
}
pub(crate) use event;

pub(crate) fn queue_event(level: Level, emit: impl FnOnce() + Send + 'static) {
    // With no subscriber, `tracing` passes events to `log`.
    if level <= LevelFilter::current() || log::max_level() != log::LevelFilter::Off {
        EVENTS.push(if level <= Level::WARN { 2 * ROOM } else { ROOM }, emit);
    }
}

pub(crate) fn measure(record: impl FnOnce() + Send + 'static) {
    METRICS.push(ROOM, record);
}

pub(crate) fn measure_loss(record: impl FnOnce() + Send + 'static) {
    METRICS.push(2 * ROOM, record);
}

/// Blocks until all that is queued has been delivered, but not beyond `deadline`.
pub(crate) fn flush(deadline: Instant) {
    let (sender, delivered) = mpsc::channel::<()>();
    for queue in [&EVENTS, &METRICS].into_iter().filter_map(LazyLock::get) {
        let sender = sender.clone();
        queue.push(2 * ROOM, move || drop(sender));
        queue.thread.iter().for_each(Thread::unpark);
    }
    drop(sender);
    _ = delivered.recv_timeout(deadline.saturating_duration_since(Instant::now()));
}

/// Runs `work` out of the subscriber's reach. sqlx, which runs SQLite, calls it in every query.
pub(crate) async fn silenced<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let poll = std::future::poll_fn(|context| {
        // Setting any default ends the whole process's fallback to `log`, so only if there is one.
        let _default = (LevelFilter::current() != LevelFilter::OFF)
            .then(|| tracing::dispatcher::set_default(&Dispatch::none()));
        work.as_mut().poll(context)
    });
    poll.await
}

type Job = Box<dyn FnOnce() + Send>;

struct Queue {
    jobs: mpsc::Sender<Job>,
    counts: Arc<Counts>,
    thread: Option<Thread>,
}

#[derive(Default)]
struct Counts {
    queued: AtomicUsize,
    dropped: AtomicUsize,
}

impl Queue {
    fn start(what: &'static str, gather_for: Duration) -> Self {
        let (jobs, inbox) = mpsc::channel::<Job>();
        let counts = Arc::<Counts>::default();
        let shared = counts.clone();
        let deliver = move || {
            while let Ok(first) = inbox.recv() {
                for job in std::iter::once(first).chain(inbox.try_iter()) {
                    _ = catch_unwind(AssertUnwindSafe(job));
                    shared.queued.fetch_sub(1, Relaxed);
                }
                if let dropped @ 1.. = shared.dropped.swap(0, Relaxed) {
                    event!(
                        WARN,
                        dropped,
                        "the application took {what} too slowly, so some were dropped"
                    );
                }
                thread::park_timeout(gather_for);
            }
        };
        let thread = thread::Builder::new().name(format!("mylock-{what}"));
        let thread = thread.spawn(deliver).ok().map(|it| it.thread().clone());
        Self {
            jobs,
            counts,
            thread,
        }
    }

    fn push(&self, room: usize, job: impl FnOnce() + Send + 'static) {
        let take_place = |queued| (queued < room).then_some(queued + 1);
        match self
            .counts
            .queued
            .fetch_update(Relaxed, Relaxed, take_place)
        {
            Ok(_) => _ = self.jobs.send(Box::new(job)),
            Err(_) => _ = self.counts.dropped.fetch_add(1, Relaxed),
        }
    }
}
