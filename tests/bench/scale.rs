//! Whether a cost grows with the size of a queue, a history or a repository.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rouse_api::method::{GetDiff, GetThreadProjection};

use crate::Options;
use crate::drive::{self, Prompts, SLOTS, Sender, TEXT, daemon, thread_with_history};
use crate::harness::{Repo, Rouse, Signal, Thread, Turn, unique};
use crate::measure::{Times, interleave, timed};
use crate::report::{Finding, Goal, grouped};

const FLAT: Goal = Goal::AtMost(1.2);

/// A busy thread with a queue behind it, in a daemon of its own.
struct Queue {
    sender: Sender,
    prompts: Prompts,
    turn: Turn,
    _rouse: Rouse,
}

impl Queue {
    fn of_depth(depth: usize) -> RefCell<Self> {
        let rouse = daemon(SLOTS);
        let prompts = Prompts::of(&rouse);
        let mut sender = Sender::to(&rouse.thread());
        for _ in 0..=depth {
            sender.enqueue();
        }
        Self { turn: prompts.next(), sender, prompts, _rouse: rouse }.into()
    }

    fn dequeue(&mut self) -> Duration {
        let (next, took) = self.prompts.after(&self.turn);
        self.turn = next;
        took
    }
}

pub fn depth(options: &Options) -> Vec<Finding> {
    let depth = options.size(10_000, 1000);
    let (deep, shallow) = (Queue::of_depth(depth), Queue::of_depth(300));
    let [enqueue_deep, enqueue_shallow, dequeue_deep, dequeue_shallow] = interleave(
        options.size(100, 2),
        20,
        [
            &mut || deep.borrow_mut().sender.enqueue(),
            &mut || shallow.borrow_mut().sender.enqueue(),
            &mut || deep.borrow_mut().dequeue(),
            &mut || shallow.borrow_mut().dequeue(),
        ],
    );
    let finding = |what, deep: Times, shallow: Times| {
        Finding::new(format!("{what} at depth {}, p50", grouped(depth)), deep.p50())
            .against("at depth 300", shallow.p50())
            .goal(FLAT)
    };
    vec![
        finding("Enqueue", enqueue_deep, enqueue_shallow),
        finding("Dequeue", dequeue_deep, dequeue_shallow),
    ]
}

pub fn history(options: &Options) -> Vec<Finding> {
    let turns = options.size([100_000, 1000], [500, 100]);
    let daemons = turns.map(|_| daemon(SLOTS));
    let threads = [0, 1].map(|n| thread_with_history(&daemons[n], turns[n]));
    let compare = |what: &str, rounds, burst, probe: Probe| {
        let [mut old, mut young] = threads.each_ref().map(probe);
        let [old, young] = interleave(options.size(rounds, 1), burst, [&mut *old, &mut *young]);
        Finding::new(format!("{what} after {} turns, p50", grouped(turns[0])), old.p50())
            .against(format!("after {}", grouped(turns[1])), young.p50())
            .goal(FLAT)
    };
    vec![
        compare("A turn", 30, 10, |thread| {
            let mut sender = Sender::following(thread);
            Box::new(move || sender.turn())
        }),
        compare("A projection", 30, 10, |thread| {
            let mut client = thread.rouse.client();
            let latest = GetThreadProjection { thread_id: thread.id(), ..Default::default() };
            Box::new(move || timed(|| assert_eq!(client.call(&latest).unwrap().runs.len(), 100)))
        }),
        compare("A start", 21, 1, |thread| Box::new(|| restart(thread, Signal::TERM))),
        compare("A start from kill -9", 21, 1, |thread| Box::new(|| restart(thread, Signal::KILL))),
    ]
}

