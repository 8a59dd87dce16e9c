//! Logging in with nothing secret in `ps`.

use mylock_testkit::{Database, Server, Store, all_servers, both_vendors, on_stores};

use crate::scene::Scene;

all_servers! {
    an_option_file_logs_in_wherever_the_vendors_client_does,
}

async fn an_option_file_logs_in_wherever_the_vendors_client_does(store: Store) {
    let scene = Scene::new(store).await;
    let user = scene.db.create_user("ALL").await;
    scene
        .db
        .execute(&format!(
            r#"ALTER USER {} IDENTIFIED BY 'p#@/%:? "\\x'"#,
            user.name
        ))
        .await;
    let (port, database) = (scene.db.port(), scene.db.name());
    scene.write("my.cnf", &format!("[mysqld]\nuser=mysql\n[client]\nhost = 127.0.0.1 # here\nport={port}\ndatabase={database}\n!include secret.cnf\n"));
    scene.write(
        "secret.cnf",
        &format!(
            "[client]\r\nuser={}\r\npassword = \"p#@/%:? \\\"\\\\x\"\r\n",
            user.name
        ),
    );
    scene
        .sh("mylock run --defaults-file my.cnf job -- mylock show job --json | grep -c held")
        .await
        .prints("1\n");
    scene
        .ok(&format!(
            "{} --defaults-file=my.cnf -e 'DO 0'",
            store.client_program().display()
        ))
        .await;
}

both_vendors! {
    a_rotated_password_file_is_read_at_the_next_reconnect,
    a_socket_works_at_an_accounts_first_login,
}

async fn a_rotated_password_file_is_read_at_the_next_reconnect(store: Store) {
    let scene = Scene::new(store).await;
    let (user, proxy) = (scene.db.create_user("ALL").await, scene.db.proxy());
    scene.write("password", &format!("{}\n", user.password));
    let url = format!(
        "mysql://{}@127.0.0.1:{}/{}?password-file=password",
        user.name,
        proxy.port(),
        scene.db.name()
    );
    let holder = scene.holder(&format!("--url '{url}' job"), "a").await;
    scene
        .db
        .execute(&format!("ALTER USER {} IDENTIFIED BY 'rotated'", user.name))
        .await;
    scene.write("password", "rotated\n");
    proxy.cut();
    scene.pass("a");
    holder.end().await.exits(0).quietly();
    scene.assert_no_claims().await;
}

async fn a_socket_works_at_an_accounts_first_login(store: Store) {
    let server = Server::start(store).await;
    let scene = Scene::on(server.database().await).await;
    let (socket, database) = (server.socket().display().to_string(), scene.db.name());
    scene
        .db
        .execute(
            "CREATE USER app@localhost IDENTIFIED BY 'first'; GRANT ALL ON *.* TO app@localhost",
        )
        .await;
    scene
        .ok(&format!(
            "mylock run --url 'mysql://app:first@/{database}?socket={socket}' job -- true"
        ))
        .await;
    scene.write(
        "my.cnf",
        &format!("[client]\nsocket={socket}\nuser=app\npassword=first\ndatabase={database}\n"),
    );
    scene
        .ok("mylock run --defaults-file my.cnf job -- true")
        .await;
}

on_stores! { [sqlite]
    a_flag_comes_before_the_variable_and_that_before_the_file,
}

async fn a_flag_comes_before_the_variable_and_that_before_the_file(store: Store) {
    let scene = Scene::new(store).await;
    let other = Database::new(store).await;
    scene.write("url", &format!("\u{feff}{}\r\n", other.url()));
    scene
        .ok("MYLOCK_URL= MYLOCK_URL_FILE=url mylock acquire --no-expiry job")
        .await;
    scene
        .ok("MYLOCK_URL_FILE=url mylock run -n job -- true")
        .await;
    scene
        .sh(&format!("mylock run --url {} -n job -- true", other.url()))
        .await
        .exits(75);
}
