use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

fn url(path: &Path) -> Result<String, String> {
    super::url(path, None)
}

const CLEAN: &str = "[client]\nhost=db\nport=3307\nuser=app\npassword=hunter2\ndatabase=locks\n";
const CLEAN_URL: &str = "mysql://app:hunter2@db:3307/locks";

/// Writes the files, with `@/` standing for their folder, and reads the first.
fn read_files(files: &[(&str, &str)]) -> Result<String, String> {
    let folder = TempDir::new().unwrap();
    let prefix = format!("{}/", folder.path().display());
    fs::create_dir(folder.path().join("d")).unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text.replace("@/", &prefix)).unwrap();
    }
    url(&folder.path().join(files[0].0)).map_err(|error| error.replace(&prefix, ""))
}

fn read(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    url(file.path()).map_err(|error| error.replace(file.path().to_str().unwrap(), "my.cnf"))
}

fn read_with(lines: &str) -> Result<String, String> {
    read(format!("{CLEAN}{lines}\n"))
}

fn password_of(url: &str) -> String {
    let encoded = url
        .strip_prefix("mysql://app:")
        .unwrap()
        .strip_suffix("@db:3307/locks")
        .unwrap();
    percent_decode_str(encoded)
        .decode_utf8()
        .unwrap()
        .into_owned()
}

