//! Names every released field and variant, so that adding, renaming or removing one fails to
//! compile here as it would in a user's program.

use rouse_protocol::*;

/// Takes each struct apart with no `..`, and builds it again with a literal.
macro_rules! structs {
    ($($($name:ident)::+ { $($field:ident),* })*) => {$(
        const _: fn($($name)::+) -> $($name)::+ =
            |$($name)::+ { $($field),* }| $($name)::+ { $($field),* };
    )*};
}

/// Matches each enum with no `_`, and lists each variant's spelling beside the released one.
macro_rules! enums {
    ($($name:ident { $($variant:ident $word:literal),* })*) => {
        pub fn spellings() -> Vec<(&'static str, &'static str)> {
            let mut all = Vec::new();
            $(all.extend([$($name::$variant),*].map(|value| {
                (value.as_str(), match value { $($name::$variant => $word),* })
            }));)*
            all
        }
    };
}

structs! {
    CreateThread {
        thread_id, cwd, model_selection, name, title, project_id, runtime_mode, instructions,
        isolation, base, token_budget, path, policies
    }
    UpdateThread { thread_id, title, runtime_mode, instructions, token_budget, policies, model }
    DispatchMessage {
        thread_id, text, message_id, dispatch_mode, created_by, creation_source, model_selection,
        attachments
    }
    DispatchMode { r#type }
    Delegate { parent_thread_id, task, title, model_selection, runtime_mode, isolation }
    ModelSelection { instance_id, model }
    PolicyChoice { ordering, delivery, approval }
    Accepted { sequence, thread_id, name, run_id, delivery, task_id, child_thread_id, files }
    Refusal { code, message, hint, oldest_sequence }
    Event { subscription, sequence, thread_id, occurred_at, r#type, payload }
    Thread {
        id, name, title, cwd, project_id, model_selection, runtime_mode, instructions, policies,
        isolation, branch, parent_thread_id, settled_override, hold, tokens, token_budget,
        created_at, archived_at
    }
    Hold { reason, until }
    Run {
        id, ordinal, user_message_id, status, queue_position, queue_held, failure, usage,
        delegated_completion, created_at, started_at, completed_at
    }
    Failure { class, message }
    Usage { input_tokens, output_tokens }
    Cohort { disposition, next_generation, delivery }
    CohortDelivery { generation, message_id, task_ids }
    Attempt { id, run_id, reason, status, created_at }
    Node { id, run_id, index, kind, status, title, text, input, output, diff, task_id, created_at }
    Message {
        id, run_id, index, role, text, created_by, creation_source, delegated_completion,
        created_at
    }
    Wake { parent_run_id, generation, task_ids }
    Task {
        id, run_id, child_thread_id, title, status, result, completion_delivery, created_at,
        completed_at
    }
    CompletionDelivery { state, observed_by_run_id }
    RuntimeRequest {
        id, thread_id, run_id, index, kind, title, command, paths, diff, questions, status,
        decision, decided_by, reason, created_at
    }
    Question { id, text, options }
    method::DispatchCommand { command_id, command }
    method::GetThreadProjection { thread_id, limit, cursor }
    method::ListThreads { tree_of, project_id, include_archived, limit, cursor }
    method::ResolveThread { reference }
    method::ListRuntimeRequests {}
    method::ExplainThread { thread_id }
    method::GetDiff { thread_id, run_id }
    method::Subscribe { thread_id, after_sequence }
    method::Subscription { subscription }
    method::UpdateSettings { project_id, provider_instances }
    method::ProviderSetting { enabled }
    method::GetStatus {}
    method::StopServer {}
    method::Backup { path }
    method::Prune { older_than_ms }
    method::ListProviders { path }
    method::CheckProvider { name, path }
    method::ListPlugins {}
    method::GetPluginLog { name, limit }
    method::CallTool { token, name, arguments }
    method::Discover {}
    method::Done {}
    method::Projection {
        sequence, thread, runs, attempts, nodes, messages, tasks, runtime_requests, delivery_order,
        next_cursor
    }
    method::Threads { sequence, threads, next_cursor }
    method::ThreadSummary {
        thread, state, own_state, summary, outcome, queued, unfinished_tasks, last
    }
    method::RuntimeRequests { runtime_requests }
    method::Explanation { sequence, state, summary, hint, hold, outcome, result }
    method::Diff { patch, files }
    method::ServerStatus { version, pid, sequence, started_at, config_error, store_error }
    method::BackedUp { sequence, bytes }
    method::Pruned { events, runs, tasks, threads, receipts }
    method::Providers { providers }
    method::Provider { name, plugin, command, configured }
    method::ProviderCheck { version, failure }
    method::Plugins { plugins }
    method::Plugin { name, kind, hash, error, path }
    method::PluginLog { decisions }
    method::PolicyDecision { at, policy, hash, kind, thread, shadow, input, answer, reason }
    method::ToolResult { is_error, content }
}

enums! {
    RefusalCode {
        ThreadNotFound "thread_not_found", RunNotFound "run_not_found",
        TaskNotFound "task_not_found", RequestNotFound "request_not_found",
        ProviderNotFound "provider_not_found", PolicyNotFound "policy_not_found",
        PluginNotFound "plugin_not_found", DirectoryNotFound "directory_not_found",
        AmbiguousThread "ambiguous_thread", ThreadExists "thread_exists", NameTaken "name_taken",
        ThreadArchived "thread_archived", ThreadBusy "thread_busy", RunNotQueued "run_not_queued",
        RunNotActive "run_not_active", RunIsWake "run_is_wake",
        RequestNotPending "request_not_pending", ParentNotActive "parent_not_active",
        TaskNotFinished "task_not_finished", ModeTooWide "mode_too_wide",
        PolicyRefused "policy_refused", InvalidValue "invalid_value", Unsupported "unsupported",
        LimitExceeded "limit_exceeded", CommandIdConflict "command_id_conflict",
        OutcomeUnknown "outcome_unknown", StoreUnavailable "store_unavailable",
        CursorExpired "cursor_expired", Unauthorized "unauthorized",
        NotARepository "not_a_repository", NotAWorktree "not_a_worktree",
        CheckpointNotFound "checkpoint_not_found", MergeConflict "merge_conflict",
        GitFailed "git_failed", Unknown "unknown"
    }
    RuntimeMode {
        ReadOnly "read-only", ApprovalRequired "approval-required",
        AutoAcceptEdits "auto-accept-edits", FullAccess "full-access"
    }
    Isolation { Shared "shared", Worktree "worktree" }
    DispatchType {
        QueueAfterActive "queue_after_active", StartImmediately "start_immediately",
        SteerActive "steer_active", RestartActive "restart_active"
    }
    Decision {
        Accept "accept", AcceptForSession "acceptForSession", Decline "decline", Cancel "cancel"
    }
    Delivery {
        Started "started", Queued "queued", Steered "steered", Restarted "restarted",
        Unknown "unknown"
    }
    Status {
        Queued "queued", Starting "starting", Running "running", Waiting "waiting",
        Completed "completed", Failed "failed", Interrupted "interrupted", Cancelled "cancelled",
        Unknown "unknown"
    }
    AttemptReason {
        Initial "initial", Retry "retry", Restart "restart", Recovery "recovery",
        UsageLimit "usage_limit", Unknown "unknown"
    }
    FailureClass {
        NotInstalled "not_installed", NotLoggedIn "not_logged_in", UsageLimit "usage_limit",
        Overloaded "overloaded", ContextFull "context_full", Crashed "crashed",
        TimedOut "timed_out", NotResumable "not_resumable", Workspace "workspace", Plugin "plugin",
        Agent "agent_error", Unknown "unknown"
    }
    HoldReason {
        Manual "manual", Stopped "stopped", RunFailed "run_failed",
        ProviderDisabled "provider_disabled", UsageLimit "usage_limit", Budget "budget",
        Unknown "unknown"
    }
    Settled { Settled "settled", Active "active", Unknown "unknown" }
    Disposition { Open "open", Stopped "stopped", Disposed "disposed", Unknown "unknown" }
    DeliveryState {
        Pending "pending", Claimed "claimed", Delivered "delivered", Acknowledged "acknowledged",
        Disposed "disposed", Unknown "unknown"
    }
    Role { User "user", Assistant "assistant", Unknown "unknown" }
    NodeKind {
        Turn "root_turn", Reasoning "reasoning", Plan "plan", ToolCall "tool_call", Task "task",
        Notice "notice", Unknown "unknown"
    }
    RequestKind {
        Command "command", Edit "edit", Read "read", Fetch "fetch", Tool "tool",
        Question "question", Unknown "unknown"
    }
    RequestStatus { Pending "pending", Resolved "resolved", Expired "expired", Unknown "unknown" }
    DecidedBy { User "user", Policy "policy", Unknown "unknown" }
    ThreadState {
        WaitingForApproval "waiting_for_approval", Running "running", Held "held",
        WaitingForSlot "waiting_for_slot", WaitingForChildren "waiting_for_children", Idle "idle",
        Unknown "unknown"
    }
    PluginKind {
        Provider "provider", Ordering "ordering", Delivery "delivery", Approval "approval",
        Unknown "unknown"
    }
}

const _: fn(Command) = |command| match command {
    Command::CreateThread(_) | Command::UpdateThread(_) => {}
    Command::Dispatch(_) | Command::Delegate(_) => {}
    Command::CancelQueued { thread_id: _, run_id: _ } => {}
    Command::Reorder { thread_id: _, run_id: _, before_run_id: _ } => {}
    Command::EditQueued { thread_id: _, run_id: _, text: _ } => {}
    Command::PromoteToSteer { thread_id: _, queued_run_id: _, target_run_id: _ } => {}
    Command::Hold { thread_id: _ } | Command::Resume { thread_id: _ } => {}
    Command::Interrupt { thread_id: _, run_id: _ } | Command::Stop { thread_id: _ } => {}
    Command::Settle { thread_id: _ } | Command::Unsettle { thread_id: _ } => {}
    Command::Archive { thread_id: _ } | Command::Unarchive { thread_id: _ } => {}
    Command::Delete { thread_id: _ } | Command::Merge { thread_id: _ } => {}
    Command::Respond { thread_id: _, request_id: _, decision: _, answers: _ } => {}
    Command::CancelTask { parent_thread_id: _, task_id: _ } => {}
    Command::Rollback { thread_id: _, run_id: _ } => {}
};

const _: fn(Answers, Answer) = |answers, answer| {
    let (Answers::One(_) | Answers::InOrder(_) | Answers::ByQuestion(_)) = answers;
    let (Answer::One(_) | Answer::Several(_)) = answer;
};

const _: fn(NodeUpdate, MessageUpdate) = |node, message| {
    let (NodeUpdate::Append { id: _, run_id: _, status: _, append: _ } | NodeUpdate::Whole(_)) =
        node;
    let (MessageUpdate::Append { id: _, run_id: _, append: _ } | MessageUpdate::Whole(_)) = message;
};

const _: fn(ClientError) = |error| match error {
    ClientError::Io(_) | ClientError::Refused(_) | ClientError::Rpc(_) | ClientError::Json(_) => {}
};

// `Payload` is not exhaustive.
const _: fn(Payload) -> bool = |payload| {
    matches!(
        payload,
        Payload::ThreadCreated(_)
            | Payload::ThreadUpdated(_)
            | Payload::ThreadDeleted {}
            | Payload::RunCreated(_)
            | Payload::RunUpdated(_)
            | Payload::AttemptCreated(_)
            | Payload::AttemptUpdated(_)
            | Payload::NodeUpdated(_)
            | Payload::MessageUpdated(_)
            | Payload::TaskUpdated(_)
            | Payload::RequestUpdated(_)
            | Payload::PolicyFailed { id: _, kind: _, reason: _ }
            | Payload::SettingsUpdated { id: _, project_id: _, enabled: _ }
    )
};

const _: (&str, usize, usize) = (EVENT_METHOD, MAX_LINE_BYTES, MAX_TEXT_BYTES);
const _: fn() -> serde_json::Value = openrpc;
