//! How much gets done in a second.

use std::time::Duration;

use crate::Options;
use crate::drive::{SLOTS, Sender, daemon};
use crate::harness::Rouse;
use crate::measure::{median, rate};
use crate::report::{Figure, Finding, Goal};
use crate::temporal::{self, Temporal, Workflow};

const CLIENTS: usize = 32;

pub fn enqueues(options: &Options) -> Vec<Finding> {
    let what = "Durable enqueues, 32 clients";
    vec![compare(options, what, Sender::to_held, Sender::enqueue).goal(Goal::AtLeast(50.0))]
}

pub fn turns(options: &Options) -> Vec<Finding> {
    let what = "Whole Replay turns, 32 clients";
    let connect = |rouse: &Rouse| Sender::following(&rouse.replay("echo"));
    vec![compare(options, what, connect, Sender::turn).goal(Goal::AtLeast(10.0))]
}

/// Rouse and Temporal take turns. Temporal is credited with its better number of clients.
fn compare(
    options: &Options,
    what: &str,
    connect: fn(&Rouse) -> Sender,
    act: fn(&mut Sender) -> Duration,
) -> Finding {
    let span = Duration::from_millis(options.size(1500, 200));
    let rouse = daemon(SLOTS);
    let temporal = Temporal::start(options);
    let round = || {
        let senders = (0..CLIENTS).map(|_| connect(&rouse)).collect();
        let ours = rate(span, senders, |sender| _ = act(sender));
        let theirs = temporal.as_ref().map(|temporal| {
            let signals =
                |n| rate(span, (0..n).map(|_| temporal.workflow()).collect(), Workflow::signal);
            signals(1).max(signals(CLIENTS))
        });
        (ours, theirs)
    };
    // This round warms both up.
    round();
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..options.size(5, 1)).map(|_| round()).unzip();
    let theirs = theirs.into_iter().collect::<Option<_>>().map(median).map(Figure::PerSecond);
    Finding::new(what, Figure::PerSecond(median(ours))).against(temporal::NAME, theirs)
}
