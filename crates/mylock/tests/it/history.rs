//! What the history says of runs and breaks.

use std::time::Duration;

use futures_util::future::join_all;
use mylock::admin::Install;
use mylock::{Client, Ending, ErrorKind, Loss, Outcome, Run};
use mylock_testkit::{Direction, Store, both_vendors, eventually, eventually_some, on_stores};

use crate::support::{
    BATCH, LONG_TTL, MOMENT, SHORT_TTL, Site, assert_error, cycle, request, soon, with_ttl,
};

const ODD: &str = "it's \"odd\" \\ 𝄞\n";

impl Site {
    pub async fn runs(&self, name: &str) -> Vec<Run> {
        self.onlooker.history().name(name).read().await.unwrap()
    }

    /// Waits until the outcomes under `name` are these, newest first.
    pub async fn until_outcomes(&self, name: &str, expected: &[Outcome]) -> Vec<Run> {
        eventually_some(&format!("{name:?} has {expected:?}"), async || {
            Some(self.runs(name).await).filter(|it| it.iter().map(|run| &run.outcome).eq(expected))
        })
        .await
    }

    async fn all_runs(&self) -> Vec<Run> {
        self.onlooker.history().read().await.unwrap()
    }
}

pub async fn recorded_cycle(client: &Client, name: &str) {
    let guard = client.mutex(name).recorded().lock().await.unwrap();
    guard.release().await.unwrap();
}

on_stores! { [mysql9, mysql84, mysql80, maria11, mariadb, sqlite]
    async fn each_run_is_recorded_once_with_its_ending(store: Store) {
        let site = Site::new(store).await;
        let client = site.client_with(with_ttl(LONG_TTL).holder(ODD)).await;
        let lock = client.mutex(ODD).recorded();
        cycle(&client, ODD).await;

        let first = lock.lock().await.unwrap();
        let running = site.runs(ODD).await;
        assert_eq!((running.len(), running[0].outcome, running[0].ended_at), (1, Outcome::Running, None));
        assert_eq!((running[0].token, running[0].holder.as_str()), (first.token(), ODD));

        // Neither a refusal nor a wait is a run, and nor is a request that has only some of its names.
        assert!(lock.try_lock().await.unwrap().is_none());
        assert!(client.multi(["other", ODD]).recorded().try_lock_for(MOMENT).await.unwrap().is_none());
        let waiter = site.enqueue(ODD, request!(lock.lock())).await;
        waiter.assert_keeps_waiting().await;
        assert_eq!(site.all_runs().await.len(), 1);

        first.release().await.unwrap();
        let second = waiter.granted().await;
        site.until_outcomes(ODD, &[Outcome::Running, Outcome::Ok]).await;
        second.set_ending(Ending::Stopped);
        second.set_exit_code(-7);
        second.release().await.unwrap();
        drop(client.multi([ODD, "other"]).recorded().lock().await.unwrap());
        let _held = lock.lock().await.unwrap();
        client.close().await.unwrap();

        let expected = [Outcome::Stopped, Outcome::Failed, Outcome::Stopped, Outcome::Ok];
        let runs = site.until_outcomes(ODD, &expected).await;
        site.until_outcomes("other", &[Outcome::Failed]).await;
        assert_eq!((runs[2].exit_code, runs[3].exit_code), (Some(-7), None));
        assert!(runs[2].waited >= Some(MOMENT) && runs[3].duration >= MOMENT * 2);
        assert!(runs[3].ended_at <= Some(runs[2].granted_at));

        let job = site.onlooker.job(ODD).await.unwrap().unwrap();
        assert_eq!((job.succeeded_at, job.last_run.as_ref()), (runs[3].ended_at, runs.first()));
        let jobs = site.onlooker.jobs("", 10).await.unwrap();
        let names: Vec<_> = jobs.iter().map(|job| (job.name.as_str(), job.succeeded_at.is_some())).collect();
        assert_eq!(names, [(ODD, true), ("other", false)]);
        assert_eq!(site.onlooker.jobs("oth", 10).await.unwrap().len(), 1);
    }

    async fn a_break_is_recorded_and_its_holder_is_told_who_and_why(store: Store) {
        let site = Site::new(store).await;
        let client = site.client_with(with_ttl(SHORT_TTL)).await;
        let operator = site.client_with(Client::builder().holder("operator")).await;
        let recorded = client.mutex("recorded").recorded().lock().await.unwrap();
        let plain = client.mutex("plain").lock().await.unwrap();
        let waiter = site.enqueue("plain", request!(client.mutex("plain").lock())).await;
        let detached = client.detached("detached", None).lock().await.unwrap();
        let period = client.mutex("period").min_hold(LONG_TTL).recorded();
        period.lock().await.unwrap().release().await.unwrap();

        let too_long = operator.break_lock("plain").reason("x".repeat(1001)).run().await;
        assert_error(too_long, ErrorKind::InvalidInput, &["reason", "1000"]);
        let reason = format!("{ODD}{}", "𝄞".repeat(1000 - ODD.chars().count()));
        let waiting = site.tokens("plain").await[1];
        operator.break_lock("plain").token(waiting).reason(&reason).now().run().await.unwrap();
        for name in ["recorded", "plain", "detached", "period"] {
            operator.break_lock(name).reason(&reason).now().run().await.unwrap();
        }

        let mut errors = vec![waiter.outcome().await.unwrap_err(), detached.renew().await.unwrap_err()];
        for guard in [recorded, plain] {
            assert_eq!(soon("the holder is told", guard.lost()).await, Loss::Broken);
            guard.set_exit_code(76);
            errors.push(guard.release().await.unwrap_err());
        }
        let ended = async || site.runs("recorded").await[0].exit_code == Some(76);
        eventually("the broken run ends", ended).await;
        let runs = site.all_runs().await;
        let told = errors.iter().map(mylock::Error::breakage);
        for breakage in told.chain(runs.iter().map(|run| run.breakage.as_ref())) {
            let breakage = breakage.expect("someone is named");
            assert_eq!((breakage.by.as_str(), breakage.reason.as_ref()), ("operator", Some(&reason)));
        }
        let outcomes: Vec<_> = runs.iter().map(|run| (run.name.as_str(), run.outcome.as_str())).collect();
        let expected = [("period", "ok"), ("detached", "broken"), ("plain", "broken"), ("plain", "broken"), ("recorded", "broken")];
        assert_eq!(outcomes, expected);
        assert_eq!(site.onlooker.job("plain").await.unwrap(), None);
    }
}

