//! Nothing that an application supplies delays renewal, or the news of loss (G2). Subscribers and
//! recorders are global, so their tests have a process each.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{fs, thread};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use mylock::{Client, ErrorKind, Guard, Loss};
use mylock_testkit::{
    Database, Proxy, Store, block_on, both_vendors, eventually, eventually_some, on_stores,
};
use tempfile::TempDir;
use tracing::span::{Attributes, Id, Record};
use tracing_core::span::Current;

use crate::support::child::{assert_passes_alone, url_from_parent};
use crate::support::{SHORT_TTL, Site, assert_error, request, soon, with_ttl};

on_stores!([mysql9, mariadb, sqlite] g2_a_subscriber_and_a_recorder_that_block_delay_nothing);
on_stores!([sqlite]
    g2_a_subscriber_and_a_recorder_that_panic_end_nothing,
    g2_wakers_that_block_or_panic_delay_no_other_lock,
    a_flood_of_events_is_cut_short_and_counted,
    a_slow_subscriber_gets_the_last_lines_of_a_short_program,
);
on_stores!([mariadb] g2_a_logger_that_blocks_a_login_does_not_delay_the_news_of_loss);
both_vendors!(g2_a_password_file_that_blocks_does_not_keep_a_holder_from_reconnecting);

/// Every call of the [`Sink`] waits for this.
static GATE: Mutex<()> = Mutex::new(());
static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A subscriber, a recorder and a logger, which calls this before it takes note of anything.
#[derive(Clone, Copy)]
struct Sink(fn());

impl Sink {
    const GATED: Self = Self(|| drop(GATE.lock()));

    fn install(self) {
        tracing::subscriber::set_global_default(self).unwrap();
        assert!(metrics::set_global_recorder(self).is_ok());
    }

    fn hear(&self, what: String) {
        self.0();
        HEARD.lock().unwrap().push(what);
    }
}

fn heard(words: &str) -> usize {
    let heard = HEARD.lock().unwrap();
    heard.iter().filter(|line| line.contains(words)).count()
}

/// Blocks the [`Sink`] until the function that it returns is called.
fn close_gate() -> impl FnOnce() {
    let closed: MutexGuard<'_, ()> = GATE.lock().unwrap();
    move || drop(closed)
}

/// Outlives the TTL, then hears of a break before the next holder is granted.
async fn is_renewed_and_told(url: &str, guard: Guard) {
    let other = Client::connect(url).await.unwrap();
    let next = other.mutex("a").try_lock_for(SHORT_TTL).await.unwrap();
    assert!(next.is_none());
    guard.check().unwrap();
    let (breaking, mutex) = (other.break_lock("a"), other.mutex("a"));
    tokio::select! {
        biased;
        _ = async { breaking.run().await.and(mutex.lock().await) } => panic!("the lock has moved"),
        loss = guard.lost() => assert_eq!(loss, Loss::Broken),
    }
}

/// A proxy in front of the parent's server, and the URL through it.
fn proxied_from_parent() -> (Proxy, String) {
    let mut url = url::Url::parse(&url_from_parent()).unwrap();
    let proxy = Proxy::start(url.port().unwrap());
    url.set_port(Some(proxy.port())).unwrap();
    (proxy, url.into())
}

