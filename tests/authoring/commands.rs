//! What each command says when things go wrong, and what a policy's record shows.

use std::fs;

use insta::assert_snapshot;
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
    assert_snapshot!(new("taken", "ordering", "rhai"), @"
    $ rouse plugin new taken --kind ordering --lang rhai
    ! error: ./taken exists already
    ! hint: choose another name, or move it away
    [exit 3]
    ");
    assert_snapshot!(new("agent", "provider", "rhai"), @"
    $ rouse plugin new agent --kind provider --lang rhai
    ! error: a provider can't be a script
    ! hint: use --lang rust
    [exit 2]
    ");
    let names = ["../up", "a/b", "a b", "a\"b", "", "9lives"];
    assert_snapshot!(names.map(|name| new(name, "ordering", "rust").to_string()).concat(), @r#"
    $ rouse plugin new ../up --kind ordering --lang rust
    ! error: a plugin can't be called "../up"
    ! hint: use 1 to 64 ASCII letters, digits, `-` and `_`, and start with a letter
    [exit 2]
    $ rouse plugin new a/b --kind ordering --lang rust
    ! error: a plugin can't be called "a/b"
    ! hint: use 1 to 64 ASCII letters, digits, `-` and `_`, and start with a letter
    [exit 2]
    $ rouse plugin new 'a b' --kind ordering --lang rust
    ! error: a plugin can't be called "a b"
    ! hint: use 1 to 64 ASCII letters, digits, `-` and `_`, and start with a letter
    [exit 2]
    $ rouse plugin new a"b --kind ordering --lang rust
    ! error: a plugin can't be called "a\"b"
    ! hint: use 1 to 64 ASCII letters, digits, `-` and `_`, and start with a letter
    [exit 2]
    $ rouse plugin new '' --kind ordering --lang rust
    ! error: a plugin can't be called ""
    ! hint: use 1 to 64 ASCII letters, digits, `-` and `_`, and start with a letter
    [exit 2]
    $ rouse plugin new 9lives --kind ordering --lang rust
    ! error: a plugin can't be called "9lives"
    ! hint: a crate's name starts with a letter
    [exit 2]
    "#);
    assert_eq!(fs::read_dir(rouse.work()).unwrap().count(), 1);
}

#[test]
fn what_is_no_plugin_is_refused_with_the_cause() {
    let rouse = Rouse::unstarted();
    let build = |path| rouse.cli(&["plugin", "build", path]);
    assert_snapshot!(build("."), @"
    $ rouse plugin build .
    ! error: . has no Cargo.toml, and no .rhai or .wasm file
    ! hint: give a folder that `rouse plugin new` made, or a .rhai or .wasm file
    [exit 3]
    ");
    assert_snapshot!(build("missing.rhai"), @"
    $ rouse plugin build missing.rhai
    ! error: missing.rhai can't be read: No such file or directory (os error 2)
    ! hint: give a folder that `rouse plugin new` made, or a .rhai or .wasm file
    [exit 3]
    ");
    write(&rouse, "notes.txt", "");
    write(&rouse, "junk.wasm", "junk");
    write(&rouse, "typo.rhai", "\nfn order(queue, ctx) { let = 1; }");
    assert_snapshot!(build("notes.txt"), @"
    $ rouse plugin build notes.txt
    ! error: notes.txt is no plugin
    ! hint: give a folder that `rouse plugin new` made, or a .rhai or .wasm file
    [exit 3]
    ");
    assert_snapshot!(build("junk.wasm"), @"
    $ rouse plugin build junk.wasm
    ! error: junk.wasm does not load: it is not a Wasm component: `rouse plugin build` makes one
    [exit 1]
    ");
    assert_snapshot!(build("typo.rhai"), @"
    $ rouse plugin build typo.rhai
    ! error: typo.rhai does not load: typo.rhai:2: Expecting name of a variable
    [exit 1]
    ");
    assert_snapshot!(build("."), @"
    $ rouse plugin build .
    ! error: . has several plugins
    ! hint: name one of the files
    [exit 3]
    ");
}

#[test]
fn build_wraps_a_core_module() {
    let rouse = Rouse::unstarted();
    write(&rouse, "bare.wasm", core_module("policy"));
    rouse.run("plugin build bare.wasm").ok();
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

    let tested = rouse.run("plugin test mine.rhai --json");
    let report: Value = serde_json::from_str(&tested.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let error = |name: &str| &checks.iter().find(|check| check["name"] == name).unwrap()["error"];
    assert_eq!(*error("test_passes"), Value::Null);
    assert_eq!(error("test_fails"), "mine.rhai:5: expected 2, got 1");
    assert_eq!(error("it answers edits"), "its answer has no reason");
    assert!(error("it answers commands").as_str().unwrap().starts_with("mine.rhai:2: there is no"));
    tested.fails(1);
    assert_snapshot!(rouse.run("plugin test mine.rhai"), @"
    $ rouse plugin test mine.rhai
    ok    test_passes
    FAIL  test_fails
          mine.rhai:5: expected 2, got 1
    ok    it takes its settings
    ok    it has no likely mistake
    FAIL  it answers commands
          mine.rhai:2: there is no item 0 in a list of 0: check `.len()` first
    FAIL  it answers empty and odd commands
          mine.rhai:2: there is no item 0 in a list of 0: check `.len()` first
    FAIL  it answers a long command
          mine.rhai:2: there is no item 0 in a list of 0: check `.len()` first
    FAIL  it answers edits
          its answer has no reason
    FAIL  it answers requests with no command or path
          mine.rhai:2: there is no item 0 in a list of 0: check `.len()` first
    FAIL  it answers a request that was made before
          mine.rhai:2: there is no item 0 in a list of 0: check `.len()` first
    3 passed, 7 failed.
    [exit 1]
    ");
}

#[test]
fn add_replaces_a_version_in_any_language_and_cures_a_broken_file() {
    let rouse = Rouse::start();
    rouse.save("policies/mine.rhai", "fn order(");
    await_error(&rouse, "mine");
    assert_snapshot!(rouse.run("plugin ls"), @"
    $ rouse plugin ls
    NAME           KIND        VERSION   STATE    FILE
    acp            provider    [HASH]  ok       bundled
    claude         provider    [HASH]  ok       bundled
    codex          provider    [HASH]  ok       bundled
    pi             provider    [HASH]  ok       bundled
    replay         provider    [HASH]  ok       bundled
    batch          delivery    [HASH]  ok       bundled
    eager          delivery    [HASH]  ok       bundled
    fair           ordering    [HASH]  ok       bundled
    fifo           ordering    [HASH]  ok       bundled
    mine           -           -         refused  [ROOT]/home/policies/mine.rhai
    priority       scheduling  [HASH]  ok       bundled
    protect        gate        [HASH]  ok       bundled
    results-first  ordering    [HASH]  ok       bundled
    retry          recovery    [HASH]  ok       bundled
    rules          approval    [HASH]  ok       bundled

    mine: mine.rhai:1: a `)` is missing to close the parameters list of function 'order'
    [exit 0]
    ");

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
        rouse.run("plugin add")
    };
    add(ORDER).ok();

    assert_snapshot!(add("fn order("), @"
    $ rouse plugin add
    ! error: ./mine.rhai does not load: mine.rhai:1: a `)` is missing to close the parameters list of function 'order'
    [exit 1]
    ");
    let picky = format!("{ORDER} fn check(settings) {{ assert(settings.size > 0, `too small`) }}");
    assert_snapshot!(add(&picky), @"
    $ rouse plugin add
    ! error: mine refuses its settings: mine.rhai:1: too small
    ! hint: see [policies.settings.mine] in [ROOT]/home/config.toml
    [exit 3]
    ");
    assert_snapshot!(add("fn approve(r, c) { ask(`a`) }"), @"
    $ rouse plugin add
    ! error: the daemon refused mine: it does not work with the config: line 5: `policies.ordering`: `mine` is of the wrong kind: it is for approval, not ordering
    ! hint: nothing was changed
    [exit 3]
    ");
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
    assert_snapshot!(rouse.run("plugin log rules -n 2"), @"
    $ rouse plugin log rules -n 2
    [TIME]  thread  command make all
      rules: allow  allow_commands covers each command
    [TIME]  thread  command echo ␛[2J
      rules: ask  the line has a control character
    [exit 0]
    ");
    assert_snapshot!(rouse.run("plugin log rulez"), @"
    $ rouse plugin log rulez
    ! error: there is no policy `rulez`
    ! hint: `rouse plugin ls` lists them
    [exit 3]
    ");

    let script = r#"fn approve(request, ctx) {
        if request.command.only_runs(ctx.settings.safe) { allow("safe") } else { ask("unsure") }
    }"#;
    write(&rouse, "mine.rhai", script);
    let replay = ["plugin", "test", "--replay", "--settings", r#"{"safe": ["ls"]}"#];
    assert_snapshot!(rouse.cli(&replay), @r#"
    $ rouse plugin test --replay --settings '{"safe": ["ls"]}'
    ok    it takes its settings
    ok    it has no likely mistake
    ok    it answers commands
    ok    it answers empty and odd commands
    ok    it answers a long command
    ok    it answers edits
    ok    it answers requests with no command or path
    ok    it answers a request that was made before
    8 passed, 0 failed.
    [TIME]  thread  command make all
      was, by rules: allow  allow_commands covers each command
      now, by mine: ask  unsure
    It differs in 1 of 3 decisions.
    [exit 0]
    "#);
    let report: Value = rouse.cli(&[&replay[..], &["--json"]].concat()).json();
    let difference = &report["replay"]["differences"][0];
    assert_eq!(difference["recorded"]["input"]["request"]["command"], "make all");
    assert_eq!([&difference["recorded"]["answer"], &difference["answer"]], ["allow", "ask"]);
}
