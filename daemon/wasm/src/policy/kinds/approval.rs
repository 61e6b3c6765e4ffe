//! Calls an approval policy.

use rouse_api::PluginKind;
use rouse_core::policy::{Approve, ApproveTool, PastRequest, PermissionRequest, Ruling, Verdict};
use serde_json::json;

use crate::policy::hook::{KindBinding, WasmHook};
use crate::sandbox::bindings::approval::{self, Guest};
use crate::sandbox::bindings::policy::Context;
use crate::sandbox::bindings::tool_approval;
use crate::sandbox::{CallError, Instance, impl_exports};

pub const BINDING: KindBinding =
    KindBinding::of::<Guest>(PluginKind::Approval, "fn approve(request, ctx)");

impl_exports!(approval);
impl_exports!(tool_approval);

impl WasmHook for Approve {
    fn call(&self, instance: &mut Instance, ctx: &Context) -> Result<Verdict<Ruling>, CallError> {
        let request = to_wit(&self.request);
        let ctx = with_recent(ctx, &self.recent);
        let verdict = instance
            .call(|guest: &Guest, store| guest.call_approve(store, &request, &ctx))?
            .map_err(CallError::reported)?;
        from_wit(verdict)
    }
}

impl WasmHook for ApproveTool {
    fn call(&self, instance: &mut Instance, ctx: &Context) -> Result<Verdict<Ruling>, CallError> {
        let (name, arguments) = (self.call.name.clone(), self.call.arguments.to_string());
        let call = tool_approval::ToolCall { name, arguments, labels: Vec::new() };
        let ctx = with_recent(ctx, &self.recent);
        let verdict = instance
            .call(|guest: &tool_approval::Guest, store| {
                guest.call_approve_tool(store, &call, &ctx)
            })?
            .map_err(CallError::reported)?;
        from_wit(verdict)
    }
}

fn with_recent(ctx: &Context, recent: &[PastRequest]) -> Context {
    let mut ctx = ctx.clone();
    ctx.labels.push(("recent".into(), json!(recent).to_string()));
    ctx
}

fn from_wit(verdict: approval::Verdict) -> Result<Verdict<Ruling>, CallError> {
    let ruling = match verdict.ruling {
        approval::Ruling::Allow => Ruling::Allow,
        approval::Ruling::Deny => Ruling::Deny,
        approval::Ruling::Ask => Ruling::Ask,
        approval::Ruling::Other((name, _)) => match name.as_str() {
            "require-person" => Ruling::RequirePerson,
            "interrupt" => Ruling::Interrupt,
            _ => return Err(CallError::unknown_answer(&name)),
        },
    };
    Ok(Verdict::new(ruling, verdict.reason))
}

fn to_wit(request: &PermissionRequest) -> approval::Request {
    let PermissionRequest { kind, title, command, paths, cwd } = request.clone();
    let labels = cwd.map(|cwd| ("cwd".into(), cwd)).into_iter().collect();
    approval::Request { kind: kind.to_string(), title, command, paths, labels }
}
