//! A client in a process of its own, to be killed: this test binary, run again.

use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, io};

use mylock::{Client, Guard, Owner};
use mylock_testkit::{Database, block_on};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};

use super::{soon, with_ttl};

/// Sets the child's answers apart from what the test harness prints.
const ANSWER: &str = "answer: ";

/// A command that runs one ignored test of this binary, alone in a new process.
pub fn alone(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([test, "--exact", "--ignored", "--nocapture"]);
    command.kill_on_drop(true);
    command
}

/// Runs an ignored test in a new process, on `db`, and asserts that it passes.
pub async fn assert_passes_alone(test: &str, db: &Database) -> String {
    let output = alone(test).env("CHILD_URL", db.url()).output();
    let output = soon(test, output).await.unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    printed
}

/// In a child, the URL that its parent gave it.
pub fn url_from_parent() -> String {
    env::var("CHILD_URL").expect("another test runs this one")
}

/// The parent's end. Dropping it kills the process.
pub struct Child {
    process: tokio::process::Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub async fn start(url: &str, ttl: Duration) -> Self {
        Self::start_with(url, ttl, &[]).await
    }

    pub async fn start_with(url: &str, ttl: Duration, variables: &[(&str, &str)]) -> Self {
        let mut process = alone("support::child::obey")
            .env("CHILD_URL", url)
            .env("CHILD_TTL_MS", ttl.as_millis().to_string())
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut child = Self { process, answers };
        assert_eq!(child.answer().await, "ready");
        child
    }

    /// Sends an order; [`Puppet::obey`] lists them.
    pub async fn send(&mut self, order: &str) {
        let input = self.process.stdin.as_mut().unwrap();
        let line = format!("{order}\n");
        input.write_all(line.as_bytes()).await.unwrap();
    }

    pub async fn answer(&mut self) -> String {
        loop {
            let line = soon("the child answers", self.answers.next_line()).await;
            let line = line.unwrap().expect("the child is running");
            if let Some((_, answer)) = line.split_once(ANSWER) {
                return answer.to_owned();
            }
        }
    }

    pub async fn ask(&mut self, order: &str) -> String {
        self.send(order).await;
        self.answer().await
    }

    /// Sends an order that takes a lock, and returns the token.
    pub async fn take(&mut self, order: &str) -> u64 {
        let answer = self.ask(order).await;
        answer.parse().expect(&answer)
    }

    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }
}

/// The child's end.
struct Puppet {
    client: Client,
    owner: Owner,
    held: Vec<Guard>,
}

impl Puppet {
    async fn obey(&mut self, order: &[&str]) -> mylock::Result<String> {
        match *order {
            ["lock", name] => {
                let guard = self.client.mutex(name).lock().await?;
                Ok(self.keep(guard))
            }
            ["own", name] => {
                let guard = self.owner.mutex(name).lock().await?;
                Ok(self.keep(guard))
            }
            ["campaign", name, value] => {
                let guard = self.client.election(name).campaign(value).await?;
                Ok(self.keep(guard))
            }
            ["raise", millis] => {
                let hold = Duration::from_millis(millis.parse().unwrap());
                self.held.last().unwrap().raise_min_hold(hold).await?;
                Ok("ok".to_owned())
            }
            // Joins the queues, and stays there for good. A limit of 0 stands for a reader.
            ["join", limit, ref names @ ..] => {
                let limit = limit.parse().ok().filter(|&limit| limit > 0);
                let multi = limited(self.client.multi(names.iter().copied()), limit);
                tokio::spawn(async move { std::mem::forget(multi.lock().await) });
                Ok("ok".to_owned())
            }
            ["count", file, times] => {
                for _ in 0..times.parse().unwrap() {
                    let guard = self.client.mutex("count").lock().await?;
                    append_token(file, &guard).await;
                    guard.release().await?;
                }
                Ok("ok".to_owned())
            }
            ["check"] => {
                self.held.iter().try_for_each(Guard::check)?;
                Ok("ok".to_owned())
            }
            ["release"] => {
                for held in self.held.drain(..) {
                    held.release().await?;
                }
                Ok("ok".to_owned())
            }
            ["clock"] => {
                let now = std::time::UNIX_EPOCH.elapsed().unwrap();
                Ok(now.as_secs().to_string())
            }
            _ => panic!("{order:?} is no order"),
        }
    }

    fn keep(&mut self, held: Guard) -> String {
        let token = held.token();
        self.held.push(held);
        token.to_string()
    }
}

/// A request with this limit, where `None` is a reader's.
pub fn limited(multi: mylock::Multi, limit: Option<u32>) -> mylock::Multi {
    match limit {
        Some(limit) => multi.limit(limit),
        None => multi.shared(),
    }
}

/// Reads, pauses and writes, so that a second holder would lose a line.
async fn append_token(file: &str, guard: &Guard) {
    let before = fs::read_to_string(file).unwrap();
    tokio::time::sleep(Duration::from_millis(1)).await;
    fs::write(file, format!("{before}{}\n", guard.token())).unwrap();
}

#[test]
#[ignore = "the child process of other tests"]
fn obey() {
    block_on(async {
        let ttl = Duration::from_millis(env::var("CHILD_TTL_MS").unwrap().parse().unwrap());
        let client = with_ttl(ttl).connect(&url_from_parent()).await.unwrap();
        let mut puppet = Puppet {
            owner: client.owner(),
            client,
            held: Vec::new(),
        };
        println!("{ANSWER}ready");
        for order in io::stdin().lines() {
            let order = order.unwrap();
            match puppet.obey(&order.split(' ').collect::<Vec<_>>()).await {
                Ok(answer) => println!("{ANSWER}{answer}"),
                Err(error) => println!("{ANSWER}{:?}: {error}", error.kind()),
            }
        }
    });
}
