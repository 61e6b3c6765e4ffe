//! How much gets done in a second.

use std::time::Duration;

use crate::Options;
use crate::drive::{SLOTS, Sender, daemon};
use crate::measure::{median, rate};
use crate::peers::{Peer, Restate, Temporal, Valkey};
use crate::report::{Figure, Finding, Goal};

const CLIENTS: usize = 32;

/// Measures a rate over a span.
type Round<'a> = &'a dyn Fn(Duration) -> f64;

pub fn enqueues(options: &Options) -> Vec<Finding> {
    let enqueues = |clients: usize| {
        let rouse = daemon(SLOTS);
        move |span| {
            let senders = (0..clients).map(|_| Sender::to_held(&rouse)).collect();
            rate(span, senders, |sender| _ = sender.enqueue())
        }
    };
    let (many, one) = ("Durable enqueues, 32 clients", "Durable enqueues, one client");
    vec![
        compare::<Restate>(options, many, &enqueues(CLIENTS), &[CLIENTS]).goal(Goal::AtLeast(3.0)),
        compare::<Valkey>(options, many, &enqueues(CLIENTS), &[CLIENTS]).goal(Goal::AtLeast(0.75)),
        compare::<Temporal>(options, many, &enqueues(CLIENTS), &[1, CLIENTS])
            .goal(Goal::AtLeast(50.0)),
        compare::<Valkey>(options, one, &enqueues(1), &[1]).goal(Goal::AtLeast(0.9)),
    ]
}

pub fn turns(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let turns = |span| {
        let senders = (0..CLIENTS).map(|_| Sender::following(&rouse.replay("echo"))).collect();
        rate(span, senders, |sender| _ = sender.turn())
    };
    let what = "Whole Replay turns, 32 clients";
    vec![compare::<Temporal>(options, what, &turns, &[1, CLIENTS]).goal(Goal::AtLeast(10.0))]
}

/// Rouse and the peer take turns. The peer is credited with the best of these numbers of `clients`.
fn compare<P: Peer>(options: &Options, what: &str, ours: Round, clients: &[usize]) -> Finding {
    let span = Duration::from_millis(options.size(1500, 200));
    let peer = P::start(options);
    let theirs = |peer: &P| {
        let with = |&n| rate(span, (0..n).map(|_| peer.queue()).collect(), |enqueue| enqueue());
        clients.iter().map(with).fold(0.0, f64::max)
    };
    let round = || (ours(span), peer.as_ref().map(theirs));
    // This round warms both up.
    round();
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..options.size(5, 1)).map(|_| round()).unzip();
    let theirs = theirs.into_iter().collect::<Option<_>>().map(median).map(Figure::PerSecond);
    Finding::new(what, Figure::PerSecond(median(ours))).against(P::NAME, theirs)
}
