//! The tools that agents get, through the real `rouse mcp`.

use rouse_api::method::CallTool;
use rouse_api::{DeliveryState, RefusalCode, RuntimeMode, Status};
use serde_json::{Value, json};

use crate::harness::{FAKE, Rouse, Turn};

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn token(turn: &Turn) -> String {
    let server = turn.agent.mcp_servers().remove(0);
    let mut env = server["env"].as_array().unwrap().iter();
    text(&env.find(|pair| text(&pair["name"]).contains("TOKEN")).expect("a token")["value"]).into()
}

#[test]
fn an_agent_gets_one_server_whose_tools_teach_it_not_to_poll() {
    let rouse = Rouse::start();
    let (_, turn) = rouse.thread().begin("plan");
    let [server] = &turn.agent.mcp_servers()[..] else { panic!("not one server") };
    assert_eq!(server["name"], "rouse");

    let listed = turn.agent.mcp("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let mut names: Vec<_> = tools.iter().map(|tool| text(&tool["name"])).collect();
    names.sort();
    assert_eq!(
        names.join(" "),
        "capabilities delegate_task job_review queue task_cancel task_merge task_status thread_read thread_send"
    );
    assert!(tools.iter().all(|tool| tool["inputSchema"]["type"] == "object"));
    let delegate = tools.iter().find(|tool| tool["name"] == "delegate_task").unwrap();
    assert!(text(&delegate["description"]).to_lowercase().contains("end your turn"));
    assert!(turn.tool("capabilities", json!({})).unwrap().to_string().contains(FAKE));
}

#[test]
fn the_token_is_on_no_command_line_and_in_no_file_and_ends_with_its_thread() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("plan");
    let token = token(&turn);
    turn.tool("delegate_task", json!({"task": "review"})).unwrap();

    assert!(token.len() >= 22, "{token}");
    assert!(!turn.agent.mcp_servers()[0]["args"].to_string().contains(&token));
    let command_line = std::fs::read_to_string(format!("/proc/{}/cmdline", turn.agent.pid));
    assert!(!command_line.unwrap().contains(&token));
    rouse.assert_never_written(&token);

    let call = |token: &str| {
        let call =
            CallTool { token: token.into(), name: "capabilities".into(), arguments: json!({}) };
        rouse.try_call(&call).map(|result| result.is_error).map_err(|refusal| refusal.code)
    };
    assert_eq!((call(&token), call("a guess")), (Ok(false), Err(RefusalCode::Unauthorized)));
    run.thread.delete();
    turn.agent.await_exit();
    assert_ne!(call(&token), Ok(false));
}

#[test]
fn an_agent_delegates_once_for_each_request_id_and_is_woken() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let input = json!({
        "task": "say this", "title": "echo", "provider": "replay", "model": "echo",
        "runtimeMode": "read-only", "clientRequestId": "1",
    });
    let made = turn.tool("delegate_task", input.clone()).unwrap();
    let task = lead.task(text(&made["taskId"]));
    assert_eq!((&made["childThreadId"], lead.view().tasks.len()), (&json!(task.child().id), 1));
    assert_eq!(task.child().view().thread.runtime_mode, RuntimeMode::ReadOnly);

    let (_, stranger) = rouse.thread().begin("another tree");
    assert_ne!(stranger.tool("delegate_task", input.clone()).unwrap()["taskId"], made["taskId"]);
    turn.finish("delegated");
    let wake = task.wake();
    assert!(wake.text.ends_with("(echo) [completed]:\nsay this"));
    let again = wake.tool("delegate_task", input).unwrap();
    assert_eq!((&again["taskId"], &again["result"]), (&made["taskId"], &json!("say this")));
    assert_eq!(lead.view().tasks.len(), 1);
}

#[test]
fn a_wait_that_gets_the_result_needs_no_wake() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    rouse.agents.on_prompt(|child| child.finish("two findings"));
    let got = turn.tool("delegate_task", json!({"task": "review", "mode": "wait"})).unwrap();
    assert_eq!([&got["status"], &got["result"]], ["completed", "two findings"]);
    assert_ne!(got["waitTimedOut"], true);

    turn.finish("done");
    lead.await_idle();
    assert_eq!(lead.task(text(&got["taskId"])).delivery(), Some(DeliveryState::Acknowledged));
    assert_eq!(rouse.agents.prompts(), ["plan", "review"]);
}

#[test]
fn a_wait_that_times_out_is_followed_by_a_wake() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let input = json!({"task": "review", "mode": "wait", "timeoutMs": 20});
    let got = turn.tool("delegate_task", input).unwrap();
    assert_eq!((&got["waitTimedOut"], text(&got["status"])), (&json!(true), "running"));

    turn.finish("I will wait");
    rouse.agents.turn("review").finish("two findings");
    assert!(lead.task(text(&got["taskId"])).wake().text.ends_with("two findings"));
}

