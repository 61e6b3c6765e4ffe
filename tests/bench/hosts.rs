//! What it costs to run on other machines, which here are all this one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Options;
use crate::drive::{Prompts, Sender, TEXT};
use crate::harness::{Rouse, Sshd, Thread, unique};
use crate::measure::{interleave, timed};
use crate::report::{Figure, Finding, Goal, grouped};
use crate::scale::large_repository;

const LOST_AFTER_MS: u64 = 120_000;

fn thread_on<'a>(rouse: &'a Rouse, host: &str) -> Thread<'a> {
    rouse.thread_with(|it| {
        (it.host, it.isolation) = (Some(host.into()), Some(rouse_api::Isolation::Worktree))
    })
}

pub fn ssh(options: &Options) -> Vec<Finding> {
    let rouse = Rouse::unstarted();
    let Some(mut sshd) = rouse.sshd() else { return Vec::new() };
    // A fake agent talks to the benchmark through files.
    sshd.is_apart = false;
    sshd.start(&[]);
    sshd.trust();
    large_repository(&rouse, 1000);
    rouse.configure(Sshd::TABLE);
    rouse.boot();
    let prompts = Prompts::of(&rouse);
    let turns = |host, edits: bool| {
        let (mut sender, prompts) = (Sender::following(&thread_on(&rouse, host)), &prompts);
        move || {
            timed(|| {
                sender.enqueue();
                let turn = prompts.next();
                if edits {
                    std::fs::write(turn.cwd().join("edited"), unique("edit")).unwrap();
                }
                turn.finish(TEXT);
                sender.await_turn();
            })
        }
    };
    let compare = |(what, edits)| {
        let (mut far, mut near) = (turns("box", edits), turns("local", edits));
        let [far, near] = interleave(options.size(40, 2), 1, [&mut far, &mut near]);
        Finding::new(format!("{what}, over ssh, p50"), far.p50())
            .against("on this machine", near.p50())
            .goal(Goal::AtMost(2.0))
    };
    [("A warm turn with its checkpoints", false), ("A warm turn that edits a file", true)]
        .map(compare)
        .into()
}

pub fn bytes(options: &Options) -> Vec<Finding> {
    let (files, rouse) = (options.size(50_000, 1000), Rouse::unstarted());
    let (host, repo) = (rouse.host("box"), large_repository(&rouse, files));
    let sent = host.home.join("sent");
    rouse.allow_program("tee");
    rouse.fake_program("to-box", &format!(r#"tee -a {sent:?} | HOME={:?} "$@""#, host.home));
    rouse.configure(&host.table(LOST_AFTER_MS));
    rouse.boot();
    let sent_after_a_turn = |name: &str| {
        let (run, turn) = thread_on(&rouse, "box").begin(name);
        turn.finish(TEXT);
        run.await_answer();
        sent.metadata().unwrap().len() as f64
    };
    let first = sent_after_a_turn("first");
    repo.write("new.rs", TEXT);
    repo.commit("Add a file");
    let second = sent_after_a_turn("second") - first;
    vec![
        Finding::new(
            format!("Bytes sent for a second worktree of {} files", grouped(files)),
            Figure::Count(second),
        )
        .against("for the first", Figure::Count(first))
        .goal(Goal::AtMost(0.01)),
    ]
}

pub fn many(options: &Options) -> Vec<Finding> {
    let (count, each) = options.size((20, 50), (2, 3));
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let rouse = Rouse::unstarted();
    let names = Vec::from_iter((0..count).map(|n| format!("host{n}")));
    let hosts = Vec::from_iter(names.iter().map(|name| rouse.host(name)));
    let tables = String::from_iter(hosts.iter().map(|host| host.table(LOST_AFTER_MS)));
    rouse.repo(&[("a.txt", "a\n")]);
    rouse.configure(&format!("[limits]\nmax_queue = 1000000\nmax_running = 10000\n{tables}"));
    rouse.boot();
    let mut sender = Sender::to_held(&rouse);
    let mut enqueue = || {
        let [times] = interleave(options.size(5000, 20), 1, [&mut || sender.enqueue()]);
        times
    };
    let quiet = enqueue();
    let prompts = Prompts::of(&rouse);
    let mut turns = Vec::new();
    for _ in 0..each {
        names.iter().for_each(|name| drop(thread_on(&rouse, name).send(TEXT)));
        turns.extend(names.iter().map(|_| prompts.next()));
    }
    let is_done = AtomicBool::new(false);
    let busy = std::thread::scope(|scope| {
        // Each agent speaks about once a second.
        scope.spawn(|| {
            for turn in turns.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                turn.say(TEXT);
                std::thread::sleep(Duration::from_secs(1) / turns.len() as u32);
            }
        });
        let busy = enqueue();
        is_done.store(true, Ordering::Relaxed);
        busy
    });
    let what =
        format!("A command beside {} live turns on {count} hosts, p99", grouped(turns.len()));
    vec![Finding::new(what, busy.p99()).against("when quiet", quiet.p99()).goal(Goal::AtMost(5.0))]
}
