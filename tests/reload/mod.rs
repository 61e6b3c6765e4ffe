//! Plugins and the config take effect when they are saved, and disturb no work.

mod config;
mod saving;

use rouse_api::method::GetPluginLog;
use rouse_api::{Decision, Status};
use serde_json::json;

use crate::frozen_wit::fixtures::*;
use crate::harness::{Rouse, Signal, status_field, until, until_eq};

const NEWEST_FIRST: &str = "fn order(queue, ctx) { queue.reverse(); queue.map(|e| e.id) }";

/// A script that differs from each other `version`.
fn script(version: impl std::fmt::Display) -> String {
    format!("// {version}\n{NEWEST_FIRST}\n")
}

#[test]
fn a_provider_that_is_replaced_mid_turn_ends_it_and_the_new_one_resumes_the_conversation() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    let (live, next) = (thread.send("ask"), thread.send("again"));
    thread.await_request();

    install(&rouse, "plugins/mine.wasm", patched(&PROVIDER, "edition A", "edition B"));
    thread.decide(Decision::Accept);
    assert_eq!(live.await_answer(), "edition A heard ask");
    assert_eq!(next.await_answer(), "edition B heard ask again");
}

#[test]
fn a_provider_that_is_removed_mid_turn_ends_it_and_takes_no_new_threads() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    let live = thread.send("ask");
    thread.await_request();

    std::fs::remove_file(rouse.files().plugins().join("mine.wasm")).unwrap();
    until("the plugin to go", || listed(&rouse, "mine").is_none());
    thread.decide(Decision::Accept);
    assert_eq!(live.await_answer(), "edition A heard ask");
    let refused = rouse.try_thread_with(|it| it.model_selection.instance_id = "frozen".into());
    assert_eq!(refused.err().unwrap().message, "There is no provider `frozen`.");
}

#[test]
fn a_users_file_stands_in_for_a_bundled_policy_until_it_goes() {
    let rouse = Rouse::start();
    let thread = held_queue(&rouse, "fifo", &["a", "b"]);
    install(&rouse, "policies/fifo.rhai", NEWEST_FIRST);
    assert_eq!(queued(&thread), ["b", "a"]);
    rouse.restart(Signal::KILL);
    assert_eq!(queued(&thread), ["b", "a"], "the bundled one must not serve while it loads");

    std::fs::remove_file(rouse.files().policies().join("fifo.rhai")).unwrap();
    until_eq("the queue", ["a", "b"], || queued(&thread));
}

#[test]
fn a_policy_can_be_used_the_moment_that_it_is_saved() {
    let rouse = Rouse::start();
    rouse.save("policies/mine.rhai", NEWEST_FIRST);
    assert_eq!(queued(&held_queue(&rouse, "mine", &["a", "b"])), ["b", "a"]);
}

#[test]
fn a_queue_goes_on_when_its_policy_is_removed() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.rhai", NEWEST_FIRST);
    let thread = held_queue(&rouse, "mine", &["a", "b"]);
    std::fs::remove_file(rouse.files().policies().join("mine.rhai")).unwrap();
    until_eq("the queue", ["a", "b"], || queued(&thread));
    thread.resume();
    thread.await_idle();
    assert_eq!(thread.statuses(), [Status::Completed; 2]);
    assert!(policy_failures(&rouse, 0)[0].contains("no ordering policy `mine`"));
}

#[test]
fn a_shadow_is_logged_beside_the_live_policy_and_has_no_effect() {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies.shadow]\nordering = 'trial'");
    rouse.save("policies/trial.wasm", &*POLICY);
    rouse.boot();
    await_version(&rouse, "trial", &*POLICY);
    let thread = held_queue(&rouse, "fifo", &["a", "b"]);
    let [a, b] = [0, 1].map(|index| thread.runs()[index].id.clone());
    thread.resume();
    thread.await_idle();

    let log = rouse.call(&GetPluginLog { name: None, limit: None }).decisions;
    let [live, shadow, ..] = &log[..] else { panic!("{log:?}") };
    assert_eq!(
        (&*live.policy, live.shadow, &live.answer),
        ("fifo", false, &json!({"order": [a, b]}))
    );
    assert_eq!((&*shadow.policy, shadow.shadow), ("trial", true));
    assert_eq!((&shadow.answer, &*shadow.reason), (&json!({"order": [b, a]}), "newest first"));
    assert_eq!(live.input["queue"], shadow.input["queue"]);
    assert_eq!(live.input["queue"][0]["text"], "a");

    let tripped = held_queue(&rouse, "fifo", &["trap"; 5]);
    tripped.resume();
    tripped.await_idle();
    assert_eq!(policy_failures(&rouse, 0), [""; 0]);
    assert_eq!(queued(&held_queue(&rouse, "trial", &["a", "b"])), ["b", "a"]);
}

#[test]
fn two_hundred_reloads_under_load_lose_nothing_and_take_no_memory() {
    let rouse = Rouse::start();
    let editions = [PROVIDER.clone(), patched(&PROVIDER, "edition A", "edition B")];
    install(&rouse, "plugins/agent.wasm", &editions[1]);
    install(&rouse, "policies/mine.rhai", script("first"));
    let ordered = held_queue(&rouse, "mine", &[]);
    ordered.resume();
    let resumed = rouse.thread_on("frozen", None);

    let mut held = Vec::new();
    for round in 0..200 {
        let (script, provider) = (script(round), &editions[round % 2]);
        rouse.save("policies/mine.rhai", &script);
        rouse.save("plugins/agent.wasm", provider);
        for thread in [&ordered, &ordered, &resumed] {
            thread.send(".");
        }
        await_version(&rouse, "mine", script);
        await_version(&rouse, "agent", provider);
        if round == 49 || round == 199 {
            ordered.await_idle();
            resumed.await_idle();
            let maps = std::fs::read_to_string(format!("/proc/{}/maps", rouse.pid())).unwrap();
            held.push((status_field(rouse.pid(), "RssAnon"), maps.lines().count()));
        }
    }
    assert_eq!(ordered.statuses(), [Status::Completed; 400]);
    assert!(resumed.runs()[199].answer().ends_with(&format!("heard{}", " .".repeat(200))));
    assert_eq!(policy_failures(&rouse, 0), [""; 0]);
    // A kept interpreter takes over 300 KiB, and each kept version several mappings. The store's
    // cache does grow with the turns.
    let [(memory_before, maps_before), (memory, maps)] = held[..] else { unreachable!() };
    assert!(memory < memory_before + (8 << 10) && maps < maps_before + 75, "{held:?}");
}
