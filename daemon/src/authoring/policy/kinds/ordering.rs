//! Samples and display for ordering policies.

use rouse_cli::text::one_line;
use rouse_core::policy::{CheckMove, Entry, Order, Ranking, VISIBLE_MESSAGES, VISIBLE_TEXT};

use crate::authoring::policy::describe::{Describe, list};
use crate::authoring::policy::sample::{Case, HOUR, NOW, ODD_TEXTS};

pub fn cases() -> Vec<Case> {
    let mixed = order([Some("Fix the test"), None, Some("Fix the test"), None, Some("Sum up")]);
    let long_text = "word ".repeat(VISIBLE_TEXT / 5);
    let longest = order([Some(&*long_text); VISIBLE_MESSAGES].into_iter().chain([None; 64]));
    let proposed = mixed.queue.iter().rev().cloned().collect();
    vec![
        Case::new("it orders one entry", [order([Some("Hello")]), order([None])]),
        Case::new("it orders messages and wakes", [mixed, order([None; 3])]),
        Case::new("it orders empty and odd texts", [order(ODD_TEXTS.map(Some))]),
        Case::new("it orders the longest queue", [longest]),
        Case::new("it judges a move", [CheckMove { proposed, moved: "r5".into() }]),
    ]
}

/// `None` is a wake. Positions have gaps, as they do once entries have left a queue.
fn order<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> Order {
    let entry = |(text, n): (Option<&str>, u32)| Entry {
        id: format!("r{n}"),
        position: 3 * n,
        is_wake: text.is_none(),
        text: text.unwrap_or("Delegated task t1 [completed]:\nDone.").into(),
        queued_at: NOW - HOUR + u64::from(n),
    };
    Order { queue: texts.into_iter().zip(1..).map(entry).collect() }
}

impl Describe for Order {
    fn describe(&self) -> String {
        format!("order {}", entries(self.queue.iter()))
    }

    fn describe_answer(&self, ranking: &Ranking) -> String {
        entries(ranking.ids.iter().filter_map(|id| self.queue.iter().find(|it| it.id == *id)))
    }
}

impl Describe for CheckMove {
    fn describe(&self) -> String {
        format!("change to {}", entries(self.proposed.iter()))
    }
}

fn entries<'a>(queue: impl Iterator<Item = &'a Entry>) -> String {
    list(queue.map(|entry| match entry.is_wake {
        true => format!("wake #{}", entry.position),
        false => format!("\"{}\"", one_line(&entry.text, 24)),
    }))
}
