//! Memory, wake-ups and disk space.

use std::collections::BTreeMap;
use std::fs;
use std::thread::sleep;
use std::time::Duration;

use rouse_api::method::ListRuntimeRequests;
use rustix::fs::{major, minor};

use crate::Options;
use crate::drive::{Prompts, SLOTS, Sender, TEXT, daemon, thread_with_history, varied};
use crate::harness::{Rouse, Signal, status_field, until_eq};
use crate::peers::{Peer, Temporal};
use crate::report::{Figure, Finding, Goal, grouped};

fn resident(pid: u32) -> Figure {
    memory(pid, "VmRSS")
}

fn memory(pid: u32, field: &str) -> Figure {
    Figure::Mebibytes(status_field(pid, field) as f64 / 1024.0)
}

/// How often each of a process's threads has left a CPU.
fn switches(pid: u32) -> BTreeMap<u32, u64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let ids = threads.map(|thread| thread.unwrap().file_name().to_str().unwrap().parse().unwrap());
    let kinds = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
    ids.map(|id| (id, kinds.map(|kind| status_field(id, kind)).iter().sum())).collect()
}

pub fn idle(options: &Options) -> Vec<Finding> {
    let temporal = Temporal::start(options);
    let rouse = Rouse::unstarted();
    // The worst case: a first start, which compiles the plugins that it uses.
    fs::remove_dir_all(rouse.files().cache()).unwrap();
    rouse.boot();
    thread_with_history(&rouse, 1);
    let pid = rouse.pid();

    // The wait lets pooled threads end.
    sleep(Duration::from_secs(options.size(12, 1)));
    let (before, watched) = (switches(pid), options.size(15, 1));
    sleep(Duration::from_secs(watched));
    let after = switches(pid);
    let ended = before.keys().filter(|id| !after.contains_key(id)).count() as u64;
    let woken: u64 = after.iter().map(|(id, count)| count - before.get(id).unwrap_or(&0)).sum();

    let theirs = temporal.as_ref().map(|temporal| resident(temporal.pid()));
    vec![
        Finding::new("Idle after a turn, resident", resident(pid)).goal(Goal::AtMost(20.0)),
        Finding::new("Idle after a turn, resident", resident(pid)).against(Temporal::NAME, theirs),
        Finding::new("Of that, its own and not mapped from files", memory(pid, "RssAnon")),
        Finding::new(
            format!("Wake-ups in {watched} idle seconds"),
            Figure::Count((woken + ended) as f64),
        )
        .goal(Goal::AtMost(0.0)),
    ]
}

pub fn live_threads(options: &Options) -> Vec<Finding> {
    let count = options.size(1000, 50);
    let rouse = daemon(count);
    for _ in 0..count {
        rouse.replay("showcase").send(TEXT);
    }
    let asking = || rouse.call(&ListRuntimeRequests {}).runtime_requests.len();
    until_eq("the threads that are in mid-turn", count, asking);
    let what = format!("{} live Replay threads, resident", grouped(count));
    vec![Finding::new(what, resident(rouse.pid())).goal(Goal::AtMost(200.0))]
}

/// The bytes of the pages in use. The file's own size grows in large steps.
fn stored(rouse: &Rouse) -> u64 {
    rouse.shut_down(Signal::TERM);
    let store = redb::Database::open(rouse.files().store()).unwrap();
    // redb frees a page only some commits after it was replaced.
    (0..2).for_each(|_| store.begin_write().unwrap().commit().unwrap());
    let stats = store.begin_write().unwrap().stats().unwrap();
    stats.allocated_pages() * stats.page_size() as u64
}

/// The bytes that have been written to the device under `rouse`'s home, by any process.
fn written_to_device(rouse: &Rouse) -> u64 {
    let home = fs::File::open(rouse.home()).unwrap();
    rustix::fs::syncfs(&home).unwrap();
    let device = rustix::fs::fstat(&home).unwrap().st_dev;
    let stat = format!("/sys/dev/block/{}:{}/stat", major(device), minor(device));
    let stat = fs::read_to_string(stat).expect("a folder on one block device: use --dir");
    512 * stat.split_whitespace().nth(6).unwrap().parse::<u64>().unwrap()
}

/// The kernel charges a process for each whole folio of the page cache that it dirties.
fn charged_to_daemon(rouse: &Rouse) -> u64 {
    let io = fs::read_to_string(format!("/proc/{}/io", rouse.pid())).unwrap();
    io.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok()).unwrap()
}

pub fn writes(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let (senders, each) = ([(); SLOTS].map(|()| Sender::to_held(&rouse)), options.size(3000, 50));
    let (written, charged) = (written_to_device(&rouse), charged_to_daemon(&rouse));
    std::thread::scope(|scope| {
        for mut sender in senders {
            scope.spawn(move || (0..each).for_each(|_| _ = sender.enqueue()));
        }
    });
    let for_each = |bytes: u64| Figure::Count(bytes as f64 / (SLOTS * each) as f64);
    let (written, charged) =
        (written_to_device(&rouse) - written, charged_to_daemon(&rouse) - charged);
    vec![
        Finding::new("Bytes written to disk for a 100-byte message", for_each(written))
            .goal(Goal::AtMost(2500.0)),
        Finding::new("The same, as the kernel charges it to the daemon", for_each(charged)),
    ]
}

pub fn storage(options: &Options) -> Vec<Finding> {
    let rouse = daemon(SLOTS);
    let (prompts, threads) = (Prompts::of(&rouse), [(); SLOTS].map(|()| rouse.thread()));
    let before = stored(&rouse);
    rouse.boot();
    let runs = threads.each_ref().map(|thread| thread.send(TEXT));
    let turns = [(); SLOTS].map(|()| prompts.next());
    for _ in 0..options.size(500, 50) {
        turns.iter().for_each(|turn| turn.say(&varied(45)));
        sleep(Duration::from_millis(20));
    }
    turns.iter().for_each(|turn| turn.finish("."));
    let text: usize = runs.iter().map(|run| run.await_answer().len()).sum();
    let mebibytes = |bytes| Figure::Mebibytes(bytes as f64 / f64::from(1 << 20));
    vec![
        Finding::new("Stored for 32 streamed answers", mebibytes(stored(&rouse) - before))
            .against("their text", mebibytes(text as u64))
            .goal(Goal::AtMost(1.5)),
    ]
}
