//! Calls a delivery policy.

use rouse_api::PluginKind;
use rouse_core::policy::{Cohort, CohortFate, Deliver, OnCancel, Timing, Verdict};

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::delivery::{self, Guest};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding =
    KindBinding::of::<Guest>(PluginKind::Delivery, "fn deliver(cohort, ctx)");

impl_exports!(delivery);

impl WasmHook for Deliver {
    fn call(&self, instance: &mut Instance, ctx: &Context) -> Result<Verdict<Timing>, CallError> {
        let cohort = to_wit(&self.cohort);
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_deliver(store, &cohort, ctx))?
            .map_err(CallError::reported)?;
        let timing = match verdict.timing {
            delivery::Timing::Wake => Timing::Wake,
            delivery::Timing::Steer => Timing::Steer,
            delivery::Timing::Wait(ms) => Timing::Wait(ms),
            delivery::Timing::Other((name, _)) => return Err(CallError::unknown_answer(&name)),
        };
        Ok(Verdict::new(timing, verdict.reason))
    }
}

impl WasmHook for OnCancel {
    fn call(
        &self,
        instance: &mut Instance,
        ctx: &Context,
    ) -> Result<Verdict<CohortFate>, CallError> {
        let siblings = to_wit(&self.siblings);
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_on_cancel(store, &siblings, ctx))?
            .map_err(CallError::reported)?;
        let fate =
            if verdict.close_cohort { CohortFate::CloseCohort } else { CohortFate::KeepSiblings };
        Ok(Verdict::new(fate, verdict.reason))
    }
}

fn to_wit(cohort: &Cohort) -> delivery::Cohort {
    let finished = cohort.finished.iter().map(|task| delivery::Task {
        id: task.id.clone(),
        title: task.title.clone(),
        status: task.status.to_string(),
        finished_at: task.finished_at,
        labels: Vec::new(),
    });
    let finished = finished.collect();
    delivery::Cohort { finished, unfinished: cohort.unfinished, labels: Vec::new() }
}
