//! G9: a name is its bytes.

use futures_util::future::join_all;

use crate::adapter::Wait;
use crate::case::Case;
use crate::client::assert_error;
use crate::scenario::{EVERY_FACE, scenarios};
use crate::site::LONG_TTL;

scenarios! {
    g9_names_that_only_look_alike_are_different_locks: EVERY_FACE,
    g9_a_name_that_is_empty_or_too_long_is_refused: EVERY_FACE,
}

async fn g9_names_that_only_look_alike_are_different_locks(case: &Case) {
    const ENDINGS: [&str; 20] = [
        "", "Job", "job", "job ", "job\0", "job\0x", "\u{e9}", "e\u{301}", "e", "锁", "🔒", "🔓",
        "a'b\\", "a\"b", "%", "_", "?", "\n", "\\u0041", "A",
    ];
    let (first, second) = case.pair().await;
    let longest = |last: char| format!("{:x<511}{last}", case.name);
    let names = ENDINGS.map(|ending| case.name.clone() + ending);
    let names = names.into_iter().chain([longest('a'), longest('b')]);
    let holds = names.map(async |name| {
        let spec = case.face.spec(&name);
        let held = first.try_take(&spec).await.expect(&name);
        assert!(second.try_take(&spec).await.is_none(), "{name:?}");
        (name, held)
    });
    let holds = join_all(holds).await;

    let listed = case.site.onlooker.list(&case.name).await.unwrap();
    let listed: Vec<_> = listed.iter().map(|c| (&c.name, c.token)).collect();
    let mut taken: Vec<_> = holds.iter().map(|(n, held)| (n, held.token())).collect();
    taken.sort();
    assert_eq!(listed, taken);
}

async fn g9_a_name_that_is_empty_or_too_long_is_refused(case: &Case) {
    let client = case.client(LONG_TTL).await;
    for name in [String::new(), "x".repeat(513), "锁".repeat(171)] {
        for wait in [Wait::Forever, Wait::Never] {
            let request = client.request(&case.face.spec(&name), wait);
            let failure = assert_error(request.outcome().await, "invalid");
            assert!(failure.message.contains("512"), "{failure}");
        }
    }
    assert!(case.claims().await.is_empty());
}
