//! Calls a gate policy.

use rouse_api::PluginKind;
use rouse_core::policy::{Change, Gate, GateRuling, Verdict};

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::gate::{self, Guest};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding = KindBinding::of::<Guest>(PluginKind::Gate, "fn gate(change, ctx)");

impl_exports!(gate);

impl WasmHook for Gate {
    fn call(
        &self,
        instance: &mut Instance,
        ctx: &Context,
    ) -> Result<Verdict<GateRuling>, CallError> {
        let change = to_wit(self.change.clone());
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_gate(store, &change, ctx))?
            .map_err(CallError::reported)?;
        let ruling = match verdict.ruling {
            gate::Ruling::Land => GateRuling::Land,
            gate::Ruling::Ask => GateRuling::Ask,
            gate::Ruling::SendBack => GateRuling::SendBack,
            gate::Ruling::Other((name, _)) => return Err(CallError::unknown_answer(&name)),
        };
        Ok(Verdict::new(ruling, verdict.reason))
    }
}

fn to_wit(change: Change) -> gate::Change {
    gate::Change {
        name: change.name,
        title: change.title,
        project: change.project,
        target: change.target,
        files: change.files,
        deleted: change.deleted,
        shortened: change.shortened,
        insertions: change.insertions,
        deletions: change.deletions,
        fixes: change.fixes,
        check: change.check,
        publish: change.publish,
        labels: Vec::new(),
    }
}
