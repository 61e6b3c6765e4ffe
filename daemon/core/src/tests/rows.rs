//! What the core reads and writes, and that this does not grow with history.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::json;

use super::story::{QueuedWake, Story};
use crate::rows::{Changes, Direction, Key, Overlay, Scan};
use crate::{Batch, Core, CoreConfig, Env, Rows, Sweep, ThreadNo, ids, input};

struct Counting<'a>(&'a dyn Rows, Cell<usize>);

impl Rows for Counting<'_> {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.1.update(|count| count + 1);
        self.0.get(key)
    }

    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_> {
        Box::new(self.0.scan(keys, direction).inspect(|_| self.1.update(|count| count + 1)))
    }

    fn poison(&self, cause: String) {
        self.0.poison(cause);
    }
}

fn prune_all(story: &mut Story) -> Sweep {
    story.wait(8 * 24 * 3_600_000);
    let mut sweep = Sweep::new(story.now);
    while !sweep.is_done() {
        sweep = story.apply(input::Prune { sweep });
    }
    sweep
}

#[test]
fn start_up_reads_no_history() {
    let rows_read = |turns| {
        let mut story = Story::new();
        for _ in 0..turns {
            let (idle, lead) = (story.thread(), ThreadNo(1));
            for thread in [idle, lead] {
                story.send(thread, "job");
                story.finish(thread, "done");
            }
        }
        story.send(ThreadNo(1), "open work");
        let rows = Counting(&story.disk, Cell::new(0));
        Core::load(&rows, CoreConfig::default());
        rows.1.get()
    };
    assert_eq!([rows_read(2), rows_read(50)], [6, 6]);
}

#[test]
fn an_enqueue_reads_two_rows_and_writes_four_at_any_depth() {
    let mut story = Story::new();
    let thread = story.thread();
    story.send(thread, "busy");
    story.is_batching = true;
    for depth in [10, 3000] {
        (0..depth)
            .for_each(|_| _ = story.submit_only(thread, "message.dispatch", json!({"text": "hi"})));
        story.commit();
        let request =
            story.resolve(json!({"type": "message.dispatch", "threadId": "th1", "text": "hi"}));
        let mut core = Core::load(&story.disk, CoreConfig::default());
        let (rows, mut batch) = (Counting(&story.disk, Cell::new(0)), Batch::default());
        let env = Env { rows: &rows, policies: &story.policies, now: story.now };
        core.apply(env, &mut batch, input::Command { command: request }).unwrap();
        assert_eq!((rows.1.get(), batch.finish().0.len()), (2, 4));
    }
}

#[test]
fn pruning_keeps_open_work_and_owed_results() {
    let mut story = Story::new();
    let QueuedWake { lead, a, b, .. } = story.queued_wake();
    let sequence = story.core.sequence();
    assert_eq!(prune_all(&mut story).removed.events, sequence);
    story.restart();
    story.finish(b.child, "result of B");
    story.finish(lead, "no longer busy");
    assert!(story.last_received(lead).starts_with(&a.block("A", "result of A")));
}

#[test]
fn pruning_leaves_nothing_of_an_archived_tree() {
    let mut story = Story::new();
    let QueuedWake { lead, b, .. } = story.queued_wake();
    story.command(
        lead,
        "message.dispatch",
        json!({"text": "long ".repeat(500), "messageId": "mine"}),
    );
    story.finish(b.child, &"long ".repeat(500));
    story.tell(lead, "thread.archive");
    assert_eq!(prune_all(&mut story).removed.threads, 3);
    assert_eq!(Vec::from_iter(story.disk.keys()), [b"g"]);
}

#[test]
fn deleting_a_thread_leaves_none_of_its_text() {
    let mut story = Story::new();
    let (kept, deleted) = (story.thread(), story.thread());
    story.is_batching = true;
    for (thread, text) in [(kept, "public"), (deleted, "secret")] {
        let mut request = story.resolve(
            json!({"type": "message.dispatch", "threadId": format!("th{thread}"), "text": text}),
        );
        request.key = None;
        story.submit(request).unwrap();
    }
    story.commit();
    story.is_batching = false;
    story.tell(deleted, "thread.delete");
    let has = |word| {
        story.disk.values().filter(|row| String::from_utf8_lossy(row).contains(word)).count()
    };
    assert_eq!((has("secret"), has("public")), (0, 2));
}

#[test]
fn an_overlay_reads_as_the_rows_will_be() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let below: BTreeMap<Key, Vec<u8>> = (0..6).map(|_| (vec![rng.u8(..10)], vec![0])).collect();
        let changes: Changes =
            (0..6).map(|_| (vec![rng.u8(..10)], rng.bool().then(|| vec![1]))).collect();
        let mut after = below.clone();
        after.retain(|key, _| !changes.contains_key(key));
        after.extend(changes.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))));

        let (overlay, keys) =
            (Overlay { changes: &changes, below: &below }, vec![rng.u8(..5)]..vec![rng.u8(5..12)]);
        assert_eq!(overlay.get(&keys.start), Rows::get(&after, &keys.start));
        for direction in [Direction::Forwards, Direction::Backwards] {
            assert!(overlay.scan(keys.clone(), direction).eq(after.scan(keys.clone(), direction)));
        }
    }
}

#[test]
fn an_id_is_read_only_as_it_was_written() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut found = 0;
    for _ in 0..20_000 {
        let tail: String = (0..rng.usize(..7))
            .map(|_| rng.choice(['0', '1', '9', '-', '-', '+', 'é']).unwrap())
            .collect();
        let id = format!("r{tail}");
        if let Some((thread, run)) = ids::parse_run(&id) {
            assert_eq!(thread.run_id(run), id);
            found += 1;
        }
    }
    assert!(found > 100);
    assert_eq!(ids::parse_task(&ThreadNo(u32::MAX).task_id(7)), Some((ThreadNo(u32::MAX), 7)));
}
