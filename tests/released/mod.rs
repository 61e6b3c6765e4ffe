//! What users wrote against the release keeps working. The files beside this one never change.

mod client;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rouse_api::method::{GetPluginLog, ListProviders};
use rouse_api::{Command, DeliveryState, DispatchMessage, RefusalCode};

use crate::authoring::author;
use crate::frozen_wit::fixtures::{build_modules, held_queue, listed, queued};
use crate::harness::{Rouse, TIMEOUT, Verdict, until};
use crate::policies::thread_under;

static MODULES: LazyLock<PathBuf> = LazyLock::new(|| build_modules("released-*"));

fn frozen(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released").join(path)
}

/// Runs the plugin's tests and the conformance suite, then loads it.
#[track_caller]
fn test_and_add(rouse: &Rouse, file: &Path, agent: &[&str]) {
    let path = file.to_str().unwrap();
    rouse.cli(&[&["plugin", "test", path], agent].concat()).ok();
    rouse.cli(&["plugin", "add", path]).ok();
    let name = file.file_stem().unwrap().to_str().unwrap();
    assert_eq!(listed(rouse, name).unwrap().error, None);
}

/// Loads `crates/NAME` as `released-NAME`.
#[track_caller]
fn add_crate(rouse: &Rouse, name: &str, agent: &[&str]) {
    let file = rouse.work().join(format!("released-{name}.wasm"));
    fs::copy(MODULES.join(format!("released_{name}.wasm")), &file).unwrap();
    test_and_add(rouse, &file, agent);
}

/// Checks that the scaffolds `PREFIX-delivery` and `PREFIX-approval` make the decisions.
#[track_caller]
fn assert_scaffolds_decide(rouse: &Rouse, prefix: &str) {
    let lead = thread_under(rouse, |choice| {
        choice.delivery = Some(format!("{prefix}-delivery"));
        choice.approval = Some(format!("{prefix}-approval"));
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
fn the_scripts_pass_their_tests_and_decide() {
    let config = "[policies.settings.scaffold-delivery]\nwait_while_unfinished = 1";
    let rouse = Rouse::with_config(config);
    for script in fs::read_dir(frozen("scripts")).unwrap() {
        test_and_add(&rouse, &script.unwrap().path(), &[]);
    }
    assert_eq!(queued(&held_queue(&rouse, "urgent-first", &["a", "urgent"])), ["urgent", "a"]);
    assert_scaffolds_decide(&rouse, "scaffold");
}

#[test]
fn the_rust_policies_build_on_todays_sdk_and_decide() {
    let config = "[policies.settings.released-delivery]\nwait_while_unfinished = 1";
    let rouse = Rouse::with_config(config);
    for kind in ["ordering", "delivery", "approval"] {
        add_crate(&rouse, kind, &[]);
    }
    assert_eq!(queued(&held_queue(&rouse, "released-ordering", &["a", "urgent"])), ["urgent", "a"]);
    assert_scaffolds_decide(&rouse, "released");
}

#[test]
fn the_providers_build_on_todays_sdk_and_answer() {
    let rouse = Rouse::start();
    add_crate(&rouse, "provider", &[]);
    assert_eq!(rouse.thread_on("released-provider", None).send("ping").await_answer(), "ping");

    add_crate(&rouse, "command", &["--", "cat"]);
    rouse.configure(
        "[providers.shell]\nplugin = 'released-command'\ncommand = ['sh']\nsettings.prompt = 'file'",
    );
    until("the provider", || {
        rouse.call(&ListProviders::default()).providers.iter().any(|it| it.name == "shell")
    });
    assert_eq!(rouse.thread_on("shell", None).send("echo pong").await_answer(), "pong");
}

#[test]
fn a_project_with_the_scaffolds_manifest_builds() {
    let rouse = Rouse::start();
    let project = rouse.work().join("released-ordering");
    fs::create_dir_all(project.join("src")).unwrap();
    fs::copy(frozen("scaffold-manifest.toml"), project.join("Cargo.toml")).unwrap();
    fs::copy(frozen("crates/ordering/src/lib.rs"), project.join("src/lib.rs")).unwrap();
    author(&rouse, &["add", "released-ordering"]).ok();
    assert_eq!(queued(&held_queue(&rouse, "released-ordering", &["a", "urgent"])), ["urgent", "a"]);
}

#[test]
fn the_config_loads_and_takes_effect() {
    let rouse = Rouse::unstarted();
    rouse.save("config.toml", include_str!("config.toml"));
    rouse.save("work.env", "TOKEN=dummy\n");
    rouse.boot();

    let thread = rouse.replay("tour");
    let answer = thread.send("look").await_answer();
    assert!(answer.ends_with("Done: look"), "{answer}");

    thread.hold();
    thread.send("first");
    thread.send("second");
    let (thread_id, text) = (thread.id.clone(), "third".into());
    let third = Command::Dispatch(DispatchMessage { thread_id, text, ..Default::default() });
    assert_eq!(rouse.refusal(third).code, RefusalCode::LimitExceeded);

    thread.resume();
    until("the live and the shadow ordering to decide", || {
        let decisions = rouse.call(&GetPluginLog::default()).decisions;
        [("fair", false), ("fifo", true)].iter().all(|&(policy, shadow)| {
            decisions.iter().any(|it| it.policy == policy && it.shadow == shadow)
        })
    });
}

#[test]
fn the_protocol_client_runs_a_turn() {
    let rouse = Rouse::start();
    let printed = client::run(&rouse.files().socket(), rouse.work().to_str().unwrap(), *TIMEOUT);
    assert_eq!(
        printed.unwrap().lines().collect::<Vec<_>>(),
        [
            "created greeter",
            "message started",
            "run 1 completed",
            "dated: true",
            "same receipt: true",
            "user: hello",
            "assistant: hello",
            "greeter is idle",
            "refused: thread_not_found",
            "unknown method",
        ]
    );
}

#[test]
fn the_protocols_enums_keep_their_spellings() {
    for (today, released) in client::items::spellings() {
        assert_eq!(today, released);
    }
}
