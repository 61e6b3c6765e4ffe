//! Finding threads and pending requests.

use std::collections::HashMap;

use rouse_api::method::{ListThreads, ThreadSummary, Threads};
use rouse_api::{self as api, Refusal, RefusalCode, ThreadState};

use super::explain::ThreadSnapshot;
use super::{Reader, parse_cursor};
use crate::ThreadNo;
use crate::model::{Item, Run, Thread};
use crate::refusals::thread_not_found;
use crate::rows::key;
use crate::summary::excerpt;

const DEFAULT_THREADS: u32 = 200;
const MAX_THREADS: u32 = 1000;
/// How many candidates an ambiguous name lists.
const MAX_CANDIDATES: usize = 20;

impl Reader<'_> {
    pub fn list(&self, params: &ListThreads) -> Result<Threads, Refusal> {
        let limit = params.limit.unwrap_or(DEFAULT_THREADS).clamp(1, MAX_THREADS) as usize;
        let from = parse_cursor(params.cursor.as_deref())?.unwrap_or(0);
        let with_archived = params.include_archived == Some(true);
        let mut numbers = match &params.tree_of {
            Some(top) => self.tables.tree(self.tables.thread_no(top)?),
            None => {
                let archived = with_archived.then(|| self.tables.listed(vec![key::ARCHIVED]));
                self.tables
                    .listed(vec![key::LISTED])
                    .chain(archived.into_iter().flatten())
                    .collect()
            }
        };
        numbers.retain(|no| no.0 >= from);
        numbers.sort_unstable();
        let mut found = (numbers.into_iter().filter_map(|no| self.tables.thread(no)))
            .filter(|thread| with_archived || thread.archived_at.is_none())
            .filter(|thread| params.project_id.as_ref().is_none_or(|id| *id == thread.project));

        let mut trees: HashMap<ThreadNo, Vec<ThreadSnapshot>> = HashMap::new();
        let threads = found.by_ref().take(limit).map(|thread| {
            let tree = trees.entry(thread.root()).or_insert_with_key(|&root| self.open_tree(root));
            self.summary(self.snapshot(thread), tree)
        });
        let threads = threads.collect();
        let next_cursor = found.next().map(|thread| thread.no.to_string());
        Ok(Threads { sequence: self.tables.sequence(), threads, next_cursor })
    }

    pub(super) fn summary(
        &self,
        snapshot: ThreadSnapshot,
        tree: &[ThreadSnapshot],
    ) -> ThreadSummary {
        let thread = &snapshot.thread;
        let last = self.last_run(thread);
        let diagnosis = self.diagnosis(&snapshot, tree, last.as_ref());
        let may_be_inherited =
            matches!(diagnosis.state, ThreadState::WaitingForApproval | ThreadState::Held);
        let own_state =
            may_be_inherited.then(|| self.diagnosis(&snapshot, &[], last.as_ref()).state);
        ThreadSummary {
            own_state: own_state.filter(|&own| own != diagnosis.state),
            thread: self.view(thread, snapshot.hold),
            state: diagnosis.state,
            summary: diagnosis.summary,
            outcome: last.as_ref().map(|run| run.status),
            queued: snapshot.queued,
            unfinished_tasks: snapshot.tasks.iter().filter(|t| t.finish.is_none()).count() as u32,
            last: snapshot
                .active
                .as_ref()
                .or(last.as_ref())
                .map(|run| self.preview(thread.no, run)),
        }
    }

    /// The start of what a run last asked, said or was told.
    fn preview(&self, no: ThreadNo, run: &Run) -> String {
        if let Some((_, request)) = self.requests_of(no, run).first() {
            return request.subject();
        }
        match (&run.failure, run.answer) {
            (Some(failure), _) => excerpt(&failure.message),
            (None, Some(item)) => match self.tables.item(no, run.no, item) {
                // The first part is long enough, so the streamed rest is not read.
                Some(Item::Message(message)) if message.text.len() > 200 => excerpt(&message.text),
                _ => excerpt(&self.tables.message_text(no, run, item)),
            },
            (None, None) => excerpt(&run.text.head),
        }
    }

    pub fn pending_requests(&self) -> Vec<api::RuntimeRequest> {
        let mut requests = Vec::new();
        for thread in self.tables.listed(vec![key::OPEN]).filter_map(|no| self.tables.thread(no)) {
            let Some(run) = thread.active.and_then(|run| self.tables.run(thread.no, run)) else {
                continue;
            };
            let asked = self.requests_of(thread.no, &run).into_iter();
            requests.extend(asked.map(|(item, request)| request.view(&thread, run.no, item)));
        }
        requests.sort_by_key(|request| request.created_at);
        requests
    }

    pub fn resolve(&self, reference: &str) -> Result<api::Thread, Refusal> {
        let snapshot = self.snapshot(self.find(reference)?);
        Ok(self.view(&snapshot.thread, snapshot.hold))
    }

    /// Finds a thread by id, by name, by an archived thread's name, then by a unique prefix of a
    /// name or an id.
    pub fn find(&self, reference: &str) -> Result<Thread, Refusal> {
        let exact = self.tables.thread_no(reference).ok().or_else(|| self.tables.named(reference));
        if let Some(thread) = exact.and_then(|no| self.tables.thread(no)) {
            return Ok(thread);
        }
        let archived = self.tables.scan_back(key::under(vec![key::ARCHIVED]));
        let mut archived =
            archived.filter_map(|(key, _)| self.tables.thread(ThreadNo(key::number(&key, 0))));
        if let Some(thread) = archived.find(|thread| thread.name == reference) {
            return Ok(thread);
        }
        let mut candidates = self.by_prefix(key::NAMES, reference);
        if candidates.is_empty() {
            candidates = self.by_prefix(key::IDS, reference);
        }
        if candidates.len() > 1 {
            let names: Vec<&str> = candidates.iter().map(|thread| thread.name.as_str()).collect();
            let message = format!("{reference} could be any of: {}.", names.join(", "));
            return Err(
                Refusal::new(RefusalCode::AmbiguousThread, message).hint("give more of the name")
            );
        }
        candidates
            .pop()
            .filter(|_| !reference.is_empty())
            .ok_or_else(|| thread_not_found(reference))
    }

    /// The threads whose name or id begins with `prefix`. Descendants of a match are left out,
    /// since their names begin with its own.
    fn by_prefix(&self, index: u8, prefix: &str) -> Vec<Thread> {
        let mut found: Vec<Thread> = Vec::new();
        for (key, row) in self.tables.scan(key::under(key::named(index, prefix))) {
            let thread = self.tables.parse(&key, &row).and_then(|no| self.tables.thread(no));
            let is_new = |thread: &Thread| {
                index != key::NAMES || !found.iter().any(|other| thread.is_within(other.no))
            };
            found.extend(thread.filter(is_new));
            if found.len() == MAX_CANDIDATES {
                break;
            }
        }
        found
    }
}
