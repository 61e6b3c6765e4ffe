//! Finds messages by their words, in one pass over the threads' rows.
//!
//! There is no index, so a turn costs no more to store. Most rows are ruled out by their bytes,
//! unparsed. Memory holds one message, and the places of the newest matches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use memchr::memmem::Finder;
use rouse_api::method::{Match, Matches, SearchMessages};
use rouse_api::{Refusal, RefusalCode, Role, Timestamp};

use super::Reader;
use crate::ThreadNo;
use crate::model::{Item, Run};
use crate::rows::key::{self, Owned};
use crate::summary::excerpt;

const DEFAULT_MATCHES: u32 = 50;
const MAX_MATCHES: u32 = 1000;
const MAX_QUERY_BYTES: usize = 1024;
/// How much of an excerpt comes before the word.
const LEAD_BYTES: usize = 40;

const ITEM: u8 = Owned::Item as u8;
const FINISHED_RUN: u8 = Owned::FinishedRun as u8;
const OPEN_RUN: u8 = Owned::OpenRun as u8;
/// How the row of an [`Item::Message`] begins.
const MESSAGE_ROW: &[u8] = br#"{"message":"#;
/// A run's row has this if its message goes on in another row.
const HAS_TAIL: &[u8] = br#""more":"#;

/// A message that matches. The order is that of time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    at: u64,
    thread: ThreadNo,
    run: u32,
    item: u32,
    role: Role,
}

impl Reader<'_> {
    pub fn search(&self, params: &SearchMessages) -> Result<Matches, Refusal> {
        let limit = params.limit.unwrap_or(DEFAULT_MATCHES).clamp(1, MAX_MATCHES) as usize;
        let mut query = Query::parse(&params.query)?;
        let (mut newest, mut total) = (BinaryHeap::new(), 0);
        self.scan_messages(&mut query, |hit| {
            total += 1;
            newest.push(Reverse(hit));
            if newest.len() > limit {
                newest.pop();
            }
        });
        let hits = newest.into_sorted_vec().into_iter();
        let matches = hits.filter_map(|Reverse(hit)| self.describe(hit, &query)).collect();
        Ok(Matches { matches, total })
    }

    fn scan_messages(&self, query: &mut Query, mut found: impl FnMut(Hit)) {
        let has_tail = Finder::new(HAS_TAIL);
        let mut rows = self.tables.scan(key::of_threads()).peekable();
        while let Some((key, row)) = rows.next() {
            let (hit, text) = match key::owner(&key) {
                Some((thread, FINISHED_RUN | OPEN_RUN)) => {
                    let is_candidate = has_tail.find(&row).is_some() || query.may_match(&row);
                    let run = is_candidate.then(|| self.tables.parse::<Run>(&key, &row));
                    let Some(run) = run.flatten() else { continue };
                    let (at, role) = (run.created_at, Role::User);
                    let text = self.tables.message_text(thread, &run, 0);
                    (Hit { at, thread, run: run.no, item: 0, role }, text)
                }
                Some((thread, ITEM))
                    if key::number(&key, 0) == 0 && row.starts_with(MESSAGE_ROW) =>
                {
                    let item_key = &key[..key.len() - size_of::<u32>()];
                    let mut streamed = Vec::new();
                    while let Some((_, part)) = rows.next_if(|(key, _)| key.starts_with(item_key)) {
                        streamed.extend(part);
                    }
                    let is_candidate = !streamed.is_empty() || query.may_match(&row);
                    let item = is_candidate.then(|| self.tables.parse(&key, &row));
                    let Some(Item::Message(message)) = item.flatten() else { continue };
                    let (run, item) = (key::number(&key, 2), key::number(&key, 1));
                    let hit = Hit { at: message.at, thread, run, item, role: message.role };
                    (hit, message.text + &String::from_utf8_lossy(&streamed))
                }
                _ => continue,
            };
            if query.matches(&text) {
                found(hit);
            }
        }
    }

    fn describe(&self, hit: Hit, query: &Query) -> Option<Match> {
        let thread = self.tables.thread(hit.thread)?;
        let run = self.tables.run(hit.thread, hit.run)?;
        Some(Match {
            thread_id: thread.id,
            name: thread.name,
            archived: thread.archived_at.is_some(),
            run_id: hit.thread.run_id(hit.run),
            turn: hit.run,
            role: hit.role,
            excerpt: query.excerpt(&self.tables.message_text(hit.thread, &run, hit.item)),
            created_at: Timestamp(hit.at),
        })
    }
}

struct Query {
    /// Each with its case folded.
    words: Vec<Finder<'static>>,
    /// The longest piece of a word that JSON writes as it is.
    anchor: Finder<'static>,
    /// The text that is being looked at, with its case folded.
    folded: Vec<u8>,
}

impl Query {
    fn parse(query: &str) -> Result<Self, Refusal> {
        if query.trim().is_empty() || query.len() > MAX_QUERY_BYTES {
            let message = format!("A search needs a word, and at most {MAX_QUERY_BYTES} bytes.");
            return Err(Refusal::new(RefusalCode::InvalidValue, message)
                .hint("give a few words that the message has"));
        }
        let query: String = query.chars().flat_map(fold_char).collect();
        let finder = |word: &str| Finder::new(word).into_owned();
        let is_break = |c: char| c.is_whitespace() || c.is_control() || c == '"' || c == '\\';
        let anchor = query.split(is_break).max_by_key(|piece| piece.len()).unwrap_or_default();
        let words = query.split_whitespace().map(finder).collect();
        Ok(Self { words, anchor: finder(anchor), folded: Vec::new() })
    }

    /// Whether a row of JSON could hold a text that matches.
    fn may_match(&mut self, row: &[u8]) -> bool {
        fold(row, &mut self.folded);
        self.anchor.find(&self.folded).is_some()
    }

    fn matches(&mut self, text: &str) -> bool {
        fold(text.as_bytes(), &mut self.folded);
        self.words.iter().all(|word| word.find(&self.folded).is_some())
    }

    fn excerpt(&self, text: &str) -> String {
        let mut folded = Vec::new();
        fold(text.as_bytes(), &mut folded);
        let mut left = self.words[0].find(&folded).unwrap_or(0);
        // Folding can change a letter's length, so the place is found again in the text.
        let before = text.chars().take_while(|&c| {
            let rest = left.checked_sub(fold_char(c).map(char::len_utf8).sum());
            rest.map(|rest| left = rest).is_some()
        });
        let at: usize = before.map(char::len_utf8).sum();
        match text.floor_char_boundary(at.saturating_sub(LEAD_BYTES)) {
            0 => excerpt(text),
            start => format!("…{}", excerpt(&text[start..])),
        }
    }
}

/// Going through the upper case makes one letter of `σ` and `ς`, and `ss` of `ß`.
fn fold_char(c: char) -> impl Iterator<Item = char> {
    c.to_uppercase().flat_map(char::to_lowercase)
}

fn fold(text: &[u8], folded: &mut Vec<u8>) {
    folded.clear();
    if text.is_ascii() {
        return folded.extend(text.iter().map(u8::to_ascii_lowercase));
    }
    for c in String::from_utf8_lossy(text).chars() {
        if c.is_ascii() {
            folded.push(c.to_ascii_lowercase() as u8);
        } else {
            fold_char(c).for_each(|c| folded.extend(c.encode_utf8(&mut [0; 4]).bytes()));
        }
    }
}
