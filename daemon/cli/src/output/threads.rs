//! Threads and their queues as tables.

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use rouse_api::method::{Projection, ThreadSummary};
use rouse_api::{HoldReason, Message, Settled, Status, Thread, ThreadState, Timestamp, Usd};

use super::out::{ACCENT, BAD, DIM, GOOD, PLAIN, WARN};
use super::table::{Cell, Table};
use super::text::{one_line, short_count};
use super::time::age;

pub fn thread_table(threads: &[ThreadSummary]) -> Table<6> {
    let mut table = Table::new(["NAME", "AGENT", "STATE", "QUEUED", "TOKENS", "LAST"]);
    as_trees(threads).into_iter().for_each(|(branch, summary)| table.row(cells(&branch, summary)));
    table
}

/// [`thread_table`], with each thread's age, its project and the size of its change, by id.
pub fn listing_table(threads: &[ThreadSummary], changes: &HashMap<String, String>) -> Table<9> {
    let headings =
        ["NAME", "AGENT", "STATE", "QUEUED", "TOKENS", "AGE", "PROJECT", "CHANGE", "LAST"];
    let mut table = Table::new(headings);
    for (branch, summary) in as_trees(threads) {
        let (thread, [name, agent, state, queued, tokens, last]) =
            (&summary.thread, cells(&branch, summary));
        let age = age(Timestamp::now().0.saturating_sub(thread.created_at.0)).into();
        let project = thread.project_id.rsplit('/').next().unwrap_or_default().into();
        let change = changes.get(&thread.id).map_or("", String::as_str).into();
        table.row([name, agent, state, queued, tokens, age, project, change, last]);
    }
    table
}

fn cells(branch: &str, summary: &ThreadSummary) -> [Cell; 6] {
    let (thread, (style, state)) = (&summary.thread, state_label(summary));
    [
        format!("{branch}{}", thread.name).into(),
        thread.model_selection.instance_id.as_str().into(),
        Cell::new(style, state),
        summary.queued.to_string().into(),
        token_usage(thread.tokens, thread.token_budget).into(),
        one_line(summary.last.as_deref().unwrap_or_default(), 80).into(),
    ]
}

/// Formats tokens as `48k`, or `48k/500k` under a budget.
pub fn token_usage(tokens: u64, budget: Option<u64>) -> String {
    let budget = budget.map(|budget| format!("/{}", short_count(budget)));
    short_count(tokens) + &budget.unwrap_or_default()
}

/// A cost that leaves out `unpriced_tokens` is only a lower bound.
pub fn cost(cost: Option<Usd>, unpriced_tokens: u64) -> String {
    match cost {
        None => "unknown".into(),
        Some(cost) if unpriced_tokens > 0 => format!("{cost} + unknown"),
        Some(cost) => cost.to_string(),
    }
}

/// A thread's cost with any budget, unless it has neither spent anything nor a budget.
pub fn cost_usage(thread: &Thread) -> Option<String> {
    let known = thread.cost_usd.or((thread.tokens == 0).then_some(Usd(0)));
    let budget = thread.max_cost_usd.map(|budget| format!(" of {budget}"));
    (thread.tokens > 0 || thread.cost_usd.is_some() || budget.is_some())
        .then(|| cost(known, thread.unpriced_tokens) + &budget.unwrap_or_default())
}

/// Orders threads depth first, each with the box-drawing prefix that joins it to its parent.
pub fn as_trees(threads: &[ThreadSummary]) -> Vec<(String, &ThreadSummary)> {
    let listed: HashSet<&str> = threads.iter().map(|summary| summary.thread.id.as_str()).collect();
    let mut children: HashMap<Option<&str>, Vec<&ThreadSummary>> = HashMap::new();
    for summary in threads {
        let parent = summary.thread.parent_thread_id.as_deref().filter(|id| listed.contains(id));
        children.entry(parent).or_default().push(summary);
    }
    let roots = children.remove(&None).unwrap_or_default();
    let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (String::new(), root)).collect();
    let mut rows = Vec::with_capacity(threads.len());
    while let Some((branch, summary)) = stack.pop() {
        let trunk = branch.replace('├', "│").replace('└', " ");
        let own = children.remove(&Some(&summary.thread.id)).unwrap_or_default();
        for (from_last, child) in own.into_iter().rev().enumerate() {
            stack.push((format!("{trunk}{} ", if from_last == 0 { '└' } else { '├' }), child));
        }
        rows.push((branch, summary));
    }
    rows
}

/// A short label for a thread's own state. Its descendants' states are on their own rows.
pub fn state_label(summary: &ThreadSummary) -> (Style, String) {
    let thread = &summary.thread;
    let (style, words) = match summary.own_state.unwrap_or(summary.state) {
        _ if thread.archived_at.is_some() => (DIM, "archived"),
        ThreadState::WaitingForApproval => (WARN, "needs approval"),
        ThreadState::Running => (GOOD, "running"),
        ThreadState::Held => match thread.hold.map(|hold| hold.reason) {
            Some(HoldReason::Stopped) => (WARN, "held: stopped"),
            Some(HoldReason::RunFailed) => (BAD, "held: failed"),
            Some(HoldReason::ProviderDisabled) => (WARN, "held: disabled"),
            Some(HoldReason::UsageLimit) => (WARN, "held: usage limit"),
            Some(HoldReason::Budget) => (WARN, "held: budget"),
            Some(HoldReason::Attached) => (ACCENT, "attached"),
            Some(HoldReason::Retrying) => (ACCENT, "waiting to retry"),
            Some(HoldReason::Manual | HoldReason::Unknown) | None => (WARN, "held"),
        },
        ThreadState::WaitingForSlot => (ACCENT, "waiting for a slot"),
        ThreadState::WaitingForChildren => match summary.unfinished_tasks {
            0 => (ACCENT, "waiting to wake"),
            tasks => return (ACCENT, format!("waiting for {tasks}")),
        },
        ThreadState::Idle if thread.settled_override == Some(Settled::Settled) => (DIM, "settled"),
        ThreadState::Idle => match summary.outcome {
            Some(Status::Failed) => (BAD, "failed"),
            Some(Status::Interrupted) => (WARN, "interrupted"),
            _ => (PLAIN, "idle"),
        },
        ThreadState::Unknown => (PLAIN, "unknown"),
    };
    (style, words.into())
}

/// Each run's prompt, by the run's id.
pub fn prompts(view: &Projection) -> HashMap<&str, &Message> {
    let by_id: HashMap<_, _> = view.messages.iter().map(|message| (&message.id, message)).collect();
    let runs = view.runs.iter();
    runs.filter_map(|run| Some((run.id.as_str(), *by_id.get(&run.user_message_id)?))).collect()
}

/// The first `limit` entries of the queue.
pub fn queue_table(view: &Projection, limit: usize) -> Table<4> {
    let messages = prompts(view);
    let mut table = Table::new(["#", "ID", "KIND", "TEXT"]);
    for (index, id) in view.delivery_order.iter().take(limit).enumerate() {
        let message = messages.get(id.as_str());
        let is_wake = message.is_some_and(|message| message.delegated_completion.is_some());
        table.row([
            (index + 1).to_string().into(),
            id.into(),
            if is_wake { "wake" } else { "message" }.into(),
            one_line(message.map_or("", |message| &message.text), 200).into(),
        ]);
    }
    table
}
