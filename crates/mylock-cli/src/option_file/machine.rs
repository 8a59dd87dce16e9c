//! What can be told of this machine's servers without connecting to one.

use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use nix::unistd::{User, geteuid};

/// Where the packages of Debian and of Red Hat put the socket of the server on port 3306.
const PACKAGED_SOCKETS: [&str; 3] = [
    "/run/mysqld/mysqld.sock",
    "/var/run/mysqld/mysqld.sock",
    "/var/lib/mysql/mysql.sock",
];
const VENDORS_SOCKET: &str = "/tmp/mysql.sock";

pub fn is_packaged(socket: &str) -> bool {
    PACKAGED_SOCKETS.contains(&socket)
}

pub fn socket_from_environment() -> Option<String> {
    env::var("MYSQL_UNIX_PORT")
        .ok()
        .filter(|path| !path.is_empty())
}

/// Each build of the clients has one of these compiled in.
pub fn default_socket() -> &'static str {
    let mut packaged = PACKAGED_SOCKETS.into_iter();
    // Anyone can make a socket in /tmp, and would be sent the password.
    let is_trusted = |owner: u32| {
        let mysql = User::from_name("mysql").ok().flatten();
        [0, geteuid().as_raw()].contains(&owner)
            || mysql.is_some_and(|mysql| mysql.uid.as_raw() == owner)
    };
    match packaged.find(|path| socket_owner(path).is_some()) {
        Some(path) => path,
        None if socket_owner(VENDORS_SOCKET).is_some_and(is_trusted) => VENDORS_SOCKET,
        None => PACKAGED_SOCKETS[0],
    }
}

pub fn socket_owner(path: &str) -> Option<u32> {
    let metadata = fs::symlink_metadata(path).ok()?;
    metadata.file_type().is_socket().then(|| metadata.uid())
}

/// The users who listen on a TCP port, or `None` if that cannot be told.
pub fn listeners(port: u16) -> Option<Vec<u32>> {
    const LISTENING: &str = "0A";
    let port = format!(":{port:04X}");
    let tables = [
        Some(File::open("/proc/net/tcp").ok()?),
        File::open("/proc/net/tcp6").ok(),
    ];
    let mut users = Vec::new();
    for table in tables.into_iter().flatten() {
        for line in BufReader::new(table).lines() {
            let line = line.ok()?;
            if let [_, local, _, LISTENING, _, _, _, user, ..] =
                line.split_whitespace().collect::<Vec<_>>()[..]
                && local.ends_with(&port)
            {
                users.push(user.parse().ok()?);
            }
        }
    }
    Some(users)
}
