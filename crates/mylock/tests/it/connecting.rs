//! URLs and their options.

use std::fs;
use std::path::Path;

use mylock::{Client, ErrorKind};
use mylock_testkit::{Direction, Port, Server, Store, Tls, all_servers, both_vendors};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::support::{LONG_TTL, SHORT_TTL, Site, assert_error, soon, with_ttl};

all_servers!(
    a_new_account_works_at_its_first_login_however_it_connects,
    a_password_with_any_character_works_when_it_is_percent_encoded,
    a_password_file_is_read_again_at_each_reconnect,
    both_schemes_work_and_a_dead_host_is_passed_over,
    listing_on_a_silent_server_is_unavailable,
);
both_vendors!(certificates_are_verified_as_the_url_asks);

async fn assert_locks(url: &str) {
    let client = Client::connect(url).await;
    let client = client.unwrap_or_else(|error| panic!("{url}: {error}"));
    let guard = client.mutex("a").try_lock().await.unwrap().unwrap();
    guard.release().await.unwrap();
}

async fn a_new_account_works_at_its_first_login_however_it_connects(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    let (socket, closed) = (server.socket(), Port::reserve());
    let (socket, port) = (socket.display(), server.port());
    let ways = [
        (format!("127.0.0.1:{port}"), String::new()),
        (format!("127.0.0.1:{port}"), "?ssl-mode=DISABLED".to_owned()),
        (String::new(), format!("?socket={socket}")),
        (
            format!("localhost:{}", closed.number()),
            format!("?socket={socket}"),
        ),
        (String::new(), format!("?socket={socket}&ssl-mode=DISABLED")),
    ];
    for (host, options) in ways {
        let user = site.create_user("ALL").await;
        let (name, password, database) = (user.name, user.password, site.name());
        assert_locks(&format!(
            "mysql://{name}:{password}@{host}/{database}{options}"
        ))
        .await;
    }
}

async fn a_password_with_any_character_works_when_it_is_percent_encoded(store: Store) {
    let site = Site::new(store).await;
    let user = site.create_user("ALL").await;
    site.execute(&format!(
        "ALTER USER {} IDENTIFIED BY 's3cr3t#@/%?:+ é'",
        user.name
    ))
    .await;
    let url = user
        .url
        .replace(&user.password, "s3cr3t%23%40%2F%25%3F%3A+%20%C3%A9");
    assert_locks(&url).await;

    let client = Client::connect(&url).await.unwrap();
    let guard = client.mutex("a").lock().await.unwrap();
    let shown = format!(
        "{client:?} {:?} {guard:?} {:?}",
        client.mutex("a"),
        client.owner()
    );
    assert!(!shown.contains("s3cr3t"), "{shown}");
}

async fn a_password_file_is_read_again_at_each_reconnect(store: Store) {
    let site = Site::new(store).await;
    let (user, proxy) = (site.create_user("ALL").await, site.proxy());
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("password");
    let (name, port, database) = (&user.name, proxy.port(), site.name());
    let url = format!(
        "mysql://{name}@127.0.0.1:{port}/{database}?password-file={}",
        file.display()
    );
    let missing = Client::connect(&url).await;
    assert_error(missing, ErrorKind::InvalidInput, &[file.to_str().unwrap()]);

    fs::write(&file, format!("{}\n", user.password)).unwrap();
    let client = with_ttl(LONG_TTL).connect(&url).await.unwrap();
    let guard = client.mutex("a").lock().await.unwrap();
    site.execute(&format!("ALTER USER {name} IDENTIFIED BY 'rotated'"))
        .await;
    proxy.cut();
    // Between the two halves of a rotation the client is locked out, and keeps what it holds.
    assert!(client.mutex("b").try_lock().await.is_err());
    fs::write(&file, "rotated\r\n").unwrap();
    soon("the release is sent", guard.release()).await.unwrap();
}

async fn both_schemes_work_and_a_dead_host_is_passed_over(store: Store) {
    let site = Site::new(store).await;
    assert_locks(&site.url().replace("mysql://", "mariadb://")).await;
    let dead = Port::reserve();
    assert_locks(&site.url_at(&[dead.number(), site.port()])).await;
}

async fn listing_on_a_silent_server_is_unavailable(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    proxy.blackhole(Direction::Both);
    let listed = soon("it gives up", client.list("")).await;
    assert_error(listed, ErrorKind::Unavailable, &[]);
}

/// Writes `ca.pem`, and a certificate and a key for `server` (as localhost) and `client`.
fn issue_certificates(folder: &Path, authority: &str) {
    let params = |name: &str| {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut ca = params(authority);
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    fs::write(folder.join("ca.pem"), ca.pem()).unwrap();
    for (file, name) in [("server", "localhost"), ("client", "client")] {
        let key = KeyPair::generate().unwrap();
        let certificate = params(name).signed_by(&key, &ca).unwrap();
        fs::write(folder.join(format!("{file}.pem")), certificate.pem()).unwrap();
        fs::write(folder.join(format!("{file}.key")), key.serialize_pem()).unwrap();
    }
}

async fn certificates_are_verified_as_the_url_asks(store: Store) {
    let (ours, theirs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    issue_certificates(ours.path(), "ours");
    issue_certificates(theirs.path(), "theirs");
    let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|file| ours.path().join(file));
    let server = Server::builder(store)
        .tls(Tls::Certificates { ca, cert, key })
        .start()
        .await;
    let site = Site::install(server.database().await).await;
    let (ours, theirs) = (ours.path().display(), theirs.path().display());
    let user = site.create_user("ALL").await;
    let (by_address, by_name) = (&user.url, user.url.replace("127.0.0.1", "localhost"));
    let assert_refused = async |url: String, kind, word| {
        println!("{url}");
        assert_error(Client::connect(&url).await, kind, &[word]);
    };

    site.execute(&format!("ALTER USER {} REQUIRE SSL", user.name))
        .await;
    assert_locks(by_address).await;
    assert_locks(&format!("{by_address}?ssl-mode=REQUIRED")).await;
    assert_locks(&format!(
        "{by_address}?ssl-mode=VERIFY_CA&ssl-ca={ours}/ca.pem"
    ))
    .await;
    assert_locks(&format!(
        "{by_name}?ssl-mode=VERIFY_IDENTITY&ssl-ca={ours}/ca.pem"
    ))
    .await;
    assert_refused(
        format!("{by_address}?ssl-mode=DISABLED"),
        ErrorKind::AccessDenied,
        "",
    )
    .await;
    for unverifiable in [
        format!("{by_address}?ssl-mode=VERIFY_IDENTITY&ssl-ca={ours}/ca.pem"),
        format!("{by_name}?ssl-mode=VERIFY_CA&ssl-ca={theirs}/ca.pem"),
        format!("{by_name}?ssl-ca={theirs}/ca.pem"),
    ] {
        assert_refused(unverifiable, ErrorKind::AccessDenied, "certificate").await;
    }

    site.execute(&format!("ALTER USER {} REQUIRE X509", user.name))
        .await;
    assert_locks(&format!(
        "{by_address}?ssl-cert={ours}/client.pem&ssl-key={ours}/client.key"
    ))
    .await;
    assert_refused(by_address.clone(), ErrorKind::AccessDenied, "").await;

    let without_tls = if store.is_mysql() {
        "--tls-version="
    } else {
        "--skip-ssl"
    };
    server.restart_with(&[without_tls]).await;
    assert_locks(&site.url()).await;
    assert_refused(
        site.url() + "?ssl-mode=REQUIRED",
        ErrorKind::Unsupported,
        "TLS",
    )
    .await;
}
