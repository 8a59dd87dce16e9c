//! A long job that holds one lock, and fences each of its transactions.
//!
//! After `mylock init`, with `MYLOCK_URL` set: `cargo run --example fenced_job`

use sqlx::MySqlPool;

/// Runs the job, unless another process is at it.
#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("MYLOCK_URL")?;
    let client = mylock::Client::connect(&url).await?;
    let pool = MySqlPool::connect(&url).await?;
    let setup = "CREATE TABLE IF NOT EXISTS example_report (page INT PRIMARY KEY, token BIGINT)";
    sqlx::query(setup).execute(&pool).await?;

    let Some(guard) = client.mutex("report").try_lock().await? else {
        println!("busy");
        return Ok(());
    };
    for page in 1..=3 {
        // If this process has stalled and lost the lock, it stops here.
        let mut tx = guard.fence(pool.begin().await?).await?;
        let write = sqlx::query("REPLACE INTO example_report VALUES (?, ?)");
        write
            .bind(page)
            .bind(guard.token())
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
    }
    guard.release().await?;
    println!("wrote 3 pages");
    Ok(())
}
