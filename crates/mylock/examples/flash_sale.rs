//! Sells 100 items to 100 concurrent requests, and ends at exactly zero.
//!
//! After `mylock init`, with `MYLOCK_URL` set: `cargo run --example flash_sale`

use std::error::Error;

use mylock::Client;
use sqlx::MySqlPool;
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Runs the sale.
#[tokio::main]
pub async fn main() -> Result<()> {
    let url = std::env::var("MYLOCK_URL")?;
    let client = Client::connect(&url).await?;
    let pool = MySqlPool::connect(&url).await?;
    let setup = "CREATE TABLE IF NOT EXISTS example_stock (id INT PRIMARY KEY, items INT NOT NULL);
        REPLACE INTO example_stock VALUES (1, 100)";
    sqlx::raw_sql(setup).execute(&pool).await?;

    let requests: JoinSet<_> = (0..100)
        .map(|_| buy(client.clone(), pool.clone()))
        .collect();
    let mut sold = 0;
    for bought in requests.join_all().await {
        sold += u32::from(bought?);
    }
    let left: i32 = sqlx::query_scalar(ITEMS_LEFT).fetch_one(&pool).await?;
    println!("sold {sold}, {left} left");
    Ok(())
}

const ITEMS_LEFT: &str = "SELECT items FROM example_stock WHERE id = 1";

/// Reads, decides and writes. Without the lock, two requests would sell the same item.
async fn buy(client: Client, pool: MySqlPool) -> Result<bool> {
    let mut tx = client.mutex("stock/1").begin(&pool).await?;
    let left: i32 = sqlx::query_scalar(ITEMS_LEFT).fetch_one(&mut *tx).await?;
    if left == 0 {
        return Ok(false);
    }
    let update = sqlx::query("UPDATE example_stock SET items = ? WHERE id = 1");
    update.bind(left - 1).execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(true)
}
