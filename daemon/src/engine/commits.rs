//! Tells readers how far the store has been committed, and which threads that concerns.

use std::sync::atomic::{AtomicU64, Ordering};

use rouse_core::ThreadNo;
use tokio::sync::watch;

/// Threads share this many marks, so that none has to be made or removed with a thread.
const MARKS: usize = 1024;

pub(super) struct Commits {
    latest: watch::Sender<u64>,
    /// For the threads that share each mark, a sequence after which they have no event.
    marks: [AtomicU64; MARKS],
}

impl Default for Commits {
    fn default() -> Self {
        Self { latest: watch::Sender::new(0), marks: [const { AtomicU64::new(0) }; MARKS] }
    }
}

impl Commits {
    pub fn watch(&self) -> watch::Receiver<u64> {
        self.latest.subscribe()
    }

    pub fn is_quiet_after(&self, thread: ThreadNo, sequence: u64) -> bool {
        self.mark(thread).load(Ordering::SeqCst) <= sequence
    }

    /// The store was loaded at `sequence`. Any thread may have events up to there.
    pub fn loaded(&self, sequence: u64) {
        self.marks.iter().for_each(|mark| mark.store(sequence, Ordering::SeqCst));
        self.committed(sequence, &[]);
    }

    /// A commit has ended at `sequence`, with events of `threads`.
    pub fn committed(&self, sequence: u64, threads: &[ThreadNo]) {
        // The marks come first, so that whoever has seen `sequence` can trust them up to there.
        threads.iter().for_each(|&thread| self.mark(thread).store(sequence, Ordering::SeqCst));
        self.latest.send_if_modified(|latest| std::mem::replace(latest, sequence) != sequence);
    }

    fn mark(&self, thread: ThreadNo) -> &AtomicU64 {
        &self.marks[thread.0 as usize % MARKS]
    }
}
