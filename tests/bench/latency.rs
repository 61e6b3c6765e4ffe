//! How long one thing takes.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::drive::{self, Prompts, SLOTS, Sender, TEXT, daemon, thread_with_history};
use crate::harness::{ROUSE, Rouse, Signal, until};
use crate::measure::{Times, interleave, timed};
use crate::peers::{Peer, Temporal};
use crate::report::{Finding, Goal};
use crate::{Options, disk};

const COMMIT: &str = "one-row commit";

pub fn enqueue(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let mut sender = Sender::to_held(&rouse);
    let [enqueue, commit, sync] = interleave(
        options.size(100, 3),
        50,
        [&mut || sender.enqueue(), &mut disk::commit_probe(), &mut disk::sync_probe()],
    );
    vec![
        Finding::new("Durable enqueue, one client, p50", enqueue.p50())
            .against(COMMIT, commit.p50())
            .goal(Goal::AtMost(2.0)),
        Finding::new("Durable enqueue, one client, p50", enqueue.p50())
            .against("fdatasync of 4 KiB", sync.p50()),
    ]
}

pub fn wake(options: &Options) -> Vec<Finding> {
    let what = "A child's end to its parent's prompt, p50";
    vec![
        wake_in(&daemon(SLOTS), what, options).goal(Goal::AtMost(5.0)),
        wake_in(&Rouse::start(), "The same with ACP's default wait for late text", options),
    ]
}

fn wake_in(rouse: &Rouse, what: &str, options: &Options) -> Finding {
    let prompts = Prompts::of(rouse);
    let lead = rouse.thread();
    let mut watcher = Sender::following(&lead);
    let mut wake = || {
        watcher.enqueue();
        let turn = prompts.next();
        let task = lead.try_delegate("review", |_| {}).unwrap();
        let child = prompts.next();
        turn.finish(TEXT);
        watcher.await_turn();

        let (woken, took) = prompts.after(&child);
        assert!(woken.text.contains(&task.id) && woken.agent.pid == turn.agent.pid);
        woken.finish(TEXT);
        watcher.await_turn();
        took
    };
    let [wake, commit] =
        interleave(options.size(30, 1), 10, [&mut wake, &mut disk::commit_probe()]);
    Finding::new(what, wake.p50()).against(COMMIT, commit.p50())
}

pub fn turn_in_a_repository(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let repo = rouse.repo(&[("README", TEXT), ("src/main.rs", TEXT)]);
    rouse.agents.on_prompt(|turn| {
        std::fs::write(turn.cwd().join("README"), drive::varied(100)).unwrap();
        turn.finish(TEXT);
    });
    let mut sender = Sender::following(&rouse.thread());
    let mut status = || {
        let mut git = rouse.program("git");
        timed(|| assert!(git.args(["status", "--porcelain"]).output().unwrap().status.success()))
    };
    let [turn, status] = interleave(options.size(20, 1), 5, [&mut || sender.turn(), &mut status]);
    // A checkpoint that fails leaves only a notice, and would be quick.
    assert!(repo.git(&["for-each-ref", "refs/rouse"]).contains("turn/10/after"));
    vec![
        Finding::new("A turn in a small repository, with its checkpoints, p50", turn.p50())
            .against("git status", status.p50())
            .goal(Goal::AtMost(5.0)),
    ]
}

pub fn start(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let thread = thread_with_history(&rouse, 100);
    let mut temporal = Temporal::start(options);
    let ways = [("Start to first answer", Signal::TERM), ("The same after kill -9", Signal::KILL)];
    let findings = ways.map(|(what, how)| {
        let (mut ours, mut theirs) = (Times::default(), Times::default());
        for _ in 0..options.size(9, 1) {
            // Each has just written, so that a kill leaves something to recover.
            Sender::following(&thread).turn();
            rouse.shut_down(how);
            ours.add(drive::start(&rouse));
            if let Some(temporal) = &mut temporal {
                temporal.queue()();
                theirs.add(temporal.restart(how));
            }
        }
        let theirs = temporal.is_some().then(|| theirs.p50());
        Finding::new(what, ours.p50()).against(Temporal::NAME, theirs).goal(Goal::AtMost(0.1))
    });
    findings.into()
}

pub fn while_streaming(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let agents = [(); 32].map(|()| rouse.replay("stream"));
    let mut sender = Sender::to_held(&rouse);
    // Paced: commands sent back to back would mostly fall between the agents' bursts.
    let mut sample = |times: &mut Times| {
        for _ in 0..options.size(800, 100) {
            sleep(Duration::from_millis(1));
            times.add(sender.enqueue());
        }
    };
    let (mut quiet, mut busy) = (Times::default(), Times::default());
    for _ in 0..options.size(8, 1) {
        sample(&mut quiet);
        let runs = agents.each_ref().map(|agent| agent.send(TEXT));
        until("all agents to stream", || runs.iter().all(|run| !run.answer().is_empty()));
        sample(&mut busy);
        for run in &runs {
            run.interrupt().expect("the agent to have streamed throughout");
        }
        agents.iter().for_each(|agent| agent.await_idle());
    }
    vec![
        Finding::new("A command while 32 agents stream, p99", busy.p99())
            .against("when quiet", quiet.p99())
            .goal(Goal::AtMost(5.0)),
    ]
}

pub fn ls(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    for _ in 0..10 {
        thread_with_history(&rouse, 3);
    }
    let run = |command: &mut Command| {
        timed(|| assert!(command.stdout(Stdio::null()).status().unwrap().success()))
    };
    let [ls, nothing] = interleave(
        options.size(50, 2),
        10,
        [&mut || run(rouse.program(ROUSE).arg("ls")), &mut || run(&mut rouse.program("/bin/true"))],
    );
    vec![
        Finding::new("rouse ls of 10 threads, whole process, p50", ls.p50())
            .against("/bin/true", nothing.p50())
            .goal(Goal::AtMost(10.0)),
    ]
}
