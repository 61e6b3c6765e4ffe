//! `rouse show`: one thread, and why it is quiet.

use std::io;

use rouse_api::method::{ExplainThread, ListPlugins, ListRuntimeRequests, Plugin, ThreadSummary};
use rouse_api::{Status, Thread};
use rouse_client::tree_of;

use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out::{self, BAD, BOLD, DIM, PLAIN, paint};
use crate::output::request;
use crate::output::styled::StyledText;
use crate::output::table;
use crate::output::text::{clean, one_line};
use crate::output::threads::{cost_usage, queue_table, state_label, thread_table, token_usage};
use crate::output::time::{clock, local_summary};

const QUEUE_ROWS: usize = 10;
const ANSWER_LINES: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        let now = connection.call(&ExplainThread { thread_id: thread.id.clone() })?;
        if cx.json {
            let mut both = object(&now)?;
            both.extend(object(&connection.whole_projection(&thread, 100)?)?);
            out::json(&both)?;
            return Ok(Exit::Done);
        }
        let view = connection.projection(&thread, 0)?;
        let tree = connection.threads(tree_of(&thread))?.threads;
        let member = |id: &str| tree.iter().find(|one| one.thread.id == id);

        let mut head = heading(&thread, member(&thread.id));
        head += &format!("{}\n", clean(&local_summary(&now.summary, now.hold)));
        if let Some(hint) = &now.hint {
            head += &format!("{} {}\n", paint(DIM, "next:"), clean(hint));
        }
        let mut sections = vec![head, fields(&thread, now.session_id.clone())];
        sections.extend(failed_policies(&thread, &connection.call(&ListPlugins {})?.plugins));
        for request in connection.call(&ListRuntimeRequests {})?.runtime_requests {
            if let Some(requester) = member(&request.thread_id) {
                let mut styled = StyledText::default();
                request::describe(&mut styled, &requester.thread.name, &request);
                sections.push(styled.take());
            }
        }
        let columns = out::columns(io::stdout());
        if tree.len() > 1 {
            sections.push(thread_table(&tree).render(columns));
        }
        if !view.delivery_order.is_empty() {
            let rest = view.delivery_order.len().saturating_sub(QUEUE_ROWS);
            let rest = omitted_note(rest, &format!("rouse queue {}", thread.name));
            sections.push(queue_table(&view, QUEUE_ROWS).render(columns) + &rest);
        }
        if let Some(result) = now.result.filter(|result| !result.trim().is_empty()) {
            sections.push(last_answer(&thread, &result, now.outcome));
        }
        out::write(&sections.join("\n"))?;
        Ok(Exit::Done)
    }
}

fn object(
    value: &impl serde::Serialize,
) -> serde_json::Result<serde_json::Map<String, serde_json::Value>> {
    serde_json::from_value(serde_json::to_value(value)?)
}

fn heading(thread: &Thread, summary: Option<&ThreadSummary>) -> String {
    let (style, state) = summary.map_or((PLAIN, String::new()), state_label);
    format!("{}  {}\n", paint(BOLD, &thread.name), paint(style, &state))
}

fn fields(thread: &Thread, session: Option<String>) -> String {
    let (agent, own) = (&thread.model_selection, &thread.policies);
    let model = agent.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
    let fallbacks = Vec::from_iter(thread.fallbacks.iter().map(ToString::to_string));
    let fields = [
        ("title", thread.title.clone()),
        ("id", Some(thread.id.clone())),
        ("agent", Some(format!("{}{model}", agent.instance_id))),
        ("effort", thread.effort.clone()),
        ("session", session),
        ("fallbacks", (!fallbacks.is_empty()).then(|| fallbacks.join(", "))),
        ("retries", thread.retries.map(|retries| retries.to_string())),
        ("mode", Some(thread.runtime_mode.to_string())),
        ("sandbox", thread.sandbox.then(|| "on".into())),
        ("directory", Some(thread.cwd.clone())),
        ("branch", thread.branch.clone()),
        ("host", thread.host.clone()),
        ("on the host", thread.host_cwd.clone()),
        ("ordering", own.ordering.clone()),
        ("delivery", own.delivery.clone()),
        ("approval", own.approval.clone()),
        ("gate", own.gate.clone()),
        ("recovery", own.recovery.clone()),
        ("priority", (thread.priority != 0).then(|| thread.priority.to_string())),
        ("decline after", thread.decline_after_ms.map(crate::output::time::span)),
        ("instructions", thread.instructions.as_deref().map(|text| one_line(text, 60))),
        ("tokens", Some(token_usage(thread.tokens, thread.token_budget))),
        ("cost", cost_usage(thread)),
        ("budget", thread.hard_budget.then(|| "hard: it interrupts live turns".into())),
        ("created", Some(clock(thread.created_at))),
        ("archived", thread.archived_at.map(clock)),
    ];
    table::fields(fields)
}

/// A section for each of the thread's policies whose latest call failed.
fn failed_policies(thread: &Thread, plugins: &[Plugin]) -> Vec<String> {
    let describe = |plugin: &Plugin| {
        let (name, kind, failure) = (&plugin.name, plugin.kind?, plugin.failure.as_ref()?);
        let is_used = thread
            .policies
            .of(kind)
            .map_or(plugin.is_default, |chain| chain.split(',').any(|it| it.trim() == name));
        // The error is there once it is suspended, and says so.
        let cause = plugin.error.as_ref().filter(|it| it.starts_with(failure)).unwrap_or(failure);
        let mut styled = StyledText::default();
        styled.line(BAD, &format!("The {kind} policy `{name}` failed: {cause}"));
        is_used.then(|| styled.take())
    };
    plugins.iter().filter_map(describe).collect()
}

fn last_answer(thread: &Thread, result: &str, outcome: Option<Status>) -> String {
    let mut styled = StyledText::default();
    let style = if outcome == Some(Status::Failed) { BAD } else { PLAIN };
    result.lines().take(ANSWER_LINES).for_each(|line| styled.line(style, line));
    let rest = result.lines().count().saturating_sub(ANSWER_LINES);
    styled.take() + &omitted_note(rest, &format!("rouse log {}", thread.name))
}

fn omitted_note(left_out: usize, command: &str) -> String {
    match left_out {
        0 => String::new(),
        _ => paint(DIM, &format!("… and {left_out} more: `{command}`")) + "\n",
    }
}
