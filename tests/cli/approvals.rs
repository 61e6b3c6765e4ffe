use rouse_protocol::method::ListRuntimeRequests;
use rouse_protocol::{Decision, Status};

use super::assert_has;
use crate::harness::{Rouse, Verdict};

#[test]
fn approve_answers_the_one_request_in_a_tree_and_lists_several() {
    let rouse = Rouse::start();
    let [lead, other] = ["lead", "other"].map(|name| rouse.named(name));
    let (_, turn) = lead.begin("plan");
    let (review, child) = lead.delegate("review");
    let (elsewhere_run, elsewhere) = other.begin("elsewhere");
    assert_has(&rouse.run("approve lead").fails(3), &["No request is pending in lead"]);

    let (test, push) = (child.ask_to_run("cargo test"), turn.ask_to_run("git push"));
    elsewhere.ask_to_run("make clean");
    let [_, push_id, _] = [&review.child(), &lead, &other].map(|thread| thread.await_request().id);
    assert_has(&rouse.run("wait lead").fails(4), &["rouse approve"]);
    let several = rouse.run("approve lead");
    assert_has(&several.stdout, &["cargo test", "git push", &push_id]);
    assert!(!several.stdout.contains("make clean"));
    several.fails(3);
    assert_eq!(rouse.call(&ListRuntimeRequests {}).runtime_requests.len(), 3);

    rouse.run(&format!("decline {push_id}")).ok();
    assert_eq!(push.verdict(), Verdict::Denied);
    assert_has(&rouse.run(&format!("approve {push_id}")).fails(3), &["may have been answered"]);
    assert_has(&rouse.run("approve lead --answer yes").fails(2), &["takes no --answer"]);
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
    // Else codes would be stripped on their way to a file, and the test would prove nothing.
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
