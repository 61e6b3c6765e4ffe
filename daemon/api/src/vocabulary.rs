//! The small enums that commands and records share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An enum that is spelled the same on the wire and in `Display`. One marked `open` is sent by the
/// daemon, and gets an `Unknown` case for values that a later version adds.
macro_rules! string_enum {
    ($(#[$meta:meta])* open $name:ident { $($body:tt)* }) => {
        string_enum! { $(#[$meta])* $name {
            $($body)*
            /// A value from a newer daemon.
            #[serde(other)]
            #[schemars(skip)]
            Unknown = "unknown",
        }}
    };
    ($(#[$meta:meta])* $name:ident { $($(#[$case_meta:meta])* $case:ident = $spelling:literal,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$case_meta])* #[serde(rename = $spelling)] $case,)*
        }

        impl $name {
            /// The spelling on the wire.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$case => $spelling,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use string_enum;

string_enum! {
    /// What an agent may do without approval, from narrow to wide.
    #[derive(Default)]
    RuntimeMode {
        ReadOnly = "read-only",
        #[default]
        ApprovalRequired = "approval-required",
        AutoAcceptEdits = "auto-accept-edits",
        FullAccess = "full-access",
    }
}

string_enum! {
    /// Where a thread works: in the given directory, or in a git worktree of its own.
    #[derive(Default)]
    Isolation {
        #[default]
        Shared = "shared",
        Worktree = "worktree",
    }
}

string_enum! {
    /// What a message does to a busy thread. On an idle one, each starts a run.
    #[derive(Default)]
    DispatchType {
        #[default]
        QueueAfterActive = "queue_after_active",
        /// Queues, like the default.
        StartImmediately = "start_immediately",
        /// Joins the live turn, or queues where it can't.
        SteerActive = "steer_active",
        /// Interrupts the turn and begins a new attempt with this text.
        RestartActive = "restart_active",
    }
}

string_enum! {
    /// An answer to a runtime request.
    Decision {
        Accept = "accept",
        AcceptForSession = "acceptForSession",
        Decline = "decline",
        /// Declines, and asks the agent to end its turn.
        Cancel = "cancel",
    }
}

string_enum! {
    /// What became of a message.
    open Delivery {
        Started = "started",
        Queued = "queued",
        Steered = "steered",
        Restarted = "restarted",
    }
}

string_enum! {
    /// The status of a run, an attempt, a node or a task.
    open Status {
        Queued = "queued",
        Starting = "starting",
        Running = "running",
        /// The turn is over and its checkpoint is being taken.
        Waiting = "waiting",
        Completed = "completed",
        Failed = "failed",
        Interrupted = "interrupted",
        Cancelled = "cancelled",
    }
}

impl Status {
    /// Started, and not yet finished.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Waiting)
    }

    /// Ended, in any way.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Interrupted | Self::Cancelled)
    }
}

string_enum! {
    /// Why an attempt was made.
    open AttemptReason {
        Initial = "initial",
        /// The previous attempt failed, or its agent exited with no sign of having the prompt.
        Retry = "retry",
        /// A message was sent with `restart_active`.
        Restart = "restart",
        /// A daemon restart interrupted the previous attempt.
        Recovery = "recovery",
        /// A usage limit interrupted the previous attempt.
        UsageLimit = "usage_limit",
    }
}

/// The name of the daemon's own machine among the hosts.
pub const LOCAL_HOST: &str = "local";

string_enum! {
    /// The state of the link to a host.
    open HostState {
        /// Nothing needs it, so there is no link.
        Idle = "idle",
        Connecting = "connecting",
        Connected = "connected",
        /// It can't be reached, and Rouse keeps trying.
        Away = "away",
    }
}

string_enum! {
    /// Why a run failed.
    open FailureClass {
        NotInstalled = "not_installed",
        NotLoggedIn = "not_logged_in",
        UsageLimit = "usage_limit",
        Overloaded = "overloaded",
        ContextFull = "context_full",
        Crashed = "crashed",
        TimedOut = "timed_out",
        /// An interrupted turn could not be continued.
        NotResumable = "not_resumable",
        /// The directory is gone, or its worktree could not be set up.
        Workspace = "workspace",
        /// The provider plugin is missing or broke a limit.
        Plugin = "plugin",
        /// The agent reported some other error.
        Agent = "agent_error",
    }
}

string_enum! {
    /// Why nothing starts in a thread. Where there are several, the first here is shown.
    open HoldReason {
        /// A person has its session open in the agent's own interface.
        Attached = "attached",
        Manual = "manual",
        Stopped = "stopped",
        RunFailed = "run_failed",
        ProviderDisabled = "provider_disabled",
        UsageLimit = "usage_limit",
        Budget = "budget",
        /// A run has failed, and waits for its next attempt.
        Retrying = "retrying",
    }
}

string_enum! {
    /// Whether a user marked a thread's work as done.
    open Settled {
        Settled = "settled",
        Active = "active",
    }
}

string_enum! {
    /// Whether a cohort's results still wake the parent.
    open Disposition {
        Open = "open",
        Stopped = "stopped",
        Disposed = "disposed",
    }
}

string_enum! {
    /// The state of the delivery of a task's result to the parent.
    open DeliveryState {
        /// The task has finished, and its result is in no delivery yet.
        Pending = "pending",
        /// In a wake or a steer whose turn has not ended.
        Claimed = "claimed",
        /// The turn that carried it completed, or a user interrupted it.
        Delivered = "delivered",
        /// The parent read it with a tool.
        Acknowledged = "acknowledged",
        /// Withheld on request. The result is kept.
        Disposed = "disposed",
    }
}

string_enum! {
    open Role {
        User = "user",
        Assistant = "assistant",
    }
}

string_enum! {
    open NodeKind {
        Turn = "root_turn",
        Reasoning = "reasoning",
        Plan = "plan",
        ToolCall = "tool_call",
        Task = "task",
        /// Something that Rouse wants the reader of the transcript to know.
        Notice = "notice",
    }
}

string_enum! {
    /// What an agent asks for.
    open RequestKind {
        Command = "command",
        Edit = "edit",
        Read = "read",
        Fetch = "fetch",
        /// Any other use of a tool.
        Tool = "tool",
        /// Not a permission: only a person can answer it.
        Question = "question",
    }
}

string_enum! {
    open RequestStatus {
        Pending = "pending",
        Resolved = "resolved",
        Expired = "expired",
    }
}

string_enum! {
    /// Who answered a request. The runtime mode counts as `policy`.
    open DecidedBy {
        User = "user",
        Policy = "policy",
    }
}

string_enum! {
    /// Why a thread is or isn't moving: the first of these that fits.
    open ThreadState {
        WaitingForApproval = "waiting_for_approval",
        Running = "running",
        Held = "held",
        WaitingForSlot = "waiting_for_slot",
        WaitingForChildren = "waiting_for_children",
        Idle = "idle",
    }
}

string_enum! {
    /// What the rows of a report of spend stand for.
    #[derive(Default)]
    Grouping {
        #[default]
        Agent = "agent",
        Project = "project",
        Day = "day",
    }
}

string_enum! {
    open PluginKind {
        Provider = "provider",
        Ordering = "ordering",
        Delivery = "delivery",
        Approval = "approval",
        Scheduling = "scheduling",
        Gate = "gate",
        Recovery = "recovery",
    }
}
