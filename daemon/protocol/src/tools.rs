//! How the tools are described to a model. The schemas are plain, since some models take no more.

use serde_json::{Value, json};

use crate::Refusal;
use crate::method::ToolResult;

/// Tells `rouse mcp` where the daemon listens.
pub const SOCKET_VARIABLE: &str = "ROUSE_SOCKET";
/// Tells `rouse mcp` which agent it serves.
pub const TOKEN_VARIABLE: &str = "ROUSE_TOKEN";

/// Agents give up on a tool call after a minute.
pub const MAX_WAIT_MS: u64 = 25_000;

pub const INSTRUCTIONS: &str = "Rouse lets you hand work to other agents. Call delegate_task for \
    each piece, then end your turn: you will be woken with a new message that has the results. \
    Don't poll, sleep or wait in a loop.";

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Value,
}

pub fn tools() -> Vec<Tool> {
    let task = json!({"taskId": text("As delegate_task returned it.")});
    vec![
        tool(
            "delegate_task",
            "Hand a task to another agent, which works on it in the background. Returns at once. \
             Delegate all that can run in parallel, then END YOUR TURN: you will be woken \
             automatically with each result. Don't poll task_status, and don't sleep.",
            delegation(),
            &["task"],
        ),
        tool(
            "task_status",
            "Read a task's status and its whole result. Use it when a wake points you to it. Don't \
             poll with it: end your turn and you will be woken. A result that you have read here \
             is not sent again. For a finished task with its own worktree, it also gives the \
             files that changed and the patch.",
            task.clone(),
            &["taskId"],
        ),
        tool(
            "task_cancel",
            "Stop a task that is no longer needed, and all that it delegated. You will not be \
             woken with its result.",
            task.clone(),
            &["taskId"],
        ),
        tool(
            "task_merge",
            "Apply the changes of a finished task that had its own worktree to your directory, \
             uncommitted. Returns the files. On a conflict it changes nothing and names the paths.",
            task,
            &["taskId"],
        ),
        tool(
            "queue",
            "See or change the messages that wait for your next turns, in the order in which they \
             will come. A wake can be cancelled, but not edited, moved or promoted.",
            queue(),
            &["action"],
        ),
        tool(
            "capabilities",
            "List the providers that you can delegate to, and your limits.",
            json!({}),
            &[],
        ),
        tool(
            "thread_read",
            "Read the latest messages of a thread that you delegated to, and what it is doing. \
             Don't poll with it: you will be woken when its task ends.",
            json!({
                "threadId": text("A task's childThreadId."),
                "limit": number("How many turns. The default is 5."),
                "cursor": text("The nextCursor of the answer before, for earlier turns."),
            }),
            &["threadId"],
        ),
        tool(
            "thread_send",
            "Send a follow-up to a thread that you delegated to. It keeps its conversation. End \
             your turn afterwards: its parent is woken with the answer.",
            json!({
                "threadId": text("A task's childThreadId."),
                "text": text("The message."),
                "steer": {"type": "boolean", "description": "Add it to the turn that is under way, where that can be done."},
                "clientRequestId": text(REQUEST_ID),
            }),
            &["threadId", "text"],
        ),
    ]
}

pub fn failure(code: &str, message: String) -> ToolResult {
    ToolResult { is_error: true, content: json!({"code": code, "message": message}) }
}

pub fn refused(Refusal { code, message, hint, .. }: Refusal) -> ToolResult {
    let mut result = failure("orchestration_error", message);
    result.content["reason"] = code.as_str().into();
    result.content["hint"] = hint.into();
    result
}

const REQUEST_ID: &str = "Any unique text. Repeating the call with it does nothing twice.";

fn delegation() -> Value {
    let modes = ["read-only", "approval-required", "auto-accept-edits", "full-access"];
    json!({
        "task": text("All that the other agent is told: it sees nothing of your conversation. Say \
                      what to do, where, and what to report."),
        "title": text("A few words, to tell the results apart."),
        "provider": text("Which agent. The default is your own; `capabilities` lists the others."),
        "model": text("Leave it out, unless the user named one."),
        "isolation": choice(&["shared", "worktree"], "`shared`, the default, works in your directory. \
                     `worktree` gives it a copy of your files, whose changes you bring in with \
                     task_merge: use that when tasks edit in parallel."),
        "runtimeMode": choice(&modes, "The default is your own. It can't be wider."),
        "mode": choice(&["async", "wait"], "`async` is the default. `wait` is for a task of a few \
                seconds: it returns the result, or times out and leaves it to a wake."),
        "timeoutMs": number(&format!("For `wait`. At most {MAX_WAIT_MS}, which is the default.")),
        "clientRequestId": text(REQUEST_ID),
    })
}

fn queue() -> Value {
    let actions = ["list", "read", "edit", "cancel", "reorder", "promote_to_steer"];
    json!({
        "action": choice(&actions, "`promote_to_steer` adds a message to the turn that is under way."),
        "queuedRunId": text("The entry, for all but `list`."),
        "beforeRunId": text("For `reorder`: the entry to move it before. Without one, it goes last."),
        "text": text("For `edit`."),
        "threadId": text("For `list`: a descendant, in place of your own thread."),
        "limit": number("For `list`. The default is 20."),
        "cursor": text("For `list`: the nextCursor of the answer before."),
    })
}

fn tool(
    name: &'static str,
    description: &'static str,
    properties: Value,
    required: &[&str],
) -> Tool {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    Tool { name, description, schema }
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn number(description: &str) -> Value {
    json!({"type": "integer", "description": description})
}

fn choice(values: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": values, "description": description})
}