async fn g2_a_subscriber_and_a_recorder_that_block_delay_nothing(store: Store) {
    assert_passes_alone("application::blocked", &*Site::new(store).await).await;
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn blocked() {
    Sink::GATED.install();
    block_on(async {
        let url = url_from_parent();
        let open_gate = close_gate();
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        let guard = client.mutex("a").lock().await.unwrap();
        is_renewed_and_told(&url, guard).await;
        open_gate();
        client.close().await.unwrap();
        for words in ["asking", "granted", "was lost", "mylock_losses_total"] {
            eventually(words, async || heard(words) > 0).await;
        }
    });
}

async fn g2_a_subscriber_and_a_recorder_that_panic_end_nothing(store: Store) {
    assert_passes_alone("application::panicking", &*Site::new(store).await).await;
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn panicking() {
    static FAULTY: AtomicBool = AtomicBool::new(true);
    Sink(|| assert!(!FAULTY.load(SeqCst), "the sink's own fault")).install();
    block_on(async {
        let url = url_from_parent();
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        is_renewed_and_told(&url, client.mutex("a").lock().await.unwrap()).await;
        FAULTY.store(false, SeqCst);
        drop(client.mutex("b").lock().await.unwrap());
        for words in ["released", "mylock_hold_seconds"] {
            eventually(words, async || heard(words) > 0).await;
        }
    });
}

async fn a_flood_of_events_is_cut_short_and_counted(store: Store) {
    assert_passes_alone("application::flooded", &*Site::new(store).await).await;
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn flooded() {
    Sink::GATED.install();
    block_on(async {
        let client = Client::connect(&url_from_parent()).await.unwrap();
        let guard = client.mutex("a").lock().await.unwrap();
        let open_gate = close_gate();
        let mutex = client.mutex("a");
        for _ in 0..70_000 {
            assert!(mutex.lock().now_or_never().is_none());
        }
        let breaking = client.break_lock("a").token(guard.token());
        breaking.now().run().await.unwrap();
        drop(client.mutex("b").lock().await.unwrap());
        soon("it is told", guard.lost()).await;
        open_gate();
        eventually("it says so", async || heard("were dropped") > 0).await;
        assert!(heard("asking") < 70_000);
        assert!(heard("was lost") > 0);
    });
}

async fn a_slow_subscriber_gets_the_last_lines_of_a_short_program(store: Store) {
    assert_passes_alone("application::short_lived", &Database::new(store).await).await;
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn short_lived() {
    Sink(|| thread::sleep(Duration::from_millis(10))).install();
    block_on(async {
        for (ends, closes) in [(1, true), (2, false)] {
            let client = Client::connect("sqlite::memory:").await.unwrap();
            drop(client.mutex("a").lock().await.unwrap());
            if closes {
                client.close().await.unwrap();
            } else {
                drop(client);
            }
            assert_eq!([heard("released"), heard("mylock_hold")], [ends; 2]);
        }
    });
}

async fn g2_a_logger_that_blocks_a_login_does_not_delay_the_news_of_loss(store: Store) {
    assert_passes_alone("application::logged", &*Site::new(store).await).await;
}

/// sqlx logs that this server offers no TLS.
#[test]
#[ignore = "another test runs it in a process of its own"]
fn logged() {
    log::set_logger(&Sink::GATED).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    block_on(async {
        let (proxy, url) = proxied_from_parent();
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        let guard = client.mutex("a").lock().await.unwrap();
        eventually("events reach the logger", async || heard("granted") > 0).await;
        let open_gate = close_gate();
        proxy.cut();
        let other = url_from_parent() + "?ssl-mode=DISABLED";
        let mutex = Client::connect(&other).await.unwrap().mutex("a");
        let lost = tokio::spawn(async move { guard.lost().await });
        let next = mutex.try_lock_for(2 * SHORT_TTL).await.unwrap();
        assert!(next.is_none() || lost.is_finished());
        open_gate();
    });
}

/// Stands for an executor that runs or drops its task inside `wake`.
struct Rude {
    panics: bool,
    woken: Arc<AtomicUsize>,
}

impl Wake for Rude {
    fn wake(self: Arc<Self>) {
        self.woken.fetch_add(1, SeqCst);
        assert!(!self.panics, "the waker's own fault");
        loop {
            thread::park();
        }
    }
}

async fn g2_wakers_that_block_or_panic_delay_no_other_lock(store: Store) {
    assert_passes_alone("application::rudely_woken", &*Site::new(store).await).await;
}

#[test]
#[ignore = "another test runs it in a process of its own"]
fn rudely_woken() {
    block_on(async {
        let url = url_from_parent();
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        let (guard, doomed) = (client.mutex("a"), client.mutex("b"));
        let (guard, doomed) = (guard.lock().await.unwrap(), doomed.lock().await.unwrap());
        let woken = Arc::<AtomicUsize>::default();
        let mut waits: Vec<LocalBoxFuture<'_, ()>> = Vec::new();
        for panics in [true, false] {
            let woken = woken.clone();
            let waker = Waker::from(Arc::new(Rude { panics, woken }));
            let granted = request!(client.mutex("b").lock()).map(drop);
            for mut wait in [doomed.lost().map(drop).boxed_local(), granted.boxed_local()] {
                let poll = wait.poll_unpin(&mut Context::from_waker(&waker));
                assert!(poll.is_pending());
                waits.push(wait);
            }
        }
        let queued = async || {
            client
                .queue("b")
                .await
                .ok()
                .filter(|queue| queue.len() == 3)
        };
        for claim in eventually_some("both wait", queued).await.iter().rev() {
            client
                .break_lock("b")
                .token(claim.token)
                .now()
                .run()
                .await
                .unwrap();
        }
        eventually("all are woken", async || woken.load(SeqCst) == 4).await;
        is_renewed_and_told(&url, guard).await;
    });
}

async fn g2_a_password_file_that_blocks_does_not_keep_a_holder_from_reconnecting(store: Store) {
    let site = Site::new(store).await;
    let (folder, proxy) = (TempDir::new().unwrap(), site.proxy());
    let file = folder.path().join("password");
    fs::write(&file, site.password()).unwrap();
    let url = site
        .url_via(&proxy)
        .replace(&format!(":{}", site.password()), "");
    let url = format!("{url}&password-file={}", file.display());
    let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
    let guard = client.mutex("a").lock().await.unwrap();

    // Opening a pipe blocks until it has a writer.
    fs::remove_file(&file).unwrap();
    let made = std::process::Command::new("mkfifo").arg(&file).status();
    assert!(made.unwrap().success());
    proxy.cut();
    let newcomer = async {
        let words = ["password-file", "does not end"];
        assert_error(
            soon("it gives up", Client::connect(&url)).await,
            ErrorKind::Unavailable,
            &words,
        );
    };
    let direct = site.url();
    tokio::join!(is_renewed_and_told(&direct, guard), newcomer);
}

impl tracing::Subscriber for Sink {
    fn event(&self, event: &tracing::Event<'_>) {
        let mut line = String::new();
        event.record(
            &mut |_: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                line += &format!("{value:?} ");
            },
        );
        self.hear(line);
    }

    /// sqlx asks this in every query.
    fn current_span(&self) -> Current {
        self.0();
        Current::none()
    }

    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

impl metrics::Recorder for Sink {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        self.hear(key.name().into());
        Counter::noop()
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.hear(key.name().into());
        Histogram::noop()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}

impl log::Log for Sink {
    fn log(&self, record: &log::Record<'_>) {
        self.hear(record.args().to_string());
    }

    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn flush(&self) {}
}
