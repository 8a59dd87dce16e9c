//! What `run` and `break` leave in the history, and `--release-on-failure`.

use mylock_testkit::{Store, eventually_some, on_stores};
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use serde_json::{Value, json};

use crate::scene::Scene;

impl Scene {
    /// Waits until `name` has one run, with this outcome.
    pub async fn only_run(&self, name: &str, outcome: &str) -> Value {
        eventually_some(
            &format!("{name} has one run that is {outcome}"),
            async || {
                let runs = self.ok(&format!("mylock history --json {name}")).await;
                let [run] = serde_json::from_str::<[Value; 1]>(&runs).ok()?;
                (run["outcome"] == outcome).then_some(run)
            },
        )
        .await
    }
}

on_stores! { [mysql9, mariadb, sqlite]
    async fn each_way_to_end_appears_once_with_its_outcome(store: Store) {
        let scene = Scene::new(store).await;
        // On a server, each of them loses the reply to its join and to its ending.
        let proxies = [(); 6].map(|()| store.is_server().then(|| scene.db.proxy()));
        let mut traps = Vec::new();
        let [ok, failed, stopped, killed, cut, broken] = proxies.each_ref().map(|proxy| {
            let Some(proxy) = proxy else { return String::new() };
            traps.push([proxy.lose_reply_to("\"join\""), proxy.lose_reply_to("\"outcome\"")]);
            format!("--url '{}'", scene.db.url_via(proxy))
        });
        let killed = scene.holder(&format!("{killed} --ttl 4 --min-hold 1h killed"), "killed").await;
        assert_eq!(scene.only_run("killed", "running").await["ended_at"], Value::Null);
        killed.signal(SIGKILL);
        let cut = scene.holder(&format!("{cut} --ttl 4 cut"), "cut").await;
        // It is suspended too, so that it is still there to tell when the way is free again.
        cut.signal(SIGSTOP);
        proxies[4].iter().for_each(|it| it.refuse());
        let broken = scene.holder(&format!("{broken} --ttl 4 broken"), "broken").await;
        let breaker = scene.start("exec mylock break broken --reason \"it's \\\"stuck\\\"\"");
        let by = format!(":{}", breaker.id);

        scene.ok(&format!("mylock run {ok} ok -- true hunter2")).await;
        scene.sh(&format!("mylock run {failed} failed -c 'exit 3'")).await.exits(3);
        scene.sh(&format!("mylock run {stopped} --max-hold 0.1 stopped -- sleep 60")).await.exits(124);
        scene.ok("mylock run --no-history unrecorded -- true").await;
        scene.sh("mylock run -n killed -- true").await.exits(75);
        breaker.end().await.exits(0).quietly();
        broken.end().await.exits(76).says(&by).says("stuck");
        scene.only_run("cut", "expired").await;
        proxies[4].iter().for_each(|it| it.heal());
        cut.signal(SIGCONT);
        cut.end().await.exits(76);

        for (name, outcome, code) in [
            ("ok", "ok", json!(0)),
            ("failed", "failed", json!(3)),
            ("stopped", "stopped", json!(124)),
            ("killed", "expired", Value::Null),
            ("cut", "lost", json!(76)),
            ("broken", "broken", json!(76)),
        ] {
            let run = scene.only_run(name, outcome).await;
            assert_eq!(run["exit_code"], code, "{run}");
            assert!(run["ended_at"].as_str() >= run["granted_at"].as_str(), "{run}");
        }
        assert_eq!(scene.claims().await[0]["kind"], "min-hold");
        let run = scene.only_run("broken", "broken").await;
        assert!(run["broken_by"].as_str().unwrap().ends_with(&by) && run["reason"] == "it's \"stuck\"", "{run}");
        scene.sh("mylock history --json").await.hides("hunter2").hides("unrecorded");
        let caught = traps.iter().flatten().filter(|trap| trap.has_caught());
        assert_eq!(caught.count(), if store.is_server() { 11 } else { 0 });
    }
}

on_stores! { [mariadb, sqlite]
    async fn only_a_failure_gives_the_period_back(store: Store) {
        let scene = Scene::new(store).await;
        let hourly = "mylock run --min-hold 1h --release-on-failure";
        scene.sh(&format!("{hourly} a b -c 'exit 3'")).await.exits(3).quietly();
        scene.sh(&format!("{hourly} a b -- no-such-program")).await.exits(127);
        scene.sh(&format!("{hourly} --max-hold 0.1 a b -- sleep 60")).await.exits(124);
        let verbose = scene.sh(&format!("{hourly} -v a b -- true")).await;
        verbose.exits(0).says("Z granted").says("held the lock for").says("exit code 0");
        scene.sh(&format!("{hourly} b -- true")).await.exits(75);

        scene.sh("mylock run --min-hold 1h c -- false").await.exits(1);
        scene.sh(&format!("{hourly} c -- true")).await.exits(75);
        scene.sh("mylock run --release-on-failure d -- true").await.exits(64).says("--min-hold");
    }

    async fn a_waiter_is_recorded_before_its_command_starts_and_never_starts_once_broken(store: Store) {
        let scene = Scene::new(store).await;
        let holder = scene.holder("--no-history a b", "first").await;
        let killed = scene.start("echo $$ >own.pid; exec mylock run a -c 'kill -9 $(cat own.pid)'");
        let broken = scene.start("exec mylock run b -- touch ran");
        scene.until_claims(4).await;
        let breaker = scene.start(&format!("exec mylock break b {} --reason cancelled", scene.claims().await[3]["token"]));
        // It has not ended for as long as its claim is there.
        assert_eq!(scene.only_run("b", "broken").await["ended_at"], Value::Null);
        scene.pass("first");
        holder.end().await.exits(0);
        killed.end().await.exits(-9);
        scene.only_run("a", "running").await;
        broken.end().await.exits(76).says("cancelled");
        breaker.end().await.exits(0);
        assert!(!scene.has("ran") && scene.only_run("b", "broken").await["ended_at"].is_string());
    }

    async fn a_break_of_one_name_is_no_success_of_the_others(store: Store) {
        let scene = Scene::new(store).await;
        scene.sh("mylock run a b -- mylock break --now b --reason early").await.exits(76);
        assert_eq!(scene.only_run("a", "broken").await["reason"], "early");
        scene.sh("mylock history a --expect-success-within 1h").await.exits(1);
    }

    async fn a_detached_lock_learns_of_its_break_when_it_next_asks(store: Store) {
        let scene = Scene::new(store).await;
        let token = scene.ok("mylock acquire --ttl 1h job").await;
        scene.ok("mylock break --now job --reason forgotten").await;
        for action in ["check", "renew", "release"] {
            scene.sh(&format!("mylock {action} job {token}")).await.exits(76).says("broken by").says("forgotten");
        }
    }
}
