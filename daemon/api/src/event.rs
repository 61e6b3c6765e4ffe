//! The events that subscriptions deliver.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Attempt, Message, Node, PluginKind, Run, RuntimeRequest, Status, Task, Thread, Timestamp,
};

/// The method of the notifications that a subscription sends.
pub const EVENT_METHOD: &str = "orchestration.event";

/// One entry of the log, as a subscriber gets it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub subscription: String,
    /// Numbers all events from 1, with no gaps.
    pub sequence: u64,
    /// Null for an event of the whole daemon.
    pub thread_id: Option<String>,
    pub occurred_at: Timestamp,
    pub r#type: String,
    /// Empty once its thread has been deleted.
    pub payload: serde_json::Value,
}

impl Event {
    /// The typed payload, unless it is empty or of a type that this version doesn't know.
    pub fn parse(&self) -> Option<Payload> {
        let tagged = serde_json::json!({"type": self.r#type, "payload": self.payload});
        serde_json::from_value(tagged).ok()
    }
}

/// An event's `type` and `payload`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "payload", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Payload {
    #[serde(rename = "thread.created")]
    ThreadCreated(Box<Thread>),
    #[serde(rename = "thread.updated")]
    ThreadUpdated(Box<Thread>),
    #[serde(rename = "thread.deleted")]
    ThreadDeleted {},
    #[serde(rename = "run.created")]
    RunCreated(Run),
    #[serde(rename = "run.updated")]
    RunUpdated(Run),
    #[serde(rename = "run-attempt.created")]
    AttemptCreated(Attempt),
    #[serde(rename = "run-attempt.updated")]
    AttemptUpdated(Attempt),
    #[serde(rename = "node.updated")]
    NodeUpdated(NodeUpdate),
    #[serde(rename = "message.updated")]
    MessageUpdated(MessageUpdate),
    #[serde(rename = "task.updated")]
    TaskUpdated(Task),
    #[serde(rename = "runtime-request.updated")]
    RequestUpdated(Box<RuntimeRequest>),
    /// A job was added or has changed. The event belongs to no thread.
    #[serde(rename = "job.updated")]
    JobUpdated(Box<crate::Job>),
    /// A policy gave no valid answer, and the default decided in its place.
    #[serde(rename = "policy.failed")]
    PolicyFailed { id: String, kind: PluginKind, reason: String },
    /// `server.updateSettings` enabled or disabled the provider `id`.
    #[serde(rename = "settings.updated")]
    SettingsUpdated { id: String, project_id: Option<String>, enabled: bool },
}

/// A node, or more of its streamed text: a thought's `text` or a tool call's `output`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum NodeUpdate {
    Append {
        id: String,
        run_id: String,
        status: Status,
        append: String,
    },
    /// Text that was streamed before is not repeated, and stays, unless `output` replaces it.
    Whole(Node),
}

/// A message, or more of its streamed text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum MessageUpdate {
    Append { id: String, run_id: String, append: String },
    Whole(Message),
}
