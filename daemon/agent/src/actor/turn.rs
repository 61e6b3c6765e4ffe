//! What an actor keeps about a turn, before and after its prompt is sent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rouse_api::Failure;
use rouse_core::effect::{Start, Turn};
use rouse_core::model::head;
use rouse_core::report::{Activity, Report, Stream};
use rouse_link::AttachedFile;
use rouse_link::bounds::{TOOL_OUTPUT_BYTES, TURN_BYTES};
use rouse_wasm::wit;
use serde::Deserialize;
use tokio::time::Instant;

use super::Ready;
use super::outbox::Outbox;
use crate::extensions::{FORK_POINT, TOOL_OUTPUT};
use crate::host::BoxFuture;
use crate::translate::{self, LABEL_BYTES, PROSE_BYTES, truncate};

/// The size that each entry of the transcript counts for, in addition to its text.
const ENTRY_BYTES: usize = 1 << 10;
/// The most calls whose redrawn output is held back.
const MAX_REDRAWN: usize = 128;

/// A turn whose prompt is yet to be sent.
pub struct PendingTurn {
    pub start: Arc<Start>,
    pub stage: Stage,
    pub attachments: Vec<AttachedFile>,
}

pub enum Stage {
    Preparing(BoxFuture<Result<Ready, Failure>>),
    Prepared(Box<Ready>),
    /// An agent has been started for the turn.
    Handshake,
}

impl PendingTurn {
    /// Waits for the owner to prepare the turn, or returns none in a later stage. This is cancel safe.
    pub async fn prepared(&mut self) -> Option<Result<Ready, Failure>> {
        let Stage::Preparing(preparing) = &mut self.stage else { return None };
        Some(preparing.await)
    }
}

/// A turn that the agent is running.
pub struct LiveTurn {
    pub id: Turn,
    /// The agent has shown that it has the prompt.
    pub prompt_taken: bool,
    pub last_activity: Instant,
    pub interrupted_at: Option<Instant>,
    /// The provider's ids of the requests that have no answer yet.
    pub requests: HashSet<String>,
    /// The bytes received on each stream.
    streams: HashMap<(Stream, String), usize>,
    /// The latest output of each tool call that has redrawn it. It is stored when the call ends.
    redrawn: BTreeMap<String, String>,
    /// The bytes that count towards [`TURN_BYTES`].
    bytes: usize,
}

impl LiveTurn {
    pub fn new(id: Turn) -> Self {
        Self {
            id,
            prompt_taken: matches!(id, Turn::Unprompted(_)),
            last_activity: Instant::now(),
            interrupted_at: None,
            requests: HashSet::new(),
            streams: HashMap::new(),
            redrawn: BTreeMap::new(),
            bytes: 0,
        }
    }

    /// Returns whether the request was open. The wait for its answer does not count as silence.
    pub fn close_request(&mut self, request: &str) -> bool {
        self.last_activity = Instant::now();
        self.requests.remove(request)
    }

    pub fn is_over_limit(&self) -> bool {
        self.bytes > TURN_BYTES
    }

    /// Reports what the agent did. Returns the id of a request that nobody will answer.
    pub fn record(&mut self, event: wit::Event, cwd: &str, outbox: &mut Outbox) -> Option<String> {
        self.prompt_taken |= !matches!(event, wit::Event::Notice(_) | wit::Event::Other(_));
        self.last_activity = Instant::now();
        match event {
            wit::Event::Text(delta) => self.stream(Stream::Message, delta, outbox),
            wit::Event::Reasoning(delta) => self.stream(Stream::Reasoning, delta, outbox),
            wit::Event::ToolOutput(delta) => {
                match self.redrawn.get_mut(&bounded_id(delta.id.clone())) {
                    Some(text) if text.len() > TOOL_OUTPUT_BYTES => {}
                    Some(text) => text.push_str(&clip(delta.text)),
                    None => self.stream(Stream::ToolOutput, delta, outbox),
                }
            }
            wit::Event::Other((name, value)) if name == TOOL_OUTPUT => self.redraw(&value, outbox),
            wit::Event::Other((name, value))
                if name == FORK_POINT && value.len() <= PROSE_BYTES =>
            {
                self.add(ENTRY_BYTES, Activity::ForkPoint(value), outbox);
            }
            wit::Event::Plan(steps) => {
                let plan = translate::plan(steps);
                self.add(ENTRY_BYTES + plan.len(), Activity::Plan(plan), outbox);
            }
            wit::Event::Tool(mut tool) => {
                tool.id = bounded_id(tool.id);
                let call = translate::tool(tool);
                if call.status.is_some_and(|status| status.is_finished())
                    && let Some((id, text)) = self.redrawn.remove_entry(&call.id)
                {
                    self.replace_output(id, text, outbox);
                }
                let bytes: usize =
                    [&call.input, &call.diff].into_iter().flatten().map(String::len).sum();
                self.add(ENTRY_BYTES + bytes, Activity::Tool(call), outbox);
            }
            wit::Event::Notice(text) => self.notice(text, outbox),
            wit::Event::Usage(usage) => {
                self.add(ENTRY_BYTES, Activity::Usage(translate::usage(&usage)), outbox)
            }
            wit::Event::Request(request) => return self.open_request(request, cwd, outbox),
            wit::Event::RequestWithdrawn(id) if self.requests.remove(&id) => {
                self.add_urgent(Activity::Withdrawn { id }, outbox);
            }
            wit::Event::SteerTaken(id) => self.add_urgent(Activity::SteerTaken(id as u32), outbox),
            wit::Event::SteerMissed(id) => {
                self.add_urgent(Activity::SteerMissed(id as u32), outbox)
            }
            _ => {}
        }
        None
    }

