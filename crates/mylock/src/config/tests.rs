use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::error::ErrorKind;

const SECRET: &str = "hunter2";

/// What the URL means, in the words of the shared cases.
fn meaning(url: &str) -> Value {
    let config = match Config::parse(url) {
        Ok(Config::MySql(config)) => config,
        other => panic!("{url}: {other:?}"),
    };
    assert!(!format!("{config:?}").contains(SECRET), "{url}");
    let (password, password_file) = match &config.password {
        Some(Password::Text(text)) => (Some(text), None),
        Some(Password::File(path)) => (None, Some(path)),
        None => (None, None),
    };
    json!({
        "hosts": config.hosts.iter().map(Address::to_string).collect::<Vec<_>>(),
        "user": config.user,
        "password": password,
        "password_file": password_file,
        "database": config.database,
        "socket": config.socket,
        "ssl_mode": config.ssl_mode.name(),
        "ssl_ca": config.ssl_ca,
        "ssl_capath": config.ssl_capath,
        "ssl_cert": config.ssl_cert,
        "ssl_key": config.ssl_key,
        "cleartext": config.allows_cleartext,
        "max_connections": config.max_connections,
    })
}

/// Each shared URL, with its meaning or a part of its refusal.
fn shared_cases() -> Vec<(String, std::result::Result<Value, String>)> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/urls.json");
    let file: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let read = |case: &Value| {
        let mut fields = file["defaults"].as_object().unwrap().clone();
        fields.extend(case.as_object().unwrap().clone());
        let mut take = |key| Some(fields.remove(key)?.as_str()?.to_owned());
        let (url, refusal) = (take("url").unwrap(), take("refusal"));
        (url, refusal.map_or(Ok(fields.into()), Err))
    };
    file["cases"].as_array().unwrap().iter().map(read).collect()
}

#[test]
fn each_shared_url_has_its_meaning_or_is_refused_without_its_password() {
    for (url, expected) in shared_cases() {
        match expected {
            Ok(expected) => assert_eq!(meaning(&url), expected, "{url}"),
            Err(fragment) => {
                let error = Config::parse(&url).expect_err(&url);
                assert_eq!(error.kind(), ErrorKind::InvalidInput, "{url}");
                assert!(error.to_string().contains(&fragment), "{url}: {error}");
                assert!(!format!("{error:?}").contains(SECRET), "{url}: {error}");
            }
        }
    }
}

#[test]
fn setting_an_option_changes_nothing_else() {
    for (url, expected) in shared_cases() {
        let Ok(mut expected) = expected else { continue };
        let url = with_url_option(&url, "database", "l/ö?&").unwrap();
        expected["database"] = "l/ö?&".into();
        assert_eq!(meaning(&url), expected, "{url}");
        for allows in [true, false] {
            let url = with_url_option(&url, "enable-cleartext-plugin", &allows.to_string());
            expected["cleartext"] = allows.into();
            assert_eq!(meaning(&url.unwrap()), expected);
        }
    }
}

#[test]
fn a_url_that_names_no_database_is_refused_until_it_is_given_one() {
    for url in ["mysql://u@h", "jdbc:mysql://h/?user=u", "u@tcp(h)/"] {
        let url = with_url_option(url, "enable-cleartext-plugin", "true").unwrap();
        let error = Config::parse(&url).unwrap_err();
        assert!(error.to_string().contains("names no database"), "{error}");
        let url = with_url_option(&url, "database", "locks").unwrap();
        assert_eq!(meaning(&url)["database"], "locks");
    }
}

#[test]
fn a_bad_option_cannot_be_set() {
    for (url, option, value, fragment) in [
        ("sqlite::memory:", "database", "locks", "sqlite:"),
        ("mysql://u@h/db", "database", "", "empty"),
        ("mysql://u@h/db", "database", "a\0", "NUL"),
        ("mysql://u@h/db", "colour", "red", "cannot be set"),
        ("mysql://u@h/db", "ssl-mode", "sometimes", "must be one of"),
    ] {
        let error = with_url_option(url, option, value).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(fragment), "{error}");
    }
}

/// A mistyped word would be passed over, and might leave a connection weaker than its URL asks.
#[test]
fn the_table_has_each_spelling_once_and_only_known_words() {
    let is_known = |word: &str| match word.split_once('=') {
        Some(("dialect", _) | ("cleartext", "true" | "false") | ("set", "ssl-cert-or-ca")) => true,
        Some(("set", field)) => options::OWN_OPTIONS.contains(&field),
        Some(("mode" | "floor" | "lowers", name)) => {
            SslMode::ALL.map(SslMode::name).contains(&name)
        }
        _ => ["ignore", "strict", "pure", "nothing"].contains(&word),
    };
    let mut seen = HashSet::new();
    for (spelling, meaning) in spellings::rows() {
        assert!(seen.insert(spelling), "{spelling}");
        assert_eq!(spelling, spelling.to_lowercase());
        let is_sound = meaning.starts_with("refuse ") || meaning.split(' ').all(is_known);
        assert!(is_sound, "{meaning}");
    }
}

proptest! {
    #[test]
    fn a_password_in_a_go_url_may_be_any_text(password in r"([ä@:/?#%&()]|tcp\(|unix\(|x){1,8}") {
        prop_assume!(!password.contains("://") && !password.starts_with("//"));
        let read = meaning(&format!("app:{password}@tcp(db)/app?parseTime=true"));
        prop_assert_eq!(&read["password"], &json!(password));
        prop_assert_eq!(&read["hosts"], &json!(["db:3306"]));
    }
}
