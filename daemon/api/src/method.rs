//! Each method's params, and what it returns.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Accepted, Attempt, Command, Hold, Message, Node, Run, RuntimeRequest, Status, Task, Thread,
    ThreadState, Timestamp, Variables,
};

/// The params of a method.
pub trait Method: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    type Result: Serialize + DeserializeOwned + JsonSchema;
}

macro_rules! methods {
    ($($name:literal: $params:ty => $result:ty,)*) => {
        $(impl Method for $params {
            const NAME: &'static str = $name;
            type Result = $result;
        })*

        pub(crate) const SIGNATURES: &[Signature] = &[$(Signature {
            name: $name,
            params: <$params>::json_schema,
            result: SchemaGenerator::subschema_for::<$result>,
        },)*];
    };
}

/// A method's name and schemas, for the OpenRPC document.
pub(crate) struct Signature {
    pub name: &'static str,
    pub params: fn(&mut SchemaGenerator) -> Schema,
    pub result: fn(&mut SchemaGenerator) -> Schema,
}

methods! {
    "orchestration.dispatchCommand": DispatchCommand => Accepted,
    "orchestration.getThreadProjection": GetThreadProjection => Projection,
    "orchestration.listThreads": ListThreads => Threads,
    "orchestration.resolveThread": ResolveThread => Thread,
    "orchestration.listRuntimeRequests": ListRuntimeRequests => RuntimeRequests,
    "orchestration.explainThread": ExplainThread => Explanation,
    "orchestration.getDiff": GetDiff => Diff,
    "orchestration.searchMessages": SearchMessages => Matches,
    "orchestration.getUsage": GetUsage => UsageReport,
    "orchestration.releaseSession": ReleaseSession => TerminalCommand,
    "orchestration.subscribe": Subscribe => Subscription,
    "orchestration.unsubscribe": Subscription => Done,
    "job.list": ListJobs => Jobs,
    "job.get": GetJob => JobDetails,
    "job.board": GetBoard => Board,
    "project.list": ListProjects => Projects,
    "schedule.list": ListSchedules => Schedules,
    "report.get": GetReport => Report,
    "server.updateSettings": UpdateSettings => Accepted,
    "server.status": GetStatus => ServerStatus,
    "server.stop": StopServer => Done,
    "server.drain": DrainServer => Done,
    "server.restart": RestartServer => Done,
    "server.backup": Backup => BackedUp,
    "server.prune": Prune => Pruned,
    "provider.list": ListProviders => Providers,
    "provider.check": CheckProvider => ProviderCheck,
    "provider.listModels": ListModels => Models,
    "host.list": ListHosts => Hosts,
    "host.check": CheckHost => HostCheck,
    "plugin.list": ListPlugins => Plugins,
    "plugin.log": GetPluginLog => PluginLog,
    "tool.call": CallTool => ToolResult,
    "rpc.discover": Discover => Value,
}

