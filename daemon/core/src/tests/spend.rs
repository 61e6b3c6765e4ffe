//! Costs, budgets in money, and the ledger.

use rouse_api::{HoldReason, Status, Usage, Usd};
use serde_json::json;

use super::story::Story;
use crate::report::{Activity, UsageReport};
use crate::{Price, ThreadNo};

const MILLION: u64 = 1_000_000;

fn usd(dollars: f64) -> Usd {
    dollars.try_into().unwrap()
}

fn priced() -> Story {
    let price = Price { input: usd(2.0), output: usd(10.0), cached: Some(usd(0.5)) };
    Story::with(|config| config.prices = [("agent".into(), price)].into())
}

impl Story {
    fn spend(&mut self, no: ThreadNo, report: impl Into<UsageReport>) {
        self.act(no, Activity::Usage(report.into()));
        self.catch_up();
    }

    fn warnings(&self, no: ThreadNo) -> usize {
        let texts = self.view(no).nodes.into_iter().filter_map(|node| node.text);
        texts.filter(|text| text.starts_with("Warning")).count()
    }
}

#[test]
fn the_agents_own_cost_takes_the_place_of_the_price_and_an_exact_count_that_of_a_guess() {
    let mut story = priced();
    let thread = story.thread();
    let run = story.send(thread, "job");
    story.spend(thread, UsageReport { is_estimate: true, ..Usage::new(9 * MILLION, 0).into() });
    assert_eq!(story.view(thread).thread.cost_usd, Some(usd(18.0)));
    story.spend(thread, Usage { cached_tokens: 2 * MILLION, ..Usage::new(MILLION, MILLION) });
    assert_eq!(story.run(&run).usage.unwrap().cost_usd, Some(usd(13.0)));
    story.spend(thread, Usage { cost_usd: Some(usd(7.0)), ..Usage::default() });

    let spent = Usage {
        cached_tokens: 2 * MILLION,
        cost_usd: Some(usd(7.0)),
        ..Usage::new(MILLION, MILLION)
    };
    let (view, ledger) = (story.view(thread).thread, story.reader().usage(0, |it| it.provider));
    assert_eq!((story.run(&run).usage, ledger.rows[0].usage), (Some(spent), spent));
    assert_eq!(
        (view.tokens, view.cost_usd, view.unpriced_tokens),
        (2 * MILLION, spent.cost_usd, 0)
    );
}

#[test]
fn a_running_total_is_counted_in_steps_across_a_restart() {
    let mut story = Story::new();
    let thread = story.thread();
    let mut costs = Vec::new();
    for total in [1.0, 2.5, 0.25] {
        let run = story.send(thread, "job");
        story.spend(
            thread,
            UsageReport { session_cost: Some(usd(total)), ..UsageReport::default() },
        );
        story.finish(thread, "done");
        story.restart();
        costs.extend(story.run(&run).usage.unwrap().cost_usd);
    }
    assert_eq!(costs, [1.0, 1.5, 0.25].map(usd));
}

#[test]
fn a_tree_is_held_at_its_cost_and_resume_grants_as_much_again() {
    let mut story = priced();
    let lead = story.thread_with(json!({"maxCostUsd": 5}));
    let run = story.send(lead, "job");
    story.spend(lead, Usage::new(3 * MILLION, 0));
    assert_eq!((story.status(&run), story.hold(lead)), (Status::Running, Some(HoldReason::Budget)));
    story.tell(lead, "queue.resume");
    story.spend(lead, Usage::new(2 * MILLION, 0));
    assert_eq!(story.hold(lead), None);
    story.spend(lead, Usage::new(MILLION, 0));
    assert_eq!(story.hold(lead), Some(HoldReason::Budget));
}

#[test]
fn an_unknown_cost_stays_unknown_and_a_budget_warns_of_it_once() {
    let mut story = Story::new();
    let thread = story.thread_with(json!({"maxCostUsd": 5}));
    for _ in 0..2 {
        story.send(thread, "job");
        story.spend(thread, Usage::new(100, 10));
        story.finish(thread, "done");
    }
    let view = story.view(thread).thread;
    assert_eq!((view.cost_usd, view.unpriced_tokens, story.warnings(thread)), (None, 220, 1));
}

#[test]
fn the_ledger_outlasts_a_thread_and_is_read_from_a_time() {
    let mut story = Story::new();
    for tokens in [100, 20] {
        story.wait(24 * 3_600_000);
        let thread = story.thread();
        story.send(thread, "job");
        story.spend(thread, Usage::new(tokens, 0));
        story.tell(thread, "thread.delete");
    }
    let since = |at| story.reader().usage(at, |it| it.provider).rows[0].usage.tokens();
    assert_eq!([since(0), since(story.now - 3_600_000)], [120, 20]);
}
