//! What supervisors cost, and what a restart does to a turn.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rouse_api::method::{RestartServer, Subscribe};

use crate::Options;
use crate::drive::{SLOTS, TEXT, daemon, start};
use crate::harness::{Rouse, Signal, Thread, supervisor_of};
use crate::measure::{Times, await_answer, median};
use crate::report::{Figure, Finding, Goal};

/// In MiB. A page that several processes share counts for each in part.
fn proportional_set_size(pid: u32) -> f64 {
    let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let kib = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"));
    kib.unwrap().trim().parse::<f64>().unwrap() / 1024.0
}

pub fn memory(options: &Options) -> Vec<Finding> {
    let (rouse, count) = (daemon(SLOTS), options.size(SLOTS, 4));
    let supervisors = Vec::from_iter((0..count).map(|_| {
        let (run, turn) = rouse.thread().begin(TEXT);
        turn.say(TEXT);
        await_answer(Duration::from_millis(5), || !run.answer().is_empty());
        supervisor_of(turn.agent.pid)
    }));
    let sizes = supervisors.into_iter().map(proportional_set_size).collect();
    let what = format!("A supervisor's PSS, with {count} agents in mid-turn");
    vec![Finding::new(what, Figure::Mebibytes(median(sizes))).goal(Goal::AtMost(5.0))]
}

pub fn restart(options: &Options) -> Vec<Finding> {
    let (rouse, plain) = (daemon(SLOTS), daemon(SLOTS));
    let (mut pauses, mut starts) = (Times::default(), Times::default());
    for _ in 0..options.size(9, 1) {
        pauses.add(longest_pause(&rouse, &rouse.thread()));
        plain.shut_down(Signal::TERM);
        starts.add(start(&plain));
    }
    let what = "The longest pause in a streaming turn during a restart, p50";
    vec![Finding::new(what, pauses.p50()).against("a start", starts.p50()).goal(Goal::AtMost(5.0))]
}

/// Restarts the daemon under an agent that speaks every millisecond, and returns the time between
/// the last text that a subscriber got before and the first that it got after.
fn longest_pause(rouse: &Rouse, thread: &Thread) -> Duration {
    let (run, turn) = thread.begin(TEXT);
    let mut after = rouse.sequence();
    let subscribe = |after| {
        let mut client = rouse.try_client().ok()?;
        let events = Subscribe { thread_id: Some(thread.id()), after_sequence: Some(after) };
        client.call(&events).ok().map(|_| client)
    };
    let is_over = AtomicBool::new(false);
    let pause = std::thread::scope(|scope| {
        let mut client = subscribe(after).unwrap();
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                turn.say("word ");
                sleep(Duration::from_millis(1));
            }
        });
        // Text is batched, for longer as a stream goes on. The restart follows the first batch.
        after = client.next_event().unwrap().sequence;
        let mut last = Instant::now();
        rouse.call(&RestartServer::default());
        while let Ok(event) = client.next_event() {
            (after, last) = (event.sequence, Instant::now());
        }
        let is_back = || subscribe(after).is_some_and(|mut it| it.next_event().is_ok());
        await_answer(Duration::from_micros(100), is_back);
        is_over.store(true, Ordering::Relaxed);
        last.elapsed()
    });
    turn.finish("done");
    run.await_answer();
    assert_eq!(run.attempts().len(), 1, "the restart cut the turn");
    thread.archive();
    pause
}
