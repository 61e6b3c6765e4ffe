//! Sums the ledger of spend.

use std::collections::BTreeMap;

use rouse_api::Timestamp;
use rouse_api::method::{LimitWindow, UsageReport, UsageRow};

use super::Reader;
use crate::model::{LEDGER_PERIOD_MS, LedgerEntry, Spend};
use crate::rows::key;

impl Reader<'_> {
    /// The spend since a time, with a row for each value of `group`.
    pub fn usage(&self, since: u64, group: impl Fn(LedgerEntry) -> String) -> UsageReport {
        let first = u32::try_from(since / LEDGER_PERIOD_MS).unwrap_or(u32::MAX);
        let keys = key::numbered(key::LEDGER, &[first])..key::under(vec![key::LEDGER]).end;
        let mut sums: BTreeMap<String, Spend> = BTreeMap::new();
        for (key, row) in self.tables.scan(keys) {
            let Some(entry) = self.tables.parse::<LedgerEntry>(&key, &row) else { break };
            let (spend, sum) = (entry.spend, sums.entry(group(entry)).or_default());
            *sum = sum.plus(spend);
        }
        let row = |(key, sum): (String, Spend)| UsageRow {
            key,
            usage: sum.usage,
            unpriced_tokens: sum.unpriced,
        };
        UsageReport {
            rows: sums.into_iter().map(row).collect(),
            limit_windows: self.limit_windows(),
        }
    }

    /// A window that has been reset since its report is left out, as its use is unknown.
    fn limit_windows(&self) -> Vec<LimitWindow> {
        let mut windows = Vec::new();
        for (provider, known) in &self.globals.limit_windows {
            let current = known.iter().filter(|it| it.resets_at.is_none_or(|at| self.now < at));
            windows.extend(current.map(|window| LimitWindow {
                provider: provider.clone(),
                name: window.name.clone(),
                used_percent: window.used_percent,
                resets_at: window.resets_at.map(Timestamp),
            }));
        }
        windows.sort_by(|a, b| (&a.provider, &a.name).cmp(&(&b.provider, &b.name)));
        windows
    }
}
