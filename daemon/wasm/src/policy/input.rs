//! The input and the outcome of a policy call, as the decision log records them.

use std::sync::Arc;

use rouse_core::policy::{AnyAnswer, AnyHook, Context, ThreadContext, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sandbox::CallError;
use crate::sandbox::bindings::policy;

/// Everything that one call of a policy is given. Its JSON is a `PolicyDecision`'s `input`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PolicyInput {
    #[serde(flatten)]
    pub hook: AnyHook,
    pub ctx: Context,
    /// How far local time is ahead of UTC, in seconds.
    pub utc_offset: i32,
    /// A JSON object.
    pub settings: Arc<Value>,
}

impl PolicyInput {
    /// The WIT's context always has a thread, so a call about none gets empty values.
    pub(super) fn wit_context(&self) -> policy::Context {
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
            labels: thread.into_iter().flat_map(labels).collect(),
        }
    }
}

fn labels(thread: &ThreadContext) -> [(String, String); 3] {
    [
        ("provider".into(), thread.provider.clone()),
        ("depth".into(), thread.depth.to_string()),
        ("tokens".into(), thread.tokens.to_string()),
    ]
}

/// How a call ended. Its JSON is a `PolicyDecision`'s `answer` and `reason`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CallOutcome {
    /// `None` if the policy failed.
    pub answer: Option<AnyAnswer>,
    /// The policy's reason, or the cause of its failure.
    pub reason: String,
}

impl From<Result<Verdict<AnyAnswer>, CallError>> for CallOutcome {
    fn from(result: Result<Verdict<AnyAnswer>, CallError>) -> Self {
        match result {
            Ok(Verdict { answer, reason }) => Self { answer: Some(answer), reason },
            Err(error) => Self { answer: None, reason: error.to_string() },
        }
    }
}
