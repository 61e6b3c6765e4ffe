//! The table of policy kinds and their hooks, and the types that can hold any of them.

use rouse_api::PluginKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::approval::{Approve, ApproveTool};
use super::delivery::{Deliver, OnCancel};
use super::gate::Gate;
use super::hook::{Hook, InputSize};
use super::ordering::{CheckMove, Order};
use super::recovery::Recover;
use super::scheduling::Schedule;

/// A hook that is in the table, and so converts to and from [`AnyHook`] and [`AnyAnswer`].
pub trait Registered: Hook + Into<AnyHook> {
    const KIND: PluginKind;

    fn upcast(answer: Self::Answer) -> AnyAnswer;

    /// `None` for the answer of another hook.
    fn downcast(answer: AnyAnswer) -> Option<Self::Answer>;
}

macro_rules! hooks {
    ($($kind:ident: $($hook:ident),+;)+) => {
        /// Every kind of policy.
        pub const KINDS: &[PluginKind] = &[$(PluginKind::$kind),+];

        /// A call of any hook.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "function", rename_all = "snake_case")]
        pub enum AnyHook {
            $($($hook($hook),)+)+
        }

        /// The answer of any hook. Its JSON does not name the hook: see [`AnyHook::parse_answer`].
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum AnyAnswer {
            $($($hook(<$hook as Hook>::Answer),)+)+
        }

        /// Evaluates an expression on the concrete hook inside an [`AnyHook`], as in
        /// `with_hook!(any, hook => hook.size())`. Other crates use it with traits of their own,
        /// so a hook that lacks one of those does not compile.
        #[macro_export]
        macro_rules! with_hook {
            ($any:expr, $name:ident => $body:expr) => {
                match $any {
                    $($($crate::policy::AnyHook::$hook($name) => $body,)+)+
                }
            };
        }

        impl AnyHook {
            pub fn kind(&self) -> PluginKind {
                match self {
                    $($(Self::$hook(_) => PluginKind::$kind,)+)+
                }
            }

            pub fn size(&self) -> InputSize {
                match self {
                    $($(Self::$hook(hook) => hook.size(),)+)+
                }
            }

            /// Reads a recorded answer to this call.
            pub fn parse_answer(&self, json: &Value) -> serde_json::Result<AnyAnswer> {
                match self {
                    $($(Self::$hook(_) => Deserialize::deserialize(json).map(AnyAnswer::$hook),)+)+
                }
            }
        }

        $($(
            impl From<$hook> for AnyHook {
                fn from(hook: $hook) -> Self {
                    Self::$hook(hook)
                }
            }

            impl Registered for $hook {
                const KIND: PluginKind = PluginKind::$kind;

                fn upcast(answer: Self::Answer) -> AnyAnswer {
                    AnyAnswer::$hook(answer)
                }

                fn downcast(answer: AnyAnswer) -> Option<Self::Answer> {
                    if let AnyAnswer::$hook(answer) = answer { Some(answer) } else { None }
                }
            }
        )+)+
    };
}

hooks! {
    Ordering: Order, CheckMove;
    Delivery: Deliver, OnCancel;
    Approval: Approve, ApproveTool;
    Scheduling: Schedule;
    Gate: Gate;
    Recovery: Recover;
}
