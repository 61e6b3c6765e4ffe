//! Every key of the store. Numbers are big-endian, so that they sort.
//!
//! | Key | Value |
//! |---|---|
//! | `g` | [`Globals`](crate::model::Globals) |
//! | `e` sequence | the events up to that one, since the row before |
//! | `r` time, hash of a command id | a receipt |
//! | `h` hash of a command id | the time of its receipt |
//! | `i` id, `n` name | a thread's number; only unarchived threads have a name here |
//! | `l` thread, `a` thread | nothing: it is unarchived, or archived |
//! | `j` ... | jobs and schedules: see [`jobs`](super::jobs) |
//! | `o` root thread | nothing: it has open work, and is loaded at start-up |
//! | `s` thread | the [`Link`](crate::model::Link) to its supervisor |
//! | `t` thread ... | all that belongs to that thread |
//! | `u` period, provider, NUL, project | a [`LedgerEntry`](crate::model::LedgerEntry) |
//! | `v` environment, holder | nothing: that record needs the environment's file |

use std::ops::Range;

use super::Key;
use crate::ThreadNo;

/// The kinds of row that belong to a thread: the byte after `t` and the thread's number.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Owned {
    /// The content of an attachment. Keyed by its number and part.
    Attachment = b'a',
    /// Marks a child. Keyed by its number.
    Child = b'c',
    /// Marks a message id that a client has used.
    MessageId = b'd',
    /// The part of a task's result that its record has no room for. Keyed by task.
    ResultTail = b'e',
    ClosedTask = b'f',
    OpenTask = b'g',
    /// The part of a run's message that its record has no room for. Keyed by run.
    PromptTail = b'h',
    /// Keyed by run, item and part. Part 0 is the item, and the others are plain text to append to it.
    Item = b'i',
    FinishedRun = b'j',
    Thread = b'k',
    OpenRun = b'l',
    /// A turn that a fork has inherited. Keyed by its place among them, from 0.
    PastTurn = b'p',
    /// An instruction that the thread's supervisor has not acknowledged. Keyed by its number.
    Instruction = b'q',
    /// The name of a stream of a supervised live turn. Keyed by run and item.
    Stream = b's',
}

pub const GLOBALS: &[u8] = b"g";
pub const EVENTS: u8 = b'e';
pub const RECEIPTS: u8 = b'r';
const RECEIPT_TIMES: u8 = b'h';
pub const IDS: u8 = b'i';
pub const JOBS: u8 = b'j';
pub const NAMES: u8 = b'n';
pub const LISTED: u8 = b'l';
pub const ARCHIVED: u8 = b'a';
pub const OPEN: u8 = b'o';
pub const LINKS: u8 = b's';
pub const LEDGER: u8 = b'u';
pub const ENV_HOLDERS: u8 = b'v';
const THREADS: u8 = b't';

pub fn numbered(kind: u8, numbers: &[u32]) -> Key {
    with_numbers(vec![kind], numbers)
}

pub fn named(kind: u8, name: &str) -> Key {
    [&[kind], name.as_bytes()].concat()
}

pub fn events(sequence: u64) -> Key {
    [&[EVENTS][..], &sequence.to_be_bytes()].concat()
}

/// Command ids are random, so a flush rewrites a page for each new key that begins with one. Such
/// keys have only small rows, which take few pages, and receipts are kept in the order of time.
pub fn receipt_time(command_id: &str) -> Key {
    [&[RECEIPT_TIMES][..], &blake3::hash(command_id.as_bytes()).as_bytes()[..16]].concat()
}

/// The receipt that the row of the key `time` leads to. Its value is `at`.
pub fn receipt(time: &[u8], at: &[u8]) -> Key {
    [&[RECEIPTS], at, &time[1..]].concat()
}

/// The key of the row that leads to `receipt`.
pub fn time_of(receipt: &[u8]) -> Key {
    [&[RECEIPT_TIMES], receipt.get(1 + size_of::<u64>()..).unwrap_or_default()].concat()
}

pub fn receipts_before(at: u64) -> Range<Key> {
    vec![RECEIPTS]..[&[RECEIPTS][..], &at.to_be_bytes()].concat()
}

/// The rows of all threads.
pub fn of_threads() -> Range<Key> {
    under(vec![THREADS])
}

/// The thread that a row of [`of_threads`] belongs to, and its [`Owned`] byte.
pub fn owner(key: &[u8]) -> Option<(ThreadNo, u8)> {
    let (number, rest) = key.get(1..)?.split_first_chunk()?;
    Some((ThreadNo(u32::from_be_bytes(*number)), *rest.first()?))
}

pub fn all_of(thread: ThreadNo) -> Key {
    numbered(THREADS, &[thread.0])
}

pub fn owned(thread: ThreadNo, kind: Owned, numbers: &[u32]) -> Key {
    let mut key = Vec::with_capacity(6 + 4 * numbers.len());
    key.push(THREADS);
    key.extend(thread.0.to_be_bytes());
    key.push(kind as u8);
    with_numbers(key, numbers)
}

pub fn link(thread: ThreadNo) -> Key {
    numbered(LINKS, &[thread.0])
}

pub fn message_id(thread: ThreadNo, id: &str) -> Key {
    [&owned(thread, Owned::MessageId, &[]), id.as_bytes()].concat()
}

fn with_numbers(mut key: Key, numbers: &[u32]) -> Key {
    key.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
    key
}

/// Reads a number from the end of `key`. `from_end` is 0 for the last.
pub fn number(key: &[u8], from_end: usize) -> u32 {
    let end = key.len().saturating_sub(4 * from_end);
    key[..end].last_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes))
}

pub fn sequence(key: &[u8]) -> u64 {
    key.last_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

/// All keys that begin with `prefix`.
pub fn under(prefix: Key) -> Range<Key> {
    let mut end = prefix.clone();
    while end.pop_if(|byte| *byte == u8::MAX).is_some() {}
    *end.last_mut().expect("a key begins with a letter") += 1;
    prefix..end
}
