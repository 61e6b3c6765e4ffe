//! What each command says when things go wrong, and what a policy's record shows.

use std::fs;

use serde_json::{Value, json};

use crate::frozen_wit::fixtures::{POLICY, await_error, core_module, listed};
use crate::harness::{Rouse, Verdict};

const ORDER: &str = "fn order(queue, ctx) { queue.map(|e| e.id) }";

fn write(rouse: &Rouse, name: &str, content: impl AsRef<[u8]>) {
    fs::write(rouse.work().join(name), content).unwrap();
}

fn installed(rouse: &Rouse) -> Vec<String> {
    let entries = fs::read_dir(rouse.files().policies()).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn new_overwrites_nothing_and_stays_in_its_folder() {
    let rouse = Rouse::unstarted();
    let new =
        |name, kind, lang| rouse.cli(&["plugin", "new", name, "--kind", kind, "--lang", lang]);
    write(&rouse, "taken", "mine");
    assert!(new("taken", "ordering", "rhai").fails(3).contains("exists already"));
    assert!(new("agent", "provider", "rhai").fails(2).contains("--lang rust"));
    for name in ["../up", "a/b", "a b", "a\"b", "", "9lives"] {
        assert!(new(name, "ordering", "rust").fails(2).contains("can't be called"), "{name}");
    }
    assert_eq!(fs::read_dir(rouse.work()).unwrap().count(), 1);
}

#[test]
fn what_is_no_plugin_is_refused_with_the_cause() {
    let rouse = Rouse::unstarted();
    let build = |path| rouse.cli(&["plugin", "build", path]);
    assert!(build(".").fails(3).contains("has no Cargo.toml"));
    assert!(build("missing.rhai").fails(3).contains("No such file"));
    write(&rouse, "notes.txt", "");
    write(&rouse, "junk.wasm", "junk");
    write(&rouse, "typo.rhai", "\nfn order(queue, ctx) { let = 1; }");
    assert!(build("notes.txt").fails(3).contains("is no plugin"));
    assert!(build("junk.wasm").fails(1).contains("not a Wasm component"));
    assert!(build("typo.rhai").fails(1).contains("typo.rhai:2: "));
    assert!(build(".").fails(3).contains("several"));
}

#[test]
fn build_wraps_a_core_module() {
    let rouse = Rouse::unstarted();
    write(&rouse, "bare.wasm", core_module("policy"));
    rouse.cli(&["plugin", "build", "bare.wasm"]).ok();
    assert!(fs::read(rouse.work().join("bare.wasm")).unwrap() == *POLICY);
}

#[test]
fn the_suite_finds_what_a_scripts_own_tests_miss() {
    let rouse = Rouse::unstarted();
    let script = r#"fn approve(request, ctx) {
        if request.paths[0] == "/work/a" { allow("") } else { ask("unknown") }
    }
    fn test_passes() { assert_eq(approve(sample_edit("/work/a"), sample_ctx()).answer, "allow") }
    fn test_fails() { assert_eq(1, 2) }"#;
    write(&rouse, "mine.rhai", script);

    let tested = rouse.cli(&["plugin", "test", "mine.rhai", "--json"]);
    let report: Value = serde_json::from_str(&tested.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let error = |name: &str| &checks.iter().find(|check| check["name"] == name).unwrap()["error"];
    assert_eq!(*error("test_passes"), Value::Null);
    assert_eq!(error("test_fails"), "mine.rhai:5: expected 2, got 1");
    assert_eq!(error("it answers edits"), "its answer has no reason");
    assert!(error("it answers commands").as_str().unwrap().starts_with("mine.rhai:2: Array index"));
    tested.fails(1);
}

#[test]
fn add_replaces_a_version_in_any_language_and_cures_a_broken_file() {
    let rouse = Rouse::start();
    rouse.save("policies/mine.rhai", "fn order(");
    await_error(&rouse, "mine");
    assert!(rouse.cli(&["plugin", "ls"]).ok().contains("mine: mine.rhai:1: "));

    write(&rouse, "mine.rhai", ORDER);
    write(&rouse, "other.wasm", &*POLICY);
    for (file, kept) in [("mine.rhai", "mine.rhai"), ("other.wasm", "mine.wasm")] {
        let added: Value = rouse.cli(&["plugin", "add", file, "--name", "mine", "--json"]).json();
        let plugin = listed(&rouse, "mine").unwrap();
        assert_eq!((&added["plugins"][0]["hash"], plugin.error), (&json!(plugin.hash), None));
        assert_eq!(installed(&rouse), [kept]);
    }
}

#[test]
fn a_refused_add_leaves_the_old_file() {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies]\nordering = 'mine'\n[policies.settings.mine]\nsize = 0");
    let add = |script: &str| {
        write(&rouse, "mine.rhai", script);
        rouse.cli(&["plugin", "add"])
    };
    add(ORDER).ok();

    assert!(add("fn order(").fails(1).contains("mine.rhai:1: "));
    let picky = format!("{ORDER} fn check(settings) {{ assert(settings.size > 0, `too small`) }}");
    assert!(add(&picky).fails(3).contains("too small"));
    assert!(add("fn approve(r, c) { ask(`a`) }").fails(3).contains("wrong kind"));
    assert_eq!(installed(&rouse), ["mine.rhai"]);
    assert_eq!(fs::read_to_string(rouse.files().policies().join("mine.rhai")).unwrap(), ORDER);
}

#[test]
fn a_candidate_is_replayed_on_what_the_live_policy_was_asked() {
    let rouse = Rouse::with_config("[policies.settings.rules]\nallow_commands = ['ls', 'make']");
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    for line in ["ls", "make all"] {
        assert_eq!(thread.verdict(turn.ask_to_run(line)), Verdict::Allowed);
    }
    thread.verdict(turn.ask_to_run("echo \x1b[2J"));
    let log = rouse.cli(&["plugin", "log", "rules", "-n", "2"]).ok();
    assert!(log.contains("command make all\n  rules: allow  allow_commands covers"), "{log}");
    assert!(!log.contains("command ls") && !log.contains('\x1b'), "{log}");
    assert!(rouse.cli(&["plugin", "log", "rulez"]).fails(3).contains("no policy `rulez`"));

    let script = r#"fn approve(request, ctx) {
        if request.command.only_runs(ctx.settings.safe) { allow("safe") } else { ask("unsure") }
    }"#;
    write(&rouse, "mine.rhai", script);
    let replay = ["plugin", "test", "--replay", "--settings", r#"{"safe": ["ls"]}"#];
    let shown = rouse.cli(&replay).ok();
    assert!(
        shown.ends_with("  now, by mine: ask  unsure\nIt differs in 1 of 3 decisions.\n"),
        "{shown}"
    );
    let report: Value = rouse.cli(&[&replay[..], &["--json"]].concat()).json();
    let difference = &report["replay"]["differences"][0];
    assert_eq!(difference["recorded"]["input"]["request"]["command"], "make all");
    assert_eq!([&difference["recorded"]["answer"], &difference["answer"]], ["allow", "ask"]);
}
