//! A live turn, as the host keeps track of it.

use std::collections::{HashMap, HashSet};

use rouse_core::effect::Turn;
use rouse_core::model::head;
use rouse_core::report::{Activity, Report, Stream};
use rouse_protocol::Usage;
use tokio::time::Instant;

use super::outbox::Outbox;
use super::translate::{self, LABEL_BYTES, PROSE_BYTES, cut};
use rouse_wasm::wit;

/// A turn that stores more than this is taken to be a flood, and fails.
pub const MAX_TURN_BYTES: usize = 64 << 20;
/// What an entry of the transcript counts for, beside its text.
const ENTRY_BYTES: usize = 1 << 10;
const TOOL_OUTPUT_BYTES: usize = 64 << 10;

pub struct LiveTurn {
    pub id: Turn,
    /// The agent has shown that it has the prompt.
    pub is_taken: bool,
    pub last_sign: Instant,
    pub interrupted_at: Option<Instant>,
    /// The provider's ids of those that have no answer yet.
    pub requests: HashSet<String>,
    /// How much each stream has had.
    streams: HashMap<(Stream, String), usize>,
    bytes: usize,
}

impl LiveTurn {
    pub fn new(id: Turn) -> Self {
        Self {
            id,
            is_taken: matches!(id, Turn::Own(_)),
            last_sign: Instant::now(),
            interrupted_at: None,
            requests: HashSet::new(),
            streams: HashMap::new(),
            bytes: 0,
        }
    }

    /// Returns whether that request was open. The wait for it was no silence of the agent's.
    pub fn answer(&mut self, request: &str) -> bool {
        self.last_sign = Instant::now();
        self.requests.remove(request)
    }

    pub fn is_flooding(&self) -> bool {
        self.bytes > MAX_TURN_BYTES
    }

    /// Passes on what the agent did. Returns the id of a request that nobody will answer.
    pub fn record(&mut self, event: wit::Event, cwd: &str, outbox: &mut Outbox) -> Option<String> {
        self.is_taken |= !matches!(event, wit::Event::Notice(_) | wit::Event::Other(_));
        self.last_sign = Instant::now();
        match event {
            wit::Event::Text(delta) => self.stream(Stream::Message, delta, outbox),
            wit::Event::Reasoning(delta) => self.stream(Stream::Reasoning, delta, outbox),
            wit::Event::ToolOutput(delta) => self.stream(Stream::ToolOutput, delta, outbox),
            wit::Event::Plan(steps) => {
                let plan = translate::plan(steps);
                self.add(ENTRY_BYTES + plan.len(), Activity::Plan(plan), outbox);
            }
            wit::Event::Tool(mut tool) => {
                tool.id = short(tool.id);
                let call = translate::tool(tool);
                let bytes: usize =
                    [&call.input, &call.diff].into_iter().flatten().map(String::len).sum();
                self.add(ENTRY_BYTES + bytes, Activity::Tool(call), outbox);
            }
            wit::Event::Notice(text) => self.notice(text, outbox),
            wit::Event::Usage(wit::Usage { input_tokens, output_tokens, .. }) => {
                self.add(
                    ENTRY_BYTES,
                    Activity::Usage(Usage { input_tokens, output_tokens }),
                    outbox,
                );
            }
            wit::Event::Request(request) => return self.ask(request, cwd, outbox),
            wit::Event::RequestWithdrawn(id) if self.requests.remove(&id) => {
                self.urgent(Activity::Withdrawn { id }, outbox);
            }
            wit::Event::SteerTaken(id) => self.urgent(Activity::SteerTaken(id as u32), outbox),
            wit::Event::SteerMissed(id) => self.urgent(Activity::SteerMissed(id as u32), outbox),
            _ => {}
        }
        None
    }

    pub fn notice(&mut self, text: String, outbox: &mut Outbox) {
        let text = cut(text, PROSE_BYTES);
        self.add(ENTRY_BYTES + text.len(), Activity::Notice(text), outbox);
    }

    fn ask(&mut self, request: wit::Request, cwd: &str, outbox: &mut Outbox) -> Option<String> {
        let id = request.id.clone();
        if self.interrupted_at.is_some() {
            return Some(id);
        }
        let Some(request) = translate::request(request, cwd) else {
            self.notice("A request was too large to be judged, and was refused.".into(), outbox);
            return Some(id);
        };
        let texts = [&request.command, &request.diff].into_iter().flatten().chain(&request.paths);
        self.bytes += id.len() + texts.map(String::len).sum::<usize>();
        if self.requests.insert(id) {
            self.urgent(Activity::Request(request), outbox);
        }
        None
    }

    fn stream(&mut self, stream: Stream, delta: wit::Delta, outbox: &mut Outbox) {
        let (id, mut text) = (short(delta.id), delta.text);
        let mut entry = 0;
        let so_far = self.streams.entry((stream, id.clone())).or_insert_with(|| {
            entry = ENTRY_BYTES;
            0
        });
        let before = std::mem::replace(so_far, *so_far + text.len());
        if stream == Stream::ToolOutput && *so_far > TOOL_OUTPUT_BYTES {
            let Some(room) = TOOL_OUTPUT_BYTES.checked_sub(before) else { return };
            text = format!("{}\n… [the rest is not kept]", head(&text, room));
        }
        self.add(entry + text.len(), Activity::Text { stream, id, text }, outbox);
    }

    fn urgent(&mut self, activity: Activity, outbox: &mut Outbox) {
        self.add(ENTRY_BYTES, activity, outbox);
        outbox.hurry();
    }

    fn add(&mut self, bytes: usize, activity: Activity, outbox: &mut Outbox) {
        self.bytes += bytes;
        if !self.is_flooding() {
            outbox.gather(Report::During(self.id, activity), bytes);
        }
    }
}

/// An id that is small enough to keep.
fn short(id: String) -> String {
    if id.len() <= LABEL_BYTES { id } else { blake3::hash(id.as_bytes()).to_string() }
}
