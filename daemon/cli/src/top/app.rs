//! What the view knows, and what is selected in it.

use std::time::{Duration, Instant};

use anstyle::Style;
use ratatui::text::Line;
use ratatui::widgets::{ListState, TableState};
use rouse_protocol::method::{Projection, ThreadSummary};
use rouse_protocol::{Delivery, Message, NodeKind, RuntimeRequest};

use super::draft::Draft;
use super::link::{Errand, News, Order};
use crate::ls::as_trees;
use crate::out::{BAD, GOOD};
use crate::transcript::Detail;

/// A key that comes this soon after one request has replaced another was meant for the old one.
const TIME_TO_READ: Duration = Duration::from_millis(400);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pane {
    Threads,
    Transcript,
    Queue,
    Request,
}

pub enum Mode {
    Browsing,
    Writing(Draft),
    /// A question, and the key for each thing that may be done. Any other key does nothing.
    Confirming(String, Vec<(char, &'static str, Errand)>),
}

pub struct Row {
    /// The lines that join it to its tree.
    pub branch: String,
    pub summary: ThreadSummary,
}

/// The transcript, as it was last wrapped. It stands still while the user reads back in it.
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
    pub away: Option<String>,

    /// Selections are ids, so they stay put when rows come, go and move.
    selected: Option<String>,
    pub queued: Option<String>,
    shown_request: Option<String>,
    pub readable_from: Instant,
    /// The terminal is too small to show anything, so no key may act.
    pub is_blind: bool,

    pub focus: Pane,
    pub mode: Mode,
    pub detail: Detail,
    /// What came of the last key.
    pub remark: Option<(Style, String)>,
    pub table: TableState,
    pub queue_list: ListState,
    pub scrollback: Scrollback,
    pub request_scroll: usize,
    /// Whether some of the request is below its pane.
    pub request_is_cut: bool,
    orders: Vec<Order>,
}

impl App {
    pub fn new(now: Instant) -> Self {
        Self {
            now,
            rows: None,
            requests: Vec::new(),
            watched: None,
            away: None,
            selected: None,
            queued: None,
            shown_request: None,
            readable_from: now,
            is_blind: false,
            focus: Pane::Threads,
            mode: Mode::Browsing,
            detail: Detail::Brief,
            remark: None,
            table: TableState::default(),
            queue_list: ListState::default(),
            scrollback: Scrollback::default(),
            request_scroll: 0,
            request_is_cut: false,
            orders: Vec::new(),
        }
    }

    pub fn learn(&mut self, news: News) {
        match news {
            News::Listing(threads, requests) => self.list(&threads, requests),
            News::Watched(projection) if self.selected.as_ref() == Some(&projection.thread.id) => {
                self.watched = Some(projection);
                self.scrollback.outdated = true;
            }
            News::Watched(_) => {}
            News::Streamed { id, text } => self.append(&id, &text),
            News::Answered(errand, Ok(accepted)) => {
                let remark = match accepted.delivery {
                    Some(Delivery::Queued) => "It waits in the queue.".into(),
                    Some(Delivery::Steered) => "It joined the turn.".into(),
                    _ => errand.done,
                };
                self.remark = Some((GOOD, remark));
            }
            News::Answered(errand, Err(why)) => self.not_taken(Order::Run(errand), &why),
            News::Away(why) => self.away = Some(why),
        }
        if !self.panes().contains(&self.focus) {
            self.focus = Pane::Threads;
        }
    }

    fn list(&mut self, threads: &[ThreadSummary], requests: Vec<RuntimeRequest>) {
        let place = self.place();
        let rows = as_trees(threads).into_iter();
        self.rows = Some(rows.map(|(branch, it)| Row { branch, summary: it.clone() }).collect());
        (self.requests, self.away) = (requests, None);
        if self.place().is_none() {
            // At first, what needs the user, else the newest tree. Later, the nearest neighbour.
            let asking = self.requests.first().and_then(|request| self.find(&request.thread_id));
            let newest = self.rows().iter().rposition(|row| row.branch.is_empty());
            self.select(place.or(asking).or(newest).unwrap_or(0));
        }
        if self.request().is_none() {
            self.show_nearest_request();
        }
    }

    fn append(&mut self, id: &str, text: &str) {
        let Some(watched) = &mut self.watched else { return };
        if let Some(message) = watched.messages.iter_mut().rfind(|message| message.id == id) {
            message.text += text;
        } else if let Some(node) = watched.nodes.iter_mut().rfind(|node| node.id == id) {
            let is_thought = node.kind == NodeKind::Reasoning;
            *if is_thought { &mut node.text } else { &mut node.output }.get_or_insert_default() +=
                text;
        }
        self.scrollback.outdated = true;
    }

    pub fn rows(&self) -> &[Row] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn find(&self, thread_id: &str) -> Option<usize> {
        self.rows().iter().position(|row| row.summary.thread.id == thread_id)
    }

    /// The selected row.
    pub fn place(&self) -> Option<usize> {
        self.find(self.selected.as_ref()?)
    }

    pub fn thread(&self) -> Option<&ThreadSummary> {
        self.place().map(|place| &self.rows()[place].summary)
    }

    pub fn name_of<'a>(&'a self, thread_id: &'a str) -> &'a str {
        self.find(thread_id).map_or(thread_id, |place| &self.rows()[place].summary.thread.name)
    }

    /// Selects that row, or the last if there are fewer.
    pub fn select(&mut self, place: usize) {
        let row = self.rows().get(place).or(self.rows().last());
        let id = row.map(|row| row.summary.thread.id.clone());
        if id != self.selected {
            self.orders.extend(id.clone().map(Order::Watch));
            (self.selected, self.watched, self.queued) = (id, None, None);
            self.scrollback = Scrollback::default();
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
    pub fn queue_place(&self) -> Option<usize> {
        self.queue().iter().position(|message| Some(&message.run_id) == self.queued.as_ref())
    }

    /// The request on the screen. It stays there until it ends or the user moves.
    pub fn request(&self) -> Option<&RuntimeRequest> {
        self.requests.iter().find(|request| Some(&request.id) == self.shown_request.as_ref())
    }

    /// Shows the first request at or below the selected row, else the first of all.
    fn show_nearest_request(&mut self) {
        let from = self.place().unwrap_or(0);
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
        ];
        panes.into_iter().filter_map(|(pane, is_there)| is_there.then_some(pane)).collect()
    }

    pub fn order(&mut self, errand: Errand) {
        let order = Order::Run(errand.into());
        if self.away.is_some() {
            self.not_taken(order, "Nothing can be done until the daemon is back.");
        } else {
            self.orders.push(order);
        }
    }

    pub fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    /// Says why a command was not carried out, and gives back what was typed for it.
    pub fn not_taken(&mut self, order: Order, why: &str) {
        match order {
            // Only the latest matters, and it is tried again after the next frame.
            Order::Watch(id) if Some(&id) == self.selected.as_ref() => {
                self.orders.push(Order::Watch(id));
            }
            Order::Watch(_) => {}
            Order::Run(errand) => {
                self.remark = Some((BAD, why.into()));
                if let (Some(draft), Mode::Browsing) = (errand.draft, &self.mode) {
                    self.mode = Mode::Writing(draft);
                }
            }
        }
    }
}
