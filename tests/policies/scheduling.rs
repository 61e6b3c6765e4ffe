//! Scheduling policies: the examples, and their log, shadow and replay.

use rouse_api::ThreadState::WaitingForSlot;

use super::examples::with_script;
use crate::harness::Rouse;

#[test]
fn a_fourth_agent_waits_and_urgent_work_goes_first() {
    let rouse = with_script("three-agents", "[policies]\nscheduling = 'three-agents'");
    let turns = ["a", "b", "c"].map(|text| rouse.thread().begin(text).1);
    let [plain, urgent] = ["plain", "urgent-fix"].map(|name| rouse.named(name).send(name));
    assert_eq!(
        urgent.thread.explain().summary,
        "urgent-fix waits for a slot: the scheduling policy `three-agents` waits \
         (3 agents are at work); this is 2nd in line."
    );
    turns[0].finish("done");
    rouse.agents.turn("urgent-fix");
    assert_eq!(plain.thread.explain().state, WaitingForSlot);
}

#[test]
fn a_project_with_no_slot_passes_one_that_has_some() {
    let config = "[limits]\nmax_running = 2\n[policies]\nscheduling = 'fair-shares'";
    let rouse = with_script("fair-shares", config);
    let of = |project: &str| rouse.thread_with(|thread| thread.project_id = Some(project.into()));
    let turns = ["a", "b"].map(|text| of("shop").begin(text).1);
    let [shop, _] = ["shop", "blog"].map(|project| of(project).send(project));
    turns[0].finish("done");
    rouse.agents.turn("blog");
    assert_eq!(shop.thread.explain().state, WaitingForSlot);
}

#[test]
fn only_urgent_work_starts_in_the_quiet_hours() {
    let hour = jiff::Timestamp::now().as_second() / 3600;
    let hours = |from: i64| {
        let (from, to) = ((hour + from) % 24, (hour + from + 2) % 24);
        format!(
            "[policies]\nscheduling = 'quiet-starts'\n\
             [policies.settings.quiet-starts]\nfrom = {from}\nto = {to}"
        )
    };
    let rouse = Rouse::unstarted();
    rouse.set_env("TZ", "UTC");
    rouse.save(
        "policies/quiet-starts.rhai",
        include_str!("../../examples/scripts/quiet-starts.rhai"),
    );
    rouse.configure(&hours(0));
    rouse.boot();
    let plain = rouse.thread().send("plain");
    rouse.thread_with(|thread| thread.priority = Some(1)).begin("urgent");
    assert_eq!(plain.thread.explain().state, WaitingForSlot);
    rouse.configure(&hours(4));
    rouse.agents.turn("plain");
}

#[test]
fn a_shadow_is_logged_and_replayed_but_holds_nothing_back() {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies.shadow]\nscheduling = 'never'");
    let script = r#"fn schedule(waiting, running, ctx) { wait(1000, "not yet") }"#;
    std::fs::write(rouse.work().join("never.rhai"), script).unwrap();
    rouse.save("policies/never.rhai", script);
    rouse.run("plugin add never.rhai").ok();
    rouse.named("login").begin("work");

    let log = rouse.run("plugin log").ok();
    assert!(log.contains("priority: start login") && log.contains("not yet"), "{log}");
    let replay = rouse.run("plugin test never.rhai --replay").ok();
    assert!(replay.contains("It differs in 1 of 1"), "{replay}");
}
