//! `rouse usage`.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rouse_api::method::{GetUsage, LimitWindow, UsageRow};
use rouse_api::{Grouping, Timestamp};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out::{self, ACCENT, WARN};
use crate::output::table::{Cell, Table};
use crate::output::text::short_count;
use crate::output::threads::cost;
use crate::output::time::clock;

const BAR_COLUMNS: usize = 20;
/// A limit window that is this full is shown as a warning.
const NEARLY_FULL_PERCENT: u32 = 80;

#[derive(Debug, clap::Args)]
pub struct Usage {
    /// How far to look back, such as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = input::duration, default_value = "7d")]
    since: Duration,
    /// What each row stands for
    #[arg(long, default_value = "agent", value_parser = grouping())]
    by: Grouping,
}

fn grouping() -> impl TypedValueParser<Value = Grouping> {
    PossibleValuesParser::new(
        [Grouping::Agent, Grouping::Project, Grouping::Day].map(Grouping::as_str),
    )
    .try_map(|word| serde_json::from_value(word.into()))
}

impl Usage {
    pub fn run(self, cx: &Context) -> Outcome {
        let age = self.since.as_millis().try_into().unwrap_or(u64::MAX);
        let report = cx.connect()?.call(&GetUsage {
            since: Some(Timestamp(Timestamp::now().0.saturating_sub(age))),
            by: Some(self.by),
            time_zone: jiff::tz::TimeZone::system().iana_name().map(Into::into),
        })?;
        if cx.json {
            out::json(&report)?;
            return Ok(Exit::Done);
        }
        match report.rows.is_empty() {
            true => out::note("Nothing was spent in that time."),
            false => spend_table(self.by, &report.rows).print()?,
        }
        if !report.limit_windows.is_empty() {
            out::line("")?;
            window_table(&report.limit_windows).print()?;
        }
        Ok(Exit::Done)
    }
}

/// The bars compare costs if all are known, and otherwise tokens.
fn spend_table(by: Grouping, rows: &[UsageRow]) -> Table<6> {
    let is_priced = rows.iter().all(|row| row.usage.cost_usd.is_some() && row.unpriced_tokens == 0);
    let size = |row: &UsageRow| match row.usage.cost_usd.filter(|_| is_priced) {
        Some(cost) => cost.0,
        None => row.usage.tokens(),
    };
    let most = rows.iter().map(size).max().unwrap_or(0);
    let mut table =
        Table::new([&by.as_str().to_uppercase(), "INPUT", "CACHED", "OUTPUT", "COST", ""]);
    for row in rows {
        table.row([
            row.key.as_str().into(),
            short_count(row.usage.input_tokens).into(),
            short_count(row.usage.cached_tokens).into(),
            short_count(row.usage.output_tokens).into(),
            cost(row.usage.cost_usd, row.unpriced_tokens).into(),
            Cell::new(ACCENT, bar(size(row), most)),
        ]);
    }
    table
}

fn window_table(windows: &[LimitWindow]) -> Table<5> {
    let mut table = Table::new(["AGENT", "LIMIT", "USED", "RESETS", ""]);
    for window in windows {
        let style = if window.used_percent >= NEARLY_FULL_PERCENT { WARN } else { ACCENT };
        table.row([
            window.provider.as_str().into(),
            window.name.as_str().into(),
            format!("{}%", window.used_percent).into(),
            window.resets_at.map_or("unknown".into(), clock).into(),
            Cell::new(style, format!("{:░<BAR_COLUMNS$}", bar(window.used_percent.into(), 100))),
        ]);
    }
    table
}

fn bar(value: u64, most: u64) -> String {
    let share = value.min(most) as f64 / most.max(1) as f64;
    "█".repeat((share * BAR_COLUMNS as f64).ceil() as usize)
}
