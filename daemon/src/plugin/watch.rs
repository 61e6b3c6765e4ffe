//! Notices that the config or a plugin was saved, however an editor does it.
//!
//! Folders are watched, not files, since many editors replace the file. On Linux a write is seen
//! when its file is closed: so a half-written file is not read, and the store and the log, which
//! stay open in the same folder, wake nothing.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::lock;
use super::registry::Registry;
use super::shelf::{is_plugin_file, plugin_files};
use crate::home::Home;

/// The quiet after a file was closed or moved into place.
const AFTER_SAVE: Duration = Duration::from_millis(20);
/// The quiet after a file was made or removed, which is as a rule half of a save.
const MID_SAVE: Duration = Duration::from_millis(400);
/// The longest that a stream of changes puts the reload off.
const MAX_DELAY: Duration = Duration::from_millis(800);
/// How often to look when the system has no watches left.
const POLL: Duration = Duration::from_millis(500);

const MAX_LINKS: usize = 40;
const MAX_UNSETTLED: usize = 256;

/// What matters, with links resolved.
#[derive(Default)]
struct Interest {
    /// Any plugin file in these.
    folders: Vec<PathBuf>,
    /// The config, both folders, and each link or missing folder on the way to any file.
    entries: HashSet<PathBuf>,
}

#[derive(Default)]
struct Shared {
    interest: Interest,
    /// When each path that changed will have been quiet for long enough.
    unsettled: HashMap<PathBuf, Instant>,
}

/// Keeps `registry` up to date for as long as the process runs.
pub fn spawn(home: Home, registry: Arc<Registry>) -> std::io::Result<()> {
    let thread = std::thread::Builder::new().name("plugin-watch".into());
    thread.spawn(move || run(&home, &registry)).map(drop)
}

fn run(home: &Home, registry: &Arc<Registry>) {
    let shared = Arc::new(Mutex::new(Shared::default()));
    let (bell, rung) = mpsc::sync_channel(1);
    let mut watcher = watcher(shared.clone(), bell.clone());
    let mut watched = HashSet::new();
    let mut warned = false;
    loop {
        // Watch first and read second, so that no change falls between the two.
        let dirs = {
            let interest = Interest::of(home);
            let dirs = interest.dirs();
            lock(&shared).interest = interest;
            dirs
        };
        let watching = match &mut watcher {
            Ok(watcher) => rewatch(watcher, &watched, &dirs).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let moved_on = Interest::of(home).dirs() != dirs;
        watched = dirs;
        registry.rescan();

        if let Err(error) = &watching
            && !moved_on
            && !std::mem::replace(&mut warned, true)
        {
            tracing::warn!("can't watch for saved files, so they are polled: {error}");
        }
        let _ = if watching.is_ok() && !moved_on {
            rung.recv().ok()
        } else {
            rung.recv_timeout(POLL).ok()
        };
        let latest = Instant::now() + MAX_DELAY;
        while let Some(wait) = time_to_settle(&shared, latest) {
            let _ = rung.recv_timeout(wait);
        }
    }
}

/// Forgets the changes once they have settled.
fn time_to_settle(shared: &Mutex<Shared>, latest: Instant) -> Option<Duration> {
    let unsettled = &mut lock(shared).unsettled;
    let wait = latest.min(*unsettled.values().max()?).checked_duration_since(Instant::now());
    if wait.is_none() {
        unsettled.clear();
    }
    wait
}

fn watcher(shared: Arc<Mutex<Shared>>, bell: SyncSender<()>) -> notify::Result<RecommendedWatcher> {
    let mut kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    if cfg!(target_os = "linux") {
        kinds.remove(EventKindMask::MODIFY_DATA);
    }
    let on_event = move |event: notify::Result<Event>| {
        // After an error or an overflow anything may have changed.
        if event.is_ok_and(|event| !event.need_rescan() && !lock(&shared).note(&event)) {
            return;
        }
        let _ = bell.try_send(());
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
    results.fold(Ok(()), Result::and)
}

impl Shared {
    /// Whether the event matters.
    fn note(&mut self, event: &Event) -> bool {
        let mut matters = false;
        for path in event.paths.iter().filter(|path| self.interest.covers(path)) {
            matters = true;
            let quiet = match event.kind {
                EventKind::Access(_)
                | EventKind::Modify(ModifyKind::Name(RenameMode::To) | ModifyKind::Data(_)) => {
                    AFTER_SAVE
                }
                // Each half of it has an event of its own.
                EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => continue,
                EventKind::Modify(ModifyKind::Metadata(_)) if self.unsettled.contains_key(path) => {
                    continue;
                }
                _ => MID_SAVE,
            };
            if self.unsettled.len() < MAX_UNSETTLED || self.unsettled.contains_key(path) {
                self.unsettled.insert(path.clone(), Instant::now() + quiet);
            }
        }
        matters
    }
}

impl Interest {
    fn of(home: &Home) -> Self {
        let mut interest = Self::default();
        interest.follow(&home.config_file());
        for dir in [home.plugins(), home.policies()] {
            let Some(real) = interest.follow(&dir) else { continue };
            for file in plugin_files(&real).unwrap_or_default().into_values().flatten() {
                interest.follow(&file);
            }
            interest.folders.push(real);
        }
        interest
    }

    /// Notes each entry whose change would change what `path` leads to. Returns where that is.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        // Links above Rouse's own folders are left out: they would have us watch busy ones.
        let start = path.parent().and_then(|dir| dir.canonicalize().ok());
        let mut rest =
            start.map_or_else(|| path.into(), |dir| dir.join(path.file_name().unwrap_or_default()));
        let mut real = PathBuf::new();
        let mut links = 0;
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { break };
            let after = parts.as_path().to_owned();
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                _ => real.push(part),
            }
            rest = after;
            if let Ok(target) = real.read_link() {
                self.entries.insert(real.clone());
                links += 1;
                if links > MAX_LINKS {
                    return None;
                }
                real.pop();
                rest = target.join(rest);
            } else if !real.exists() {
                self.entries.insert(real);
                return None;
            }
        }
        self.entries.insert(real.clone());
        Some(real)
    }

    fn dirs(&self) -> HashSet<PathBuf> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent());
        parents.map(Path::to_owned).chain(self.folders.iter().cloned()).collect()
    }

    fn covers(&self, path: &Path) -> bool {
        let in_folder = || self.folders.iter().any(|folder| path.parent() == Some(folder));
        self.entries.iter().any(|entry| entry == path || entry.parent() == Some(path))
            || (is_plugin_file(path) && in_folder())
    }
}
