//! Queries on a snapshot of the store. Nothing here touches the [`Core`](crate::Core), so reads run
//! beside the writer.

mod board;
mod explain;
mod handover;
mod jobs;
mod list;
mod past;
mod projection;
mod report;
mod search;
mod sharing;
mod slots;
mod usage;

use rouse_api::method::ProviderHold;
use rouse_api::{self as api, Hold, Refusal};

use crate::model::{Globals, Run, Thread};
use crate::refusals::run_not_found;
use crate::rows::key::Owned;
use crate::{Rows, Tables, ids};

pub(crate) use self::slots::SlotUse;
pub use self::slots::Slots;
pub use crate::refusals::task_not_found;

pub struct Reader<'a> {
    pub tables: Tables<'a>,
    globals: Globals,
    now: u64,
    slots: Option<&'a Slots>,
}

impl<'a> Reader<'a> {
    pub fn new(rows: &'a dyn Rows, now: u64) -> Self {
        let tables = Tables::new(rows);
        Self::over(tables, tables.globals(), now)
    }

    pub(crate) fn over(tables: Tables<'a>, globals: Globals, now: u64) -> Self {
        Self { tables, globals, now, slots: None }
    }

    /// Lets explanations say which limit keeps a thread waiting for a slot.
    pub fn with_slots(self, slots: &'a Slots) -> Self {
        Self { slots: Some(slots), ..self }
    }

    pub fn globals(&self) -> &Globals {
        &self.globals
    }

    pub fn provider_holds(&self, provider: &str) -> Vec<ProviderHold> {
        self.globals.provider_holds(provider, self.now)
    }

    /// The usage limit that holds a thread's agent.
    pub fn usage_hold(&self, thread: &Thread) -> Option<Hold> {
        self.globals.usage_hold(thread, self.now)
    }

    fn hold(&self, thread: &Thread, waiting: bool) -> Option<Hold> {
        let root = thread.parent().and_then(|_| self.tables.thread(thread.root()));
        self.globals.hold(thread, root.as_ref().unwrap_or(thread), waiting, self.now)
    }

    fn view(&self, thread: &Thread, hold: Option<Hold>) -> api::Thread {
        let parent = thread.parent().and_then(|parent| self.tables.thread(parent));
        thread.view(parent.map(|parent| parent.id), hold)
    }

    pub fn run(&self, thread: &Thread, id: &str) -> Result<Run, Refusal> {
        ids::parse_run(id)
            .filter(|&(owner, _)| owner == thread.no)
            .and_then(|(owner, run)| self.tables.run(owner, run))
            .ok_or_else(|| run_not_found(&thread.name, id))
    }

    /// `first` and the finished runs that started after it, in the order in which they did.
    pub fn runs_since(&self, thread: &Thread, first: &Run) -> Vec<u32> {
        let runs = self.tables.every::<Run>(thread.no, Owned::FinishedRun);
        let mut later: Vec<(u32, u32)> = runs
            .filter(|run| first.turn > 0 && run.turn > first.turn)
            .map(|run| (run.turn, run.no))
            .collect();
        later.sort_unstable();
        [first.no].into_iter().chain(later.into_iter().map(|(_, run)| run)).collect()
    }
}

fn bad_cursor() -> Refusal {
    Refusal::new(api::RefusalCode::InvalidValue, "That is not a valid cursor.")
        .hint("pass the `nextCursor` of the previous response, or leave it out")
}

fn parse_cursor(cursor: Option<&str>) -> Result<Option<u32>, Refusal> {
    cursor.map(|cursor| cursor.parse().map_err(|_| bad_cursor())).transpose()
}