#[test]
fn values_are_read_as_the_mysql_client_reads_them() {
    for (written, meant) in [
        (r##""a#b" # comment"##, "a#b"),
        ("a#b", "a"),
        (r"a\#b", r"a\"),
        (r##""a\"#b""##, r##"a"#b"##),
        ("' a '", " a "),
        ("a;b ;c", "a;b ;c"),
        ("a=b", "a=b"),
        ("it's#", "it's#"),
        (r"\x\s\t\\", "\\x \t\\"),
    ] {
        assert_eq!(
            password_of(&read_with(&format!("password={written}")).unwrap()),
            meant
        );
    }
}

#[test]
fn tls_options_of_both_vendors_choose_the_mode() {
    for (lines, options) in [
        ("ssl_mode=required", "ssl-mode=REQUIRED"),
        ("loose-ssl-ca=ca.pem", "ssl-mode=VERIFY_CA&ssl-ca=ca.pem"),
        ("ssl", "ssl-mode=REQUIRED"),
        ("ssl\nskip-ssl", "ssl-mode=DISABLED"),
        ("ssl=0", "ssl-mode=DISABLED"),
        ("ssl-verify-server-cert", "ssl-mode=VERIFY_IDENTITY"),
        ("ssl-cert=a b\nssl-key=k&", "ssl-cert=a%20b&ssl-key=k%26"),
        ("ssl-cert=both", "ssl-cert=both&ssl-key=both"),
        ("ssl-capath=d", "ssl-mode=VERIFY_CA&ssl-capath=d"),
        (
            "ssl-verify-server-cert\nskip-ssl",
            "ssl-mode=VERIFY_IDENTITY",
        ),
        (
            "ssl-mode=required\n[client-server]\nssl-verify-server-cert",
            "ssl-mode=VERIFY_IDENTITY",
        ),
        (
            "ssl-mode=verify_identity\n[mysql]\nssl-mode=disabled",
            "ssl-mode=VERIFY_IDENTITY",
        ),
        (
            "ssl-verify-server-cert\n[mylock]\nssl-mode=required",
            "ssl-mode=REQUIRED",
        ),
        (
            "ssl-mode=verify_identity\n[mysql]\nssl-mode=disabled\n[mylock]\nssl-ca=a",
            "ssl-mode=VERIFY_IDENTITY&ssl-ca=a",
        ),
        ("ssl-mode=disabled\n[mylock]\nssl", "ssl-mode=REQUIRED"),
        (
            "ssl-mode=verify_identity\n[mylock]\nssl",
            "ssl-mode=VERIFY_IDENTITY",
        ),
        (
            "loose-ssl-mode=disabled\nloose-skip-ssl",
            "ssl-mode=DISABLED",
        ),
        ("ssl\ntls_version=TLSv1.2,TLSv1.3", "ssl-mode=REQUIRED"),
        (
            "ssl\ntls-version=TLSv1.3\n[mylock]\ntls-version=",
            "ssl-mode=REQUIRED",
        ),
        ("server-public-key-path=key", "ssl-mode=REQUIRED"),
        (
            "[mysql]\nenable_cleartext_plugin",
            "enable-cleartext-plugin=true",
        ),
    ] {
        assert_eq!(read_with(lines), Ok(format!("{CLEAN_URL}?{options}")));
    }
}

#[test]
fn the_socket_is_used_only_for_localhost() {
    assert_eq!(read_with("socket=s").as_deref(), Ok(CLEAN_URL));
    assert!(
        read_with("socket=s\nhost=localhost")
            .unwrap()
            .ends_with("@localhost/locks?socket=s")
    );
    assert!(
        read_with("socket=s\nhost=localhost\nprotocol=TCP")
            .unwrap()
            .ends_with("/locks")
    );
    assert!(
        read_with("host=::1")
            .unwrap()
            .ends_with("@[::1]:3307/locks")
    );
}

#[test]
fn the_mylock_group_wins_wherever_it_stands() {
    for (own, others, meant) in [
        ("user=app", "user=other\nhost=db", "db:3306/locks"),
        ("socket=s", "user=app\nhost=db", "localhost/locks?socket=s"),
        (
            "port=1\nprotocol=tcp",
            "user=app\nsocket=s",
            "localhost:1/locks",
        ),
        (
            "loose-pager=less",
            "user=app\nsocket=s\ndatabase=shop",
            "localhost/locks?socket=s",
        ),
    ] {
        let text = format!("[mylock]\ndatabase=locks\n{own}\n[mysql]\n{others}\n");
        assert_eq!(read(text), Ok(format!("mysql://app@{meant}")));
    }
    let error = read_with("[mylock]\ndatabse=secret").unwrap_err();
    assert!(error.starts_with("my.cnf:8: ") && error.contains("spelling"));
}

#[test]
fn another_group_may_repeat_the_destination_of_client_but_not_change_it() {
    for group in [
        "mysql",
        "client-server",
        "client-mariadb",
        "mariadb-client",
        "mylock",
    ] {
        for (line, earlier) in [("host=other", 2), ("port=1", 3), ("database=other", 6)] {
            let error = read_with(&format!("[{group}]\n{line}")).unwrap_err();
            let has_places =
                error.starts_with("my.cnf:8: ") && error.contains(&format!("(my.cnf:{earlier})"));
            assert!(has_places, "{group} {line}: {error}");
        }
        let same = format!("[{group}]\nhost=db\nport=3307\ndatabase=locks");
        assert_eq!(read_with(&same).as_deref(), Ok(CLEAN_URL));
    }
    for harmless in [
        format!("[mysql]\nhost=other\ndatabase=other\n{CLEAN}"),
        format!("{CLEAN}[client-server]\nsocket=/run/mysqld/mysqld.sock\n"),
        format!("{CLEAN}[mariadb]\nport=1\nuser=mysql\n"),
    ] {
        assert_eq!(read(harmless).as_deref(), Ok(CLEAN_URL));
    }
    for moving in [
        "[mysql]\nhost=db",
        "socket=a\n[mysql]\nsocket=b",
        "socket=a\n[mysql]\nprotocol=tcp",
    ] {
        let error = read(format!("[client]\ndatabase=locks\n{moving}\n")).unwrap_err();
        assert!(error.contains("other locks"), "{error}");
    }
    assert_eq!(
        read("[client]\nuser=app\ndatabase=locks\n").as_deref(),
        Ok("mysql://app@localhost:3306/locks")
    );
}

#[test]
fn a_missing_include_is_skipped_only_if_the_rest_names_the_locks() {
    let with = |lines| read_files(&[("a", &format!("!include @/b\n{lines}\n"))]);
    assert_eq!(
        with("[mysql]\nuser=app\nhost=db\ndatabase=locks").as_deref(),
        Ok("mysql://app@db:3306/locks")
    );
    for lines in ["[mysql]\ndatabase=locks", "[mysql]\nhost=db", CLEAN] {
        assert!(with(lines).unwrap_err().starts_with("a:1: cannot read b"));
    }
}

#[test]
fn includes_are_read_in_place_and_folders_in_order() {
    let url = read_files(&[
        (
            "my.cnf",
            "[client]\nuser=early\n!include @/more\n!includedir @/d\ndatabase=locks\n",
        ),
        (
            "more",
            "[client]\nuser=app\ndatabase=early\npassword=hunter2\n[mysqld]\n",
        ),
        ("d/2.cnf", "[client]\nhost=db\n"),
        ("d/1.cnf", "[client]\nhost=early\nport=3307\n"),
        ("d/3.cnf.bak", "[client]\nhost=old\n"),
    ]);
    assert_eq!(url.as_deref(), Ok(CLEAN_URL));
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line_and_without_its_text() {
    for line in [
        "password=\"secret",
        "password",
        "password: secret",
        "pass=secret",
        "=secret",
        "port=secret",
        "port=0",
        "host=secret:3306",
        "ssl-mode=secret",
        "ssl=secret",
        "ssl-crl=secret",
        "ssl-verify=secret",
        "tls-version=TLSv1.3",
        "dns-srv-name=secret",
        "[secret",
        "[client] password=secret",
        "!secret",
        "# note\rpassword=secret",
    ] {
        let error = read_with(line).unwrap_err();
        assert!(
            error.starts_with("my.cnf:7: ") && !error.contains("secret"),
            "{line}: {error}"
        );
    }
    assert!(
        read("password=secret\n")
            .unwrap_err()
            .starts_with("my.cnf:1: ")
    );
    assert!(
        read("[client]\nuser=app\n")
            .unwrap_err()
            .contains("database=")
    );
}

#[test]
fn other_encodings_are_read_where_that_is_certain() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(utf16).as_deref(), Ok(CLEAN_URL));
    assert_eq!(
        read([b"# caf\xe9\n", CLEAN.as_bytes()].concat()).as_deref(),
        Ok(CLEAN_URL)
    );
    assert!(
        read([CLEAN.as_bytes(), b"password=caf\xe9"].concat())
            .unwrap_err()
            .contains("UTF-8")
    );
}

#[test]
fn endless_missing_and_unprotected_files_are_refused() {
    let cycle = read_files(&[("a", "\n!include @/b\n"), ("b", "\n\n!include @/a\n")]);
    assert_eq!(cycle.unwrap_err(), "b:3: cannot read a: it includes itself");
    assert!(
        read_files(&[("a", "!include @/b")])
            .unwrap_err()
            .starts_with("a:1: cannot read b")
    );
    let (a, b) = ("!include @/b\n".repeat(100), "!include @/c\n".repeat(100));
    assert!(
        read_files(&[("a", &a), ("b", &b), ("c", "")])
            .unwrap_err()
            .contains("too many")
    );
    assert!(
        url(Path::new("/dev/zero"))
            .unwrap_err()
            .starts_with("/dev/zero:1: more than 1 MiB")
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o666)).unwrap();
    assert!(url(file.path()).unwrap_err().contains("chmod o-w"));
}

const CLUTTER: [&str; 7] = [
    "",
    "# password=\"other",
    "; [mysqld]",
    "default-character-set = utf8mb4",
    "no_auto_rehash",
    "prompt=\"\\u@\\h> ",
    "[mysqld]\nport=1\nuser=mysql\n[ Client ] # again",
];

fn escape(text: &str, quote: &str) -> String {
    let text = text
        .replace('\\', r"\\")
        .replace(quote, &format!("\\{quote}"));
    text.replace('\n', r"\n").replace('\r', r"\r")
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_password_survives_quoting(password in "[ -~\t\n\ré锁🔒]{1,20}", quote in "[\"']") {
        let escaped = escape(&password, &quote);
        let line = format!("password = {quote}{escaped}{quote} # it's a comment");
        let url = read_with(&line).unwrap();
        prop_assert_eq!(password_of(&url), password);
    }

    #[test]
    fn an_untidy_file_reads_like_a_clean_one(
        mess in prop::collection::vec(
            ("[ \t]{0,3}", "( # note)?", prop::sample::select(&CLUTTER[..])),
            6,
        ),
        mark in "\u{feff}?",
        newline in "\r?\n",
    ) {
        let mut text = mark;
        for (line, (space, comment, clutter)) in CLEAN.lines().zip(mess) {
            let line = line.replace('=', &format!("{space}={space}"));
            text += &format!("{space}{line}{comment}{space}\n{clutter}\n").replace('\n', &newline);
        }
        prop_assert_eq!(read(text), Ok(CLEAN_URL.to_owned()));
    }

    #[test]
    fn no_damage_causes_a_panic_or_shows_the_password(
        at in 0..CLEAN.len(),
        cut in 0..4_usize,
        junk in prop::collection::vec(prop::sample::select(&b"\0\xff\n\r \"'\\#=[]!;"[..]), 0..4),
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        bytes.splice(at..CLEAN.len().min(at + cut), junk);
        if let Err(error) = read(bytes) {
            prop_assert!(error.starts_with("my.cnf"), "{error}");
            prop_assert!(!error.contains("hunt") && !error.contains("ter2"), "{error}");
        }
    }
}
