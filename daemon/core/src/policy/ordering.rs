//! Ordering policies decide in which order a thread's queued runs start.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, InvalidAnswer, Verdict};

/// An ordering policy sees every wake and this many messages. The others follow by position.
pub const VISIBLE_MESSAGES: usize = 256;
/// An ordering policy sees this many bytes of an entry's text.
pub const VISIBLE_TEXT: usize = 1024;

const WAKES_FIRST: &str =
    "Queued messages cannot be reordered ahead of automatic completion delivery.";

/// A queued run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub position: u32,
    pub is_wake: bool,
    pub text: String,
    pub queued_at: u64,
}

/// Asks in which order to start the entries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Sorted by position.
    pub queue: Vec<Entry>,
}

/// The id of each entry, once, in the order in which to start them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    #[serde(rename = "order")]
    pub ids: Vec<String>,
}

impl Order {
    /// The indexes into the queue that `ranking` names, if it names each entry exactly once.
    pub fn indexes(&self, ranking: &Ranking) -> Result<Vec<usize>, InvalidAnswer> {
        let entries = self.queue.iter().enumerate();
        let mut unranked: HashMap<&str, Option<usize>> =
            entries.map(|(index, entry)| (entry.id.as_str(), Some(index))).collect();
        let index = |id: &String| match unranked.get_mut(id.as_str()).map(Option::take) {
            Some(Some(index)) => Ok(index),
            Some(None) => Err(InvalidAnswer(format!("its order has run {id} twice"))),
            None => {
                Err(InvalidAnswer(format!("its order has {id:.40}, which is not in the queue")))
            }
        };
        let indexes = ranking.ids.iter().map(index).collect::<Result<_, _>>()?;
        match unranked.into_values().flatten().min() {
            Some(at) => Err(InvalidAnswer(format!("its order lacks run {}", self.queue[at].id))),
            None => Ok(indexes),
        }
    }
}

impl Hook for Order {
    type Answer = Ranking;

    fn check(&self, ranking: &Ranking) -> Result<(), InvalidAnswer> {
        self.indexes(ranking).map(drop)
    }

    fn fallback(&self) -> Verdict<Ranking> {
        let mut entries = Vec::from_iter(&self.queue);
        entries.sort_by_key(|entry| !entry.is_wake);
        let ids = entries.into_iter().map(|entry| entry.id.clone()).collect();
        Verdict::new(Ranking { ids }, "wakes go first")
    }

    fn size(&self) -> InputSize {
        size(&self.queue)
    }
}

/// Asks whether a user may reorder the queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckMove {
    /// The queue as it would be after the move.
    pub proposed: Vec<Entry>,
    /// The id of the entry that moves.
    pub moved: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum MoveRuling {
    #[serde(rename = "allow_move")]
    Allow,
    #[serde(rename = "refuse_move")]
    Refuse,
}

impl Hook for CheckMove {
    type Answer = MoveRuling;

    fn fallback(&self) -> Verdict<MoveRuling> {
        let mut after = self.proposed.iter().skip_while(|entry| entry.id != self.moved);
        if after.any(|entry| entry.is_wake) {
            Verdict::new(MoveRuling::Refuse, WAKES_FIRST)
        } else {
            Verdict::new(MoveRuling::Allow, "the move passes no wake")
        }
    }

    fn size(&self) -> InputSize {
        size(&self.proposed)
    }
}

fn size(queue: &[Entry]) -> InputSize {
    InputSize { items: queue.len(), text_bytes: queue.iter().map(|entry| entry.text.len()).sum() }
}
