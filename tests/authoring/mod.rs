//! `rouse plugin`, as an author uses it: in a folder outside the checkout.

mod commands;
mod mistakes;
mod provider;

use std::path::Path;
use std::process::Command;

use rouse_api::DeliveryState;
use rouse_api::method::PluginLog;

use crate::frozen_wit::fixtures::{held_queue, listed};
use crate::harness::{Output, ROUSE, Rouse, Verdict};
use crate::policies::thread_under;

/// Runs `rouse plugin ARGS` with this machine's compilers, and with no deadline, since a first
/// build is slow. The daemon must be running, or it would inherit that environment too.
pub fn author(rouse: &Rouse, args: &[&str]) -> Output {
    let mut command = Command::new(ROUSE);
    command.arg("plugin").args(args).current_dir(rouse.work()).env("ROUSE_HOME", rouse.home());
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring"));
    Output::of(&mut command)
}

/// Takes the template of `kind` all the way into the daemon, as `my-KIND`.
#[track_caller]
fn scaffold_and_add(rouse: &Rouse, kind: &str, lang: &str) {
    let name = format!("my-{kind}");
    author(rouse, &["new", &name, "--kind", kind, "--lang", lang]).ok();
    author(rouse, &["build", &name]).ok();
    let tested = author(rouse, &["test", &name]);
    let own = if lang == "rust" { "test tests::" } else { "ok    test_" };
    assert!([&tested.stdout, &tested.stderr].iter().any(|it| it.contains(own)), "{tested:?}");
    tested.ok();
    author(rouse, &["add", &name]).ok();
    let plugin = listed(rouse, &name).unwrap();
    assert_eq!((plugin.kind.unwrap().as_str(), plugin.error), (kind, None));
}

#[track_caller]
fn each_policy_works_from_its_template(lang: &str) {
    let rouse = Rouse::with_config("[policies.settings.my-delivery]\nwait_while_unfinished = 1");
    for kind in ["ordering", "delivery", "approval", "scheduling", "gate", "recovery"] {
        scaffold_and_add(&rouse, kind, lang);
    }

    let ordered = held_queue(&rouse, "my-ordering", &["a", "b"]);
    ordered.resume();
    ordered.await_idle();
    let log: PluginLog = rouse.run("plugin log my-ordering --json").json();
    assert!(log.decisions[0].reason.contains("results"), "{log:?}");

    let lead = thread_under(&rouse, |it| {
        (it.delivery, it.approval) = (Some("my-delivery".into()), Some("my-approval".into()));
    });
    let (_, turn) = lead.begin("split the work");
    assert_eq!(lead.verdict(turn.ask_to_run("make && git push")), Verdict::Denied);
    let [(a, a_turn), (b, b_turn)] = ["A", "B"].map(|title| lead.delegate(title));
    turn.finish("delegated");
    a.finish(&a_turn, "result of A");
    assert_eq!(a.delivery(), Some(DeliveryState::Pending));
    b_turn.finish("result of B");
    assert!(b.wake().text.contains("result of A"));
}

#[test]
fn each_kind_of_script_goes_from_scaffold_to_use() {
    each_policy_works_from_its_template("rhai");
}

#[test]
fn each_kind_of_rust_policy_goes_from_scaffold_to_use() {
    each_policy_works_from_its_template("rust");
}

#[test]
fn a_provider_goes_from_scaffold_to_use() {
    let rouse = Rouse::start();
    scaffold_and_add(&rouse, "provider", "rust");
    assert_eq!(rouse.run("run --agent my-provider Hello").ok(), "Hello\n");
}

#[test]
fn a_fresh_clone_gets_the_sdk_and_a_failing_test_fails_the_command() {
    let rouse = Rouse::start();
    author(&rouse, &["new", "cloned", "--kind", "ordering", "--lang", "rust"]).ok();
    let project = rouse.work().join("cloned");
    std::fs::remove_dir_all(project.join(".rouse")).unwrap();
    let source = std::fs::read_to_string(project.join("src/lib.rs")).unwrap();
    let lossy = source.replace("Order::new(queue,", "Order::new(queue.into_iter().take(2),");
    std::fs::write(project.join("src/lib.rs"), lossy).unwrap();

    let tested = author(&rouse, &["test", "cloned"]);
    for failure in ["FAIL  its own tests", "FAIL  it orders messages and wakes"] {
        assert!(tested.stdout.contains(failure), "{tested:?}");
    }
    tested.fails(1);
}
