//! A bad file is refused with its cause. A bad call costs that call, or that run.

use std::fs;

use rouse_api::{DeliveryState, RefusalCode, RuntimeMode, Status};
use rouse_wasm::{MAX_WASM_BYTES, toolchain};

use crate::frozen_wit::fixtures::*;
use crate::harness::{Rouse, Signal, Verdict, status_field, until_some};

/// What any plugin can do wrong, and what the daemon says of it.
const FAULTS: [(&str, &str); 5] = [
    ("loop", "ran out of fuel"),
    ("trap", "crashed"),
    ("hoard", "ran out of memory"),
    ("recurse", "stack"),
    ("shout", "flooded the log"),
];

/// Bad files, each with a part of the cause that the daemon must give.
fn bad_files(good: &[u8], other_kind: &[u8]) -> Vec<(Vec<u8>, &'static str)> {
    vec![
        (Vec::new(), "it is empty"),
        (b"#!/bin/sh\n".into(), "it is not a Wasm component"),
        (core_module("policy"), "a core Wasm module"),
        (good[..good.len() / 2].into(), "it is not a valid component"),
        (b"\0asm\x0d\0\x01\0".into(), "it is not a plugin"),
        (other_kind.into(), "wrong kind for this folder"),
        (patched(good, "rouse:plugin/host@1.0.0", "wasi:clocks/clock@0.2.0"), "`wasi:clocks/"),
        (patched(good, "@1.0.0", "@1.9.0"), "needs version 1.9.0"),
        (patched(good, "labels", "lapels"), "does not fit the plugin interface"),
        (vec![0; MAX_WASM_BYTES as usize + 1], "the size limit is 64 MiB"),
    ]
}

/// Saves each over a good `mine.wasm`, and calls `still_serves` once it has been refused.
fn refuse_each(rouse: &Rouse, folder: &str, kinds: [&[u8]; 2], still_serves: impl Fn()) {
    for (file, cause) in bad_files(kinds[0], kinds[1]) {
        let before = listed(rouse, "mine").unwrap().error;
        rouse.save(&format!("{folder}/mine.wasm"), file);
        let plugin = until_some(cause, || listed(rouse, "mine").filter(|it| it.error != before));
        assert!(plugin.error.as_ref().unwrap().contains(cause), "{plugin:?} lacks {cause:?}");
        assert_eq!(plugin.hash, Some(toolchain::hash(kinds[0])));
        still_serves();
    }
}

#[test]
fn each_bad_policy_file_is_refused_and_the_old_version_serves_on() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.wasm", &*POLICY);
    let thread = held_queue(&rouse, "mine", &["a", "b"]);
    refuse_each(&rouse, "policies", [&POLICY, &PROVIDER], || {
        assert_eq!(queued(&thread), ["b", "a"]);
    });
    install(&rouse, "policies/mine.wasm", &*POLICY);
}

#[test]
fn each_bad_provider_file_is_refused_and_the_old_version_serves_on() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    refuse_each(&rouse, "plugins", [&PROVIDER, &POLICY], || {
        let answer = rouse.thread_on("frozen", None).send("hello").await_answer();
        assert_eq!(answer, "edition A heard hello");
    });
}

#[test]
fn what_is_no_usable_file_is_refused_by_name_and_blocks_nothing() {
    let rouse = Rouse::start();
    let order = "fn order(queue, ctx) { queue.map(|e| e.id) }";
    let at = |name| rouse.files().policies().join(name);
    fs::create_dir(at("folder.wasm")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, at("pipe.rhai"), rustix::fs::Mode::RWXU).unwrap();
    std::os::unix::fs::symlink("circle.rhai", at("circle.rhai")).unwrap();
    rouse.save("policies/my policy.rhai", order);
    rouse.save("policies/blank.rhai", "// to do");
    rouse.save("policies/syntax.rhai", "\nfn order(queue, ctx) { not a script");
    rouse.save("policies/twice.wasm", "");
    rouse.save("policies/twice.rhai", order);
    rouse.save("plugins/misplaced.rhai", order);
    for (name, cause) in [
        ("folder", "not a regular file"),
        ("pipe", "not a regular file"),
        ("circle", "can't be read"),
        ("my policy", "rename it"),
        ("blank", "defines no"),
        ("syntax", "syntax.rhai"),
        ("twice", "both a .rhai and a .wasm"),
        ("misplaced", "a policy belongs in policies/"),
    ] {
        until_some(cause, || listed(&rouse, name)?.error.filter(|error| error.contains(cause)));
        assert_eq!(listed(&rouse, name).unwrap().hash, None);
    }
}

#[test]
fn a_broken_file_that_the_config_names_does_not_keep_the_daemon_from_starting() {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies.shadow]\nordering = 'mine'");
    rouse.save("policies/mine.wasm", "junk");
    rouse.boot();
    let choose = |it: &mut rouse_api::CreateThread| {
        it.policies.get_or_insert_default().ordering = Some("mine".into());
    };
    let refusal = rouse.try_thread_with(choose).err().unwrap();
    assert_eq!(refusal.code, RefusalCode::PolicyNotFound);
    assert!(refusal.message.contains("not a Wasm component"), "{refusal:?}");
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");
}

