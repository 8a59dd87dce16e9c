//! The Rust client behind the adapter protocol.

mod answer;
mod client;
mod request;

use std::collections::HashMap;
use std::time::Duration;
use std::{io, process, thread};

use mylock::Result;
use sqlx::{MySql, MySqlPool, Transaction};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use answer::{answer, done, lost, say};
use client::{Client, Guard};
use request::Request;

const GREETING: &str = "mylock read write semaphore multi election reentrant tokenless min-hold \
                        handoff blocking fence fence-sql watch reasons trust sqlite";

/// A request about a lock that was asked for earlier.
enum Order {
    Cancel,
    Check,
    Watch,
    Release,
    FenceSql,
    /// With the URL, and the id of the commit once that comes.
    Fence(String, oneshot::Receiver<u64>),
}

#[derive(Default)]
struct Adapter {
    url: String,
    client: Option<Client>,
    /// Each lock has a task, which owns its guard.
    locks: HashMap<u64, UnboundedSender<(u64, Order)>>,
    commits: HashMap<u64, oneshot::Sender<u64>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    say(GREETING);
    let (sender, mut lines) = unbounded_channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(io::Result::ok) {
            sender.send(line).ok();
        }
        process::exit(0);
    });
    let mut adapter = Adapter::default();
    while let Some(line) = lines.recv().await {
        adapter.serve(&line).await;
    }
}

impl Adapter {
    async fn serve(&mut self, line: &str) {
        let words: Vec<_> = line.split(' ').collect();
        let id = number(words[0]);
        match words[1..] {
            ["connect", url, ttl, holder, ref mode @ ..] => {
                let ttl = Duration::from_millis(number(ttl));
                let client = Client::connect(url, ttl, holder, mode.first().copied()).await;
                self.url = url.to_owned();
                done(id, client.map(|client| self.client = Some(client)));
            }
            ["lock", ref arguments @ ..] => {
                let (sender, orders) = unbounded_channel();
                // Finished tasks are forgotten whenever the map would have to grow.
                if self.locks.len() == self.locks.capacity() {
                    self.locks.retain(|_, task| !task.is_closed());
                    self.locks.reserve(self.locks.len());
                }
                self.locks.insert(id, sender);
                tokio::spawn(lock(id, self.client(), Request::parse(arguments), orders));
            }
            ["cancel", lock] => self.order(id, lock, Order::Cancel),
            ["check", lock] => self.order(id, lock, Order::Check),
            ["watch", lock] => self.order(id, lock, Order::Watch),
            ["release", lock] => self.order(id, lock, Order::Release),
            ["fence-sql", lock] => self.order(id, lock, Order::FenceSql),
            ["fence", lock] => {
                let (sender, commit) = oneshot::channel();
                self.commits.insert(id, sender);
                self.order(id, lock, Order::Fence(self.url.clone(), commit));
            }
            ["commit", fence] => _ = self.commits.remove(&number(fence)).unwrap().send(id),
            ["close"] => {
                let client = self.client();
                tokio::spawn(async move { done(id, client.close().await) });
            }
            _ => panic!("{line:?} is no request"),
        }
    }

    fn client(&self) -> Client {
        self.client.clone().expect("connect comes first")
    }

    fn order(&self, id: u64, lock: &str, order: Order) {
        let task = self.locks.get(&number(lock));
        if task.is_none_or(|task| task.send((id, order)).is_err()) {
            // Only a cancel can come after a request has ended without a lock.
            answer(id, Ok("ok".to_owned()));
        }
    }
}

fn number(word: &str) -> u64 {
    word.parse().expect("a number")
}

async fn lock(
    id: u64,
    client: Client,
    request: Request,
    mut orders: UnboundedReceiver<(u64, Order)>,
) {
    let reads_tokens = request.kind != "tokenless";
    let outcome = tokio::select! {
        // The request starts even if its cancel is already there.
        biased;
        outcome = client.lock(request) => outcome,
        Some((cancel, _)) = orders.recv() => return done(cancel, Ok(())),
    };
    match outcome {
        Ok(Some(guard)) => {
            let tokens = if reads_tokens {
                guard.tokens()
            } else {
                Vec::new()
            };
            let tokens: Vec<_> = tokens.iter().map(u64::to_string).collect();
            answer(id, Ok(format!("held {}", tokens.join(" "))));
            return hold(guard, orders).await;
        }
        Ok(None) => answer(id, Ok("busy".to_owned())),
        Err(error) => answer(id, Err(error)),
    }
    if let Ok((cancel, _)) = orders.try_recv() {
        done(cancel, Ok(()));
    }
}

async fn hold(guard: Guard, mut orders: UnboundedReceiver<(u64, Order)>) {
    let mut watcher = None;
    loop {
        let (id, order) = tokio::select! {
            loss = guard.lost(), if watcher.is_some() => {
                lost(watcher.take().unwrap(), loss);
                continue;
            }
            Some(order) = orders.recv() => order,
            else => return,
        };
        match order {
            Order::Cancel => {
                drop(guard);
                return done(id, Ok(()));
            }
            Order::Release => return done(id, guard.release().await),
            Order::Check => {
                let left = guard.check();
                answer(id, left.map(|left| format!("ok {}", left.as_millis())));
            }
            Order::Watch => watcher = Some(id),
            Order::FenceSql => {
                let statement = guard.as_async().fence_sql().await;
                answer(id, statement.map(|statement| format!("ok {statement}")));
            }
            Order::Fence(url, commit) => match fence(&guard, &url).await {
                Ok(transaction) => {
                    done(id, Ok(()));
                    tokio::spawn(async {
                        let id = commit.await.expect("the commit comes");
                        transaction.commit().await.expect("the commit succeeds");
                        done(id, Ok(()));
                    });
                }
                Err(error) => done(id, Err(error)),
            },
        }
    }
}

async fn fence(guard: &Guard, url: &str) -> Result<Transaction<'static, MySql>> {
    let pool = MySqlPool::connect(url).await.expect("a connection");
    let transaction = pool.begin().await.expect("a transaction");
    guard.as_async().fence(transaction).await
}
