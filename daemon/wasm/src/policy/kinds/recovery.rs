//! Calls a recovery policy.

use rouse_api::PluginKind;
use rouse_core::policy::{FailedAttempt, Recover, Remedy, Verdict};

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::bindings::recovery::{self, Guest};
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding =
    KindBinding::of::<Guest>(PluginKind::Recovery, "fn recover(failure, ctx)");

impl_exports!(recovery);

impl WasmHook for Recover {
    fn call(&self, instance: &mut Instance, ctx: &Context) -> Result<Verdict<Remedy>, CallError> {
        let failure = to_wit(self.failure.clone());
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_recover(store, &failure, ctx))?
            .map_err(CallError::reported)?;
        let remedy = match verdict.remedy {
            recovery::Remedy::Retry(ms) => Remedy::Retry(ms),
            recovery::Remedy::SwitchTo(agent) => Remedy::SwitchTo(agent),
            recovery::Remedy::GiveUp => Remedy::GiveUp,
            recovery::Remedy::Other((name, _)) => return Err(CallError::unknown_answer(&name)),
        };
        Ok(Verdict::new(remedy, verdict.reason))
    }
}

fn to_wit(failure: FailedAttempt) -> recovery::Failure {
    recovery::Failure {
        class: failure.class.to_string(),
        message: failure.message,
        attempt: failure.attempt,
        provider: failure.provider,
        model: failure.model,
        resets_at: failure.resets_at,
        fallbacks: failure.fallbacks,
        retries: failure.retries,
        retried: failure.retried,
        labels: Vec::new(),
    }
}
