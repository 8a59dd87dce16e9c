//! A stderr that nobody reads holds up neither the lock nor the command.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use mylock_testkit::{PATIENCE, Store, on_stores, within};

use crate::scene::Scene;

on_stores!([mariadb, sqlite] a_holder_whose_log_is_blocked_keeps_its_lock_and_loses_no_line);

async fn a_holder_whose_log_is_blocked_keeps_its_lock_and_loses_no_line(store: Store) {
    let scene = Scene::new(store).await;
    let (reader, mut full) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[b'\n'; 512]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let mut holder = scene
        .command("mylock")
        .args("-vv run --ttl 3 job -- hold a".split(' '))
        .stderr(OwnedFd::from(full))
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    scene.reached("a").await;
    scene.sh("mylock run -w 3 job -- true").await.exits(75);
    scene.pass("a");
    scene.until_claims(0).await;

    let log = std::thread::spawn(move || io::read_to_string(reader));
    let status = within(PATIENCE, "it ends", holder.wait()).await.unwrap();
    let log = log.join().unwrap().unwrap();
    assert!(status.success(), "{}", log.trim());
    for words in ["granted", "started the command", "released"] {
        assert!(log.contains(words), "no {words:?} in: {}", log.trim());
    }
}