on_stores! { [mysql84, mariadb, sqlite]
    async fn old_runs_and_one_off_names_are_trimmed_in_passing(store: Store) {
        let site = Site::new(store).await;
        let client = site.client().await;
        let long = client.mutex("long").recorded().lock().await.unwrap();
        recorded_cycle(&client, "nightly").await;
        let names: Vec<_> = (0..150).map(|order| format!("order/{order}")).collect();
        join_all(names.iter().map(|name| recorded_cycle(&client, name))).await;
        let succeeded_at = site.runs("nightly").await[0].ended_at;
        drop(client.mutex("nightly").recorded().lock().await.unwrap());
        let nightly = client.mutex("nightly").lock().await.unwrap();
        // Those that repeat come first, however many one-off names there are.
        assert_eq!(site.onlooker.jobs("", 1).await.unwrap()[0].name, "nightly");
        assert_eq!(site.all_runs().await.len(), 153);

        let keep = Duration::from_millis(1);
        Install::new().keep_history(keep).run(&site.url()).await.unwrap();
        assert_eq!(site.onlooker.status().await.unwrap().keep_history, keep);
        for _ in 0..2 {
            recorded_cycle(&client, "later").await;
        }
        let left: Vec<_> = site.all_runs().await.into_iter().map(|run| run.name).collect();
        assert!(left.iter().all(|name| name == "later" || name == "long"), "{left:?}");
        assert_eq!(site.runs("long").await[0].outcome, Outcome::Running);
        assert_eq!(site.onlooker.jobs("order/", 10).await.unwrap(), []);
        assert_eq!(site.onlooker.job("nightly").await.unwrap().unwrap().succeeded_at, succeeded_at);

        long.release().await.unwrap();
        nightly.release().await.unwrap();
        eventually("a sweep leaves nothing", async || {
            client.sweep().await.unwrap();
            site.all_runs().await.is_empty() && client.jobs("", 10).await.unwrap().is_empty()
        })
        .await;
    }

    async fn a_long_history_is_read_whole_and_in_order(store: Store) {
        let site = Site::new(store).await;
        let client = site.client().await;
        let names: Vec<_> = (0..700).map(|part| format!("part/{part}")).collect();
        for _ in 0..3 {
            client.multi(&names).recorded().run(async |_| ()).await.unwrap();
        }
        let runs = site.all_runs().await;
        assert_eq!(runs.len(), 2100);
        assert!(runs.is_sorted_by(|a, b| (a.granted_at, &a.name) > (b.granted_at, &b.name)));
        assert!(runs.iter().all(|run| run.outcome == Outcome::Ok));

        let history = client.history().name("part/7");
        let own = history.read().await.unwrap();
        assert_eq!(history.clone().limit(2).read().await.unwrap(), own[..2]);
        assert_eq!(history.clone().token(own[1].token).read().await.unwrap(), own[1..2]);
        assert_eq!(history.clone().since(Duration::MAX).read().await.unwrap(), own);
        assert_eq!(history.since(Duration::ZERO).read().await.unwrap(), []);
    }
}

