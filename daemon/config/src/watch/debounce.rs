//! Holds each change back until its file has been left alone for a moment.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rouse_os::lock;

use super::set::{Change, Key};

/// The longest that a stream of changes to one file can delay its reload.
const MAX_DELAY: Duration = Duration::from_millis(800);

/// Past this many pending changes, a change to a file counts as one to its whole folder.
const MAX_PENDING: usize = 256;

pub struct Debouncer<K> {
    pending: Mutex<HashMap<Change<K>, Timer>>,
    scheduled: Condvar,
}

struct Timer {
    first_seen: Instant,
    due: Instant,
}

impl<K: Key> Debouncer<K> {
    pub fn new() -> Self {
        Self { pending: Mutex::default(), scheduled: Condvar::new() }
    }

    /// Makes each change due after `delay`, unless it is scheduled again before then.
    pub fn schedule(&self, changes: Vec<Change<K>>, delay: Duration) {
        let now = Instant::now();
        let mut pending = lock(&self.pending);
        for mut change in changes {
            if pending.len() >= MAX_PENDING {
                change.member = None;
            }
            let timer = pending.entry(change).or_insert(Timer { first_seen: now, due: now });
            timer.due = (now + delay).min(timer.first_seen + MAX_DELAY);
            self.scheduled.notify_one();
        }
    }

    /// Blocks until some changes are due, and returns them.
    pub fn wait(&self) -> Vec<Change<K>> {
        let mut pending = lock(&self.pending);
        loop {
            let now = Instant::now();
            pending = match pending.values().map(|timer| timer.due).min() {
                None => self.scheduled.wait(pending).unwrap_or_else(PoisonError::into_inner),
                Some(due) if due > now => {
                    let woken = self.scheduled.wait_timeout(pending, due - now);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
                Some(_) => {
                    let due = pending.extract_if(|_, timer| timer.due <= now);
                    return due.map(|(change, _)| change).collect();
                }
            };
        }
    }
}
