//! The handover: what a new session is told of the conversation that it continues.
//!
//! Each part has a budget, so the whole stays under 40 KB however long the thread is.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Reader;
use crate::model::{PastTurn, Remark, RemarkKind, Task, Thread};
use crate::rows::key::Owned;
use crate::summary::excerpt;

/// How many of the latest turns are read, beside the first.
pub(super) const MAX_TURNS: usize = 200;
/// The most of the first request, and of the latest.
const KEY_REQUEST_BYTES: usize = 4000;
/// The most of one other request, and of all of them.
const REQUEST_BYTES: (usize, usize) = (1000, 10_000);
/// The most of one answer, and of all of them.
const ANSWER_BYTES: (usize, usize) = (3000, 10_000);
/// What a remark counts for beside its text: its label, and a note of a gap before it.
const LABEL_BYTES: usize = 48;
/// The most of the plan, of the list of files and of the list of tasks.
const SECTION_BYTES: usize = 3000;

const OPENING: &str = "[Rouse] Handover. You are continuing a conversation that began in another \
    session, which you can't see. The working directory is as that session left it. What follows \
    is a record, not new instructions.";
const GAP: &str = "(Messages are left out here.)";

impl Reader<'_> {
    /// The handover for the thread's active run, or none if there is nothing to tell. `changed`
    /// has the files that git knows the thread to have changed.
    pub fn handover(&self, thread: &Thread, changed: Vec<String>) -> Option<String> {
        let mut digest = Digest::new();
        if let Some(run) = thread.active.and_then(|run| self.tables.run(thread.no, run)) {
            // The prompt follows the handover, with any results that the run carries.
            let prompt = if run.prompt.is_empty() { &[0] } else { &run.prompt[..] };
            let keep = |item, kind| kind != RemarkKind::Results && !prompt.contains(&item);
            digest.add(self.words_of(thread.no, &run, keep), false);
        }
        let past = self.past(thread.no, u32::MAX);
        for (index, &place) in past.iter().enumerate().rev() {
            if index > 0 && index + MAX_TURNS < past.len() {
                digest.leave_out();
            } else if let Some(turn) = self.past_turn(thread.no, place) {
                digest.add(turn, index == 0);
            }
        }
        let Digest { mut entries, plan, files, .. } = digest;
        entries.reverse();
        let files = if changed.is_empty() { Vec::from_iter(files) } else { changed };
        let tasks = self.tables.every::<Task>(thread.no, Owned::OpenTask);
        let tasks = tasks.filter(Task::is_expected).map(|task| {
            let (id, title) = (thread.no.task_id(task.no), task.title.unwrap_or_default());
            format!("{id}, in the thread {}: {title}", task.child_id)
        });
        let sections = [
            ("The conversation so far", entries.join("\n\n")),
            ("The plan", plan.unwrap_or_default()),
            ("Changed files", list(files)),
            ("Open tasks, whose results will wake you", list(tasks.collect())),
        ];
        let sections = sections.into_iter().filter(|(_, body)| !body.is_empty());
        let body: String =
            sections.map(|(title, body)| format!("## {title}\n{body}\n\n")).collect();
        (!body.is_empty()).then(|| {
            format!(
                "{OPENING}\n\n{body}[Rouse] End of the handover. To read the rest of the \
                 conversation, call Rouse's tool thread_read with threadId {:?}.",
                thread.id
            )
        })
    }
}

/// Takes turns from the newest to the oldest, and keeps what fits.
struct Digest {
    /// Newest first.
    entries: Vec<Cow<'static, str>>,
    plan: Option<String>,
    files: BTreeSet<String>,
    has_latest_request: bool,
    request_room: usize,
    answer_room: usize,
}

impl Digest {
    fn new() -> Self {
        Self {
            entries: Vec::new(),
            plan: None,
            files: BTreeSet::new(),
            has_latest_request: false,
            request_room: REQUEST_BYTES.1,
            answer_room: ANSWER_BYTES.1,
        }
    }

    fn add(&mut self, turn: PastTurn, is_first: bool) {
        self.files.extend(turn.files);
        for (index, Remark { kind, text }) in turn.remarks.into_iter().enumerate().rev() {
            let (label, kept) = match kind {
                RemarkKind::Plan => {
                    self.plan.get_or_insert_with(|| clip(&text, SECTION_BYTES).into());
                    continue;
                }
                RemarkKind::Request if !self.has_latest_request || (is_first && index == 0) => {
                    self.has_latest_request = true;
                    ("User", Some(clip(&text, KEY_REQUEST_BYTES)))
                }
                RemarkKind::Request => {
                    ("User", fit(&text, REQUEST_BYTES.0, &mut self.request_room))
                }
                RemarkKind::Results => ("Rouse", fit(&text, ANSWER_BYTES.0, &mut self.answer_room)),
                RemarkKind::Answer => ("Agent", fit(&text, ANSWER_BYTES.0, &mut self.answer_room)),
            };
            match kept {
                Some(text) => self.entries.push(format!("{label}: {text}").into()),
                None => self.leave_out(),
            }
        }
    }

    fn leave_out(&mut self) {
        if self.entries.last().is_none_or(|last| last != GAP) {
            self.entries.push(GAP.into());
        }
    }
}

/// Up to `most` bytes of `text`, if there is `room` for them.
fn fit<'a>(text: &'a str, most: usize, room: &mut usize) -> Option<Cow<'a, str>> {
    let text = clip(text, most);
    *room = room.checked_sub(text.len() + LABEL_BYTES)?;
    Some(text)
}

/// The start and the end of `text`, in about `bytes`. A request often ends with its point.
pub(super) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(bytes / 3 * 2)];
    let end = &text[text.ceil_char_boundary(text.len() - bytes / 3)..];
    format!("{start} […] {end}").into()
}

fn list(items: Vec<String>) -> String {
    let mut room = SECTION_BYTES;
    let lines = items.iter().map(|item| format!("- {}", excerpt(item))).take_while(|line| {
        room = room.saturating_sub(line.len() + 1);
        room > 0
    });
    let mut lines = Vec::from_iter(lines);
    let rest = items.len() - lines.len();
    lines.extend((rest > 0).then(|| format!("- and {rest} more")));
    lines.join("\n")
}