    pub fn notice(&mut self, text: String, outbox: &mut Outbox) {
        let text = truncate(text, PROSE_BYTES);
        self.add(ENTRY_BYTES + text.len(), Activity::Notice(text), outbox);
    }

    fn redraw(&mut self, value: &str, outbox: &mut Outbox) {
        #[derive(Deserialize)]
        struct Output {
            id: String,
            text: String,
        }
        let Ok(Output { id, text }) = serde_json::from_str(value) else { return };
        self.redrawn.insert(bounded_id(id), clip(text));
        if self.redrawn.len() > MAX_REDRAWN {
            self.store_redrawn(outbox);
        }
    }

    pub fn store_redrawn(&mut self, outbox: &mut Outbox) {
        for (id, text) in std::mem::take(&mut self.redrawn) {
            self.replace_output(id, text, outbox);
        }
    }

    fn replace_output(&mut self, id: String, text: String, outbox: &mut Outbox) {
        self.streams.insert((Stream::ToolOutput, id.clone()), text.len());
        let text = clip(text);
        self.add(ENTRY_BYTES + text.len(), Activity::ToolOutput { id, text }, outbox);
    }

    fn open_request(
        &mut self,
        request: wit::Request,
        cwd: &str,
        outbox: &mut Outbox,
    ) -> Option<String> {
        let id = request.id.clone();
        if self.interrupted_at.is_some() {
            return Some(id);
        }
        let Some(request) = translate::request(request, cwd) else {
            self.notice(
                "The agent's request was refused, because it was too large to review.".into(),
                outbox,
            );
            return Some(id);
        };
        let texts = [&request.command, &request.diff].into_iter().flatten().chain(&request.paths);
        self.bytes += id.len() + texts.map(String::len).sum::<usize>();
        if self.requests.insert(id) {
            self.add_urgent(Activity::Request(request), outbox);
        }
        None
    }

    fn stream(&mut self, stream: Stream, delta: wit::Delta, outbox: &mut Outbox) {
        let (id, mut text) = (bounded_id(delta.id), delta.text);
        let mut entry = 0;
        let so_far = self.streams.entry((stream, id.clone())).or_insert_with(|| {
            entry = ENTRY_BYTES;
            0
        });
        let before = std::mem::replace(so_far, *so_far + text.len());
        if stream == Stream::ToolOutput && *so_far > TOOL_OUTPUT_BYTES {
            let Some(room) = TOOL_OUTPUT_BYTES.checked_sub(before) else { return };
            text = cut(&text, room);
        }
        self.add(entry + text.len(), Activity::Text { stream, id, text }, outbox);
    }

    fn add_urgent(&mut self, activity: Activity, outbox: &mut Outbox) {
        self.add(ENTRY_BYTES, activity, outbox);
        outbox.make_due();
    }

    fn add(&mut self, bytes: usize, activity: Activity, outbox: &mut Outbox) {
        self.bytes += bytes;
        if !self.is_over_limit() {
            outbox.buffer(Report::During(self.id, activity), bytes);
        }
    }
}

fn clip(output: String) -> String {
    if output.len() > TOOL_OUTPUT_BYTES { cut(&output, TOOL_OUTPUT_BYTES) } else { output }
}

fn cut(output: &str, bytes: usize) -> String {
    format!("{}\n… [the rest is not kept]", head(output, bytes))
}

/// Replaces an id that is too long to store with its hash.
fn bounded_id(id: String) -> String {
    if id.len() <= LABEL_BYTES { id } else { blake3::hash(id.as_bytes()).to_string() }
}
