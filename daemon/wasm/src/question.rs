//! What a policy is asked and what it answers, in the shape that the record of decisions keeps.

use std::sync::Arc;

use rouse_core::policy::{Cohort, Context as Call, Entry, PermissionRequest as Request};
use rouse_protocol::PluginKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::interface::{approval, delivery, ordering, policy};

/// All that one call of a policy is given. As JSON it is a `PolicyDecision`'s `input`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    #[serde(flatten)]
    pub topic: Topic,
    pub ctx: Call,
    /// How far local time is ahead of UTC, in seconds.
    pub utc_offset: i32,
    /// A JSON object.
    pub settings: Arc<Value>,
}

/// The function that is called, with its arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "function", rename_all = "snake_case")]
pub enum Topic {
    Order { queue: Vec<Entry> },
    CheckMove { proposed: Vec<Entry>, moved: String },
    Deliver { cohort: Cohort },
    OnCancel { siblings: Cohort },
    Approve { request: Request },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub answer: Answer,
    pub reason: String,
}

/// As JSON it is a `PolicyDecision`'s `answer`, such as `"wake"` or `{"wait": 500}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Names each entry of the queue once.
    Order(Vec<String>),
    AllowMove,
    RefuseMove,
    Wake,
    Steer,
    /// In milliseconds.
    Wait(u64),
    KeepSiblings,
    CloseCohort,
    Allow,
    Deny,
    Ask,
}

impl Question {
    /// Reads a recorded `input`. To try other settings on it, replace `settings`.
    pub fn from_json(input: &Value) -> Result<Self, String> {
        Self::deserialize(input).map_err(|error| format!("this is no recorded input: {error}"))
    }

    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("a question has no map with other keys than strings")
    }

    pub(super) fn context(&self) -> policy::Context {
        let thread = self.ctx.thread.as_ref();
        policy::Context {
            now: self.ctx.now,
            utc_offset: self.utc_offset,
            settings: self.settings.to_string(),
            thread: thread.map(|it| it.name.clone()).unwrap_or_default(),
            cwd: thread.map(|it| it.cwd.clone()).unwrap_or_default(),
            mode: thread.map(|it| it.mode.to_string()).unwrap_or_default(),
            busy: thread.is_some_and(|it| it.busy),
            messages_since_wake: thread.map_or(0, |it| it.messages_since_wake),
            labels: Vec::new(),
        }
    }
}

impl Topic {
    pub fn kind(&self) -> PluginKind {
        match self {
            Self::Order { .. } | Self::CheckMove { .. } => PluginKind::Ordering,
            Self::Deliver { .. } | Self::OnCancel { .. } => PluginKind::Delivery,
            Self::Approve { .. } => PluginKind::Approval,
        }
    }

    /// How many entries, tasks or paths it has, and about how many bytes of text.
    pub(super) fn size(&self) -> (usize, usize) {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        match self {
            Self::Order { queue } | Self::CheckMove { proposed: queue, .. } => {
                (queue.len(), queue.iter().map(|entry| entry.text.len()).sum())
            }
            Self::Deliver { cohort } | Self::OnCancel { siblings: cohort } => {
                (cohort.finished.len(), cohort.finished.iter().map(|it| length(&it.title)).sum())
            }
            Self::Approve { request } => {
                let paths: usize = request.paths.iter().map(String::len).sum();
                (request.paths.len(), request.title.len() + length(&request.command) + paths)
            }
        }
    }
}

pub(super) fn entries(queue: &[Entry]) -> Vec<ordering::Entry> {
    let entry = |Entry { id, position, is_wake, text, queued_at }| ordering::Entry {
        id,
        position,
        is_wake,
        text,
        queued_at,
        labels: Vec::new(),
    };
    queue.iter().cloned().map(entry).collect()
}

pub(super) fn cohort(cohort: &Cohort) -> delivery::Cohort {
    let finished = cohort.finished.iter().map(|task| delivery::Task {
        id: task.id.clone(),
        title: task.title.clone(),
        status: task.status.to_string(),
        finished_at: task.finished_at,
        labels: Vec::new(),
    });
    let finished = finished.collect();
    delivery::Cohort { finished, unfinished: cohort.unfinished, labels: Vec::new() }
}

pub(super) fn request(request: &Request) -> approval::Request {
    let Request { kind, title, command, paths } = request.clone();
    approval::Request { kind: kind.to_string(), title, command, paths, labels: Vec::new() }
}
