//! The tools that Rouse gives to agents: their descriptions, arguments and errors.

mod arguments;
mod schema;

use schemars::JsonSchema;
use serde_json::{Value, json};

pub use self::arguments::*;
use self::schema::plain_schema;
use crate::Refusal;
use crate::method::ToolResult;

/// Tells `rouse mcp` where the daemon listens.
pub const SOCKET_VARIABLE: &str = "ROUSE_SOCKET";
/// Tells `rouse mcp` which agent it serves.
pub const TOKEN_VARIABLE: &str = "ROUSE_TOKEN";

/// What the MCP server tells a model about the tools as a whole.
pub const INSTRUCTIONS: &str = "Rouse lets you hand work to other agents. Call delegate_task for \
    each piece, then end your turn: you will be woken with a new message that has the results. \
    Don't poll, sleep or wait in a loop.";

/// A tool, as it is described to a model.
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub schema: Value,
    pub impact: Impact,
}

/// What a call can change, which MCP's annotations tell a client.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Impact {
    Reads,
    Adds,
    /// It may end work, or replace what is there.
    Destroys,
}

impl Tool {
    fn that(self, impact: Impact) -> Self {
        Self { impact, ..self }
    }
}

/// Every tool, in the order in which they are listed.
pub fn tools() -> Vec<Tool> {
    vec![
        tool::<DelegateTask>(
            "delegate_task",
            "Hand a task to another agent, which works on it in the background. Returns at once. \
             Delegate all that can run in parallel, then END YOUR TURN: you will be woken \
             automatically with each result. Don't poll task_status, and don't sleep.",
        )
        .that(Impact::Adds),
        tool::<TaskRef>(
            "task_status",
            "Read a task's status and its whole result. Use it when a wake points you to it. Don't \
             poll with it: end your turn and you will be woken. A result that you have read here \
             is not sent again. For a finished task with its own worktree, it also gives the \
             files that changed and the patch.",
        )
        .that(Impact::Reads),
        tool::<TaskRef>(
            "task_cancel",
            "Stop a task that is no longer needed, and all that it delegated. You will not be \
             woken with its result.",
        ),
        tool::<TaskRef>(
            "task_merge",
            "Apply the changes of a finished task that had its own worktree to your directory, \
             uncommitted. Returns the files. On a conflict it changes nothing and names the paths.",
        ),
        tool::<Queue>(
            "queue",
            "See or change the messages that wait for your next turns, in the order in which they \
             will come. A wake can be cancelled, but not edited, moved or promoted.",
        ),
        tool::<Capabilities>(
            "capabilities",
            "List the providers that you can delegate to, which of them a usage limit holds and \
             until when, and your limits.",
        )
        .that(Impact::Reads),
        tool::<ThreadRead>(
            "thread_read",
            "Read the latest messages of a thread that you delegated to, and what it is doing. \
             With your own threadId, it reads what a handover left out. \
             Don't poll with it: you will be woken when its task ends.",
        )
        .that(Impact::Reads),
        tool::<ThreadSend>(
            "thread_send",
            "Send a follow-up to a thread that you delegated to. It keeps its conversation. End \
             your turn afterwards: its parent is woken with the answer.",
        )
        .that(Impact::Adds),
        tool::<JobReview>(
            "job_review",
            "Give your verdict on a job's change. Only for an agent that was asked to review one.",
        )
        .that(Impact::Adds),
    ]
}

/// The result of a call that failed.
pub fn failure(code: &str, message: String) -> ToolResult {
    ToolResult { is_error: true, content: json!({"code": code, "message": message}) }
}

/// The result of a call that the daemon refused.
pub fn refused(Refusal { code, message, hint, .. }: Refusal) -> ToolResult {
    let mut result = failure("orchestration_error", message);
    result.content["reason"] = code.as_str().into();
    result.content["hint"] = hint.into();
    result
}

fn tool<Arguments: JsonSchema>(name: &'static str, description: &'static str) -> Tool {
    Tool { name, description, schema: plain_schema::<Arguments>(), impact: Impact::Destroys }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails for an argument with no doc comment, or of a type that `plain_schema` can't flatten.
    #[test]
    fn every_argument_has_a_scalar_type_and_a_description() {
        for Tool { name, schema, .. } in tools() {
            for (field, property) in schema["properties"].as_object().unwrap() {
                let kind = property["type"].as_str();
                assert!(matches!(kind, Some("string" | "integer" | "boolean")), "{name}.{field}");
                assert!(property["description"].is_string(), "{name}.{field}");
            }
        }
    }

    #[test]
    fn an_optional_enum_is_a_string_with_its_values_and_no_null() {
        let schema = plain_schema::<DelegateTask>();
        let expected = json!({
            "type": "string",
            "enum": ["read-only", "approval-required", "auto-accept-edits", "full-access"],
            "description": "The default is your own. It can't be wider.",
        });
        assert_eq!(schema["properties"]["runtimeMode"], expected);
        assert_eq!(schema["required"], json!(["task"]));
    }
}
