//! The state of `top`: the daemon's data, the selection and the mode.

use std::time::{Duration, Instant};

use anstyle::Style;
use ratatui::text::Line;
use ratatui::widgets::{ListState, TableState};
use rouse_api::method::{Projection, ThreadSummary};
use rouse_api::{Command, Delivery, Job, Message, RuntimeRequest};
use rouse_client::transcript;

use super::changes::ShownDiff;
use super::draft::Draft;
use super::message::{Action, Instruction, Update};
use super::start::Choices;
use crate::exit::describe_error;
use crate::output::out::{BAD, GOOD};
use crate::output::threads::as_trees;
use crate::output::transcript::Detail;

/// A key that comes this soon after one request has replaced another was meant for the old one.
const TIME_TO_READ: Duration = Duration::from_millis(400);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pane {
    Jobs,
    Threads,
    Transcript,
    Queue,
    Request,
}

pub enum Mode {
    Browsing,
    Writing(Draft),
    /// A question, and the key for each thing that may be done. Any other key does nothing.
    Confirming(String, Vec<(char, &'static str, Action)>),
}

pub struct Row {
    /// The box-drawing prefix that joins the row to its parent.
    pub branch: String,
    pub summary: ThreadSummary,
}

/// The transcript, as it was last wrapped. It is frozen while the user has scrolled up.
#[derive(Default)]
pub struct Scrollback {
    pub rows: Vec<Line<'static>>,
    /// The width that `rows` were made for.
    pub columns: u16,
    pub outdated: bool,
    /// How many rows are below the pane.
    pub back: usize,
    pub height: usize,
}

pub struct App {
    pub now: Instant,
    /// `None` until the first listing.
    pub rows: Option<Vec<Row>>,
    pub requests: Vec<RuntimeRequest>,
    pub watched: Option<Box<Projection>>,
    /// The most urgent first.
    pub jobs: Vec<Job>,
    /// Shown in place of the selected thread's transcript.
    pub diff: Option<ShownDiff>,
    /// How a new thread would start.
    pub choices: Choices,
    pub offline: Option<String>,

    /// Selections are ids, so they stay put when rows come, go and move.
    selected: Option<String>,
    pub selected_job: Option<String>,
    /// A thread that was just started, to select once it is listed.
    started: Option<String>,
    pub queued: Option<String>,
    shown_request: Option<String>,
    pub readable_from: Instant,
    /// The terminal is too small to show anything, so no key may act.
    pub is_too_small: bool,

    pub focus: Pane,
    pub mode: Mode,
    pub detail: Detail,
    /// The result of the last key press.
    pub notice: Option<(Style, String)>,
    pub table: TableState,
    pub job_table: TableState,
    pub queue_list: ListState,
    pub scrollback: Scrollback,
    pub request_scroll: usize,
    /// Whether some of the request is below its pane.
    pub request_is_cut: bool,
    instructions: Vec<Instruction>,
}

impl App {
    pub fn new(now: Instant, choices: Choices) -> Self {
        Self {
            now,
            rows: None,
            requests: Vec::new(),
            watched: None,
            jobs: Vec::new(),
            diff: None,
            choices,
            offline: None,
            selected: None,
            selected_job: None,
            started: None,
            queued: None,
            shown_request: None,
            readable_from: now,
            is_too_small: false,
            focus: Pane::Threads,
            mode: Mode::Browsing,
            detail: Detail::Brief,
            notice: None,
            table: TableState::default(),
            job_table: TableState::default(),
            queue_list: ListState::default(),
            scrollback: Scrollback::default(),
            request_scroll: 0,
            request_is_cut: false,
            instructions: Vec::new(),
        }
    }

    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Listing(threads, requests) => self.list(&threads, requests),
            Update::Jobs(jobs) => self.list_jobs(&jobs),
            Update::Agents(agents) => self.choices.offer(agents),
            Update::Diff { thread_id, diff } => self.show_diff(&thread_id, diff),
            Update::Watched(projection)
                if self.selected.as_ref() == Some(&projection.thread.id) =>
            {
                self.watched = Some(projection);
                self.scrollback.outdated = true;
            }
            Update::Watched(_) => {}
            Update::Streamed { id, text } => self.append(&id, &text),
            Update::Finished(action, Ok(accepted)) => {
                if matches!(action.command, Command::CreateThread(_)) {
                    (self.started, self.focus) = (accepted.thread_id, Pane::Threads);
                }
                let notice = match accepted.delivery {
                    Some(Delivery::Queued) => "It waits in the queue.".into(),
                    Some(Delivery::Steered) => "It joined the turn.".into(),
                    _ => action.done,
                };
                self.notice = Some((GOOD, notice));
            }
            Update::Finished(action, Err(error)) => {
                self.instruction_failed(Instruction::Act(action), &describe_error(&error))
            }
            Update::Offline(why) => self.offline = Some(why),
        }
        if !self.panes().contains(&self.focus) {
            self.focus = Pane::Threads;
        }
    }

