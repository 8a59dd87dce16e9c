//! Each mistake gets its exit code and a next step. No command starts, and no password shows.

use mylock_testkit::{Database, Port, Store, all_servers, on_stores};

use crate::scene::Scene;

all_servers! {
    g8_a_wrong_database_has_its_own_exit_code,
}

async fn g8_a_wrong_database_has_its_own_exit_code(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let refuses = async |url: &str, code, hint: &str| {
        for script in [
            "run -n -E 0 job -- touch ran",
            "acquire -n --ttl 1h job",
            "list",
        ] {
            let outcome = scene.sh(&format!("mylock -v --url {url} {script}")).await;
            outcome
                .exits(code)
                .says(hint)
                .prints("")
                .hides(scene.db.password());
        }
    };
    let url = scene.db.url();
    refuses(&url, 78, "mylock init").await;
    scene.ok("mylock init").await;
    refuses(&url.replace('@', "x@"), 77, "password").await;
    let dead = Port::reserve();
    refuses(
        &scene.db.url_at(&[dead.number()]),
        69,
        &dead.number().to_string(),
    )
    .await;
    scene
        .sh("mylock run --ttl 61 job -- touch ran")
        .await
        .exits(64)
        .says("init --max-ttl")
        .says("pause");
    scene.assert_no_claims().await;
    scene.db.execute(SCHEMA_TOO_NEW).await;
    refuses(&url, 78, "upgrade").await;
    assert!(!scene.has("ran"));
}

const SCHEMA_TOO_NEW: &str = "UPDATE mylock_settings SET schema_version = 99";

on_stores! { [mariadb]
    wrong_usage_is_64_before_any_connection,
}

async fn wrong_usage_is_64_before_any_connection(store: Store) {
    let scene = Scene::without_schema(Database::new(store).await);
    let proxy = scene.db.proxy();
    for (arguments, hint) in [
        ("", "Usage"),
        ("run -- touch ran", "<NAME>"),
        ("run job touch ran", "--"),
        ("run job -c true -- touch ran", "-c"),
        ("run '' -- touch ran", "name"),
        ("run $(printf %0513d 0) -- touch ran", "512"),
        ("run $(printf '\\377') -- touch ran", "UTF-8"),
        ("run $(seq 1001) -- touch ran", "1000"),
        ("run --holder $(printf %0256d 0) job -- touch ran", "255"),
        ("run -w soon job -- touch ran", "30s"),
        ("run --wait=-1 job -- touch ran", "30s"),
        ("run --ttl 0.5 job -- touch ran", "give a longer"),
        ("run --max-hold 1e18 job -- touch ran", "ten years"),
        ("run --limit 0 job -- touch ran", "from 1"),
        ("run -s --limit 2 job -- touch ran", "--limit"),
        ("run -s -x job -- touch ran", "--exclusive"),
        ("run -n -w 1 job -- touch ran", "--wait"),
        ("run -E 256 job -- touch ran", "255"),
        (
            "--local run --url sqlite:other job -- touch ran",
            "only one",
        ),
        ("acquire job", "--no-expiry"),
        ("acquire --ttl 0 job", "zero"),
        ("acquire --ttl 1 --no-expiry job", "--no-expiry"),
        ("release job", "TOKEN"),
        ("release job 1 --holder me", "--holder"),
        ("check job nonsense", "TOKEN"),
        ("show ''", "name"),
        ("init --replace", "--compat"),
        ("init --restored --skip-pause", "--skip-pause"),
    ] {
        let script = format!(
            "MYLOCK_URL='{}' mylock {arguments}",
            scene.db.url_via(&proxy)
        );
        scene.sh(&script).await.exits(64).says(hint).prints("");
    }
    assert_eq!(proxy.connections_accepted(), 0);
    assert!(!scene.has("ran"));
}

on_stores! { [sqlite]
    a_url_that_is_malformed_or_misplaced_is_64_and_its_password_is_not_shown,
}

async fn a_url_that_is_malformed_or_misplaced_is_64_and_its_password_is_not_shown(store: Store) {
    let scene = Scene::new(store).await;
    let dead = Port::reserve();
    let address = format!("127.0.0.1:{}", dead.number());
    let url = format!("mysql://app:hunter2@{address}/db");
    scene.write("two-urls", &format!("{url}\n{url}\n"));
    scene.write("my.cnf", "[client]\npassword='hunter2\ndatabase=db\n");
    for (script, hint) in [
        (
            format!("mylock list --url postgres://app:hunter2@{address}/db"),
            "mysql://",
        ),
        (
            format!("mylock list --url '{url}?ssl_mood=REQUIRED'"),
            "ssl-mode",
        ),
        (
            format!("mylock list --url 'mysql://app:hunter2#a/b@{address}/db'"),
            "percent",
        ),
        (format!("mylock {url} list"), "subcommand"),
        (format!("mylock check job {url}"), "TOKEN"),
        (format!("mylock --local={url} list"), "--local"),
        (format!("mylock --defaults-file {url} list"), "cannot read"),
        (
            format!("MYLOCK_URL= MYLOCK_URL_FILE={url} mylock list"),
            "cannot read",
        ),
        (
            "MYLOCK_URL= MYLOCK_URL_FILE=two-urls mylock list".into(),
            "one URL",
        ),
        (
            "MYLOCK_URL= MYLOCK_URL_FILE=/dev/zero mylock list".into(),
            "too large",
        ),
        ("mylock --defaults-file my.cnf list".into(), "my.cnf:2"),
    ] {
        scene
            .sh(&script)
            .await
            .exits(64)
            .says(hint)
            .hides("hunter2");
    }
    for url in [
        format!("jdbc:mysql://{address}/db?user=app&password=hunter2"),
        format!("app:hunter2@tcp({address})/db"),
        format!("app:hunter2://@tcp({address})/db"),
        "app:hunter2@/db".into(),
    ] {
        for (script, code) in [
            ("mylock $url list", 64),
            ("mylock check job $url", 64),
            ("mylock --local=$url list", 64),
            ("mylock --defaults-file $url list", 64),
            ("MYLOCK_URL= MYLOCK_URL_FILE=$url mylock list", 64),
            ("mylock run --url $url job sh -c true", 64),
            ("mylock run job -- $url", 127),
        ] {
            let outcome = scene.sh(&format!("set -f; url='{url}'; {script}")).await;
            outcome.exits(code).hides("hunter2");
        }
    }
    scene
        .sh(&format!("mylock run job -- {url}"))
        .await
        .exits(127)
        .hides("hunter2");
    scene
        .sh(&format!("MYLOCK_URL={url} mylock run --help"))
        .await
        .exits(0)
        .hides("hunter2");
}