#[test]
fn a_failure_has_a_code_and_a_sentence() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let wide = turn.tool("delegate_task", json!({"task": "x", "runtimeMode": "full-access"}));
    let refusal = lead.try_delegate("x", |task| task.runtime_mode = Some(RuntimeMode::FullAccess));
    let wide = wide.unwrap_err();
    assert_eq!(
        [&wide["code"], &wide["message"]],
        ["orchestration_error", &refusal.unwrap_err().message]
    );

    let mistakes = [
        ("delegate_task", json!({}), "task"),
        ("delegate_task", json!({"task": "x", "provider": "nobody"}), "nobody"),
        ("task_status", json!({"taskId": "missing"}), "missing"),
        ("queue", json!({"action": "shuffle"}), "shuffle"),
        ("queue", json!({"action": "edit", "text": "x"}), "queuedRunId"),
    ];
    for (tool, input, named) in mistakes {
        let error = turn.tool(tool, input).unwrap_err();
        assert!(error["code"].is_string() && text(&error["message"]).contains(named), "{error}");
    }
    assert_eq!(lead.view().tasks, []);
}

#[test]
fn an_agent_pages_reads_and_changes_its_queue() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    let long = "é".repeat(20_000);
    let [a, b, c] = [&*long, "second", "third"].map(|text| thread.send(text));
    let queue = |input| turn.tool("queue", input).unwrap();

    let first = queue(json!({"action": "list", "limit": 2}));
    assert_eq!([&first["items"][0]["truncated"], &first["items"][1]["truncated"]], [true, false]);
    let rest = queue(json!({"action": "list", "cursor": first["nextCursor"]}));
    assert_eq!([&rest["items"][0]["queuedRunId"], &rest["items"][0]["text"]], [&*c.id, "third"]);
    assert!(rest["nextCursor"].is_null());
    assert!(queue(json!({"action": "read", "queuedRunId": a.id}))["text"] == long);

    queue(json!({"action": "edit", "queuedRunId": b.id, "text": "edited"}));
    queue(json!({"action": "reorder", "queuedRunId": b.id, "beforeRunId": null}));
    queue(json!({"action": "promote_to_steer", "queuedRunId": c.id}));
    let cancelled = queue(json!({"action": "cancel", "queuedRunId": a.id}));
    assert_eq!(cancelled["sequence"], rouse.sequence());
    assert_eq!((b.prompt().text, thread.queue()), ("edited".into(), vec![c, b]));
}

#[test]
fn an_agent_reads_follows_up_and_cancels_its_descendants() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let (turn, child) = (&setup.busy_turn, setup.a.child());

    let read = turn.tool("thread_read", json!({"threadId": child.id})).unwrap().to_string();
    assert!(read.contains("work on A") && read.contains("result of A"), "{read}");
    turn.tool("thread_send", json!({"threadId": child.id, "text": "one more thing"})).unwrap();
    rouse.agents.turn("one more thing");
    assert_eq!(child.runs()[1].prompt().created_by, "agent");

    let cancelled = turn.tool("task_cancel", json!({"taskId": setup.b.id})).unwrap();
    assert_eq!(cancelled["taskId"], setup.b.id);
    setup.b.child().runs()[0].await_status(Status::Interrupted);
    assert_eq!(setup.b.delivery(), Some(DeliveryState::Disposed));
}

#[test]
fn tools_reach_no_stranger_parent_or_sibling() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let (_, stranger) = rouse.thread().begin("another tree");
    let before = rouse.sequence();
    let calls = [
        ("task_status", json!({"taskId": setup.a.id})),
        ("task_cancel", json!({"taskId": setup.a.id})),
        ("task_merge", json!({"taskId": setup.a.id})),
        ("queue", json!({"action": "read", "queuedRunId": setup.wake.id})),
        ("queue", json!({"action": "cancel", "queuedRunId": setup.wake.id})),
        ("thread_read", json!({"threadId": setup.lead.id})),
        ("thread_read", json!({"threadId": setup.a.child().id})),
        ("thread_send", json!({"threadId": setup.lead.id, "text": "hello"})),
    ];
    for outsider in [&stranger, &setup.b_turn] {
        for (tool, input) in calls.clone() {
            outsider.tool(tool, input).expect_err(tool);
        }
    }
    assert_eq!(rouse.sequence(), before);
}

#[test]
fn a_grandparent_that_reads_a_result_does_not_take_it_from_the_parent() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let (subtask, grandchild) = lead.delegate("review").0.child().delegate("detail");
    subtask.finish(&grandchild, "details");
    assert_eq!(
        turn.tool("task_status", json!({"taskId": subtask.id})).unwrap()["result"],
        "details"
    );
    assert_eq!(subtask.delivery(), Some(DeliveryState::Claimed));
}