    fn list(&mut self, threads: &[ThreadSummary], requests: Vec<RuntimeRequest>) {
        let index = self.selected_index();
        let rows = as_trees(threads).into_iter();
        self.rows = Some(rows.map(|(branch, it)| Row { branch, summary: it.clone() }).collect());
        (self.requests, self.offline) = (requests, None);
        if let Some(started) = self.started.take().and_then(|id| self.find(&id)) {
            self.select(started);
        } else if self.selected_index().is_none() {
            // The first listing selects a thread with a request, else the newest tree. Later, the
            // row that took the removed one's position is selected.
            let asking = self.requests.first().and_then(|request| self.find(&request.thread_id));
            let newest = self.rows().iter().rposition(|row| row.branch.is_empty());
            self.select(index.or(asking).or(newest).unwrap_or(0));
        }
        if self.request().is_none() {
            self.show_nearest_request();
        }
    }

    fn append(&mut self, id: &str, text: &str) {
        let Some(watched) = &mut self.watched else { return };
        transcript::append_to_projection(watched, id, text);
        self.scrollback.outdated = true;
    }

    pub fn rows(&self) -> &[Row] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn find(&self, thread_id: &str) -> Option<usize> {
        self.rows().iter().position(|row| row.summary.thread.id == thread_id)
    }

    pub fn selected_index(&self) -> Option<usize> {
        self.find(self.selected.as_ref()?)
    }

    pub fn thread(&self) -> Option<&ThreadSummary> {
        self.selected_index().map(|index| &self.rows()[index].summary)
    }

    pub fn name_of<'a>(&'a self, thread_id: &'a str) -> &'a str {
        self.find(thread_id).map_or(thread_id, |index| &self.rows()[index].summary.thread.name)
    }

    /// Selects that row, or the last if there are fewer.
    pub fn select(&mut self, index: usize) {
        let row = self.rows().get(index).or(self.rows().last());
        let id = row.map(|row| row.summary.thread.id.clone());
        if id != self.selected {
            self.instructions.extend(id.clone().map(Instruction::Watch));
            (self.selected, self.watched, self.queued) = (id, None, None);
            (self.scrollback, self.diff) = (Scrollback::default(), None);
            self.show_nearest_request();
        }
    }

    /// The messages of the selected thread's queued runs, in delivery order.
    pub fn queue(&self) -> Vec<&Message> {
        let Some(watched) = &self.watched else { return Vec::new() };
        let prompts = watched.messages.iter().filter(|message| message.index == 0);
        let prompts: std::collections::HashMap<_, _> = prompts.map(|m| (&m.run_id, m)).collect();
        watched.delivery_order.iter().filter_map(|run_id| prompts.get(run_id).copied()).collect()
    }

    /// The selected entry of the queue. There is none once it has left, until the user picks again.
    pub fn queue_index(&self) -> Option<usize> {
        self.queue().iter().position(|message| Some(&message.run_id) == self.queued.as_ref())
    }

    /// The request on the screen. It stays there until it ends or the user moves.
    pub fn request(&self) -> Option<&RuntimeRequest> {
        self.requests.iter().find(|request| Some(&request.id) == self.shown_request.as_ref())
    }

    /// Shows the first request at or below the selected row, else the first of all.
    fn show_nearest_request(&mut self) {
        let from = self.selected_index().unwrap_or(0);
        let distance = |request: &&RuntimeRequest| {
            self.find(&request.thread_id).and_then(|at| at.checked_sub(from)).unwrap_or(usize::MAX)
        };
        let nearest = self.requests.iter().min_by_key(distance);
        self.show_request(nearest.map(|request| request.id.clone()));
    }

    pub fn show_request(&mut self, id: Option<String>) {
        if id != self.shown_request {
            if self.shown_request.is_some() {
                self.readable_from = self.now + TIME_TO_READ;
            }
            (self.shown_request, self.request_scroll) = (id, 0);
        }
    }

    /// The panes that have something in them.
    pub fn panes(&self) -> Vec<Pane> {
        let has_queue = self.watched.as_ref().is_some_and(|it| !it.delivery_order.is_empty());
        let panes = [
            (Pane::Threads, true),
            (Pane::Request, self.request().is_some()),
            (Pane::Queue, has_queue),
            (Pane::Transcript, self.selected.is_some()),
            (Pane::Jobs, !self.jobs.is_empty()),
        ];
        panes.into_iter().filter_map(|(pane, is_there)| is_there.then_some(pane)).collect()
    }

    pub fn submit_action(&mut self, action: Action) {
        self.submit(Instruction::Act(action.into()));
    }

    pub fn submit(&mut self, instruction: Instruction) {
        if self.offline.is_some() {
            self.instruction_failed(instruction, "Nothing can be done until the daemon is back.");
        } else {
            self.instructions.push(instruction);
        }
    }

    pub fn take_instructions(&mut self) -> Vec<Instruction> {
        std::mem::take(&mut self.instructions)
    }

    /// Shows why an instruction was not carried out, and restores its draft.
    pub fn instruction_failed(&mut self, instruction: Instruction, why: &str) {
        match instruction {
            // Only the current selection matters. It is tried again after the next frame.
            Instruction::Watch(id) if Some(&id) == self.selected.as_ref() => {
                self.instructions.push(Instruction::Watch(id));
            }
            Instruction::Watch(_) => {}
            Instruction::ReadDiff(_) => (self.diff, self.notice) = (None, Some((BAD, why.into()))),
            Instruction::Act(action) => {
                self.notice = Some((BAD, why.into()));
                if let (Some(draft), Mode::Browsing) = (action.draft, &self.mode) {
                    self.mode = Mode::Writing(draft);
                }
            }
        }
    }
}
