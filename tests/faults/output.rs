//! Agents that print what they should not.

use rouse_api::{NodeKind, Status};
use serde_json::json;

use crate::harness::{Rouse, Turn, Verdict, status_field};

/// The line, without its end, that says `literal`, which is spliced into a JSON string as it is.
fn saying(turn: &Turn, literal: &[u8]) -> Vec<u8> {
    let content = json!({"type": "text", "text": "@"});
    let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
    let params = json!({"sessionId": turn.session, "update": update});
    let line = json!({"jsonrpc": "2.0", "method": "session/update", "params": params}).to_string();
    let (before, after) = line.split_once('@').unwrap();
    [before.as_bytes(), literal, after.as_bytes()].concat()
}

#[test]
fn a_line_is_repaired_where_it_can_be_and_skipped_where_it_cannot() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("work");
    let lines = [
        b"Welcome to the agent!".to_vec(),
        b"\xff\xfe\x1b[31mwarning\r".to_vec(),
        Vec::new(),
        b"[1, 2]".to_vec(),
        [b"\x1b]0;title\x07\x1b[?25l\x1b[0m", &*saying(&turn, b"coloured ")].concat(),
        [&*saying(&turn, b"crlf "), b"\r"].concat(),
        saying(&turn, br"lone\ud83d pair\ud83e\udd80 escaped\\ud83d "),
        saying(&turn, b"bad\xff "),
        saying(&turn, "one\u{2028}line\u{85} ".as_bytes()),
    ];
    for line in lines {
        // Byte by byte, since a pipe may cut a line anywhere.
        line.iter().chain(b"\n").for_each(|byte| turn.agent.write([*byte]));
    }
    turn.finish("end");
    assert_eq!(
        run.await_answer(),
        "coloured crlf lone\u{fffd} pair🦀 escaped\\ud83d bad\u{fffd} one\u{2028}line\u{85} end"
    );
    assert!(rouse.log().contains("Welcome to the agent!"), "{}", rouse.log());
}

#[test]
fn a_line_over_the_limit_is_skipped_in_bounded_memory_with_a_notice() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("work");
    let peak = status_field(rouse.pid(), "VmHWM");
    let mebibyte = "x".repeat(1 << 20);
    (0..112).for_each(|_| turn.agent.write(&mebibyte));
    turn.agent.write("\n");
    turn.finish("survived");

    assert_eq!(run.await_answer(), "survived");
    assert!(status_field(rouse.pid(), "VmHWM") - peak < 80 << 10);
    assert!(run.notices().concat().contains("16 MiB"), "{:?}", run.notices());
}

#[test]
fn a_line_just_under_the_limit_is_read() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("work");
    let content =
        json!([{"type": "content", "content": {"type": "text", "text": "x".repeat(15 << 20)}}]);
    turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "cat", "content": content}));
    turn.finish("survived");
    assert_eq!(run.await_answer(), "survived");
    assert_eq!(run.nodes(rouse_api::NodeKind::ToolCall).len(), 1);
}

#[test]
fn an_answer_over_the_limit_ends_the_wait_for_it() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("work");
    turn.end(json!({"stopReason": "end_turn", "_meta": {"junk": "x".repeat(17 << 20)}}));
    run.await_failure();
    assert_eq!(run.attempts().len(), 1);
}

#[test]
fn history_that_is_replayed_on_resuming_is_not_new_output() {
    let rouse = Rouse::with_config("[limits]\nmax_idle_agents = 0");
    rouse.agents.behave(|agents| agents.history = Some("the first answer".into()));
    let thread = rouse.thread();
    let runs = ["the first answer", "the second answer"].map(|answer| {
        let (run, turn) = thread.begin("a question");
        turn.finish(answer);
        turn.agent.await_exit();
        run
    });
    assert_eq!(runs.map(|run| run.await_answer()), ["the first answer", "the second answer"]);
}

#[test]
fn every_request_gets_an_answer_even_an_unknown_or_untimely_one() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    assert_eq!(turn.request("vendor/unheard_of", json!({})).response()["error"]["code"], -32601);
    turn.finish("done");
    run.await_answer();

    assert_ne!(turn.ask_to_run("make").verdict(), Verdict::Allowed);
    assert_eq!(thread.view().runtime_requests, []);
}

#[test]
fn a_flood_on_stderr_blocks_nothing() {
    let rouse = Rouse::start();
    let noise = rouse.root().join("noise");
    std::fs::write(&noise, "a line of debug output\n".repeat(200_000)).unwrap();
    rouse.agents.on_start(&format!("cat {noise:?} >&2; echo 'the real cause' >&2"));
    let (run, turn) = rouse.thread().begin("work");
    turn.crash();
    let message = run.await_failure().message;
    assert!(message.contains("the real cause") && message.len() < 20_000, "{message}");
}

#[test]
fn output_that_grows_or_is_redrawn_is_stored_at_about_its_final_size() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    for has_counter in [false, true] {
        let before = rouse.sequence();
        let (run, turn) = thread.begin(&format!("counter: {has_counter}"));
        let (mut lines, mut screen) = (String::new(), String::new());
        for line in 0..300 {
            lines += &format!("compiled crate number {line}\n");
            screen = if has_counter { format!("[{line}/300]\n{lines}") } else { lines.clone() };
            let content = json!([{"type": "content", "content": {"type": "text", "text": screen}}]);
            turn.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "build",
                "status": "in_progress", "content": content}));
        }
        turn.finish("built");
        run.await_status(Status::Completed);

        assert_eq!(run.nodes(NodeKind::ToolCall)[0].output.as_ref(), Some(&screen));
        let events =
            rouse.events_after(before).into_iter().filter(|it| it.r#type == "node.updated");
        let bytes: usize = events.map(|event| event.payload.to_string().len()).sum();
        assert!(bytes < 2 * screen.len(), "{bytes} bytes of events for {}", screen.len());
    }
}

#[test]
fn a_request_that_is_batched_deep_or_huge_is_answered() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    let deep = "[".repeat(500) + &"]".repeat(500);
    let huge = format!("{:?}", "x".repeat(17 << 20));
    for (params, open, close) in [("{}", "[", "]"), (&deep, "", ""), (&huge, "", "")] {
        let line = format!(r#"{open}{{"method":"fs/read","params":{params},"id":ID}}{close}"#);
        assert!(turn.request_as(&line).response()["error"]["code"].is_i64());
    }
    turn.finish("done");
    assert_eq!(run.await_answer(), "done");
}
