//! URLs as frameworks write them. The examples come from the manual.

use std::fs;

use mylock::{Client, with_url_option};
use mylock_testkit::{Server, Store, Tls, both_vendors, on_stores};
use tempfile::TempDir;

use crate::support::Site;

const MANUAL: &str = include_str!("../../../../docs/urls.md");

both_vendors!(
    each_form_reaches_the_same_locks,
    a_password_is_quoted_by_the_rules_of_its_form,
);
on_stores!([mysql9] each_spelling_of_a_tls_mode_is_obeyed);

fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

async fn assert_locks(url: &str, site: &Site) {
    let client = Client::connect(url).await;
    let client = client.unwrap_or_else(|error| panic!("{url}: {error}"));
    let guard = client.mutex("a").try_lock().await.unwrap().unwrap();
    assert_eq!(site.tokens("a").await, [guard.token()], "{url}");
    guard.release().await.unwrap();
}

async fn each_form_reaches_the_same_locks(store: Store) {
    let site = Site::new(store).await;
    let user = site.create_user("ALL").await;
    let examples: Vec<_> = code_spans(MANUAL)
        .filter(|span| span.contains("db:3306"))
        .collect();
    assert!(examples.len() > 10, "{examples:?}");
    for example in examples {
        let url = example
            .replace("db:3306", &format!("127.0.0.1:{}", site.port()))
            .replace("app", &user.name)
            .replace("secret", &user.password);
        assert_locks(&url.replace("shop", site.name()), &site).await;
        let moved = with_url_option(&url, "database", site.name()).unwrap();
        assert_locks(&moved, &site).await;
    }
}

async fn a_password_is_quoted_by_the_rules_of_its_form(store: Store) {
    let site = Site::new(store).await;
    let user = site.create_user("ALL").await.name;
    let (bare, encoded) = ("p@/?#%41+ é", "p%40%2F%3F%23%2541%2B%20%C3%A9");
    site.execute(&format!("ALTER USER {user} IDENTIFIED BY '{bare}'"))
        .await;
    let (host, database) = (format!("127.0.0.1:{}", site.port()), site.name());
    for url in [
        format!("{user}:{bare}@tcp({host})/{database}"),
        format!("jdbc:mariadb://{host}/{database}?user={user}&password={bare}"),
        format!("jdbc:mysql://{host}/{database}?user={user}&password=p@/?%23%2541%2B+é"),
        format!("\"mysql://{host}/{database}?user={user}&password={encoded}\"\r\n"),
    ] {
        assert_locks(&url, &site).await;
    }
}

async fn each_spelling_of_a_tls_mode_is_obeyed(store: Store) {
    let folder = TempDir::new().unwrap();
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(&cert, issued.cert.pem()).unwrap();
    fs::write(&key, issued.signing_key.serialize_pem()).unwrap();
    let (trusting, ca) = (format!("&ssl-ca={}", cert.display()), cert.clone());
    let (with_tls, without_tls) = tokio::join!(
        Server::builder(store)
            .tls(Tls::Certificates { ca, cert, key })
            .start(),
        Server::builder(store).tls(Tls::Off).start(),
    );
    let plain = Site::install(without_tls.database().await).await;
    let secure = Site::install(with_tls.database().await).await;
    let user = secure.create_user("ALL").await;
    secure
        .execute(&format!("ALTER USER {} REQUIRE SSL", user.name))
        .await;

    let by_name = user.url.replace("127.0.0.1", "localhost");
    let trials = [
        ("no TLS", plain.url(), ""),
        ("an unknown CA", by_name.clone(), ""),
        ("another name", user.url.clone(), trusting.as_str()),
        ("all is well", by_name, trusting.as_str()),
    ];
    for (mode, passes) in [
        ("DISABLED", [true, false, false, false]),
        ("PREFERRED", [true, true, true, true]),
        ("REQUIRED", [false, true, true, true]),
        ("VERIFY_CA", [false, false, true, true]),
        ("VERIFY_IDENTITY", [false, false, false, true]),
    ] {
        let start = format!("| `{mode}` |");
        let row = MANUAL.lines().find_map(|line| line.strip_prefix(&start));
        for spelling in code_spans(row.unwrap()) {
            for ((trial, url, ca), passes) in trials.iter().zip(passes) {
                let outcome = Client::connect(&format!("{url}?{spelling}{ca}")).await;
                assert_eq!(outcome.is_ok(), passes, "{spelling}, {trial}: {outcome:?}");
            }
        }
    }
}