pub fn search(options: &Options) -> Vec<Finding> {
    let turns = options.size(100_000, 500);
    let rouse = daemon(SLOTS);
    rouse.allow_program("grep");
    let thread = thread_with_history(&rouse, turns);
    thread.send("quince").await_answer();
    let text = rouse.root().join("messages.txt");
    std::fs::write(&text, format!("{TEXT}\n").repeat(2 * turns) + "quince\nquince\n").unwrap();

    let mut search = || timed(|| assert_eq!(rouse.run("search QUINCE").ok().lines().count(), 3));
    let mut grep = || {
        let mut grep = rouse.program("grep");
        timed(|| {
            assert_eq!(grep.args(["-i", "QUINCE"]).arg(&text).output().unwrap().stdout.len(), 14)
        })
    };
    let [searched, grep] = interleave(options.size(21, 2), 1, [&mut search, &mut grep]);

    let mut sender = Sender::to_held(&rouse);
    let mut enqueue = || {
        let [times] = interleave(options.size(2000, 20), 1, [&mut || sender.enqueue()]);
        times
    };
    let (quiet, is_done) = (enqueue(), AtomicBool::new(false));
    let busy = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                search();
            }
        });
        let busy = enqueue();
        is_done.store(true, Ordering::Relaxed);
        busy
    });
    vec![
        Finding::new(format!("rouse search of {} turns, p50", grouped(turns)), searched.p50())
            .against("grep -i", grep.p50())
            .goal(Goal::AtMost(3.0)),
        Finding::new("A command during searches, p99", busy.p99())
            .against("when quiet", quiet.p99())
            .goal(Goal::AtMost(5.0)),
    ]
}

type Probe = for<'a> fn(&'a Thread) -> Box<dyn FnMut() -> Duration + 'a>;

fn restart(thread: &Thread, how: Signal) -> Duration {
    Sender::following(thread).turn();
    thread.rouse.shut_down(how);
    drive::start(thread.rouse)
}

pub fn checkpoint(options: &Options) -> Vec<Finding> {
    let files = options.size(50_000, 1000);
    let rouse = daemon(SLOTS);
    let repo = large_repository(&rouse, files);
    let prompts = Prompts::of(&rouse);
    let thread = rouse.thread();
    let mut sender = Sender::following(&thread);
    let mut checkpoint = || {
        sender.enqueue();
        let turn = prompts.next();
        (0..5).for_each(|n| repo.write(file(n * 199), unique("edit")));
        timed(|| {
            turn.finish(TEXT);
            sender.await_turn();
        })
    };
    let mut status = || {
        let mut git = rouse.program("git");
        timed(|| assert!(git.args(["status", "--porcelain"]).output().unwrap().status.success()))
    };
    let [checkpoint, status] = interleave(options.size(21, 2), 1, [&mut checkpoint, &mut status]);

    // A checkpoint that fails leaves only a notice, and would be quick.
    let run_id = thread.runs().pop().map(|run| run.id);
    assert_eq!(
        rouse.call(&GetDiff { thread_id: thread.id(), run_id, ..GetDiff::default() }).files.len(),
        5
    );
    vec![
        Finding::new(format!("A checkpoint of {} files, p50", grouped(files)), checkpoint.p50())
            .against("git status", status.p50())
            .goal(Goal::AtMost(3.0)),
    ]
}

fn file(n: usize) -> String {
    format!("crate{}/module{}/file{n}.rs", n / 1000, n / 25)
}

pub fn large_repository(rouse: &Rouse, files: usize) -> Repo<'_> {
    let repo = rouse.repo(&[]);
    (0..files).for_each(|n| repo.write(file(n), format!("// {n}: {TEXT}\n")));
    // Git reads again each file that is as new as its index, which would skew the comparison.
    std::thread::sleep(Duration::from_secs(1));
    // The objects go into one pack, as after a clone.
    repo.git(&["-c", "core.bigFileThreshold=1", "add", "--all"]);
    repo.git(&["-c", "gc.auto=0", "commit", "--quiet", "--message", "Add the code"]);
    repo
}
