//! What the core asks of policies. It trusts no answer: each is checked, and the hook's fallback
//! replaces a bad one.
//!
//! A kind of policy is one file here, with a [`Hook`] for each of its functions, and a line in
//! `table.rs`.

mod approval;
mod delivery;
mod gate;
mod hook;
mod loading;
mod ordering;
mod recovery;
mod scheduling;
mod table;

use rouse_api::{PluginKind, RuntimeMode};
use serde::{Deserialize, Serialize};

pub use self::approval::{
    Approve, ApproveTool, MAX_CHAIN, PastRequest, PermissionRequest, RequestOutcome, Ruling,
    ToolCall, chain,
};
pub use self::delivery::{Cohort, CohortFate, Deliver, FinishedTask, OnCancel, Timing};
pub use self::gate::{Change, Gate, GateRuling};
pub use self::hook::{Hook, InputSize, InvalidAnswer, Verdict};
pub use self::ordering::{
    CheckMove, Entry, MoveRuling, Order, Ranking, VISIBLE_MESSAGES, VISIBLE_TEXT,
};
pub use self::recovery::{FailedAttempt, Recover, Remedy};
pub use self::scheduling::{Admission, Schedule, VISIBLE_WORK, Work, WorkKind};
pub use self::table::{AnyAnswer, AnyHook, KINDS, Registered};

/// The policies that `names` stands for. Only approval policies form a [`chain`].
pub fn members(kind: PluginKind, names: &str) -> Vec<&str> {
    if kind == PluginKind::Approval { chain(names).collect() } else { vec![names] }
}

/// Runs policies by name. The core calls it through `decide`, which is typed.
pub trait Policies {
    /// Calls the policy that `context` names.
    fn call(&self, context: &Context, hook: AnyHook) -> Result<Verdict<AnyAnswer>, Fault>;

    /// The policies whose call would wait for the compiler. When one is ready, the core must get
    /// [`Reconfigure`](crate::input::Reconfigure).
    fn loading(&self) -> Vec<String> {
        Vec::new()
    }

    /// Calls a later member of a chain. The first member's call has already run any shadow.
    fn call_next(&self, context: &Context, hook: AnyHook) -> Result<Verdict<AnyAnswer>, Fault> {
        self.call(context, hook)
    }

    /// Records why the latest answer of this kind about `thread` was not followed.
    fn overruled(&self, _kind: PluginKind, _thread: &str, _why: &str) {}
}

impl dyn Policies + '_ {
    /// The policy's checked verdict. If it gave none, the hook's fallback and the fault.
    pub fn decide<H: Registered>(
        &self,
        context: &Context,
        hook: &H,
    ) -> (Verdict<H::Answer>, Option<Fault>) {
        checked(hook, self.call(context, hook.clone().into()))
    }

    /// Like `decide`, for each member of the [`chain`] that `context` names.
    pub fn decide_chain<H: Registered>(
        &self,
        context: &Context,
        hook: &H,
    ) -> Vec<(Context, Verdict<H::Answer>, Option<Fault>)> {
        let decide = |(index, name): (usize, &str)| {
            let context = Context { policy: name.into(), ..context.clone() };
            let call = if index == 0 { Self::call } else { Self::call_next };
            let (verdict, fault) = checked(hook, call(self, &context, hook.clone().into()));
            (context, verdict, fault)
        };
        chain(&context.policy).enumerate().map(decide).collect()
    }
}

fn checked<H: Registered>(
    hook: &H,
    result: Result<Verdict<AnyAnswer>, Fault>,
) -> (Verdict<H::Answer>, Option<Fault>) {
    let checked = result.and_then(|verdict| {
        let answer = H::downcast(verdict.answer).expect("a hook gets its own type of answer");
        hook.check(&answer).map_err(|invalid| Fault::Failed(invalid.to_string()))?;
        Ok(Verdict { answer, reason: verdict.reason })
    });
    match checked {
        Ok(verdict) => (verdict, None),
        Err(fault) => (hook.fallback(), Some(fault)),
    }
}

/// Which policy is called, and what every hook is told beside its own arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub policy: String,
    /// Milliseconds since the Unix epoch.
    pub now: u64,
    /// `None` if the call is about no single thread.
    #[serde(flatten)]
    pub thread: Option<ThreadContext>,
}

/// The thread that a call is about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadContext {
    #[serde(rename = "thread")]
    pub name: String,
    /// Absolute, with links resolved.
    pub cwd: String,
    pub mode: RuntimeMode,
    /// The thread has an active run.
    pub busy: bool,
    pub messages_since_wake: u32,
    #[serde(default)]
    pub provider: String,
    /// 0 for a root thread, 1 for its tasks, and so on.
    #[serde(default)]
    pub depth: usize,
    /// What the thread and its descendants have spent.
    #[serde(default)]
    pub tokens: u64,
}

/// Why a policy gave no answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// The policy is missing, trapped, ran out of fuel or memory, or gave an invalid answer.
    Failed(String),
    /// The policy was not called, because it had failed too often. That is already reported.
    Suspended,
}
