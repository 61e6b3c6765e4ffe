//! Typed reads of the stored records.

use std::ops::Range;

use rouse_api::Refusal;
use serde::de::DeserializeOwned;

use super::key::{self, Owned};
use super::{Changes, Direction, Key, Overlay, Rows, Scan};
use crate::ThreadNo;
use crate::effect::Instruction;
use crate::model::{Globals, Item, Link, Receipt, Run, Task, Text, Thread};
use crate::refusals::thread_not_found;

#[derive(Clone, Copy)]
pub struct Tables<'a>(pub(super) Overlay<'a>);

impl<'a> Tables<'a> {
    pub fn new(rows: &'a dyn Rows) -> Self {
        static NONE: Changes = Changes::new();
        Self(Overlay { changes: &NONE, below: rows })
    }

    pub fn globals(self) -> Globals {
        self.get(key::GLOBALS).unwrap_or_default()
    }

    pub fn receipt(self, command_id: &str) -> Option<Receipt> {
        let time = key::receipt_time(command_id);
        self.get(&key::receipt(&time, &self.0.get(&time)?))
    }

    pub fn thread(self, no: ThreadNo) -> Option<Thread> {
        self.get(&key::owned(no, Owned::Thread, &[]))
    }

    pub fn link(self, no: ThreadNo) -> Option<Link> {
        self.get(&key::link(no))
    }

    /// The instructions that a thread's supervisor has not acknowledged, with their numbers.
    pub(crate) fn instructions(self, no: ThreadNo) -> Vec<(u32, Instruction)> {
        let rows = self.scan(key::under(key::owned(no, Owned::Instruction, &[])));
        rows.filter_map(|(key, row)| Some((key::number(&key, 0), self.parse(&key, &row)?)))
            .collect()
    }

    pub fn thread_no(self, id: &str) -> Result<ThreadNo, Refusal> {
        self.get(&key::named(key::IDS, id)).ok_or_else(|| thread_not_found(id))
    }

    pub fn thread_by_id(self, id: &str) -> Result<Thread, Refusal> {
        self.thread(self.thread_no(id)?).ok_or_else(|| thread_not_found(id))
    }

    /// The unarchived thread of that name.
    pub fn named(self, name: &str) -> Option<ThreadNo> {
        self.get(&key::named(key::NAMES, name))
    }

    /// The threads that an index of [`key`] lists under `prefix`.
    pub(crate) fn listed(self, prefix: Key) -> impl Iterator<Item = ThreadNo> + 'a {
        self.scan(key::under(prefix)).map(|(key, _)| ThreadNo(key::number(&key, 0)))
    }

    pub(crate) fn children(self, no: ThreadNo) -> impl Iterator<Item = ThreadNo> + 'a {
        self.listed(key::owned(no, Owned::Child, &[]))
    }

    /// `top` and all its descendants, each after its parent.
    pub(crate) fn tree(self, top: ThreadNo) -> Vec<ThreadNo> {
        let mut tree = vec![top];
        let mut next = 0;
        while let Some(&no) = tree.get(next) {
            tree.extend(self.children(no));
            next += 1;
        }
        tree
    }

    pub fn run(self, thread: ThreadNo, run: u32) -> Option<Run> {
        self.get(&key::owned(thread, Owned::FinishedRun, &[run]))
            .or_else(|| self.get(&key::owned(thread, Owned::OpenRun, &[run])))
    }

    pub fn task(self, thread: ThreadNo, task: u32) -> Option<Task> {
        self.get(&key::owned(thread, Owned::OpenTask, &[task]))
            .or_else(|| self.get(&key::owned(thread, Owned::ClosedTask, &[task])))
    }

    /// A thread's runs or tasks of one `kind`, by number.
    pub(crate) fn all<T: DeserializeOwned>(
        self,
        thread: ThreadNo,
        kind: Owned,
        numbers: Range<u32>,
        direction: Direction,
    ) -> impl Iterator<Item = T> + 'a {
        let [from, to] = [numbers.start, numbers.end].map(|n| key::owned(thread, kind, &[n]));
        self.0.into_scan(from..to, direction).map_while(move |(key, row)| self.parse(&key, &row))
    }

    pub(crate) fn every<T: DeserializeOwned>(
        self,
        thread: ThreadNo,
        kind: Owned,
    ) -> impl Iterator<Item = T> + 'a {
        self.all(thread, kind, 0..u32::MAX, Direction::Forwards)
    }

    /// An item, without the text that was streamed to it later.
    pub fn item(self, thread: ThreadNo, run: u32, item: u32) -> Option<Item> {
        self.get(&key::owned(thread, Owned::Item, &[run, item, 0]))
    }

    /// The items under `numbers`, which name a run or one item of it, each with its streamed text.
    pub(crate) fn items(self, thread: ThreadNo, numbers: &[u32]) -> Vec<(u32, Item, String)> {
        let mut items: Vec<(u32, Item, String)> = Vec::new();
        for (key, row) in self.scan(key::under(key::owned(thread, Owned::Item, numbers))) {
            if key::number(&key, 0) == 0 {
                let item = self.parse(&key, &row);
                items.extend(item.map(|item| (key::number(&key, 1), item, String::new())));
            } else if let Some((.., streamed)) = items.last_mut() {
                streamed.push_str(&String::from_utf8_lossy(&row));
            }
        }
        items
    }

    /// The whole text of one of a run's messages.
    pub fn message_text(self, thread: ThreadNo, run: &Run, item: u32) -> String {
        if item == 0 {
            return self.whole(&run.text, key::owned(thread, Owned::PromptTail, &[run.no]));
        }
        match self.items(thread, &[run.no, item]).pop() {
            Some((_, Item::Message(message), streamed)) => message.text + &streamed,
            _ => String::new(),
        }
    }

    /// The content of one of a thread's attachments.
    pub fn attachment(self, thread: ThreadNo, attachment: u32) -> Vec<u8> {
        let parts = self.scan(key::under(key::owned(thread, Owned::Attachment, &[attachment])));
        Vec::from_iter(parts.map(|(_, part)| part)).concat()
    }

    pub fn result(self, thread: ThreadNo, task: &Task) -> Option<String> {
        let tail = key::owned(thread, Owned::ResultTail, &[task.no]);
        Some(self.whole(&task.finish.as_ref()?.result, tail))
    }

    fn whole(self, text: &Text, tail: Key) -> String {
        let tail = if text.tail_bytes == 0 { None } else { self.0.get(&tail) };
        text.head.clone() + &String::from_utf8_lossy(&tail.unwrap_or_default())
    }

    pub(crate) fn bytes(self, key: &[u8]) -> Vec<u8> {
        self.0.get(key).unwrap_or_default()
    }

    pub(crate) fn has(self, key: &[u8]) -> bool {
        self.0.get(key).is_some()
    }

    pub(crate) fn scan(self, keys: Range<Key>) -> Scan<'a> {
        self.0.into_scan(keys, Direction::Forwards)
    }

    pub(crate) fn scan_back(self, keys: Range<Key>) -> Scan<'a> {
        self.0.into_scan(keys, Direction::Backwards)
    }

    pub(crate) fn get<T: DeserializeOwned>(self, key: &[u8]) -> Option<T> {
        self.parse(key, &self.0.get(key)?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(self, key: &[u8], row: &[u8]) -> Option<T> {
        let damaged = |error| format!("the row {} is damaged: {error}", key.escape_ascii());
        serde_json::from_slice(row).map_err(|error| self.0.poison(damaged(error))).ok()
    }
}
