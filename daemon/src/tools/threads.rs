//! `capabilities`, `thread_read` and `thread_send`.

use rouse_api::method::{GetThreadProjection, Provider};
use rouse_api::tools::{ThreadRead, ThreadSend};
use rouse_api::{Command, DispatchMessage, DispatchMode, DispatchType, Refusal, RefusalCode};
use rouse_core::model::{RemarkKind, Thread, head};
use rouse_workspace::LocationExt;
use serde_json::{Value, json};

use super::call::{Result, ToolCall};

const DEFAULT_TURNS: u32 = 5;
const MAX_TURNS: u32 = 50;
/// The most of each message that is returned, since a model has to read it.
const MESSAGE_BYTES: usize = 16_000;
/// Begins a cursor into the turns that a fork has inherited.
const INHERITED: &str = "inherited-";

impl ToolCall<'_> {
    pub(super) async fn capabilities(&self) -> Result {
        let (caller, limits) = (&self.caller, self.daemon.limits());
        let search_path = caller.location().environment().path();
        let mut providers = self.daemon.providers(search_path.as_deref()).await?;
        self.daemon.read(|reader| {
            providers.retain(|it| !reader.globals().is_disabled(&it.name, &caller.project));
            Ok(())
        })?;
        Ok(json!({
            "providers": Vec::from_iter(providers.iter().map(provider_output)),
            "threadId": caller.id,
            "provider": caller.provider,
            "runtimeMode": self.mode()?,
            "canDelegate": caller.ancestors.len() < limits.max_depth as usize,
            "maxOpenTasks": limits.max_open_tasks,
        }))
    }

    pub(super) async fn thread_read(&self) -> Result {
        let ThreadRead { thread_id, limit, cursor, .. } = self.parse()?;
        let limit = limit.unwrap_or(DEFAULT_TURNS).clamp(1, MAX_TURNS);
        let thread = self.thread_in_tree(&thread_id)?;
        let end = cursor.as_ref().and_then(|it| it.strip_prefix(INHERITED)?.parse().ok());
        if let Some(end) = end {
            return self.read_inherited(&thread, end, limit);
        }
        let inherited = self.daemon.read(|reader| Ok(reader.inherited_count(thread.no)))?;
        let query = GetThreadProjection {
            thread_id: thread.id,
            limit: Some(limit),
            cursor,
            max_queued_bytes: Some(4 << 20),
        };
        let read = self.daemon.spawn_read(move |reader, daemon| {
            let (policies, config) = (daemon.plugins.previewing(), daemon.plugins.config());
            Ok((
                reader.projection(&query, &policies, &config.core)?,
                reader.explain(&query.thread_id)?,
            ))
        });
        let (projection, explanation) = read.await?;
        let queued: std::collections::HashSet<_> = projection.delivery_order.iter().collect();
        let messages =
            projection.messages.iter().filter(|it| !queued.contains(&it.run_id)).map(|it| {
                let text = head(&it.text, MESSAGE_BYTES);
                json!({"role": it.role, "text": text, "truncated": text.len() < it.text.len()})
            });
        Ok(json!({
            "threadId": projection.thread.id,
            "state": explanation.state,
            "summary": explanation.summary,
            "messages": Vec::from_iter(messages),
            "nextCursor": projection.next_cursor.or_else(|| inherited_cursor(inherited)),
        }))
    }

    /// Reads a fork's inherited turns, which come before its own, up to the place `end`.
    fn read_inherited(&self, thread: &Thread, end: u32, limit: u32) -> Result {
        let start = end.saturating_sub(limit);
        let turns = self.daemon.read(|reader| Ok(reader.inherited(thread.no, start..end)))?;
        let messages = turns.into_iter().flat_map(|turn| turn.remarks).map(|remark| {
            let is_said = matches!(remark.kind, RemarkKind::Answer | RemarkKind::Plan);
            json!({"role": if is_said { "assistant" } else { "user" }, "text": remark.text})
        });
        Ok(json!({
            "threadId": thread.id,
            "messages": Vec::from_iter(messages),
            "nextCursor": inherited_cursor(start),
        }))
    }

    pub(super) async fn thread_send(&self) -> Result {
        let ThreadSend { thread_id, text, steer, client_request_id, .. } = self.parse()?;
        let thread = self.thread_in_tree(&thread_id)?;
        // A thread could otherwise keep itself going for ever, past the limit on wakes.
        if thread.no == self.caller.no {
            let refusal =
                Refusal::new(RefusalCode::InvalidValue, "A thread can't write to itself.");
            return Err(refusal.hint("use a task's childThreadId").into());
        }
        let steer =
            (steer == Some(true)).then_some(DispatchMode { r#type: DispatchType::SteerActive });
        let command = Command::Dispatch(DispatchMessage {
            thread_id: thread.id,
            text,
            dispatch_mode: steer,
            created_by: Some("agent".into()),
            creation_source: Some("tool".into()),
            ..DispatchMessage::default()
        });
        Ok(json!(self.submit_with(command, self.idempotency_key(client_request_id)?, None).await?))
    }
}

fn provider_output(provider: &Provider) -> Value {
    let mut output = json!({"name": provider.name, "plugin": provider.plugin});
    let (whole, models): (Vec<_>, Vec<_>) =
        provider.holds.iter().partition(|it| it.model.is_none());
    if let Some(hold) = whole.first() {
        (output["held"], output["heldUntil"]) = ("usage_limit".into(), json!(hold.until));
    }
    if !models.is_empty() {
        output["heldModels"] = json!(models);
    }
    output
}

fn inherited_cursor(end: u32) -> Option<String> {
    (end > 0).then(|| format!("{INHERITED}{end}"))
}