#[test]
fn a_policy_that_loops_on_its_settings_is_refused() {
    let rouse = Rouse::with_config("[policies.settings.mine]\nmood = 'loop'");
    rouse.save("policies/mine.wasm", &*POLICY);
    assert!(await_error(&rouse, "mine").contains("ran out of fuel"));
}

#[test]
fn a_failed_order_costs_that_call_and_the_default_decides_it() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.wasm", &*POLICY);
    let nonsense = [
        ("lose", "lacks run"),
        ("double", "twice"),
        ("invent", "made-up"),
        ("flood", "emitted more than 4 MiB"),
        ("refuse", "not today"),
    ];
    for (word, cause) in FAULTS.into_iter().chain(nonsense) {
        let mark = rouse.sequence();
        let thread = held_queue(&rouse, "mine", &[word, "a", "b"]);
        thread.resume();
        thread.await_idle();
        assert_eq!(thread.statuses(), [Status::Completed; 3]);
        let failures = policy_failures(&rouse, mark);
        assert!(failures.len() == 1 && failures[0].contains(cause), "{word}: {failures:?}");
    }
    assert!(!rouse.log().contains('\x1b'));
    assert!(rouse.log().matches("look at me").count() < 1000);
}

#[test]
fn three_failures_in_a_row_suspend_a_policy_until_its_file_changes() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.wasm", &*POLICY);
    let (mark, bystander) = (rouse.sequence(), held_queue(&rouse, "mine", &["a", "b"]));
    let thread = held_queue(&rouse, "mine", &["trap"; 6]);
    for _ in 0..5 {
        assert_eq!(thread.queue().len(), 6);
    }
    assert_eq!(queued(&bystander), ["b", "a"], "looking at a queue counts for nothing");

    thread.resume();
    thread.await_idle();
    assert_eq!(thread.statuses(), [Status::Completed; 6]);
    assert_eq!(policy_failures(&rouse, mark).len(), 3);
    assert!(await_error(&rouse, "mine").contains("suspended"));
    assert_eq!(queued(&bystander), ["a", "b"]);

    install(&rouse, "policies/mine.wasm", &*POLICY);
    assert_eq!(queued(&bystander), ["b", "a"]);
}

#[test]
fn a_failed_delivery_policy_wakes_now_and_a_failed_approval_asks_a_person() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.wasm", &*POLICY);
    for word in ["loop", "nonsense"] {
        let lead = governed_by(&rouse, "mine");
        lead.update(|it| it.runtime_mode = Some(RuntimeMode::FullAccess)).unwrap();
        let (_, turn) = lead.begin(&format!("try {word}"));
        assert_eq!(lead.verdict(turn.ask_to_run(word)), Verdict::Asked);
        assert_eq!(lead.verdict(turn.ask_to_run("make")), Verdict::Allowed);

        let ((task, child), _sibling) = (lead.delegate(word), lead.delegate("sibling"));
        child.finish("done");
        task.await_delivery(DeliveryState::Claimed);
    }
}

#[test]
fn a_failed_provider_call_costs_that_run_and_the_thread_goes_on() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    thread.send("one").await_answer();
    let floods = [("flood", "100000 actions"), ("bloat", "more than 64 MiB")];
    for (word, cause) in FAULTS.into_iter().chain(floods) {
        let failure = thread.send(word).await_failure();
        assert!(failure.message.contains(cause), "{word}: {failure:?}");
    }
    assert_eq!(thread.send("two").await_answer(), "edition A heard one two");
    assert!(status_field(rouse.pid(), "VmRSS") < 100 << 10, "its memory is given back");
}

#[test]
fn a_provider_that_fails_as_it_opens_costs_that_run() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let failure = rouse.thread_on("frozen", Some("trap")).send("hello").await_failure();
    assert!(failure.message.contains("crashed"), "{failure:?}");
}

#[test]
fn other_threads_go_on_while_providers_loop() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let bystander = rouse.replay("echo");
    bystander.send("warm").await_answer();
    // Together they have fuel for far longer than the bystander needs.
    let loops: Vec<_> = (0..8).map(|_| rouse.thread_on("frozen", None).send("loop")).collect();
    assert_eq!(bystander.send("hello").await_answer(), "hello");
    assert!(loops.iter().all(|run| !run.status().is_finished()));
    assert!(rouse.shut_down(Signal::TERM).success());
}

#[test]
fn a_provider_that_floods_a_turn_in_small_calls_costs_that_run() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    thread.send("chatter");
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");
    thread.await_idle();
    assert!(thread.explain().result.unwrap().contains("64 MiB in one turn"));
}

#[test]
fn a_provider_that_talks_nonsense_harms_nothing() {
    let rouse = Rouse::start();
    install(&rouse, "plugins/mine.wasm", &*PROVIDER);
    let thread = rouse.thread_on("frozen", None);
    thread.send("nonsense");
    thread.await_idle();
    assert!(thread.send("sense").await_answer().ends_with(" sense"));
}
