//! The conformance suite for policies.
//!
//! The suite can't know which answer is right. It checks that each input that the daemon may give
//! gets a valid answer, within the limits and with a reason, and the same answer a second time.

use std::sync::Arc;

use rouse_api::{PluginKind, RuntimeMode};
use rouse_core::policy::{AnyHook, Context, ThreadContext};
use rouse_wasm::{CallError, Policy, PolicyInput};
use serde_json::Value;

use super::kinds;
use super::sample::{Case, HOUR, NOW};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("its answer has no reason")]
    NoReason,
    #[error("it gave two different answers to the same input")]
    NotDeterministic,
}

/// Returns the name and the result of each check.
pub fn run(
    policy: &Policy,
    kinds: &[PluginKind],
    settings: &Value,
) -> Vec<(&'static str, Result<(), Failure>)> {
    let settings = Arc::new(settings.clone());
    let run_case = |case: Case| {
        let mut inputs = case.calls.iter().flat_map(|hook| inputs(hook, &settings));
        (case.name, inputs.try_for_each(|input| check(policy, &input)))
    };
    let applies =
        |case: &Case| kinds.contains(&case.kind) && case.calls.iter().all(|it| policy.has(it));
    kinds::cases().filter(applies).map(run_case).collect()
}

fn check(policy: &Policy, input: &PolicyInput) -> Result<(), Failure> {
    let verdict = policy.call(input)?;
    if verdict.reason.trim().is_empty() {
        return Err(Failure::NoReason);
    }
    if policy.call(input)?.answer != verdict.answer {
        return Err(Failure::NotDeterministic);
    }
    Ok(())
}

/// The same call in an idle thread by day, and in a busy one by night.
fn inputs(hook: &AnyHook, settings: &Arc<Value>) -> [PolicyInput; 2] {
    let input = |now, mode, busy, messages_since_wake| {
        let (name, cwd) = ("login".into(), "/work".into());
        let (provider, depth, tokens) = ("codex".into(), busy as usize, 40_000 * busy as u64);
        let thread =
            ThreadContext { name, cwd, mode, busy, messages_since_wake, provider, depth, tokens };
        let thread = (hook.kind() != PluginKind::Scheduling).then_some(thread);
        let ctx = Context { policy: "candidate".into(), now, thread };
        PolicyInput { hook: hook.clone(), ctx, utc_offset: 0, settings: settings.clone() }
    };
    [
        input(NOW, RuntimeMode::ApprovalRequired, false, 0),
        input(NOW + 12 * HOUR, RuntimeMode::FullAccess, true, 100),
    ]
}
