//! The core's part in a merge or a rollback. The daemon locks the thread, runs git, submits the
//! command with the changed files, and unlocks.

use rouse_api::{Accepted, Refusal, RefusalCode};

use crate::decide::Result;
use crate::model::Location;
use crate::summary::listed;
use crate::{Step, ThreadNo};

const MAX_NOTE_BYTES: usize = 16 << 10;

impl Step<'_> {
    pub(crate) fn lock_files(&mut self, id: String) -> Result<Location> {
        let no = self.tables().thread_no(&id)?;
        let loaded = self.loaded(no);
        let (location, is_locked) = (loaded.thread.location(), loaded.locked);
        let tree = self.core.threads.values().map(|loaded| &loaded.thread);
        let mut sharers = tree.filter(|thread| thread.is_within(no) && thread.cwd == location.cwd);
        let busy = |message| Refusal::new(RefusalCode::ThreadBusy, message);
        if let Some(worker) = sharers.find(|thread| thread.active.is_some()) {
            let name = &location.name;
            return Err(busy(format!("{} has an active run in that directory.", worker.name))
                .hint(format!(
                    "`rouse wait {name}` waits for it, and `rouse stop {name}` stops it"
                )));
        }
        if is_locked {
            return Err(busy(format!("The files of {} are already being changed.", location.name))
                .hint("try again when that merge or rollback has ended"));
        }
        self.loaded(no).locked = true;
        self.needs_reconcile.insert(no);
        Ok(location)
    }

    pub(crate) fn unlock_files(&mut self, no: ThreadNo) {
        if self.core.threads.contains_key(&no) {
            self.loaded(no).locked = false;
            self.needs_reconcile.insert(no);
        }
    }

    pub(crate) fn files_changed(
        &mut self,
        no: ThreadNo,
        rolled_back: Option<u32>,
        files: Vec<String>,
        notes: Vec<String>,
    ) -> Accepted {
        let listed = listed(&files);
        match rolled_back {
            _ if files.is_empty() => {}
            None => self.notice(no, format!("Merged: {listed}")),
            Some(run) => {
                self.notice(no, format!("Rolled back to before turn {run}: {listed}"));
                let earlier = self.thread_mut(no).note.take();
                let earlier = earlier.filter(|note| note.len() < MAX_NOTE_BYTES);
                self.thread_mut(no).note = Some(format!(
                    "{}[Rouse] The user rolled back changes that you had made. Read these files \
                     again before you rely on them: {listed}",
                    earlier.map_or(String::new(), |note| note + "\n")
                ));
            }
        }
        notes.iter().for_each(|note| self.notice(no, note.clone()));
        Accepted { files: Some(files), warnings: notes, ..Accepted::default() }
    }
}
