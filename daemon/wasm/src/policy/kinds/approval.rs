//! Calls an approval policy.

use rouse_api::PluginKind;
use rouse_core::policy::{Approve, PermissionRequest, Ruling, Verdict};

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::approval::{self, Guest};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding =
    KindBinding::of::<Guest>(PluginKind::Approval, "fn approve(request, ctx)");

impl_exports!(approval);

impl WasmHook for Approve {
    fn call(&self, instance: &mut Instance, ctx: &Context) -> Result<Verdict<Ruling>, CallError> {
        let request = to_wit(&self.request);
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_approve(store, &request, ctx))?
            .map_err(CallError::reported)?;
        let ruling = match verdict.ruling {
            approval::Ruling::Allow => Ruling::Allow,
            approval::Ruling::Deny => Ruling::Deny,
            approval::Ruling::Ask => Ruling::Ask,
            approval::Ruling::Other((name, _)) => return Err(CallError::unknown_answer(&name)),
        };
        Ok(Verdict::new(ruling, verdict.reason))
    }
}

fn to_wit(request: &PermissionRequest) -> approval::Request {
    let PermissionRequest { kind, title, command, paths } = request.clone();
    approval::Request { kind: kind.to_string(), title, command, paths, labels: Vec::new() }
}
