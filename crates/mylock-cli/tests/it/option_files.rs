//! One option file, given to `mylock` and to both vendors' clients. The server says who came, and how.

use std::fs;

use mylock_testkit::{Port, Server, Store, Tls, both_vendors};

use self::Outcome::{CertificateRefused, Failed, In};
use self::Via::{Plain, Socket, Tls as Encrypted};
use crate::scene::Scene;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Via {
    Plain,
    Tls,
    Socket,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    /// The user, the database and the transport.
    In(&'static str, &'static str, Via),
    CertificateRefused,
    Failed,
}

const ANN: Outcome = In("ann", "one", Encrypted);
const BOB: Outcome = In("bob", "one", Encrypted);
const ANN_PLAIN: Outcome = In("ann", "one", Plain);
const ANN_SOCKET: Outcome = In("ann", "one", Socket);

/// What follows a `[client]` group with ann's login, and what `mariadb`, `mysql` and `mylock` do.
/// `TCP` stands for the server's host and port. Its certificate is for 127.0.0.1, from `ca.pem`.
#[rustfmt::skip]
const CASES: &[(&str, [Outcome; 3])] = &[
    // Groups
    ("TCP; database=one", [ANN; 3]),
    ("TCP; [mysql]; user=bob; password=bobs; database=two; safe-updates", [In("bob", "two", Encrypted); 3]),
    ("[mysql]; user=bob; database=one; [client]; user=ann; TCP", [ANN; 3]),
    ("TCP; database=one; [mariadb]; user=bob; [mysqldump]; user=bob", [ANN; 3]),
    ("TCP; database=one; [client-server]; user=bob; password=bobs", [BOB, ANN, BOB]),
    ("TCP; database=one; [client-mariadb]; user=bob; password=bobs", [BOB, ANN, BOB]),
    ("TCP; database=one; [mariadb-client]; user=bob; password=bobs", [BOB, ANN, BOB]),
    ("TCP; [mylock]; database=two; [mysql]; database=one", [ANN, ANN, In("ann", "two", Encrypted)]),
    // Sockets
    ("[mysql]; database=one", [ANN_SOCKET; 3]),
    ("host=localhost; port=PORT; socket=SOCKET; database=one", [ANN_SOCKET; 3]),
    ("port=PORT; protocol=tcp; socket=SOCKET; database=one", [ANN; 3]),
    ("TCP; database=one; [client-server]; socket=SOCKET", [ANN; 3]),
    ("port=UNUSED; database=one; [client-server]; socket=SOCKET", [ANN_SOCKET; 3]),
    ("!include debian/my.cnf; [mysql]; database=one", [ANN_SOCKET; 3]),
    ("!include debian/my.cnf; !include missing.cnf; [mysql]; database=one", [ANN_SOCKET; 3]),
    // TLS
    ("TCP; database=one; loose-skip-ssl; loose-ssl-mode=DISABLED", [ANN_PLAIN; 3]),
    ("TCP; database=one; [client-mariadb]; skip-ssl", [ANN_PLAIN, ANN, ANN]),
    ("TCP; database=one; loose-ssl-mode=DISABLED", [ANN, ANN_PLAIN, ANN]),
    ("TCP; database=one; tls-version=TLSv1.2,TLSv1.3; ssl-ca=ca.pem", [ANN; 3]),
    ("TCP; database=one; [mysql]; ssl-ca=other-ca.pem", [CertificateRefused; 3]),
    ("TCP; database=one; [client-mariadb]; ssl-ca=ca.pem; ssl-verify-server-cert", [ANN; 3]),
    ("TCP; database=one; [client-mariadb]; ssl-verify-server-cert", [CertificateRefused, ANN, CertificateRefused]),
    ("TCP; database=one; [client-server]; ssl-verify-server-cert; skip-ssl", [CertificateRefused, ANN, CertificateRefused]),
    ("TCP; database=one; [client-mariadb]; skip-ssl; ssl-ca=other-ca.pem", [CertificateRefused, ANN, CertificateRefused]),
    ("port=PORT; protocol=tcp; database=one; ssl-ca=ca.pem; [mariadb-client]; ssl-verify-server-cert", [CertificateRefused, ANN, CertificateRefused]),
    ("port=PORT; protocol=tcp; database=one; ssl-ca=ca.pem; loose-ssl-mode=VERIFY_IDENTITY", [ANN, CertificateRefused, CertificateRefused]),
    ("socket=SOCKET; database=one; [mysql]; ssl-ca=other-ca.pem", [CertificateRefused; 3]),
    ("TCP; database=one; ssl-capath=trusted", [ANN; 3]),
    ("TCP; database=one; ssl-capath=untrusted", [CertificateRefused; 3]),
];

