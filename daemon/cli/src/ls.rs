//! `rouse ls`: the trees at a glance.

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use rouse_protocol::method::{ListThreads, ThreadSummary};
use rouse_protocol::{HoldReason, Settled, Status, ThreadState};

use super::out::{self, ACCENT, BAD, DIM, GOOD, PLAIN, WARN};
use super::table::{Cell, Table};
use super::text::{one_line, short_count};
use super::{Context, Exit, Outcome};

#[derive(Debug, Default, clap::Args)]
pub struct Ls {
    /// Include archived threads
    #[arg(short, long)]
    all: bool,
}

impl Ls {
    pub fn run(self, cx: &Context) -> Outcome {
        let filter = ListThreads { include_archived: Some(self.all), ..Default::default() };
        let listing = cx.connect()?.threads(filter)?;
        if cx.json {
            out::json(&listing)?;
        } else if listing.threads.is_empty() {
            out::note("No threads yet. Start one with `rouse run PROMPT`, or try `rouse demo`.");
        } else {
            table(&listing.threads).print()?;
        }
        Ok(Exit::Done)
    }
}

pub fn table(threads: &[ThreadSummary]) -> Table<6> {
    let mut table = Table::new(["NAME", "AGENT", "STATE", "QUEUED", "TOKENS", "LAST"]);
    for (branch, summary) in as_trees(threads) {
        let thread = &summary.thread;
        let (style, state) = state(summary);
        table.row([
            format!("{branch}{}", thread.name).into(),
            thread.model_selection.instance_id.as_str().into(),
            Cell::new(style, state),
            summary.queued.to_string().into(),
            spend(thread.tokens, thread.token_budget).into(),
            one_line(summary.last.as_deref().unwrap_or_default(), 80).into(),
        ]);
    }
    table
}

/// `48k`, or `48k/500k` under a budget.
pub fn spend(tokens: u64, budget: Option<u64>) -> String {
    let budget = budget.map(|budget| format!("/{}", short_count(budget)));
    short_count(tokens) + &budget.unwrap_or_default()
}

/// Each thread after its parent, with the lines that join it to its tree.
pub fn as_trees(threads: &[ThreadSummary]) -> Vec<(String, &ThreadSummary)> {
    let listed: HashSet<&str> = threads.iter().map(|summary| summary.thread.id.as_str()).collect();
    let mut children: HashMap<Option<&str>, Vec<&ThreadSummary>> = HashMap::new();
    for summary in threads {
        let parent = summary.thread.parent_thread_id.as_deref().filter(|id| listed.contains(id));
        children.entry(parent).or_default().push(summary);
    }
    let roots = children.remove(&None).unwrap_or_default();
    let mut ahead: Vec<_> = roots.into_iter().rev().map(|root| (String::new(), root)).collect();
    let mut rows = Vec::with_capacity(threads.len());
    while let Some((branch, summary)) = ahead.pop() {
        let trunk = branch.replace('├', "│").replace('└', " ");
        let own = children.remove(&Some(&summary.thread.id)).unwrap_or_default();
        for (from_last, child) in own.into_iter().rev().enumerate() {
            ahead.push((format!("{trunk}{} ", if from_last == 0 { '└' } else { '├' }), child));
        }
        rows.push((branch, summary));
    }
    rows
}

/// What a thread itself is doing, in a word or three. A descendant speaks on its own row.
pub fn state(summary: &ThreadSummary) -> (Style, String) {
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
