//! Counts what turns spend, and holds a tree to its budget.

use rouse_api::{Usage, Usd};

use crate::config::Price;
use crate::model::{LEDGER_PERIOD_MS, LedgerEntry, LimitWindow, Meter, Spend};
use crate::report::UsageReport;
use crate::rows::key;
use crate::{Step, ThreadNo};

/// The most limit windows that are kept for one provider.
const MAX_WINDOWS: usize = 16;

impl Meter {
    fn add(&mut self, report: &UsageReport, own_cost: Option<Usd>, price: Option<&Price>) {
        let usage = Usage { cost_usd: price.map(|price| price.of(&report.usage)), ..report.usage };
        let spend = Spend { usage, unpriced: if price.is_some() { 0 } else { usage.tokens() } };
        if report.is_estimate {
            self.estimate = self.estimate.plus(spend);
        } else if usage.tokens() > 0 || usage.cached_tokens > 0 {
            (self.exact, self.estimate) = (self.exact.plus(spend), Spend::default());
        }
        if let Some(cost) = own_cost {
            self.own_cost = Some(self.own_cost.unwrap_or_default().plus(cost));
        }
    }

    fn total(&self) -> Spend {
        let sum = self.exact.plus(self.estimate);
        match self.own_cost {
            None => sum,
            cost_usd => Spend { usage: Usage { cost_usd, ..sum.usage }, unpriced: 0 },
        }
    }
}

impl Step<'_> {
    /// Counts a report for the live turn of `run`, or one that came too late for any run.
    pub(crate) fn spend(&mut self, no: ThreadNo, run: Option<u32>, report: &UsageReport) {
        let session_step = report.session_cost.map(|total| {
            let before = std::mem::replace(&mut self.thread_mut(no).session_cost, total);
            // An agent that was restarted may count from 0 again.
            if total < before { total } else { total.minus(before) }
        });
        let mut agent = self.thread(no).agent_in_use();
        let models = [report.model.clone(), agent.model.take()].into_iter().flatten();
        let names = models.flat_map(|model| [format!("{agent}:{model}"), model]);
        let prices = &self.core.config.prices;
        let price = names.chain([agent.to_string()]).find_map(|name| prices.get(&name).copied());

        let mut late = Meter::default();
        let meter = if run.is_some() { &mut self.loaded(no).transcript.meter } else { &mut late };
        let before = meter.total();
        meter.add(report, report.usage.cost_usd.or(session_step), price.as_ref());
        let after = meter.total();
        if let Some(run) = run {
            let usage = self.run_mut(no, run).usage.get_or_insert_default();
            *usage = Spend { usage: *usage, unpriced: 0 }.revised(before, after).usage;
        }
        self.revise_ledger(no, agent.instance_id, before, after);
        self.revise_tree(no, before, after);
    }

    fn revise_ledger(&mut self, no: ThreadNo, provider: String, before: Spend, after: Spend) {
        let project = self.thread(no).project.clone();
        let period = self.env.now / LEDGER_PERIOD_MS;
        let mut key = key::numbered(key::LEDGER, &[period as u32]);
        key.extend(format!("{provider}\0{project}").bytes());
        let blank = || LedgerEntry::new(period * LEDGER_PERIOD_MS, provider, project);
        let mut entry = self.tables().get(&key).unwrap_or_else(blank);
        entry.spend = entry.spend.revised(before, after);
        self.batch.put(key, &entry);
    }

    fn revise_tree(&mut self, no: ThreadNo, before: Spend, after: Spend) {
        let root = self.thread(no).root();
        let was_over = self.thread(root).is_over_budget();
        for spender in [self.thread(no).ancestors.clone(), vec![no]].concat() {
            let thread = self.thread_mut(spender);
            let sum = Spend {
                usage: Usage { cost_usd: thread.cost, ..Usage::new(thread.tokens, 0) },
                unpriced: thread.tokens.saturating_sub(thread.priced_tokens),
            };
            let merged = |it: Spend| Spend {
                usage: Usage { cost_usd: it.usage.cost_usd, ..Usage::new(it.usage.tokens(), 0) },
                ..it
            };
            let Spend { usage, unpriced } = sum.revised(merged(before), merged(after));
            (thread.tokens, thread.cost) = (usage.tokens(), usage.cost_usd);
            thread.priced_tokens = thread.tokens.saturating_sub(unpriced);
        }
        if self.thread(root).is_over_budget() != was_over {
            self.reconcile_where(|thread| thread.root() == root);
        }
    }

    /// Interrupts the live turns of this thread's tree, if that has spent a hard budget.
    pub(crate) fn enforce_hard_budget(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        if !(self.thread(root).budget.is_hard && self.thread(root).is_over_budget()) {
            return;
        }
        let tree = self.core.threads.values().filter(|loaded| loaded.thread.root() == root);
        let live = tree
            .filter(|it| it.live.is_some() && it.active().is_some_and(|run| run.is_under_way()));
        for no in Vec::from_iter(live.map(|loaded| loaded.thread.no)) {
            self.notice(no, "The tree has spent its hard budget.".into());
            self.interrupt(no);
        }
    }

    /// Says once, at the end of a turn, that the tree's budget can't count it.
    pub(crate) fn warn_if_unmeasured(&mut self, no: ThreadNo) {
        let spent = self.loaded(no).transcript.meter.total();
        let (root, provider) = (self.thread(no).root(), self.thread(no).provider_in_use().clone());
        let budget = &self.thread(root).budget;
        let warning = if budget.has_warned {
            return;
        } else if budget.cost.is_some() && (spent.usage.cost_usd.is_none() || spent.unpriced > 0) {
            format!(
                "Warning: the cost of this turn is unknown, so the budget in dollars can't count it. \
                 {provider} gave no cost: add its prices under [prices] in the config."
            )
        } else if budget.tokens.is_some() && spent.usage.tokens() == 0 {
            format!("Warning: {provider} reported no tokens, so the budget can't count this turn.")
        } else {
            return;
        };
        self.thread_mut(root).budget.has_warned = true;
        // The user reads the root's transcript.
        self.notice(root, warning);
    }

    pub(crate) fn record_limit_window(&mut self, no: ThreadNo, window: LimitWindow) {
        // The windows of a host's login are not those of this machine's.
        if self.thread(no).remote().is_some() {
            return;
        }
        let provider = self.thread(no).provider_in_use().clone();
        if self.core.globals.limit_windows.get(&provider).is_some_and(|it| it.contains(&window)) {
            return;
        }
        let windows = self.globals_mut().limit_windows.entry(provider).or_default();
        windows.retain(|known| known.name != window.name);
        windows.insert(0, window);
        windows.truncate(MAX_WINDOWS);
    }
}
