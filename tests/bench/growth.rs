//! Loads whose cost once grew faster than they did.

use std::time::Duration;

use rouse_api::{Command, Delegate, ModelSelection, Status};
use serde_json::json;

use crate::Options;
use crate::drive::{SLOTS, Sender, TEXT, daemon, thread_with_history};
use crate::harness::{Rouse, Signal, status_field, until_eq};
use crate::measure::timed;
use crate::report::{Figure, Finding, Goal, grouped};

pub fn all(options: &Options) -> Vec<Finding> {
    let mut findings = long_thread(options);
    findings.extend([cold_script(), tasks(options), full_queue(options), redraws(options)]);
    findings
}

fn milliseconds(time: Duration) -> Figure {
    Figure::Milliseconds(time.as_secs_f64() * 1000.0)
}

fn mebibytes(bytes: usize) -> Figure {
    Figure::Mebibytes(bytes as f64 / f64::from(1 << 20))
}

fn event_bytes(rouse: &Rouse, after: u64) -> usize {
    rouse.events_after(after).iter().map(|event| json!(event).to_string().len()).sum()
}

fn long_thread(options: &Options) -> Vec<Finding> {
    let turns = options.size([40_000, 8000], [500, 100]);
    let rouse = daemon(SLOTS);
    let threads = turns.map(|turns| thread_with_history(&rouse, turns));
    let [long, short] = threads.each_ref().map(|it| timed(|| rouse.cli(&["log", &it.id()]).ok()));

    let (mut sender, mut longest) = (Sender::to_held(&rouse), Duration::ZERO);
    std::thread::scope(|scope| {
        let delete = scope.spawn(|| rouse.command(Command::Delete { thread_id: threads[0].id() }));
        while !delete.is_finished() {
            longest = longest.max(sender.enqueue());
        }
    });
    vec![
        Finding::new(format!("`rouse log` of {} turns", grouped(turns[0])), milliseconds(long))
            .against(format!("of {}", grouped(turns[1])), milliseconds(short))
            .goal(Goal::AtMost(7.5)),
        Finding::new("The slowest enqueue while that thread is deleted", milliseconds(longest))
            .goal(Goal::AtMost(250.0)),
    ]
}

/// Starts the daemon with an empty cache and a queue that a script orders.
fn cold_script() -> Finding {
    let rouse = daemon(SLOTS);
    rouse.save(
        "policies/mine.rhai",
        "fn order(queue, ctx) { ordered(queue.map(|it| it.id), `as is`) }",
    );
    rouse.run("new --agent replay --model echo --name scripted --ordering mine").ok();
    let (scripted, other) = (rouse.find("scripted"), rouse.thread());
    scripted.hold();
    other.hold();
    let runs = [(); 2].map(|()| scripted.send(TEXT));
    rouse.shut_down(Signal::TERM);
    std::fs::remove_dir_all(rouse.files().cache()).unwrap();
    rouse.boot();
    let answered = timed(|| (scripted.resume(), other.send(TEXT)));
    let compiled = answered + timed(|| runs[1].await_answer());
    Finding::new("Two commands while a script is compiled", milliseconds(answered))
        .against("the script's own thread", milliseconds(compiled))
        .goal(Goal::AtMost(0.1))
}

fn tasks(options: &Options) -> Finding {
    let counts = options.size([1000, 100], [100, 10]);
    let [many, few] = counts.map(|count| {
        let rouse = daemon(SLOTS);
        let lead = rouse.thread();
        let (_, _turn) = lead.begin(TEXT);
        let echo = ModelSelection { instance_id: "replay".into(), model: Some("echo".into()) };
        for _ in 0..count {
            let task = json!({"parentThreadId": lead.id(), "task": "t", "modelSelection": echo});
            let task: Delegate = serde_json::from_value(task).unwrap();
            let child = rouse.command(Command::Delegate(task)).child_thread_id.unwrap();
            let child = crate::harness::Thread { rouse: &rouse, id: child };
            until_eq("the task", [Status::Completed], || child.statuses());
        }
        mebibytes(event_bytes(&rouse, 0))
    });
    Finding::new(format!("Events of {} tasks in one turn", grouped(counts[0])), many)
        .against(format!("of {}", counts[1]), few)
        .goal(Goal::AtMost(12.0))
}

fn full_queue(options: &Options) -> Finding {
    let (rouse, messages) = (daemon(SLOTS), options.size(200, 5));
    let thread = rouse.named("full");
    thread.hold();
    (0..messages).for_each(|_| drop(thread.send(&"x".repeat(1 << 20))));
    rouse.restart(Signal::TERM);
    rouse.run("show full").ok();
    rouse.run("wait full").fails(4);
    let peak = mebibytes(status_field(rouse.pid(), "VmHWM") as usize * 1024);
    Finding::new(format!("Peak memory after `show` and `wait` on {messages} queued MiB"), peak)
        .goal(Goal::AtMost(100.0))
}

fn redraws(options: &Options) -> Finding {
    let (rouse, times) = (daemon(SLOTS), options.size(1500, 50));
    let (run, turn) = rouse.thread().begin(TEXT);
    let (before, mut output) = (rouse.sequence(), String::new());
    turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "make"}));
    for n in 0..times {
        output += &format!("compiled file {n:04}\n");
        let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
        turn.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "in_progress", "content": content}));
    }
    turn.finish(TEXT);
    run.await_status(Status::Completed);
    let stored = mebibytes(event_bytes(&rouse, before));
    Finding::new(format!("Events of a tool's output, redrawn {} times", grouped(times)), stored)
        .against("its final size", mebibytes(output.len()))
        .goal(Goal::AtMost(2.0))
}
