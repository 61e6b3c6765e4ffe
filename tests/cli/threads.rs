use rouse_protocol::method::{Projection, Threads};
use rouse_protocol::{Accepted, MAX_TEXT_BYTES, RuntimeMode, Settled, Status};
use serde_json::{Value, json};

use super::{ECHO, assert_has, timeless};
use crate::harness::{Rouse, until};

#[test]
fn run_starts_the_daemon_and_prints_the_answer_alone() {
    let rouse = Rouse::unstarted();
    let args = ["run", "-", "--agent", "replay", "--model", "echo"];
    assert_eq!(
        rouse.cli_with_input(&args, "Fix the login\nplease\n").ok(),
        "Fix the login\nplease\n"
    );

    let [made] = &rouse.run("ls --json").json::<Threads>().threads[..] else { panic!() };
    assert_eq!(made.thread.title.as_deref(), Some("Fix the login"));
    assert!(made.thread.name.contains("login"), "{made:?}");
}

#[test]
fn new_and_set_pass_every_setting_on() {
    let rouse = Rouse::start();
    let settings =
        "--mode read-only --budget 1.5k --ordering fifo --delivery batch --instructions terse";
    assert_eq!(rouse.run(&format!("new -C .. --name job {ECHO} {settings}")).ok(), "job\n");
    let thread = rouse.find("job").view().thread;
    assert_eq!((thread.runtime_mode, thread.token_budget), (RuntimeMode::ReadOnly, Some(1_500)));
    assert_eq!(
        json!(thread.policies),
        json!({"ordering": "fifo", "delivery": "batch", "approval": null})
    );
    assert_eq!(thread.instructions.as_deref(), Some("terse"));
    assert_eq!(rouse.run("path job").ok().trim_end(), rouse.root().to_str().unwrap());

    rouse.run("set job --mode full-access --budget 0 --ordering= --title Nightly").ok();
    let thread = rouse.find("job").view().thread;
    assert_eq!((thread.runtime_mode, thread.token_budget), (RuntimeMode::FullAccess, None));
    assert_eq!(
        json!(thread.policies),
        json!({"ordering": null, "delivery": "batch", "approval": null})
    );
    assert_eq!(thread.title.as_deref(), Some("Nightly"));
}

#[test]
fn agents_get_the_callers_path_and_not_the_daemons() {
    let rouse = Rouse::start();
    let path = format!("{}:/the/callers/own", rouse.bin().display());
    rouse.set_env("PATH", &path);
    rouse.run("new hello").ok();
    let agent = rouse.agents.turn("hello").agent.pid;
    let environment = std::fs::read_to_string(format!("/proc/{agent}/environ")).unwrap();
    assert!(environment.split('\0').any(|entry| entry == format!("PATH={path}")), "{environment}");
}

#[test]
fn the_agent_must_be_named_unless_there_is_just_one() {
    let rouse = Rouse::unstarted();
    assert_has(&rouse.run("new").fails(3), &["no agent was found", "--agent replay"]);

    rouse.configure(&rouse.agents.provider("other"));
    until("the config to load", || rouse.run("new").code == Some(2));
    assert_has(&rouse.run("new").fails(2), &["other, fake", "--agent"]);

    rouse.set_env("ROUSE_AGENT", "other");
    let name = rouse.run("new").ok();
    assert_eq!(rouse.find(name.trim()).view().thread.model_selection.instance_id, "other");
}

#[test]
fn bad_input_names_its_cause_and_leaves_no_thread() {
    let rouse = Rouse::start();
    let piped = |input: &[u8]| rouse.cli_with_input(&["new", "-"], input);
    assert_has(&piped(b" \n").fails(2), &["empty"]);
    assert_has(&piped(b"caf\xe9").fails(2), &["not UTF-8"]);
    assert_has(&piped(&vec![b'x'; MAX_TEXT_BYTES + 1]).fails(3), &["1 MiB"]);
    assert_has(&rouse.run("new hi --budget lots").fails(2), &["500k"]);
    assert_has(&rouse.run("new hi --mode wild").fails(2), &["read-only"]);
    assert_has(&rouse.run("new hi --agent nobody").fails(3), &["nobody"]);
    assert_has(&rouse.run("new hi --ordering nothing").fails(3), &["nothing"]);
    assert_has(&rouse.run("new hi -C nowhere").fails(3), &["nowhere"]);
    assert_has(&rouse.run("send").fails(2), &["Usage"]);
    assert_has(&rouse.run("send job hi --timeout 1").fails(2), &["--wait"]);
    assert_has(&rouse.run("set job").fails(2), &["nothing to set"]);
    assert_eq!(rouse.run("ls --all").ok(), "");
}

#[test]
fn an_ambiguous_prefix_lists_the_candidates() {
    let rouse = Rouse::start();
    let _ = ["login", "logout"].map(|name| rouse.named(name));
    assert_has(&rouse.run("show log").fails(3), &["login", "logout"]);
    assert_has(&rouse.run("show logi").ok(), &["login"]);

    let missing = rouse.run("show nothing --json");
    let error: Value = serde_json::from_str(&missing.stdout).unwrap();
    assert_eq!(
        (missing.code, &error["error"]["data"]["code"]),
        (Some(3), &json!("thread_not_found"))
    );
}

