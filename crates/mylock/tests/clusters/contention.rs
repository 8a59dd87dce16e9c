//! Clients that fight for locks, and notice if two ever hold one.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::join_all;
use mylock::{Client, Guard};

use crate::deployment::lock;

/// Has each client take `name` `rounds` times, and run `work` under it with its own index.
///
/// Fails on an overlap (G1), a token that does not rise (G3), or any error.
pub async fn take_turns(
    clients: &[Client],
    name: &str,
    rounds: usize,
    work: impl AsyncFn(usize, &Guard),
) {
    let last_token = AtomicU64::new(0);
    join_all(clients.iter().enumerate().map(async |(index, client)| {
        for _ in 0..rounds {
            let guard = lock(client, name).await;
            assert!(last_token.swap(guard.token(), Ordering::SeqCst) < guard.token());
            work(index, &guard).await;
            assert_eq!(
                last_token.load(Ordering::SeqCst),
                guard.token(),
                "a second holder"
            );
            guard.release().await.unwrap();
        }
    }))
    .await;
}

/// Work that leaves a second holder the time to show.
pub async fn hold_briefly(_: usize, _: &Guard) {
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
}
