//! `ls`, `show` and `log`.

use insta::assert_snapshot;
use rouse_api::Status;
use rouse_api::method::Projection;
use serde_json::{Value, json};

use crate::harness::Rouse;

#[test]
fn an_ambiguous_prefix_lists_the_candidates() {
    let rouse = Rouse::start();
    let _ = ["login", "logout"].map(|name| rouse.named(name));
    assert_snapshot!(rouse.run("show log"), @"
    $ rouse show log
    ! error: log could be any of: login, logout.
    ! hint: give more of the name
    [exit 3]
    ");
    assert_snapshot!(rouse.run("show logi"), @"
    $ rouse show logi
    login  idle
    login has had no turn yet.
    next: rouse send login TEXT

    id            th1
    agent         fake
    mode          approval-required
    directory     [ROOT]/work
    tokens        0
    created       [TIME]
    [exit 0]
    ");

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

    assert_snapshot!(rouse.run("ls"), @"
    $ rouse ls
    NAME       AGENT  STATE           QUEUED  TOKENS  AGE  PROJECT  CHANGE  LAST
    login      fake   waiting for 1   0       48k     now  work             Delegated the review
    └ login/1  fake   needs approval  0       0       now  work             cargo test -p auth
    [exit 0]
    ");
    assert_eq!(rouse.run("").ok(), rouse.run("ls").ok());
    assert_snapshot!(rouse.run("show login"), @"
    $ rouse show login
    login  waiting for 1
    login/1 needs approval: cargo test -p auth
    next: rouse approve login/1

    id            th1
    agent         fake
    session       [SESSION]
    mode          approval-required
    directory     [ROOT]/work
    tokens        48k
    cost          unknown
    created       [TIME]

    login/1 wants to run a command (q2-1-1)
      Run
      cargo test -p auth

    NAME       AGENT  STATE           QUEUED  TOKENS  LAST
    login      fake   waiting for 1   0       48k     Delegated the review
    └ login/1  fake   needs approval  0       0       cargo test -p auth
    [exit 0]
    ");
    let both: Value = rouse.run("show login --json").json();
    assert_eq!([&both["state"], &both["thread"]["name"]], ["waiting_for_approval", "login"]);
}

#[test]
fn log_tells_the_whole_turn() {
    let rouse = Rouse::start();
    rouse.run("run Fix --agent replay --name tour").fails(4);
    rouse.run("approve").ok();
    rouse.run("wait tour").ok();
    assert_snapshot!(rouse.run("log tour"), @"
    $ rouse log tour
    Turn 1, [TIME]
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
    Done in [DURATION]
    [exit 0]
    ");
    assert_snapshot!(rouse.run("log tour -v"), @"
    $ rouse log tour -v
    Turn 1, [TIME]
    › Fix
    The login test fails now and then. I will read it first, then fix the cause and run it.
    ≡ [x] Read the test
      [x] Fix the cause
      [x] Run the tests
    ● Read tests/login.rs
      tests/login.rs
      sleep(Duration::from_millis(50));
      assert!(session.is_open());
    ● Edit tests/login.rs
      tests/login.rs
      --- tests/login.rs
      +++ tests/login.rs
      @@ -1,2 +1,2 @@
      -sleep(Duration::from_millis(50));
      +session.opened().await;
       assert!(session.is_open());
    ? cargo test login (allowed)
    ● cargo test login
      test result: ok. 4 passed; 0 failed
    The test slept instead of waiting for the session. It now waits, and it passes. (This was a script: nothing ran, and no file changed.)
    Done in [DURATION]
    [exit 0]
    ");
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