/// Files in the manner of Debian's, and folders of CA certificates.
const LAY_OUT: &str = r#"
    make-certificates
    mkdir -p debian/conf.d trusted untrusted
    cp ca.pem trusted; cp other-ca.pem untrusted; openssl rehash trusted untrusted
    printf '[client-server]\n# port = 3306\nsocket = %s\n\n!includedir debian/conf.d/\n' "$PWD/socket" >debian/my.cnf
    printf '[mysql]\n[mysqldump]\nquick\nmax_allowed_packet\t= 16M\n' >debian/conf.d/clients.cnf
    printf '[mysqld]\nuser = mysql\nbind-address = 127.0.0.1\n[mariadb-10.11]\n' >debian/conf.d/50-server.cnf
"#;

const ACCOUNTS: &str = "
    CREATE USER ann IDENTIFIED BY 'anns'; CREATE USER bob IDENTIFIED BY 'bobs';
    GRANT ALL ON *.* TO ann, bob;
    CREATE DATABASE one; CREATE DATABASE two;
    SET GLOBAL log_output = 'TABLE'";

both_vendors! {
    mylock_does_what_the_stricter_of_the_vendors_clients_does,
}

async fn mylock_does_what_the_stricter_of_the_vendors_clients_does(store: Store) {
    let scene = Scene::new(Store::Sqlite).await;
    scene.ok(&format!("set -e; {LAY_OUT}")).await;
    let tls = Tls::Certificates {
        ca: scene.path("ca.pem"),
        cert: scene.path("server.pem"),
        key: scene.path("server.key"),
    };
    let server = Server::builder(store).tls(tls).start().await;
    std::os::unix::fs::symlink(server.socket(), scene.path("socket")).unwrap();
    server.execute(ACCOUNTS).await;
    for database in ["one", "two"] {
        let url = server.using(database).url();
        scene.ok(&format!("mylock init --url {url}")).await;
    }
    server.execute("SET GLOBAL general_log = ON").await;

    let unused = Port::reserve();
    let programs = [
        (Store::MariaDb.client_program(), "-e 'DO 0'"),
        (Store::Mysql9.client_program(), "-e 'DO 0'"),
        ("mylock".into(), "run job -- true"),
    ];
    let mut surprises = Vec::new();
    for (lines, outcomes) in CASES {
        let text = format!("[client]; user=ann; password=anns; {lines}; ")
            .replace("TCP", "host=127.0.0.1; port=PORT")
            .replace("PORT", &server.port().to_string())
            .replace("UNUSED", &unused.number().to_string())
            .replace("SOCKET", "socket")
            .replace("; ", "\n");
        fs::write(scene.path("my.cnf"), text).unwrap();
        for ((program, arguments), expected) in programs.iter().zip(outcomes) {
            let program = program.display();
            // The default socket too is this server's.
            let script =
                format!("MYSQL_UNIX_PORT=socket {program} --defaults-file=my.cnf {arguments}");
            let (outcome, stderr) = observe(&scene, &server, &script).await;
            if outcome != *expected {
                surprises.push(format!("{lines}: {program}: {outcome:?} {stderr}"));
            }
        }
    }
    assert!(surprises.is_empty(), "{surprises:#?}");
}

async fn observe(scene: &Scene, server: &Server, script: &str) -> (Outcome, String) {
    server.execute("TRUNCATE mysql.general_log").await;
    let ended = scene.sh(script).await;
    let logins = server
        .rows(
            "SELECT DISTINCT argument FROM mysql.general_log
             WHERE command_type = 'Connect' AND argument REGEXP '^(ann|bob)@'",
        )
        .await;
    let outcome = match &logins[..] {
        [] if ended.stderr.contains("certificate") => CertificateRefused,
        // As in "ann@127.0.0.1 on one using SSL/TLS".
        [login] if ended.code == 0 => {
            let has = |word: &&str| login[0].split(['@', ' ']).any(|part| part == *word);
            let among = |words: [&'static str; 2]| words.into_iter().find(has).unwrap_or("");
            let via = match (has(&"localhost"), has(&"SSL/TLS")) {
                (true, _) => Socket,
                (false, true) => Encrypted,
                (false, false) => Plain,
            };
            In(among(["ann", "bob"]), among(["one", "two"]), via)
        }
        _ => Failed,
    };
    (outcome, ended.stderr)
}