#[test]
fn ls_and_show_say_who_waits_for_what() {
    let rouse = Rouse::start();
    let lead = rouse.named("login");
    let (run, turn) = lead.begin("fix it");
    let (review, child) = lead.delegate("review");
    turn.finish_spending("Delegated the review", 40_000, 8_000);
    run.await_status(Status::Completed);
    child.ask_to_run("cargo test -p auth");
    review.child().await_request();

    insta::assert_snapshot!(rouse.run("").ok(), @r"
    NAME       AGENT   STATE           QUEUED  TOKENS  LAST
    login      fake  waiting for 1   0       48k     Delegated the review
    └ login/1  fake  needs approval  0       0       cargo test -p auth
    ");
    assert_has(
        &rouse.run("show login").ok(),
        &["rouse approve", "login/1 wants to run", "cargo test -p auth"],
    );
    let both: Value = rouse.run("show login --json").json();
    assert_eq!([&both["state"], &both["thread"]["name"]], ["waiting_for_approval", "login"]);
}

#[test]
fn log_tells_the_whole_turn() {
    let rouse = Rouse::start();
    rouse.run("run Fix --agent replay --name tour").fails(4);
    rouse.run("approve").ok();
    rouse.run("wait tour").ok();
    insta::assert_snapshot!(timeless(&rouse.run("log tour").ok()), @r"
    Turn 1
    › Fix
    The login test fails now and then. I will read it first, then fix the cause and run it.
    ≡ [x] Read the test
      [x] Fix the cause
      [x] Run the tests
    ● Read tests/login.rs
    ● Edit tests/login.rs
    ? cargo test login (allowed)
    ● cargo test login
    The test slept instead of waiting for the session. It now waits, and it passes. (This was a script: nothing ran, and no file changed.)
    Done
    ");
    assert_has(&rouse.run("log tour -v").ok(), &["+session.opened().await;", "4 passed"]);
}

#[test]
fn log_pages_through_a_long_history() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let texts: Vec<_> = (1..=105).map(|n| format!("message {n}")).collect();
    texts.iter().for_each(|text| drop(thread.send(text)));
    thread.await_idle();

    let prompts = |options: &str| -> Vec<String> {
        let log = rouse.run(&format!("log {} {options}", thread.id)).ok();
        log.lines().filter_map(|line| line.strip_prefix("› ")).map(String::from).collect()
    };
    assert_eq!(prompts(""), texts);
    assert_eq!(prompts("-n 2"), texts[103..]);
    assert_eq!(
        rouse.run(&format!("log {} --json", thread.id)).json::<Projection>().runs.len(),
        105
    );
}

#[test]
fn stop_with_turn_ends_the_turn_alone() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    assert_has(&rouse.run("stop job --turn").fails(3), &["no live turn"]);
    let (first, _) = thread.begin("first");
    thread.send("second");
    thread.send("third");

    rouse.run("stop job --turn").ok();
    first.await_status(Status::Interrupted);
    let second = rouse.agents.turn("second");
    rouse.run("stop job").ok();
    second.await_cancel();
    assert_has(&rouse.run("wait job").fails(4), &["rouse resume job"]);
}

#[test]
fn settling_and_archiving_can_be_undone_and_deleting_needs_a_yes() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    assert!(rouse.run("settle job --json").json::<Accepted>().sequence > 0);
    assert_eq!(thread.view().thread.settled_override, Some(Settled::Settled));
    rouse.run("unsettle job").ok();
    assert_eq!(thread.view().thread.settled_override, Some(Settled::Active));

    rouse.run("archive job missing").fails(3);
    assert_has(&rouse.run("ls").ok(), &["job"]);
    rouse.run("archive job").ok();
    assert_eq!(rouse.run("ls").ok(), "");
    assert_has(&rouse.run("ls --all").ok(), &["archived"]);
    assert_has(&rouse.run("send job hi").fails(3), &["archived"]);
    rouse.run("unarchive job").ok();

    assert_has(&rouse.run("delete job").fails(4), &["--yes"]);
    rouse.run("delete job --yes").ok();
    assert_eq!(rouse.run("ls --all").ok(), "");
}

#[test]
fn api_makes_a_raw_call() {
    let rouse = Rouse::start();
    assert_eq!(rouse.run("api server.status").json::<Value>()["pid"], rouse.pid());
    assert_has(&rouse.run("api no.such").fails(2), &["no.such"]);
    assert_has(&rouse.run("api server.status {oops").fails(2), &["not JSON"]);

    let events = rouse.run_in_background(r#"api orchestration.subscribe {"afterSequence":0}"#);
    rouse.named("job");
    until("the event", || events.stdout().contains("thread.created"));
}
