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

use rouse_api::RuntimeMode;
use serde::{Deserialize, Serialize};

pub use self::approval::{Approve, PermissionRequest, Ruling};
pub use self::delivery::{Cohort, CohortFate, Deliver, FinishedTask, OnCancel, Timing};
pub use self::gate::{Change, Gate, GateRuling};
pub use self::hook::{Hook, InputSize, InvalidAnswer, Verdict};
pub use self::ordering::{
    CheckMove, Entry, MoveRuling, Order, Ranking, VISIBLE_MESSAGES, VISIBLE_TEXT,
};
pub use self::recovery::{FailedAttempt, Recover, Remedy};
pub use self::scheduling::{Admission, Schedule, VISIBLE_WORK, Work, WorkKind};
pub use self::table::{AnyAnswer, AnyHook, KINDS, Registered};

/// Runs policies by name. The core calls it through `decide`, which is typed.
pub trait Policies {
    /// Calls the policy that `context` names.
    fn call(&self, context: &Context, hook: AnyHook) -> Result<Verdict<AnyAnswer>, Fault>;

    /// The policies whose call would wait for the compiler. When one is ready, the core must get
    /// [`Reconfigure`](crate::input::Reconfigure).
    fn loading(&self) -> Vec<String> {
        Vec::new()
    }
}

impl dyn Policies + '_ {
    /// The policy's checked verdict. If it gave none, the hook's fallback and the fault.
    pub fn decide<H: Registered>(
        &self,
        context: &Context,
        hook: &H,
    ) -> (Verdict<H::Answer>, Option<Fault>) {
        let checked = self.call(context, hook.clone().into()).and_then(|verdict| {
            let answer = H::downcast(verdict.answer).expect("a hook gets its own type of answer");
            hook.check(&answer).map_err(|invalid| Fault::Failed(invalid.to_string()))?;
            Ok(Verdict { answer, reason: verdict.reason })
        });
        match checked {
            Ok(verdict) => (verdict, None),
            Err(fault) => (hook.fallback(), Some(fault)),
        }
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ThreadContext {
    #[serde(rename = "thread")]
    pub name: String,
    /// Absolute, with links resolved.
    pub cwd: String,
    pub mode: RuntimeMode,
    /// The thread has an active run.
    pub busy: bool,
    pub messages_since_wake: u32,
}

/// Why a policy gave no answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// The policy is missing, trapped, ran out of fuel or memory, or gave an invalid answer.
    Failed(String),
    /// The policy was not called, because it had failed too often. That is already reported.
    Suspended,
}