both_vendors! {
    async fn a_lost_reply_records_nothing_twice(store: Store) {
        let site = Site::new(store).await;
        let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
        let lock = client.mutex("job").recorded();
        let trap = proxy.lose_reply_to("\"join\"");
        let first = lock.lock().await.unwrap();
        assert!(trap.has_caught());
        let waiter = site.enqueue("job", request!(lock.lock())).await;
        let trap = proxy.lose_reply_to("\"outcome\"");
        first.release().await.unwrap();
        let second = waiter.granted().await;
        assert!(trap.has_caught());
        site.until_outcomes("job", &[Outcome::Running, Outcome::Ok]).await;
        second.release().await.unwrap();
        site.until_outcomes("job", &[Outcome::Ok, Outcome::Ok]).await;
    }

    async fn a_grant_that_nobody_had_is_no_run(store: Store) {
        let site = Site::new(store).await;
        let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
        let lock = client.mutex("job").recorded();

        let _trap = proxy.stall_replies_from("\"join\"");
        drop(site.enqueue("job", request!(lock.lock())).await);
        proxy.resume(Direction::ToClient);
        site.until_outcomes("job", &[]).await;
        site.until_no_claim_is_left().await;

        // The answer to a repeat cannot tell that a second permit was granted.
        let permit = client.semaphore("permits", 2).acquire().await.unwrap();
        let _trap = proxy.stall_replies_from("\"join\"");
        let second = site.enqueue("permits", request!(client.semaphore("permits", 2).recorded().acquire())).await;
        let mut watch = proxy.hold("NULL,NULL,'[");
        proxy.cut();
        proxy.heal();
        watch.caught().await;
        drop(second);
        proxy.cut();
        site.until_outcomes("permits", &[]).await;
        drop(permit);

        // The lease is lost before the client has learnt the token, and the request joins again.
        let _trap = proxy.stall_replies_from("\"join\"");
        let waiter = site.enqueue("job", request!(lock.lock())).await;
        proxy.refuse();
        site.until_outcomes("job", &[Outcome::Expired]).await;
        proxy.heal();
        waiter.granted().await.release().await.unwrap();
        site.until_outcomes("job", &[Outcome::Ok]).await;
    }

    async fn a_holder_that_is_cut_off_has_expired_until_it_can_tell_of_its_loss(store: Store) {
        let site = Site::new(store).await;
        let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
        let guard = client.mutex("job").recorded().lock().await.unwrap();
        let first_expiry = site.queue("job").await[0].expires_at;
        eventually("it renews", async || site.queue("job").await[0].expires_at > first_expiry).await;
        proxy.refuse();
        let expired = site.until_outcomes("job", &[Outcome::Expired]).await;
        assert_eq!(expired[0].ended_at, site.queue("job").await[0].expires_at);

        // The time outlasts the lease that had it, whichever call clears that.
        recorded_cycle(&site.client().await, "job").await;
        assert_eq!(site.runs("job").await[1], expired[0]);
        let in_sql = "SELECT CONCAT_WS(' ', name, outcome, ended_at IS NOT NULL) FROM mylock_history WHERE name = 'job' ORDER BY token";
        assert_eq!(site.rows(in_sql).await, [["job expired 1"], ["job ok 1"]]);

        proxy.heal();
        guard.release().await.unwrap_err();
        site.until_outcomes("job", &[Outcome::Ok, Outcome::Lost]).await;
    }

    async fn records_ride_in_the_calls_that_a_lock_makes_anyway(store: Store) {
        let site = Site::new(store).await;
        let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
        recorded_cycle(&client, "job").await;
        assert_eq!(proxy.requests(BATCH).len(), 2);
        site.until_outcomes("job", &[Outcome::Ok]).await;
        cycle(&client, "job").await;
        assert_eq!(proxy.requests("record").len(), 2);
    }
}
