//! Notices that the config or a plugin was saved, however an editor does it.
//!
//! Folders are watched, not files, since many editors replace the file. On Linux a write is seen
//! when its file is closed: so a half-written file is not read, and the store and the log, which
//! stay open in the same folder, wake nothing.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::interest::{Interest, Subject};
use super::lock;
use super::registry::Registry;
use rouse_os::home::Home;

/// The quiet after a file was closed or moved into place.
const AFTER_SAVE: Duration = Duration::from_millis(20);
/// The quiet after a file was made or removed, which as a rule is half of a save.
const MID_SAVE: Duration = Duration::from_millis(400);
/// The longest that a stream of changes to one file puts its reload off.
const MAX_DELAY: Duration = Duration::from_millis(800);
/// How often to look when the system has no watches to give.
const POLL: Duration = Duration::from_millis(500);

/// Past this many changed files, their whole folder is read again.
const MAX_CHANGED: usize = 256;

#[derive(Default)]
struct Inbox {
    interest: Mutex<Interest>,
    changed: Mutex<HashMap<Subject, Change>>,
    bell: Condvar,
}

struct Change {
    first_seen: Instant,
    due: Instant,
}

/// Keeps `registry` up to date for as long as the process runs.
pub fn spawn(home: Home, registry: Arc<Registry>) -> std::io::Result<()> {
    let thread = std::thread::Builder::new().name("plugin-watch".into());
    thread.spawn(move || run(&home, &registry)).map(drop)
}

fn run(home: &Home, registry: &Arc<Registry>) {
    let inbox = Arc::new(Inbox::default());
    let mut watcher = watcher(inbox.clone());
    let mut watched = HashSet::new();
    let mut polling = false;
    let mut due = Subject::ALL.to_vec();
    loop {
        // Watch first and read second, so that no change falls between the two.
        let interest = Interest::of(home);
        let dirs = interest.dirs();
        *lock(&inbox.interest) = interest;
        let failure = match &mut watcher {
            Ok(watcher) => rewatch(watcher, &watched, &dirs).err().map(|error| error.to_string()),
            Err(error) => Some(error.to_string()),
        };
        watched = dirs;
        registry.reread(&due);

        if Interest::of(home).dirs() != watched {
            // A link or a folder changed before it was watched.
            inbox.note(Subject::ALL, AFTER_SAVE);
        } else if let Some(cause) = &failure {
            if !polling {
                tracing::warn!("can't watch for saved files, so they are polled: {cause}");
            }
            inbox.note(Subject::ALL, POLL);
        }
        polling = failure.is_some();
        due = inbox.wait();
    }
}

fn watcher(inbox: Arc<Inbox>) -> notify::Result<RecommendedWatcher> {
    let mut kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    if cfg!(target_os = "linux") {
        kinds.remove(EventKindMask::MODIFY_DATA);
    }
    let on_event = move |event: notify::Result<Event>| match event {
        Ok(event) if !event.need_rescan() => inbox.hear(&event),
        _ => inbox.note(Subject::ALL, MID_SAVE),
    };
    RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(kinds))
}

/// Each is watched anew, since a folder may have been removed and made again.
fn rewatch(
    watcher: &mut RecommendedWatcher,
    old: &HashSet<PathBuf>,
    new: &HashSet<PathBuf>,
) -> notify::Result<()> {
    for dir in old.difference(new) {
        let _ = watcher.unwatch(dir);
    }
    let results = new.iter().map(|dir| watcher.watch(dir, RecursiveMode::NonRecursive));
    results.filter_map(Result::err).last().map_or(Ok(()), Err)
}

impl Inbox {
    fn hear(&self, event: &Event) {
        let quiet = match event.kind {
            EventKind::Access(_) => AFTER_SAVE,
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => AFTER_SAVE,
            // Each half of it has an event of its own.
            EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => return,
            _ => MID_SAVE,
        };
        for path in &event.paths {
            let subjects = lock(&self.interest).subjects(path);
            self.note(subjects, quiet);
        }
    }

    /// Has each of `subjects` read again, once it has been left alone for `quiet`.
    fn note(&self, subjects: impl IntoIterator<Item = Subject>, quiet: Duration) {
        let now = Instant::now();
        let mut changed = lock(&self.changed);
        for subject in subjects {
            let subject = match subject {
                Subject::Plugin(sort, _) if changed.len() >= MAX_CHANGED => Subject::Folder(sort),
                subject => subject,
            };
            let change = changed.entry(subject).or_insert(Change { first_seen: now, due: now });
            change.due = (now + quiet).min(change.first_seen + MAX_DELAY);
            self.bell.notify_one();
        }
    }

    /// Sleeps until something is due.
    fn wait(&self) -> Vec<Subject> {
        let mut changed = lock(&self.changed);
        loop {
            let now = Instant::now();
            changed = match changed.values().map(|change| change.due).min() {
                None => self.bell.wait(changed).unwrap_or_else(PoisonError::into_inner),
                Some(due) if due > now => {
                    let woken = self.bell.wait_timeout(changed, due - now);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
                Some(_) => {
                    let due = changed.extract_if(|_, change| change.due <= now);
                    return due.map(|(subject, _)| subject).collect();
                }
            };
        }
    }
}
