//! `mysql_clear_password`, which IAM, PAM and LDAP logins use. No tested server asks for it by
//! itself, so a mock in front of one does.

use std::fs;
use std::io;

use mylock_testkit::{Store, on_stores};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_native_tls::{TlsAcceptor, native_tls};

use crate::scene::Scene;

on_stores! { [mariadb] a_password_goes_in_clear_only_if_allowed_and_over_tls_or_a_socket }

/// In the second byte of the capabilities.
const CLIENT_SSL: u8 = 0x08;
const SSL_REQUEST_BYTES: usize = 32;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn read(from: &mut impl Stream) -> io::Result<(u8, Vec<u8>)> {
    let header = from.read_u32_le().await?;
    let mut payload = vec![0; header as usize & 0xff_ffff];
    from.read_exact(&mut payload).await?;
    Ok((header.to_le_bytes()[3], payload))
}

async fn write(to: &mut impl Stream, number: u8, payload: &[u8]) -> io::Result<()> {
    let header = payload.len() as u32 | u32::from(number) << 24;
    to.write_all(&[&header.to_le_bytes(), payload].concat())
        .await
}

#[derive(Clone)]
struct Mock {
    server_port: u16,
    tls: Option<TlsAcceptor>,
    passwords: UnboundedSender<Vec<u8>>,
}

impl Mock {
    /// Passes a login on to the real server, but asks for the password before it tells the outcome.
    async fn serve(self, mut client: Box<dyn Stream>) -> io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", self.server_port)).await?;
        let (_, mut greeting) = read(&mut server).await?;
        let capabilities = greeting.iter().position(|byte| *byte == 0).unwrap() + 14;
        if self.tls.is_some() {
            greeting[capabilities + 1] |= CLIENT_SSL;
        }
        write(&mut client, 0, &greeting).await?;
        let (mut number, mut login) = read(&mut client).await?;
        if login.len() == SSL_REQUEST_BYTES {
            client = Box::new(
                self.tls
                    .unwrap()
                    .accept(client)
                    .await
                    .map_err(io::Error::other)?,
            );
            (number, login) = read(&mut client).await?;
            login[1] &= !CLIENT_SSL;
        }
        write(&mut server, 1, &login).await?;
        let (_, outcome) = read(&mut server).await?;
        write(&mut client, number + 1, b"\xfemysql_clear_password\0").await?;
        let (number, password) = read(&mut client).await?;
        self.passwords.send(password).unwrap();
        write(&mut client, number + 1, &outcome).await?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    async fn on_tcp(self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(self.clone().serve(Box::new(client)));
            }
        });
        address.to_string()
    }

    fn on_socket(self, listener: UnixListener) {
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(self.clone().serve(Box::new(client)));
            }
        });
    }
}

async fn a_password_goes_in_clear_only_if_allowed_and_over_tls_or_a_socket(store: Store) {
    let scene = Scene::new(store).await;
    let user = scene.db.create_user("ALL").await;
    // As long as an IAM token.
    let token = user.password.repeat(80);
    let alter = format!("ALTER USER {} IDENTIFIED BY '{token}'", user.name);
    scene.db.execute(&alter).await;
    scene.ok("make-certificates").await;
    let [certificate, key] =
        ["server.pem", "server.key"].map(|it| fs::read(scene.path(it)).unwrap());
    let identity = native_tls::Identity::from_pkcs8(&certificate, &key).unwrap();
    let tls = Some(native_tls::TlsAcceptor::new(identity).unwrap().into());
    let (passwords, mut heard) = unbounded_channel();
    let mock = Mock {
        server_port: scene.db.port(),
        tls: None,
        passwords,
    };
    let with_tls = Mock {
        tls,
        ..mock.clone()
    }
    .on_tcp()
    .await;
    let without_tls = mock.clone().on_tcp().await;
    mock.on_socket(UnixListener::bind(scene.path("socket")).unwrap());

    let run = async |host: &str, options: &str, flag: &str| {
        let url = format!(
            "mysql://{}:{token}@{host}/{}?{options}",
            user.name,
            scene.db.name()
        );
        let line = format!("mylock run --url '{url}' {flag} -w 1h job -- echo ran");
        scene.sh(&line).await.hides(&user.password)
    };
    let (option, flag) = ("enable-cleartext-plugin=true", "--enable-cleartext-plugin");
    run(&with_tls, "", "")
        .await
        .exits(77)
        .says("enable-cleartext-plugin");
    run("", "socket=socket", "")
        .await
        .exits(77)
        .says("enable-cleartext-plugin");
    run(&without_tls, option, "")
        .await
        .exits(77)
        .says("only over TLS or a socket");
    run(&with_tls, "ssl-mode=DISABLED", flag)
        .await
        .exits(77)
        .says("only over TLS or a socket");
    assert!(heard.is_empty());

    for (host, options, flag) in [
        (&*with_tls, option, ""),
        (&with_tls, "ssl-ca=ca.pem", flag),
        ("", "socket=socket", flag),
    ] {
        run(host, options, flag).await.exits(0).prints("ran\n");
        assert_eq!(heard.try_recv().unwrap(), format!("{token}\0").as_bytes());
    }
}
