//! TLS with real certificates, as the `openssl` command makes them.

use std::fs;

use mylock_testkit::{Server, Store, Tls, User, both_vendors, on_stores};

use crate::scene::{Outcome, Scene};

both_vendors! {
    tls_is_verified_as_far_as_the_url_asks,
    a_server_without_tls_is_refused_if_the_url_asks_for_it,
}

on_stores! { [mysql84, mariadb]
    every_certificate_that_the_vendors_client_takes_will_do,
}

on_stores! { [mariadb]
    only_the_named_authorities_are_trusted,
    files_are_read_as_people_save_them_or_the_fault_is_named,
}

/// A server that offers `server.pem`, and an account on it.
struct Site {
    files: Scene,
    server: Server,
    scene: Scene,
    user: User,
}

impl Site {
    async fn start(store: Store, commands: &str) -> Self {
        let files = Scene::new(Store::Sqlite).await;
        files.ok(commands).await;
        let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|it| files.path(it));
        let tls = Tls::Certificates { ca, cert, key };
        let server = Server::builder(store).tls(tls).start().await;
        let scene = Scene::on(server.database().await).await;
        let user = scene.db.create_user("ALL").await;
        let site = Self {
            files,
            server,
            scene,
            user,
        };
        site.require("SSL").await;
        site
    }

    async fn require(&self, what: &str) {
        let alter = format!("ALTER USER {} REQUIRE {what}", self.user.name);
        self.scene.db.execute(&alter).await;
    }

    async fn run(&self, host: &str, options: &str) -> Outcome {
        self.run_with("", host, options).await
    }

    /// With `-w`, an outage would outlast the test's patience.
    async fn run_with(&self, variables: &str, host: &str, options: &str) -> Outcome {
        let url = self.user.url.replace("127.0.0.1", host);
        let line = format!("{variables} mylock run --url '{url}?{options}' -w 1h job -- echo ran");
        self.files.sh(&line).await.hides(&self.user.password)
    }
}

async fn tls_is_verified_as_far_as_the_url_asks(store: Store) {
    let site = Site::start(store, "make-certificates").await;
    let (host, wrong_host) = ("127.0.0.1", "localhost");
    site.run(host, "ssl-mode=DISABLED").await.exits(77);
    site.run(host, "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem")
        .await
        .exits(0)
        .prints("ran\n");
    site.run(wrong_host, "ssl-mode=VERIFY_CA&ssl-ca=ca.pem")
        .await
        .exits(0);
    for (host, options) in [
        (wrong_host, "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem"),
        (host, "ssl-mode=VERIFY_IDENTITY"),
        (host, "ssl-mode=VERIFY_CA&ssl-ca=other-ca.pem"),
        (host, "ssl-ca=other-ca.pem"),
    ] {
        site.run(host, options)
            .await
            .exits(77)
            .says("is not trusted")
            .prints("");
    }

    let socket = format!("socket={}", site.server.socket().display());
    site.run(wrong_host, &socket)
        .await
        .exits(77)
        .says("use TCP");
    site.require("NONE").await;
    site.run(wrong_host, &format!("{socket}&ssl-mode=REQUIRED"))
        .await
        .exits(0);
    site.run(wrong_host, &format!("{socket}&ssl-ca=ca.pem"))
        .await
        .exits(64)
        .says("no TLS on a socket");

    // Without `-w`, so that no retry hides a hang-up that was taken for an outage.
    let url = format!(
        "{}?ssl-cert=other-ca.pem&ssl-key=other-ca.key",
        site.user.url
    );
    for _ in 0..10 {
        let refused = site.files.sh(&format!("mylock list --url '{url}'")).await;
        refused.exits(77).says("certificate");
    }

    site.require("SUBJECT '/CN=client'").await;
    site.run(host, "ssl-ca=ca.pem").await.exits(77);
    site.run(host, "ssl-ca=ca.pem&ssl-cert=client.pem&ssl-key=client.key")
        .await
        .exits(0);
}

async fn a_server_without_tls_is_refused_if_the_url_asks_for_it(store: Store) {
    let server = Server::builder(store).tls(Tls::Off).start().await;
    let scene = Scene::on(server.database().await).await;
    let run = r#"mylock run --url "$MYLOCK_URL?ssl-mode=REQUIRED" -w 1h job -- echo ran"#;
    scene
        .sh(run)
        .await
        .exits(78)
        .says("offers no TLS")
        .prints("");
}

