//! Real servers and a faulty network, for mylock's tests. A helper that fails panics.
//!
//! A test takes a [`Store`], and a macro runs it on each: [`all_stores!`], [`all_servers!`],
//! [`every_version!`], [`both_vendors!`] or [`on_stores!`]. The tests below are
//! `keeps_rows::mysql9`, `keeps_rows::mariadb` and so on.
//!
//! ```no_run
//! use mylock_testkit::{Database, Direction, Server, Store, all_servers, both_vendors, eventually};
//!
//! all_servers!(keeps_rows, survives_a_bad_network);
//! both_vendors!(survives_a_crash);
//!
//! async fn keeps_rows(store: Store) {
//!     // Empty, on a shared server, and deleted with `db`: keep that until the test ends.
//!     let db = Database::new(store).await;
//!     let for_the_client = db.url();
//!     db.execute("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)").await;
//!     eventually("the row is there", async || db.number("SELECT COUNT(*) FROM t").await == 1).await;
//! }
//!
//! async fn survives_a_bad_network(store: Store) {
//!     let db = Database::new(store).await;
//!     let proxy = db.proxy();
//!     let for_the_client = db.url_via(&proxy);
//!     let mut trap = proxy.lose_reply_to("CALL mylock_sync");
//!     // The client sends its call here.
//!     let request = trap.caught().await;
//!     db.execute(&request.sql).await; // a late copy, on another connection
//!     proxy.blackhole(Direction::Both);
//!     proxy.heal();
//! }
//!
//! async fn survives_a_crash(store: Store) {
//!     // Global settings and faults need a server of the test's own.
//!     let server = Server::builder(store).option("--wait-timeout=2").start().await;
//!     let db = server.database().await;
//!     server.kill();
//!     server.restart().await;
//! }
//! ```
//!
//! [`Cluster`] runs several servers as one, and [`HaProxy`] stands in front of them.
//!
//! `scripts/test` starts the shared servers and runs the tests. To use `cargo test` directly, keep
//! `scripts/test --serve` running and source the file that it names.

mod cluster;
mod database;
mod dump;
mod endpoint;
mod macros;
mod port;
mod process;
mod proxy;
mod runtime;
mod server;
mod store;
mod wait;

pub use cluster::{Balance, Cluster, ClusterBuilder, HaProxy, Topology};
pub use database::{Database, User};
pub use endpoint::Endpoint;
pub use port::Port;
pub use proxy::{Direction, Multiplexer, Pattern, Proxy, Request, Trap};
pub use runtime::block_on;
pub use server::{Server, ServerBuilder, Tls};
pub use store::{Store, cache_folder};
pub use wait::{PATIENCE, eventually, eventually_some, eventually_within, within};
