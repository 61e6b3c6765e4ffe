//! What has been spent, and how near an account is to its limits.

use rouse_api::{Usage, Usd};

/// The ledger has a row for each period of this length. Every time zone's days begin with one.
pub const LEDGER_PERIOD_MS: u64 = 15 * 60_000;

stored! {
    /// A sum of tokens and money.
    #[derive(Copy, Default)]
    Spend {} if_set {
        usage: Usage,
        /// The tokens that the usage's cost does not cover.
        unpriced: u64,
    }
}

stored! {
    /// What one turn has spent. Later reports can correct earlier ones, so it keeps their kinds
    /// apart.
    #[derive(Copy, Default)]
    Meter {} if_set {
        /// Both at the config's prices.
        exact: Spend,
        estimate: Spend,
        /// The agent's own figure, which stands for the whole turn.
        own_cost: Option<Usd>,
    }
}

stored! {
    /// What one provider spent on one project in one period.
    LedgerEntry {
        at: u64,
        provider: String,
        project: String,
    } if_set {
        spend: Spend,
    }
}

stored! {
    /// One of an account's limits, as its agent last reported it.
    LimitWindow {
        name: String,
        used_percent: u32,
    } if_set {
        resets_at: Option<u64>,
    }
}

impl Spend {
    /// This sum, with one of its parts changed from `before` to `after`.
    #[must_use]
    pub fn revised(self, before: Self, after: Self) -> Self {
        let revise = |field: fn(&Self) -> u64| {
            field(&self).saturating_sub(field(&before)).saturating_add(field(&after))
        };
        let cost = Usd(revise(|it| it.usage.cost_usd.unwrap_or_default().0));
        let usage = Usage {
            input_tokens: revise(|it| it.usage.input_tokens),
            output_tokens: revise(|it| it.usage.output_tokens),
            cached_tokens: revise(|it| it.usage.cached_tokens),
            cost_usd: self.usage.cost_usd.or(after.usage.cost_usd).map(|_| cost),
        };
        Self { usage, unpriced: revise(|it| it.unpriced) }
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        self.revised(Self::default(), other)
    }
}
