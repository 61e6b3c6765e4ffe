//! Calls a scheduling policy.

use rouse_api::PluginKind;
use rouse_core::policy::{Admission, Schedule, Verdict, Work};

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::bindings::scheduling::{self, Guest};
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding =
    KindBinding::of::<Guest>(PluginKind::Scheduling, "fn schedule(waiting, running, ctx)");

impl_exports!(scheduling);

impl WasmHook for Schedule {
    fn call(
        &self,
        instance: &mut Instance,
        ctx: &Context,
    ) -> Result<Verdict<Admission>, CallError> {
        let (waiting, running) = (to_wit(&self.waiting), to_wit(&self.running));
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_schedule(store, &waiting, &running, ctx))?
            .map_err(CallError::reported)?;
        let admission = match verdict.admission {
            scheduling::Admission::Start(id) => Admission::Start(id),
            scheduling::Admission::Wait(ms) => Admission::Wait(ms),
            scheduling::Admission::Other((name, _)) => {
                return Err(CallError::unknown_answer(&name));
            }
        };
        Ok(Verdict::new(admission, verdict.reason))
    }
}

fn to_wit(list: &[Work]) -> Vec<scheduling::Work> {
    let work = |Work { id, name, kind, priority, provider, project, waiting_since }| {
        let (kind, labels) = (kind.as_str().into(), Vec::new());
        scheduling::Work { id, name, kind, priority, provider, project, waiting_since, labels }
    };
    list.iter().cloned().map(work).collect()
}
