//! Costs that must not grow faster than the work. The benchmark's `growth` row has their sizes.

use rouse_api::method::GetThreadProjection;
use rouse_api::{NodeKind, Status};
use serde_json::json;

use crate::harness::Rouse;

#[test]
fn a_large_queue_is_cut_only_for_those_who_ask() {
    let rouse = Rouse::start();
    let thread = rouse.named("full");
    thread.hold();
    (0..6).for_each(|_| drop(thread.send(&"x".repeat(1 << 20))));
    let query = GetThreadProjection {
        thread_id: thread.id(),
        max_queued_bytes: Some(2 << 20),
        ..Default::default()
    };
    let messages = rouse.call(&query).messages;
    assert_eq!(messages.iter().filter(|it| it.omitted_bytes.is_some()).count(), 4);
    assert!(
        messages.iter().all(|it| it.text.len() as u64 + it.omitted_bytes.unwrap_or(0) == 1 << 20)
    );
    for command in ["queue", "show", "log"] {
        assert!(rouse.run(&format!("{command} full --json")).ok().len() > 6 << 20, "{command}");
    }
}

#[test]
fn output_that_is_redrawn_is_stored_about_once() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("build");
    let (before, mut output) = (rouse.sequence(), String::new());
    turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "make"}));
    for n in 0..500 {
        output += &format!("compiled file {n:04}\n");
        let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
        turn.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "in_progress", "content": content}));
    }
    turn.finish("built");
    run.await_status(Status::Completed);
    assert_eq!(run.nodes(NodeKind::ToolCall)[0].output, Some(output));
    assert!(rouse.sequence() - before < 100, "{} events", rouse.sequence() - before);
}
