//! Records what an agent does during a turn.

use rouse_api::{Decision, MessageUpdate, NodeKind, NodeUpdate, Payload, Role, Status};

use crate::effect::Turn;
use crate::loaded::{Streaming, Transcript};
use crate::model::{Item, Message, Node, StreamName, head};
use crate::report::{Activity, Stream, ToolCall};
use crate::rows::key::{self, Owned};
use crate::{Step, ThreadNo};

/// Streamed text is kept in rows of this size. Only the last is written again as it grows.
const PART_BYTES: usize = 4000;

impl Step<'_> {
    pub(crate) fn record(&mut self, no: ThreadNo, turn: Turn, activity: Activity) {
        let loaded = self.loaded(no);
        let is_known = loaded.live.is_some_and(|live| live.turn == turn)
            || loaded.unprompted_turn == Some(turn);
        let Some(run) = loaded.thread.active.filter(|_| is_known) else {
            return match activity {
                Activity::Request(request) => {
                    self.send_response(no, (turn, request.id), Decision::Cancel, Vec::new(), None);
                }
                Activity::Usage(report) => self.spend(no, None, &report),
                _ => {}
            };
        };
        match activity {
            Activity::Text { stream, id, text } => self.stream(no, run, stream, id, text),
            Activity::Plan(text) => self.plan(no, run, text),
            Activity::Tool(call) => self.tool_call(no, run, call),
            Activity::ToolOutput { id, text } => self.replace_output(no, run, id, &text),
            Activity::Notice(text) => self.add_notice(no, run, text),
            Activity::Usage(report) => self.spend(no, Some(run), &report),
            Activity::ForkPoint(session) => self.save_fork_point(no, run, session),
            Activity::Request(request) => self.open_request(no, run, turn, request),
            Activity::Withdrawn { id } => self.withdraw(no, run, &id),
            Activity::SteerTaken(item) => self.steer_ended(no, run, item, true),
            Activity::SteerMissed(item) => self.steer_ended(no, run, item, false),
        }
    }

    pub(crate) fn notice(&mut self, no: ThreadNo, text: String) {
        if let Some(run) = self.exists(no).then(|| self.thread(no).latest_started()).flatten() {
            self.add_notice(no, run, text);
        }
    }

    pub(crate) fn add_notice(&mut self, no: ThreadNo, run: u32, text: String) {
        self.add_item(no, run, self.text_node(NodeKind::Notice, text));
    }

    fn text_node(&self, kind: NodeKind, text: String) -> Item {
        Item::Node(Node { text: Some(text), ..Node::new(kind, Status::Completed, self.env.now) })
    }

    fn plan(&mut self, no: ThreadNo, run: u32, text: String) {
        let plan = self.text_node(NodeKind::Plan, text);
        match self.loaded(no).transcript.plan {
            Some(item) => self.put_item(no, run, item, plan),
            None => self.loaded(no).transcript.plan = Some(self.add_item(no, run, plan)),
        }
    }

    fn stream(&mut self, no: ThreadNo, run: u32, stream: Stream, id: String, text: String) {
        if text.is_empty() {
            return;
        }
        let is_answer = stream == Stream::Message && !text.trim().is_empty();
        let key = (stream, id);
        if stream == Stream::ToolOutput && !self.loaded(no).transcript.streams.contains_key(&key) {
            self.tool_call(no, run, ToolCall { id: key.1.clone(), ..ToolCall::default() });
        }
        let item = if let Some(&streaming) = self.loaded(no).transcript.streams.get(&key) {
            let extended = self.extend(no, run, streaming, &text);
            self.loaded(no).transcript.streams.insert(key, extended);
            self.emit_text(no, run, stream, streaming.item, text);
            streaming.item
        } else {
            let first = match stream {
                Stream::Message => Item::Message(Message::new(Role::Assistant, text, self.env.now)),
                _ => self.text_node(NodeKind::Reasoning, text),
            };
            let item = self.add_item(no, run, first);
            self.open_stream(no, run, item, key);
            item
        };
        if is_answer && self.run(no, run).answer < Some(item) {
            self.run_mut(no, run).answer = Some(item);
        }
    }

    fn open_stream(&mut self, no: ThreadNo, run: u32, item: u32, name: (Stream, String)) {
        if self.loaded(no).link.is_some() {
            let row = StreamName(name.0, name.1.clone());
            self.batch.put(key::owned(no, Owned::Stream, &[run, item]), &row);
        }
        self.loaded(no).transcript.streams.insert(name, Streaming { item, parts: 0 });
    }

    fn replace_output(&mut self, no: ThreadNo, run: u32, id: String, text: &str) {
        self.tool_call(no, run, ToolCall { id: id.clone(), ..ToolCall::default() });
        let stream = (Stream::ToolOutput, id);
        let Streaming { item, parts } = self.loaded(no).transcript.streams[&stream];
        for part in 1..=parts {
            self.batch.remove(key::owned(no, Owned::Item, &[run, item, part]));
        }
        let streaming = self.extend(no, run, Streaming { item, parts: 0 }, text);
        self.loaded(no).transcript.streams.insert(stream, streaming);
        let mut node = self.node(no, run, item).view(no, run, item, "");
        node.output = Some(text.into());
        self.emit(no, &Payload::NodeUpdated(NodeUpdate::Whole(node)));
    }

    fn extend(
        &mut self,
        no: ThreadNo,
        run: u32,
        streaming: Streaming,
        mut text: &str,
    ) -> Streaming {
        let (item, mut parts) = (streaming.item, streaming.parts.max(1));
        let key = |part| key::owned(no, Owned::Item, &[run, item, part]);
        let mut row = self.tables().bytes(&key(parts));
        loop {
            let (fits, rest) = text.split_at(head(text, PART_BYTES - row.len()).len());
            row.extend(fits.as_bytes());
            self.batch.put_bytes(key(parts), std::mem::take(&mut row));
            if rest.is_empty() {
                return Streaming { item, parts };
            }
            (text, parts) = (rest, parts + 1);
        }
    }

    fn emit_text(&mut self, no: ThreadNo, run: u32, stream: Stream, item: u32, append: String) {
        let run_id = no.run_id(run);
        let payload = if stream == Stream::Message {
            let id = no.message_id(run, item);
            Payload::MessageUpdated(MessageUpdate::Append { id, run_id, append })
        } else {
            let status = match stream {
                Stream::ToolOutput => self.node(no, run, item).status,
                _ => Status::Completed,
            };
            let id = no.node_id(run, item);
            Payload::NodeUpdated(NodeUpdate::Append { id, run_id, status, append })
        };
        self.emit(no, &payload);
    }

    fn node(&self, no: ThreadNo, run: u32, item: u32) -> Node {
        match self.tables().item(no, run, item) {
            Some(Item::Node(node)) => node,
            _ => unreachable!("a tool call has its node"),
        }
    }

    fn tool_call(&mut self, no: ThreadNo, run: u32, call: ToolCall) {
        let key = (Stream::ToolOutput, call.id);
        let known = self.loaded(no).transcript.streams.get(&key).map(|streaming| streaming.item);
        let before = match known {
            Some(item) => self.node(no, run, item),
            None => Node::new(NodeKind::ToolCall, Status::Running, self.env.now),
        };
        let node = Node {
            status: call.status.unwrap_or(before.status),
            title: call.title.or_else(|| before.title.clone()),
            input: call.input.or_else(|| before.input.clone()),
            diff: call.diff.or_else(|| before.diff.clone()),
            ..before.clone()
        };
        let has_ended = node.status.is_finished();
        let item = match known {
            Some(_) if node == before => return,
            Some(item) => {
                self.put_item(no, run, item, Item::Node(node));
                item
            }
            None => {
                let item = self.add_item(no, run, Item::Node(node));
                self.open_stream(no, run, item, key);
                item
            }
        };
        let open_tool_calls = &mut self.run_mut(no, run).open_tool_calls;
        open_tool_calls.retain(|&other| other != item);
        open_tool_calls.extend((!has_ended).then_some(item));
    }

    /// Expires the turn's requests, and ends its open tool calls with `status`.
    pub(crate) fn close_transcript(&mut self, no: ThreadNo, status: Status) {
        let run = self.active(no);
        self.expire_requests(no);
        self.loaded(no).transcript = Transcript::default();
        if self.loaded(no).link.is_some() {
            self.remove_rows(no, Owned::Stream);
        }
        for item in std::mem::take(&mut self.run_mut(no, run).open_tool_calls) {
            let node = Node { status, ..self.node(no, run, item) };
            self.put_item(no, run, item, Item::Node(node));
        }
    }
}
