use insta::assert_snapshot;
use rouse_api::method::ListRuntimeRequests;
use rouse_api::{Decision, Status};

use crate::harness::{Rouse, Verdict};

#[test]
fn approve_answers_the_one_request_in_a_tree_and_lists_several() {
    let rouse = Rouse::start();
    let [lead, other] = ["lead", "other"].map(|name| rouse.named(name));
    let (_, turn) = lead.begin("plan");
    let (review, child) = lead.delegate("review");
    let (elsewhere_run, elsewhere) = other.begin("elsewhere");
    assert_snapshot!(rouse.run("approve lead"), @"
    $ rouse approve lead
    ! error: No request is pending in lead.
    [exit 3]
    ");

    // Requests are listed by time, and then by thread. Both orders must agree here.
    let push = turn.ask_to_run("git push");
    let push_id = lead.await_request().id;
    let test = child.ask_to_run("cargo test");
    review.child().await_request();
    elsewhere.ask_to_run("make clean");
    other.await_request();
    assert_snapshot!(rouse.run("wait lead"), @"
    $ rouse wait lead
    ! lead needs approval: git push
    ! hint: rouse approve lead
    [exit 4]
    ");
    assert_snapshot!(rouse.run("approve lead"), @"
    $ rouse approve lead
    REQUEST  THREAD  KIND     WHAT
    q1-1-2   lead    command  git push
    q3-1-1   lead/1  command  cargo test
    ! error: 2 requests are pending in lead
    ! hint: choose one: `rouse approve REQUEST`
    [exit 3]
    ");
    assert_eq!(rouse.call(&ListRuntimeRequests {}).runtime_requests.len(), 3);

    rouse.run(&format!("decline {push_id}")).ok();
    assert_eq!(push.verdict(), Verdict::Denied);
    assert_snapshot!(rouse.run(&format!("approve {push_id}")), @"
    $ rouse approve q1-1-2
    ! error: There is no pending request or thread `q1-1-2`.
    ! hint: it may have been answered, or have expired; `rouse ls` shows who is waiting
    [exit 3]
    ");
    assert_snapshot!(rouse.run("approve lead --answer yes"), @"
    $ rouse approve lead --answer yes
    ! lead/1 wants to run a command (q3-1-1)
    !   Run
    !   cargo test
    ! error: this request is for a permission, and takes no --answer
    [exit 2]
    ");
    rouse.run("approve lead --always").ok();
    assert_eq!(test.verdict(), Verdict::Allowed);
    assert_eq!(
        review.child().view().runtime_requests[0].decision,
        Some(Decision::AcceptForSession)
    );

    rouse.run("decline --interrupt").ok();
    elsewhere_run.await_status(Status::Interrupted);
}

#[test]
fn an_agents_escape_sequences_reach_no_output() {
    const NASTY: &str = "a\x1b]0;title\x07b\x1b[2Jc\rd\u{9b}1;1He\x1b[31mf\u{202e}g";
    let rouse = Rouse::start();
    // Without this, codes are stripped on their way to a file, and the test would prove nothing.
    rouse.set_env("CLICOLOR_FORCE", "1");
    let thread = rouse.named("job");
    let (_, turn) = thread.begin("go");
    let (_, child) = thread.delegate(NASTY);
    turn.think(NASTY);
    turn.update(serde_json::json!({
        "sessionUpdate": "tool_call", "toolCallId": "1", "title": NASTY, "status": "failed",
        "content": [{"type": "content", "content": {"type": "text", "text": NASTY}}],
    }));
    turn.ask_to_run(NASTY);
    thread.await_request();
    child.finish(NASTY);
    thread.send(NASTY);

    let check = |line: &str| {
        let output = rouse.run(line);
        let all = output.stdout + &output.stderr;
        assert!(all.contains("title"), "`{line}` shows none of the text: {all}");
        for code in ["\x1b]", "\x07", "\x1b[2J", "\r", "\u{9b}", "\x1b[31mf", "\u{202e}"] {
            assert!(!all.contains(code), "`{line}` lets {code:?} through: {all:?}");
        }
    };
    for line in ["ls", "show job", "show job/1", "show job --json", "queue job", "approve"] {
        check(line);
    }
    rouse.agents.on_prompt(|turn| turn.finish(NASTY));
    turn.finish(NASTY);
    for line in ["wait job", "log job", "log job -v", "log job --json"] {
        check(line);
    }
    rouse.agents.on_prompt(|turn| turn.fail(NASTY));
    check("send job again --wait");
}
