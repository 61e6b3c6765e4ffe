//! What is in `examples/scripts` and `examples/python-policy`.

use std::path::{Path, PathBuf};
use std::process::Command;

use rouse_api::{DeliveryState, RuntimeMode};

use super::{thread_in, thread_under};
use crate::frozen_wit::fixtures::{held_queue, queued};
use crate::harness::Rouse;
use crate::harness::Verdict::{Allowed, Denied};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A daemon on `config`, with an example script that was tested and added as a user would.
#[track_caller]
pub(super) fn with_script(name: &str, config: &str) -> Rouse {
    let rouse = Rouse::unstarted();
    rouse.configure(config);
    let script = checkout(&format!("examples/scripts/{name}.rhai"));
    for verb in ["test", "add"] {
        rouse.cli(&["plugin", verb, script.to_str().unwrap()]).ok();
    }
    rouse
}

#[test]
fn an_urgent_message_goes_first() {
    let rouse = with_script("urgent-first", "[policies.settings.urgent-first]\nmarker = '!'");
    let thread = held_queue(&rouse, "urgent-first", &["a", "! b", "c", "! d"]);
    assert_eq!(queued(&thread), ["! b", "! d", "a", "c"]);
    let runs = thread.runs();
    assert!(runs[2].move_before(Some(&runs[1])).is_err());
    runs[2].move_before(Some(&runs[0])).unwrap();
    assert_eq!(queued(&thread), ["! b", "! d", "c", "a"]);
}

#[test]
fn a_failure_wakes_at_once_and_brings_the_successes_along() {
    let rouse = with_script("failures-first", "[policies]\ndelivery = 'failures-first'");
    let lead = rouse.thread();
    let [(a, a_turn), (b, b_turn), _] = lead.delegate_and_end_turn(["A", "B", "C"]);

    a.finish(&a_turn, "result of A");
    assert_eq!(a.delivery(), Some(DeliveryState::Pending));
    b_turn.fail("out of ideas");
    assert!(b.wake().text.contains("result of A"));
}

#[test]
fn a_result_waits_until_the_quiet_hours_are_over() {
    let hour = jiff::Timestamp::now().as_second() / 3600;
    let hours = |from: i64, to: i64| {
        let (from, to) = ((hour + from) % 24, (hour + to) % 24);
        format!("[policies.settings.quiet-hours]\nfrom = {from}\nto = {to}")
    };
    let rouse = Rouse::unstarted();
    // Five hours ahead of UTC.
    rouse.set_env("TZ", "<+05>-5");
    rouse.configure(&hours(5, 7));
    rouse
        .cli(&["plugin", "add", checkout("examples/scripts/quiet-hours.rhai").to_str().unwrap()])
        .ok();
    let lead = thread_under(&rouse, |it| it.delivery = Some("quiet-hours".into()));
    let [(task, child)] = lead.delegate_and_end_turn(["A"]);

    task.finish(&child, "result of A");
    assert_eq!(task.delivery(), Some(DeliveryState::Pending));
    rouse.configure(&hours(3, 5));
    assert!(task.wake().text.contains("result of A"));
}

#[test]
fn tests_are_approved_and_a_push_never_is() {
    let rouse = with_script("tests-not-pushes", "[policies]\napproval = 'tests-not-pushes'");
    for (mode, line, verdict) in [
        (RuntimeMode::ApprovalRequired, "cargo test && pytest -x", Allowed),
        (RuntimeMode::FullAccess, "cargo test && git -C . push", Denied),
    ] {
        let thread = thread_in(&rouse, mode);
        assert_eq!(thread.verdict(thread.begin("work").1.ask_to_run(line)), verdict);
    }
}

#[test]
fn the_python_policy_wakes_at_its_quorum() {
    let rouse = Rouse::with_config("[policies.settings.quorum]\nsize = 2");
    let tools = Command::new(checkout("scripts/install-python-tools")).output().unwrap();
    assert!(tools.status.success(), "{}", String::from_utf8_lossy(&tools.stderr));
    let tools = PathBuf::from(String::from_utf8(tools.stdout).unwrap().trim_end());
    let source = checkout("examples/python-policy/quorum.py");
    std::fs::copy(source, rouse.work().join("quorum.py")).unwrap();

    rouse.run("plugin wit").ok();
    let mut build = Command::new(tools.join("componentize-py"));
    build.current_dir(rouse.work()).args(["--wit-path", "wit", "--world", "delivery-policy"]);
    let built = build.args(["componentize", "--stub-wasi", "quorum", "-o", "quorum.wasm"]).output();
    assert!(built.as_ref().unwrap().status.success(), "{built:?}");
    crate::authoring::author(&rouse, &["test", "quorum.wasm"]).ok();
    let refused = rouse.cli(&["plugin", "test", "quorum.wasm", "--settings", r#"{"size": 0}"#]);
    assert!(refused.stdout.contains("`size` must be a whole number"), "{refused:?}");
    rouse.run("plugin add quorum.wasm").ok();

    let lead = thread_under(&rouse, |it| it.delivery = Some("quorum".into()));
    let [(a, a_turn), (b, b_turn), _] = lead.delegate_and_end_turn(["A", "B", "C"]);
    a.finish(&a_turn, "result of A");
    assert_eq!(a.delivery(), Some(DeliveryState::Pending));
    b_turn.finish("result of B");
    assert!(b.wake().text.contains("result of A"));
}

#[test]
fn the_gate_and_recovery_examples_pass_their_tests_and_the_suite() {
    let rouse = Rouse::unstarted();
    for name in ["keep-tests", "failover", "backoff"] {
        let script = checkout(&format!("examples/scripts/{name}.rhai"));
        rouse.cli(&["plugin", "test", script.to_str().unwrap()]).ok();
    }
}
