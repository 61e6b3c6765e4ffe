//! Chains of approval policies, and the answers and context that go with them.

use rouse_api::RuntimeMode::FullAccess;
use rouse_api::{Decision, PolicyChoice};
use serde_json::json;

use super::examples::with_script;
use super::thread_in;
use crate::harness::Verdict::{Allowed, Asked, Denied};
use crate::harness::{Rouse, Thread};

const NO_PUSH: &str = "[policies.settings.rules]\ndeny_commands = ['git push']\n";

/// A daemon with `script` as the policy `mine`.
fn with_mine(script: &str, config: &str) -> Rouse {
    let rouse = Rouse::unstarted();
    rouse.configure(config);
    std::fs::write(rouse.work().join("mine.rhai"), script).unwrap();
    rouse.run("plugin add mine.rhai").ok();
    rouse
}

fn under<'a>(rouse: &'a Rouse, chain: &str) -> Thread<'a> {
    rouse.thread_with(|thread| {
        thread.runtime_mode = Some(FullAccess);
        thread.policies = Some(PolicyChoice { approval: Some(chain.into()), ..Default::default() });
    })
}

#[test]
fn the_strictest_member_wins_and_one_that_fails_needs_a_person() {
    let script = r#"fn approve(request, ctx) {
        if request.command == "trip" { throw "tripped" }
        if request.command == "deploy" { require_person("it deploys") } else { allow("fine") }
    }"#;
    let rouse = with_mine(script, NO_PUSH);
    for chain in ["rules,mine", "mine,rules"] {
        let thread = under(&rouse, chain);
        let (_, turn) = thread.begin("work");
        let lines = ["make", "git push", "git -C x push", "deploy", "trip"];
        let verdicts = lines.map(|line| thread.verdict(turn.ask_to_run(line)));
        assert_eq!(verdicts, [Allowed, Denied, Asked, Asked, Asked], "{chain}");
        let shown = rouse.cli(&["show", &thread.id()]).ok();
        assert!(shown.contains("The approval policy `mine` failed: mine.rhai:2"), "{shown}");
    }
    assert!(rouse.log().contains("the policy `mine` failed"));
}

#[test]
fn naming_a_policy_alone_warns_that_the_deny_rules_are_off() {
    let rouse = with_mine(r#"fn approve(request, ctx) { ask("unsure") }"#, NO_PUSH);
    let alone = rouse.run("new --agent replay --approval mine");
    assert!(alone.stderr.contains("deny rules don't apply"), "{alone:?}");
    assert_eq!(rouse.run("new --agent replay --approval rules,mine").stderr, "");
    rouse.run("new --agent replay --approval rules,mien").fails(3);
}

#[test]
fn a_project_gives_its_chain_to_its_threads() {
    let rouse = with_mine(r#"fn approve(request, ctx) { deny("never") }"#, "");
    let config = format!("[projects.{:?}.policies]\napproval = ['rules', 'mine']", rouse.work());
    rouse.configure(&config);
    crate::harness::until("the project's chain", || {
        rouse.thread().view().thread.policies.approval.as_deref() == Some("rules,mine")
    });
    for (thread, verdict) in
        [(thread_in(&rouse, FullAccess), Denied), (under(&rouse, "rules"), Allowed)]
    {
        assert_eq!(thread.verdict(thread.begin("work").1.ask_to_run("make")), verdict);
    }
}

#[test]
fn a_policy_with_approve_tool_rules_on_delegation() {
    let script = r#"fn approve_tool(call, ctx) {
        switch call.arguments.task {
            "never" => deny(`not at depth ${ctx.depth}`),
            "maybe" => require_person("it costs"),
            _ => allow("fine"),
        }
    }"#;
    let rouse = with_mine(script, "");
    let thread = under(&rouse, "rules,mine");
    let (_, turn) = thread.begin("work");
    let delegate = |task: &str| turn.tool("delegate_task", json!({"task": task}));
    assert!(delegate("never").unwrap_err().to_string().contains("not at depth 0"));
    delegate("surely").unwrap();
    for (decision, goes_on) in [(Decision::Decline, false), (Decision::Accept, true)] {
        std::thread::scope(|scope| {
            let call = scope.spawn(|| delegate("maybe"));
            thread.decide(decision);
            assert_eq!(call.join().unwrap().is_ok(), goes_on);
        });
    }
}

#[test]
fn a_looping_agent_is_stopped() {
    let rouse = with_script("stop-loops", "[policies]\napproval = ['rules', 'stop-loops']");
    let thread = thread_in(&rouse, FullAccess);
    let (run, turn) = thread.begin("work");
    let verdicts = [(); 6].map(|()| thread.verdict(turn.ask_to_run("make")));
    assert_eq!(verdicts, [Allowed, Allowed, Allowed, Allowed, Allowed, Denied]);
    turn.await_cancel();
    assert!(run.notices().concat().contains("5 times in a row"));
}

#[test]
fn no_spelling_of_a_push_is_allowed() {
    let rouse = with_script("no-push", "[policies]\napproval = ['rules', 'no-push']");
    let thread = thread_in(&rouse, FullAccess);
    let (_, turn) = thread.begin("work");
    let lines = ["git status", "git submodule foreach git push", "$CARGO test"];
    assert_eq!(lines.map(|line| thread.verdict(turn.ask_to_run(line))), [Allowed, Denied, Allowed]);
}

#[test]
fn the_log_says_when_a_limit_overruled_a_policy() {
    let rouse = Rouse::with_config("[policies.settings.rules]\nallow_edits = ['**']");
    let thread = thread_in(&rouse, rouse_api::RuntimeMode::ReadOnly);
    let (_, turn) = thread.begin("work");
    assert_eq!(thread.verdict(turn.ask_to_edit(rouse.work().join("a"))), Denied);
    let log = rouse.run("plugin log rules").ok();
    assert!(log.contains("overruled: nothing is edited in read-only"), "{log}");
}

#[test]
fn a_job_that_would_wait_for_a_person_gets_a_warning() {
    let rouse = Rouse::start();
    rouse.repo(&[("a", "a")]);
    let warns = |options: &str| {
        let added = rouse.run(&format!("job add work --agent replay {options}"));
        assert_eq!(added.code, Some(0), "{added:?}");
        added.stderr.contains("waits for a person at each command")
    };
    assert_eq!(["", "--decline-after 10m", "--mode full-access"].map(warns), [true, false, false]);
}