async fn only_the_named_authorities_are_trusted(store: Store) {
    let folders = "make-certificates && for name in ca other-ca; do mkdir $name; cp $name.pem $name; openssl rehash $name; done && cp ca.pem other-ca";
    let site = Site::start(store, folders).await;
    // The server's CA is one that the system trusts, as a public one would be.
    let run = async |options| {
        site.run_with("SSL_CERT_FILE=ca.pem SSL_CERT_DIR=ca", "127.0.0.1", options)
            .await
    };
    run("ssl-mode=VERIFY_IDENTITY").await.exits(0);
    for options in [
        "ssl-ca=other-ca.pem",
        "ssl-ca=other-ca.pem&ssl-mode=VERIFY_IDENTITY",
        "ssl-capath=other-ca",
    ] {
        run(options).await.exits(77).says("is not trusted");
    }
    site.run("127.0.0.1", "ssl-capath=ca").await.exits(0);
    site.run("127.0.0.1", "ssl-capath=.")
        .await
        .exits(64)
        .says("openssl rehash");
}

async fn every_certificate_that_the_vendors_client_takes_will_do(store: Store) {
    let site = Site::start(store, "make-certificates && make-odd-certificates").await;
    let User { name, password, .. } = &site.user;
    let (client, port) = (store.client_program(), site.server.port());
    let client = format!(
        "{} --no-defaults --protocol=tcp -hlocalhost -P{port} -u{name} -p{password} -e 'DO 0'",
        client.display()
    );
    let certificates = [
        ("version1", "ca", true),
        ("p521", "ca", true),
        ("chained", "ca", true),
        ("self-signed", "self-signed", true),
        ("expired", "ca", false),
    ];
    // MySQL loads only a certificate that its own CA has signed.
    let (certificates, reload, verify) = match store.is_mysql() {
        true => (
            &certificates[..2],
            "ALTER INSTANCE RELOAD TLS",
            "--ssl-mode=VERIFY_IDENTITY",
        ),
        false => (&certificates[..], "FLUSH SSL", "--ssl-verify-server-cert"),
    };
    for &(certificate, ca, is_valid) in certificates {
        println!("{certificate}");
        for extension in ["pem", "key"] {
            let [from, to] =
                [certificate, "server"].map(|it| site.files.path(&format!("{it}.{extension}")));
            fs::copy(from, to).unwrap();
        }
        site.scene.db.execute(reload).await;
        let theirs = format!("{client} {verify} --ssl-ca={ca}.pem");
        site.files
            .sh(&theirs)
            .await
            .exits(if is_valid { 0 } else { 1 });
        site.run("localhost", "").await.exits(0);
        for mode in ["VERIFY_CA", "VERIFY_IDENTITY"] {
            let ours = format!("ssl-mode={mode}&ssl-ca={ca}.pem");
            site.run("localhost", &ours)
                .await
                .exits(if is_valid { 0 } else { 77 });
        }
    }
}

async fn files_are_read_as_people_save_them_or_the_fault_is_named(store: Store) {
    let site = Site::start(store, "make-certificates && make-odd-certificates").await;
    site.require("X509").await;
    site.files
        .ok(
            r"{ printf '\357\273\277'; cat ca.pem other-ca.pem; } | sed 's/$/\r/' >windows.pem
            { echo '# ours'; openssl x509 -text -in other-ca.pem; cat ca.key ca.pem; } >bundle.pem
            cat client.key client.pem >both.pem
            head -n 5 ca.pem >cut.pem",
        )
        .await;
    for options in [
        "ssl-ca=windows.pem&ssl-cert=version1.pem&ssl-key=traditional.key",
        "ssl-ca=bundle.pem&ssl-cert=both.pem&ssl-key=both.pem",
        "ssl-cert=chained.pem&ssl-key=chained.key",
    ] {
        site.run("127.0.0.1", options).await.exits(0);
    }
    for (options, cause) in [
        ("ssl-ca=ca.key", "ssl-ca holds no certificate"),
        ("ssl-ca=cut.pem", "ssl-ca holds no certificate"),
        ("ssl-ca=/dev/null", "ssl-ca holds no certificate"),
        (
            "ssl-cert=client.key&ssl-key=client.key",
            "ssl-cert holds no certificate",
        ),
        (
            "ssl-cert=client.pem&ssl-key=client.pem",
            "holds no private key",
        ),
        ("ssl-cert=client.pem&ssl-key=encrypted.key", "encrypted"),
        (
            "ssl-cert=client.pem&ssl-key=server.key",
            "is not the key of",
        ),
    ] {
        site.run("127.0.0.1", options).await.exits(64).says(cause);
    }
}
