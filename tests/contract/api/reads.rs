//! Projections, lists and explanations.

use rouse_api::method::{GetThreadProjection, ListRuntimeRequests, ListThreads};
use rouse_api::{Decision, NodeKind, Status, ThreadState, Usage};
use serde_json::json;

use crate::harness::Rouse;

#[test]
fn a_projection_has_all_open_runs_and_pages_through_the_finished_ones() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    (1..=105).for_each(|n| drop(thread.send(&n.to_string())));
    thread.await_idle();
    thread.hold();
    thread.send("106");
    let page = |limit, cursor| {
        let view = rouse.call(&GetThreadProjection {
            thread_id: thread.id(),
            limit,
            cursor,
            max_queued_bytes: None,
        });
        let listed = |id: &String| view.runs.iter().any(|run| run.id == *id);
        assert!(view.messages.iter().all(|message| listed(&message.run_id)));
        assert_eq!(view.attempts.len(), view.runs.len());
        (view.runs.iter().map(|run| run.ordinal).collect::<Vec<_>>(), view.next_cursor)
    };

    assert_eq!(page(Some(2), None).0, [104, 105, 106]);
    assert_eq!(page(Some(0), None).0, [106]);
    let (latest, cursor) = page(None, None);
    assert_eq!(latest, Vec::from_iter(6..=106));
    let (older, cursor) = page(None, cursor);
    assert_eq!((&older[..5], cursor), (&[1, 2, 3, 4, 5][..], None));
}

#[test]
fn a_queued_run_already_has_its_attempt_and_root_node() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    thread.hold();
    let run = thread.send("later");
    let ([attempt], [root]) = (&run.attempts()[..], &run.nodes(NodeKind::Turn)[..]) else {
        panic!("{:#?}", thread.view())
    };
    assert_eq!((attempt.status, root.status), (Status::Queued, Status::Queued));
}

#[test]
fn a_turn_keeps_its_thoughts_plan_tool_calls_and_usage() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("fix it");
    turn.think("where is the bug?");
    let step = json!({"content": "read the code", "priority": "high", "status": "pending"});
    turn.update(json!({"sessionUpdate": "plan", "entries": [step]}));
    let output = format!("first line\n{}", "x".repeat(4 << 20));
    turn.update(json!({
        "sessionUpdate": "tool_call", "toolCallId": "call", "title": "Edit", "status": "completed",
        "rawInput": {"path": "a.rs"},
        "content": [
            {"type": "content", "content": {"type": "text", "text": output}},
            {"type": "diff", "path": rouse.work().join("a.rs"), "oldText": "bug\n", "newText": "fix\n"},
        ],
    }));
    turn.finish_spending("fixed", 70, 5);

    let usage = run.await_status(Status::Completed).usage;
    assert_eq!(usage, Some(Usage::new(70, 5)));
    let node = |kind| run.nodes(kind).remove(0);
    assert_eq!(node(NodeKind::Reasoning).text.unwrap(), "where is the bug?");
    assert!(node(NodeKind::Plan).text.unwrap().contains("read the code"));
    let call = node(NodeKind::ToolCall);
    assert!(call.input.unwrap().contains("a.rs") && call.diff.unwrap().contains("-bug\n+fix"));
    let output = call.output.unwrap();
    assert!(output.starts_with("first line") && output.len() < 1 << 20, "{} bytes", output.len());
    assert!(run.thread.view().nodes.iter().all(|node| node.status.is_finished()));
}

#[test]
fn threads_are_listed_by_page_and_by_filter() {
    let rouse = Rouse::start();
    let threads = ["shop", "blog", "shop", "shop"]
        .map(|project| rouse.thread_with(|thread| thread.project_id = Some(project.into())));
    threads[3].archive();
    let list = |filter| {
        let page = rouse.call::<ListThreads>(&filter);
        let index = |id: &String| threads.iter().position(|thread| thread.id == *id).unwrap();
        (page.threads.iter().map(|t| index(&t.thread.id)).collect::<Vec<_>>(), page.next_cursor)
    };
    let all = ListThreads::default;

    let (first, cursor) = list(ListThreads { limit: Some(2), ..all() });
    assert_eq!(first, [0, 1]);
    assert_eq!(list(ListThreads { cursor, ..all() }), (vec![2], None));
    assert_eq!(list(ListThreads { project_id: Some("shop".into()), ..all() }).0, [0, 2]);
    assert_eq!(list(ListThreads { include_archived: Some(true), ..all() }).0, [0, 1, 2, 3]);
}

#[test]
fn a_thread_is_explained_by_the_first_state_that_fits() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    assert_eq!((lead.explain().state, lead.explain().outcome), (ThreadState::Idle, None));
    let (run, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    assert_eq!(lead.explain().state, ThreadState::Running);

    child.ask_to_run("make");
    let request = task.child().await_request();
    assert_eq!(lead.explain().state, ThreadState::WaitingForApproval);
    assert_eq!(rouse.call(&ListRuntimeRequests {}).runtime_requests, [request]);
    task.child().decide(Decision::Accept);
    assert_eq!(rouse.call(&ListRuntimeRequests {}).runtime_requests, []);
    turn.finish("delegated");
    run.await_answer();
    assert_eq!(lead.explain().state, ThreadState::WaitingForChildren);

    task.child().hold();
    let extra = task.child().send("and the tests");
    child.finish("two findings");
    lead.await_state(ThreadState::Held);

    extra.cancel().unwrap();
    task.wake().finish("all fixed");
    lead.await_idle();
    let explained = lead.explain();
    assert_eq!(explained.outcome, Some(Status::Completed));
    assert_eq!(explained.result.unwrap(), "all fixed");
}
