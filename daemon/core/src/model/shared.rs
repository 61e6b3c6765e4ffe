//! The stored form of the values that records share with the API.
//!
//! Each is a serde remote definition, so it is converted with no copy. A field or a variant that
//! the API gains does not compile until it is listed here: either stored, or `#[serde(skip)]`.

use rouse_api as api;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::codec::{self, Stored};

/// Stores the wire type `$name` as `$definition`, which must be named `Row`.
macro_rules! stored_as {
    ($name:ident, $definition:item) => {
        const _: () = {
            type Wire = api::$name;

            #[derive(Serialize, Deserialize)]
            #[serde(remote = "Wire")]
            $definition

            impl Stored for Wire {
                fn encode<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    Row::serialize(self, serializer)
                }

                fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    Row::deserialize(deserializer)
                }
            }
        };
    };
}

macro_rules! structs {
    ($($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty = $key:literal,)* }
       $(if_set { $($optional:ident: $optional_type:ty = $optional_key:literal,)* })?;)*) => {$(
        stored_as!($name, struct Row {
            $($(#[$meta])* #[serde(rename = $key, with = "codec")] $field: $type,)*
            $($(
                #[serde(rename = $optional_key, with = "codec")]
                #[serde(default, skip_serializing_if = "codec::is_default")]
                $optional: $optional_type,
            )*)?
        });
    )*};
}

/// The variant after `or` stands for a word that a later Rouse has stored.
macro_rules! enums {
    ($($name:ident { $($case:ident = $word:literal),* $(,)? } $(or $other:ident)?;)*) => {$(
        stored_as!($name, enum Row {
            $(#[serde(rename = $word)] $case,)*
            $(#[serde(other, rename = "unknown")] $other,)?
        });
    )*};
}

impl Stored for api::Usd {
    fn encode<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.encode(serializer)
    }

    fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u64::decode(deserializer).map(Self)
    }
}

structs! {
    Accepted {
        sequence: u64 = "sequence",
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String> = "warnings",
    } if_set {
        thread_id: Option<String> = "threadId",
        name: Option<String> = "name",
        run_id: Option<String> = "runId",
        delivery: Option<api::Delivery> = "delivery",
        task_id: Option<String> = "taskId",
        child_thread_id: Option<String> = "childThreadId",
        files: Option<Vec<String>> = "files",
        jobs: Option<Vec<api::AddedJob>> = "jobs",
    };
    AddedJob {
        id: String = "id",
        name: String = "name",
        added: bool = "added",
    };
    Failure {
        class: api::FailureClass = "class",
        message: String = "message",
    };
    ModelSelection {
        instance_id: String = "provider",
    } if_set {
        model: Option<String> = "model",
    };
    PolicyChoice {
        #[serde(default)]
        ordering: Option<String> = "ordering",
        #[serde(default)]
        delivery: Option<String> = "delivery",
        #[serde(default)]
        approval: Option<String> = "approval",
    } if_set {
        gate: Option<String> = "gate",
        recovery: Option<String> = "recovery",
    };
    Question {
        id: String = "id",
        text: String = "text",
        options: Vec<String> = "options",
    };
    Usage {
        input_tokens: u64 = "inputTokens",
        output_tokens: u64 = "outputTokens",
    } if_set {
        cached_tokens: u64 = "cachedTokens",
        cost_usd: Option<api::Usd> = "costNanoUsd",
    };
}

enums! {
    RuntimeMode {
        ReadOnly = "read-only", ApprovalRequired = "approval-required",
        AutoAcceptEdits = "auto-accept-edits", FullAccess = "full-access",
    };
    Decision {
        Accept = "accept", AcceptForSession = "acceptForSession", Decline = "decline",
        Cancel = "cancel",
    };
    Delivery {
        Started = "started", Queued = "queued", Steered = "steered", Restarted = "restarted",
    } or Unknown;
    Status {
        Queued = "queued", Starting = "starting", Running = "running", Waiting = "waiting",
        Completed = "completed", Failed = "failed", Interrupted = "interrupted",
        Cancelled = "cancelled",
    } or Unknown;
    AttemptReason {
        Initial = "initial", Retry = "retry", Restart = "restart", Recovery = "recovery",
        UsageLimit = "usage_limit",
    } or Unknown;
    FailureClass {
        NotInstalled = "not_installed", NotLoggedIn = "not_logged_in", UsageLimit = "usage_limit",
        Overloaded = "overloaded", ContextFull = "context_full", Crashed = "crashed",
        TimedOut = "timed_out", NotResumable = "not_resumable", Workspace = "workspace",
        Plugin = "plugin", Agent = "agent_error",
    } or Unknown;
    HoldReason {
        Manual = "manual", Stopped = "stopped", RunFailed = "run_failed",
        ProviderDisabled = "provider_disabled", UsageLimit = "usage_limit", Budget = "budget",
        Retrying = "retrying", Attached = "attached",
    } or Unknown;
    Settled { Settled = "settled", Active = "active" } or Unknown;
    Disposition { Open = "open", Stopped = "stopped", Disposed = "disposed" } or Unknown;
    Role { User = "user", Assistant = "assistant" } or Unknown;
    NodeKind {
        Turn = "root_turn", Reasoning = "reasoning", Plan = "plan", ToolCall = "tool_call",
        Task = "task", Notice = "notice",
    } or Unknown;
    RequestKind {
        Command = "command", Edit = "edit", Read = "read", Fetch = "fetch", Tool = "tool",
        Question = "question",
    } or Unknown;
    RequestStatus { Pending = "pending", Resolved = "resolved", Expired = "expired" } or Unknown;
    LandMode { Auto = "auto", Ask = "ask", Branch = "branch" };
    JobState {
        Blocked = "blocked", Ready = "ready", Working = "working", Checking = "checking",
        Reviewing = "reviewing", WaitingForReview = "waiting_for_review", Landed = "landed",
        Done = "done", Failed = "failed", Cancelled = "cancelled",
    } or Unknown;
    FiringOutcome {
        Running = "running", Fired = "fired", Skipped = "skipped", Failed = "failed",
    } or Unknown;
    DecidedBy { User = "user", Policy = "policy" } or Unknown;
}
