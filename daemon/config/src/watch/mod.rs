//! Reports when a file has been saved, however an editor does it.
//!
//! Folders are watched, not files, since many editors replace the file. On Linux a write is seen
//! when its file is closed. So a half-written file is not read, and files that stay open in the
//! same folder, such as the store and the log, cause no wakeups.

mod debounce;
mod set;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rouse_os::lock;

use self::debounce::Debouncer;
use self::set::WatchSet;
pub use self::set::{Change, Key, Root};

/// The delay after a file was closed or moved into place.
const AFTER_SAVE: Duration = Duration::from_millis(20);
/// The delay after a file was created or removed, which is usually the first half of a save.
const MID_SAVE: Duration = Duration::from_millis(400);
/// The interval for polling when the system has run out of watches.
const POLL: Duration = Duration::from_millis(500);

/// The state that the watcher's callback shares with [`run`].
struct Shared<K> {
    set: Mutex<WatchSet<K>>,
    debouncer: Debouncer<K>,
    /// A change for the whole of each root.
    everything: Vec<Change<K>>,
}

/// Calls `reload` with every root at once, and from then on with what was saved.
pub fn run<K: Key>(roots: &[Root<K>], mut reload: impl FnMut(&[Change<K>])) -> ! {
    let shared = Arc::new(Shared {
        set: Mutex::new(WatchSet::of(&[])),
        debouncer: Debouncer::new(),
        everything: roots.iter().map(Root::whole).collect(),
    });
    let mut watcher = watcher(shared.clone());
    let mut watched = HashSet::new();
    let mut polling = false;
    let mut due = shared.everything.clone();
    loop {
        // Watch first and read second, so that no change falls between the two.
        let set = WatchSet::of(roots);
        let dirs = set.dirs();
        *lock(&shared.set) = set;
        let failure = match &mut watcher {
            Ok(watcher) => rewatch(watcher, &watched, &dirs).err().map(|error| error.to_string()),
            Err(error) => Some(error.to_string()),
        };
        watched = dirs;
        tracing::debug!(changes = ?due, "reloading");
        reload(&due);

        if WatchSet::of(roots).dirs() != watched {
            // A link or a folder changed before it was watched.
            shared.reload_everything(AFTER_SAVE);
        } else if let Some(cause) = &failure {
            if !polling {
                tracing::warn!("can't watch for saved files, so they are polled: {cause}");
            }
            shared.reload_everything(POLL);
        }
        polling = failure.is_some();
        due = shared.debouncer.wait();
    }
}

fn watcher<K: Key>(shared: Arc<Shared<K>>) -> notify::Result<RecommendedWatcher> {
    let mut kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    if cfg!(target_os = "linux") {
        kinds.remove(EventKindMask::MODIFY_DATA);
    }
    let on_event = move |event: notify::Result<Event>| match event {
        Ok(event) if !event.need_rescan() => shared.on_event(&event),
        _ => shared.reload_everything(MID_SAVE),
    };
    RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(kinds))
}

/// Watches every folder again, since one may have been removed and recreated.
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

impl<K: Key> Shared<K> {
    fn on_event(&self, event: &Event) {
        let delay = match event.kind {
            EventKind::Access(_) => AFTER_SAVE,
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => AFTER_SAVE,
            // Each half of the rename has an event of its own.
            EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => return,
            _ => MID_SAVE,
        };
        for path in &event.paths {
            let changes = lock(&self.set).changes(path);
            self.debouncer.schedule(changes, delay);
        }
    }

    fn reload_everything(&self, delay: Duration) {
        self.debouncer.schedule(self.everything.clone(), delay);
    }
}
