//! Calls policies, and keeps a record of their decisions and failures.
//!
//! A kind of policy is one file in `kinds/`, with a `WasmHook` for each of its functions.

mod breaker;
mod decision_log;
mod hook;
mod input;
mod kinds;
mod plugin;

pub use self::decision_log::{Decision, DecisionLog};
pub use self::input::{CallOutcome, PolicyInput};
pub use self::kinds::script_functions;
pub use self::plugin::Policy;
