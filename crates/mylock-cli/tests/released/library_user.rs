//! Does for the upgrade tests what the released command cannot. `need_release` in `scripts/lib.sh`
//! builds it on the released library.
//!
//! - `lead NAME SCRIPT` runs SCRIPT as an election's leader, and `advise NAME SCRIPT` under an
//!   advisory lock.
//! - `load NAME WHO` takes turns on NAME until the file `stop` exists, and writes them to `NAME.log`.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::{env, process};

use mylock::{Client, ErrorKind};
use sqlx::MySqlPool;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let url = env::var("MYLOCK_URL")?;
    let client = Client::connect(&url).await?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["lead", name, script] => {
            let guard = client.election(name).campaign("released").await?;
            run(script, guard.token())?;
            guard.release().await?;
        }
        ["advise", name, script] => {
            let guard = client.advisory(name).lock().await?;
            run(script, 0)?;
            guard.release().await?;
        }
        ["load", name, who] => load(&client, &url, name, who).await?,
        _ => return Err(format!("unknown arguments: {arguments:?}").into()),
    }
    Ok(client.close().await?)
}

fn run(script: &str, token: u64) -> Result {
    let status = process::Command::new("sh")
        .args(["-c", script])
        .env("MYLOCK_TOKEN", token.to_string())
        .status()?;
    assert!(status.success(), "{script}: {status}");
    Ok(())
}

async fn load(client: &Client, url: &str, name: &str, who: &str) -> Result {
    let log = File::options().append(true).open(format!("{name}.log"))?;
    let note = |token: u64| (&log).write_all(format!("{who} {token}\n").as_bytes());
    let pool = if url.starts_with("sqlite:") {
        None
    } else {
        Some(MySqlPool::connect(url).await?)
    };
    let mutex = client.mutex(name);
    while !Path::new("stop").exists() {
        let guard = mutex.lock().await?;
        note(guard.token())?;
        if let Some(pool) = &pool {
            guard.fence(pool.begin().await?).await?.commit().await?;
        }
        note(guard.token())?;
        let former = client.detached_lock(name, guard.token());
        let released = guard.release().await;
        let Some(pool) = &pool else {
            match released {
                // SQLite's write lock is not fair. The lock was held to the end, and the client keeps trying.
                Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error.into()),
                _ => continue,
            }
        };
        released?;

        let refusal = former.fence(pool.begin().await?).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Lost, "{refusal}");
        let transaction = mutex.begin(pool).await?;
        note(transaction.token())?;
        note(transaction.token())?;
        transaction.commit().await?;
    }
    Ok(())
}
