//! The scheduling policy is asked before every run, so the host answers for it where a call would
//! block the writer or be wasted.

use rouse_api::PluginKind;
use rouse_core::policy::{Admission, Hook, Schedule, Verdict};

use super::catalog::Catalog;

/// A load that fails tells the core nothing, so it must ask again.
const LOADING_POLL_MS: u64 = 250;

/// The verdict of the policy `name`, if that need not or can't yet be called.
pub fn without_a_call(
    catalog: &Catalog,
    name: &str,
    hook: &Schedule,
) -> Option<Verdict<Admission>> {
    let file = catalog.policies.files.get(name);
    // The core hears of a new config a moment after the catalog has it.
    let is_replaced = catalog.config.core.scheduling != name;
    if is_replaced
        || file.is_some_and(|it| it.startup_pending)
        || catalog.awaits_scheduling_policy()
    {
        let reason = "a scheduling policy is still being compiled";
        return Some(Verdict::new(Admission::Wait(LOADING_POLL_MS), reason));
    }
    // The bundled policy never waits, so a lone entry leaves it nothing to decide.
    let is_bundled = file.is_none() && catalog.policies.is_bundled(name);
    let has_shadow = catalog.config.shadow.of(PluginKind::Scheduling).is_some();
    (is_bundled && !has_shadow && hook.waiting.len() == 1).then(|| hook.fallback())
}