macro_rules! params {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

macro_rules! results {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

mod hosts;
mod jobs;
mod server;
pub use self::hosts::*;
pub use self::jobs::*;
pub use self::server::*;

/// Applies a command. Repeating it under its `commandId` returns the first result and changes
/// nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DispatchCommand {
    pub command_id: String,
    /// The caller's environment, for what the command makes. With `thread.update`, it replaces the
    /// thread's. A repeat may give another, which is ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Variables>,
    #[serde(flatten)]
    pub command: Command,
}

params! {
    /// A thread's unfinished runs and its latest finished ones, with what belongs to them.
    pub struct GetThreadProjection {
        pub thread_id: String,
        /// How many finished runs. Defaults to 100.
        pub limit: Option<u32>,
        /// A projection's `nextCursor`, or a run's `ordinal`, for the finished runs before it.
        pub cursor: Option<String>,
        /// Once queued messages have this much text, the others are cut to 1 KiB. No limit by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub max_queued_bytes: Option<u32>,
    }

    /// Threads, oldest first, each with its state.
    pub struct ListThreads {
        /// Only this thread and its descendants.
        pub tree_of: Option<String>,
        pub project_id: Option<String>,
        pub include_archived: Option<bool>,
        /// Defaults to 200, and is at most 1,000.
        pub limit: Option<u32>,
        pub cursor: Option<String>,
    }

    /// Finds a thread by its id, else its name, else a unique prefix of one.
    pub struct ResolveThread {
        pub reference: String,
    }

    /// All pending requests, in any thread.
    pub struct ListRuntimeRequests {}

    /// Says why a thread is or isn't moving.
    pub struct ExplainThread {
        pub thread_id: String,
    }

    /// What one run changed in its files, or the whole thread.
    pub struct GetDiff {
        pub thread_id: String,
        pub run_id: Option<String>,
        /// Asks for `patchBase64` in place of `patch`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub exact: Option<bool>,
        /// The `nextCursor` of the previous page.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cursor: Option<String>,
    }

    /// Finds the messages that have all of some words, in any thread, newest first.
    pub struct SearchMessages {
        /// Words, with spaces between. Letter case does not matter, and a word may be part of one.
        pub query: String,
        /// Defaults to 50, and is at most 1,000.
        pub limit: Option<u32>,
    }

    /// What has been spent, deleted threads included, and each provider's limit windows.
    pub struct GetUsage {
        /// Spend is kept by the quarter of an hour, for 400 days. Defaults to all of it.
        pub since: Option<Timestamp>,
        /// Defaults to `agent`.
        pub by: Option<crate::Grouping>,
        /// Where days begin: an IANA name. Defaults to the daemon's zone.
        pub time_zone: Option<String>,
    }

    /// Ends the agent of a thread that `thread.attach` holds and that has no live turn. Returns the
    /// command that opens its session in the agent's own interface.
    pub struct ReleaseSession {
        pub thread_id: String,
    }

    /// Starts a provider's agent, and asks for its models. No prompt is sent.
    pub struct ListModels {
        pub name: String,
        /// Searched in place of the daemon's PATH.
        pub path: Option<String>,
        /// The caller's environment, which the agent gets as a new thread's would.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<Variables>,
    }

    /// Sends each event once and in order, as the notification `orchestration.event`.
    pub struct Subscribe {
        /// Only this thread's events.
        pub thread_id: Option<String>,
        /// Defaults to now.
        pub after_sequence: Option<u64>,
    }

    /// Ends a subscription of this connection.
    pub struct Subscription {
        pub subscription: String,
    }

    /// Calls one of the agents' tools. `rouse mcp` uses this.
    pub struct CallTool {
        /// Binds the call to the thread whose agent was given this token.
        pub token: String,
        pub name: String,
        pub arguments: Value,
    }

    /// This API, as an OpenRPC document.
    pub struct Discover {}
}

results! {
    pub struct Done {}

    pub struct Projection {
        /// The latest event that this projection includes.
        pub sequence: u64,
        pub thread: Thread,
        pub runs: Vec<Run>,
        pub attempts: Vec<Attempt>,
        pub nodes: Vec<Node>,
        pub messages: Vec<Message>,
        pub tasks: Vec<Task>,
        pub runtime_requests: Vec<RuntimeRequest>,
        /// The queued runs' ids, in the order in which they would start.
        pub delivery_order: Vec<String>,
        /// Set if there are older runs.
        pub next_cursor: Option<String>,
    }

    pub struct Threads {
        pub sequence: u64,
        pub threads: Vec<ThreadSummary>,
        pub next_cursor: Option<String>,
    }

    pub struct ThreadSummary {
        #[serde(flatten)]
        pub thread: Thread,
        pub state: ThreadState,
        /// Set if `state` is that of a descendant's request or hold: what this thread is doing.
        pub own_state: Option<ThreadState>,
        pub summary: String,
        /// The status of the last run that ended.
        pub outcome: Option<Status>,
        pub queued: u32,
        pub unfinished_tasks: u32,
        /// The start of what the thread last asked, said or was told.
        pub last: Option<String>,
    }

    pub struct RuntimeRequests {
        pub runtime_requests: Vec<RuntimeRequest>,
    }

    pub struct Explanation {
        pub sequence: u64,
        pub state: ThreadState,
        /// One sentence.
        pub summary: String,
        /// The command that would move the thread.
        pub hint: Option<String>,
        /// When `held`: the hold, which may be a descendant's.
        pub hold: Option<Hold>,
        /// When `idle`: the status of the last run.
        pub outcome: Option<Status>,
        /// When `idle`: the last run's answer, or the cause of its failure.
        pub result: Option<String>,
        /// The agent's own id for the thread's session.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub session_id: Option<String>,
    }

    #[derive(Default)]
    pub struct Diff {
        pub patch: String,
        pub files: Vec<String>,
        /// With `exact`: a page of the patch, byte for byte and with binary files, for `git apply`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub patch_base64: Option<String>,
        /// Set if more pages follow. Only the first has `files`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub next_cursor: Option<String>,
    }

    pub struct UsageReport {
        /// In the order of their keys.
        pub rows: Vec<UsageRow>,
        pub limit_windows: Vec<LimitWindow>,
    }

    pub struct UsageRow {
        /// A provider, a project, or a day as `2026-12-24`.
        pub key: String,
        #[serde(flatten)]
        pub usage: crate::Usage,
        /// The tokens that `costUsd` does not cover.
        pub unpriced_tokens: u64,
    }

    /// One of an account's limits, as its agent last reported it.
    pub struct LimitWindow {
        pub provider: String,
        pub name: String,
        pub used_percent: u32,
        pub resets_at: Option<Timestamp>,
    }

    pub struct TerminalCommand {
        /// The program and its arguments.
        pub command: Vec<String>,
        pub cwd: String,
        /// The provider's variables, which may be secrets.
        pub env: BTreeMap<String, String>,
    }

    pub struct Models {
        pub models: Vec<Model>,
    }

    pub struct Model {
        pub id: String,
        pub name: Option<String>,
        /// Its levels of reasoning effort.
        #[serde(default)]
        pub efforts: Vec<String>,
        #[serde(default)]
        pub is_default: bool,
    }

    pub struct Matches {
        pub matches: Vec<Match>,
        /// How many messages match, with those past the limit.
        pub total: u64,
    }

    pub struct Match {
        pub thread_id: String,
        /// The thread's name.
        pub name: String,
        pub archived: bool,
        pub run_id: String,
        /// The run's ordinal.
        pub turn: u32,
        pub role: crate::Role,
        /// The text around the first word, on one line.
        pub excerpt: String,
        pub created_at: Timestamp,
    }

    pub struct ToolResult {
        pub is_error: bool,
        /// The tool's output, or `{code, message}`.
        pub content: Value,
    }
}
