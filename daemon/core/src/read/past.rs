//! A thread's past turns, reduced to their words, for a handover or a fork.

use rouse_api::{NodeKind, Role};

use super::Reader;
use super::handover::{MAX_TURNS, clip};
use crate::ThreadNo;
use crate::model::{Attachment, Item, Message, PastTurn, Remark, RemarkKind, Run};
use crate::rows::Direction;
use crate::rows::key::{self, Owned};

/// The most of one message that a fork inherits, and of all its turns beside the first.
const INHERITED_BYTES: (usize, usize) = (16_000, 8 << 20);
const HANDED_OVER_ATTACHMENTS: usize = 4;

/// Where one turn of a thread's past is stored.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Inherited(u32),
    Run(u32),
}

impl Reader<'_> {
    /// The turns that have ended, oldest first, up to the thread's own turn `through`.
    pub(super) fn past(&self, no: ThreadNo, through: u32) -> Vec<Place> {
        let runs = self.tables.every::<Run>(no, Owned::FinishedRun);
        let started = runs.filter(|run| (1..=through).contains(&run.turn));
        let mut own = Vec::from_iter(started.map(|run| (run.turn, run.no)));
        own.sort_unstable();
        let inherited = (0..self.inherited_count(no)).map(Place::Inherited);
        inherited.chain(own.into_iter().map(|(_, run)| Place::Run(run))).collect()
    }

    /// What a fork inherits: the thread's first turn, and as many of the latest up to `last` as fit.
    pub fn inheritance(&self, no: ThreadNo, last: Option<&Run>) -> Vec<PastTurn> {
        let places = self.past(no, last.map_or(0, |run| run.turn));
        let (mut turns, mut bytes) = (Vec::new(), 0);
        for (index, &place) in places.iter().enumerate().rev() {
            let fits = index == 0 || bytes < INHERITED_BYTES.1;
            let Some(mut turn) = fits.then(|| self.past_turn(no, place)).flatten() else {
                continue;
            };
            for remark in &mut turn.remarks {
                remark.text = clip(&remark.text, INHERITED_BYTES.0).into();
                bytes += remark.text.len();
            }
            turns.push(turn);
        }
        turns.reverse();
        turns
    }

    /// The attachments that go with a handover: the latest of the thread's own, oldest first.
    pub fn earlier_attachments(&self, no: ThreadNo) -> Vec<Attachment> {
        let runs =
            self.tables.all::<Run>(no, Owned::FinishedRun, 0..u32::MAX, Direction::Backwards);
        let started = runs.take(MAX_TURNS).filter(|run| run.turn > 0);
        let files = started.flat_map(|run| run.extras.attachments.into_iter().rev());
        let mut latest = Vec::from_iter(files.take(HANDED_OVER_ATTACHMENTS));
        latest.reverse();
        latest
    }

    /// How many turns a fork has inherited.
    pub fn inherited_count(&self, no: ThreadNo) -> u32 {
        let last = self.tables.scan_back(key::under(key::owned(no, Owned::PastTurn, &[]))).next();
        last.map_or(0, |(key, _)| key::number(&key, 0) + 1)
    }

    pub fn inherited(&self, no: ThreadNo, places: std::ops::Range<u32>) -> Vec<PastTurn> {
        self.tables.all(no, Owned::PastTurn, places, Direction::Forwards).collect()
    }

    pub(super) fn past_turn(&self, no: ThreadNo, place: Place) -> Option<PastTurn> {
        match place {
            Place::Inherited(place) => self.inherited(no, place..place + 1).pop(),
            Place::Run(run) => Some(self.words_of(no, &self.tables.run(no, run)?, |_, _| true)),
        }
    }

    /// A run's plan, its edited files, and the messages that `keep` accepts by item.
    pub(super) fn words_of(
        &self,
        no: ThreadNo,
        run: &Run,
        keep: impl Fn(u32, RemarkKind) -> bool,
    ) -> PastTurn {
        let own = (!run.is_unprompted()).then(|| {
            (0, Item::Message(run.message(self.tables.message_text(no, run, 0))), String::new())
        });
        let mut turn = PastTurn::new(Vec::new());
        for (index, item, streamed) in own.into_iter().chain(self.tables.items(no, &[run.no])) {
            match item {
                Item::Message(message) if keep(index, kind_of(&message)) => {
                    let files = message.extras.attachments.iter();
                    let attached =
                        String::from_iter(files.map(|it| format!("\n(Attached: {})", it.name)));
                    let kind = kind_of(&message);
                    turn.remarks.push(Remark::new(kind, message.text + &streamed + &attached));
                }
                Item::Node(node) if node.kind == NodeKind::Plan => {
                    turn.remarks.extend(node.text.map(|text| Remark::new(RemarkKind::Plan, text)));
                }
                Item::Node(node) => turn.files.extend(node.diff.iter().flat_map(|it| paths(it))),
                _ => {}
            }
        }
        turn.remarks.retain(|remark| !remark.text.trim().is_empty());
        turn.files.sort_unstable();
        turn.files.dedup();
        turn
    }
}

fn kind_of(message: &Message) -> RemarkKind {
    match message.role {
        Role::Assistant => RemarkKind::Answer,
        _ if message.wake.is_some() => RemarkKind::Results,
        _ => RemarkKind::Request,
    }
}

/// The paths in the headers of a unified diff.
fn paths(diff: &str) -> impl Iterator<Item = String> {
    diff.lines().zip(diff.lines().skip(1)).filter_map(|(first, second)| {
        let (old, new) = (first.strip_prefix("--- ")?, second.strip_prefix("+++ ")?);
        Some(if new == "/dev/null" { old } else { new }.to_owned())
    })
}
