//! Calls an ordering policy.

use rouse_api::PluginKind;
use rouse_core::policy::{CheckMove, Entry, MoveRuling, Order, Ranking, Verdict};

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::ordering::{self, Guest};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding =
    KindBinding::of::<Guest>(PluginKind::Ordering, "fn order(queue, ctx)");

impl_exports!(ordering);

impl WasmHook for Order {
    fn call(&self, instance: &mut Instance, ctx: &Context) -> Result<Verdict<Ranking>, CallError> {
        let queue = to_wit(&self.queue);
        let ordered = instance
            .call(|guest: &Guest, store| guest.call_order(store, &queue, ctx))?
            .map_err(CallError::reported)?;
        Ok(Verdict::new(Ranking { ids: ordered.ids }, ordered.reason))
    }
}

impl WasmHook for CheckMove {
    fn call(
        &self,
        instance: &mut Instance,
        ctx: &Context,
    ) -> Result<Verdict<MoveRuling>, CallError> {
        let proposed = to_wit(&self.proposed);
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_check_move(store, &proposed, &self.moved, ctx))?
            .map_err(CallError::reported)?;
        let ruling = if verdict.allowed { MoveRuling::Allow } else { MoveRuling::Refuse };
        Ok(Verdict::new(ruling, verdict.reason))
    }
}

fn to_wit(queue: &[Entry]) -> Vec<ordering::Entry> {
    let entry = |Entry { id, position, is_wake, text, queued_at }| ordering::Entry {
        id,
        position,
        is_wake,
        text,
        queued_at,
        labels: Vec::new(),
    };
    queue.iter().cloned().map(entry).collect()
}
