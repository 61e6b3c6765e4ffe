use std::collections::VecDeque;

use serde_json::Value;

use super::{Host, Provider, sent};

/// The fields that say which message a line is. The rest may differ from what was recorded.
const IDENTIFYING_FIELDS: [&str; 3] = ["/method", "/type", "/request/subtype"];

/// Traffic between Rouse and an agent that speaks lines of JSON, for [`Host::play`].
///
/// Each line of its text is `{"send": MESSAGE}`, which Rouse wrote, or `{"recv": MESSAGE}`, which
/// the agent did. Lines with other keys are notes. The provider need not choose the recorded ids:
/// the agent's lines are rewritten to use its own.
#[derive(Debug)]
pub struct Recording {
    lines: VecDeque<Value>,
    /// How many of the provider's messages have been matched.
    matched: usize,
    /// The recorded ids and the provider's: of JSON-RPC requests, and of anything else.
    request_ids: Vec<(Value, Value)>,
    other_ids: Vec<(String, String)>,
}

impl Recording {
    /// Reads a recording. Panics if a line is not JSON.
    #[track_caller]
    pub fn new(text: &str) -> Self {
        let lines = text.lines().map(|line| serde_json::from_str(line).expect("a line of JSON"));
        let lines = lines.filter(|line: &Value| line.get("send").or(line.get("recv")).is_some());
        Self { lines: lines.collect(), matched: 0, request_ids: Vec::new(), other_ids: Vec::new() }
    }

    /// Whether all of it has been played.
    pub fn is_finished(&self) -> bool {
        self.lines.is_empty()
    }

    #[track_caller]
    fn expect(&mut self, recorded: &Value, actual: &Value) {
        let same =
            IDENTIFYING_FIELDS.iter().all(|field| recorded.pointer(field) == actual.pointer(field));
        assert!(same, "the provider sent\n  {actual}\nwhere the recording has\n  {recorded}");
        if let (Some(_), Some(id)) = (recorded.get("method"), recorded.get("id")) {
            self.request_ids.push((id.clone(), actual["id"].clone()));
        }
        self.learn_ids(recorded, actual);
        self.matched += 1;
    }

    fn learn_ids(&mut self, recorded: &Value, actual: &Value) {
        for (key, value) in recorded.as_object().into_iter().flatten() {
            let is_id = key.ends_with("id") || key.ends_with("Id");
            match (value, &actual[key]) {
                (Value::String(_), Value::String(_)) if is_id => {
                    self.other_ids.push((value.to_string(), actual[key].to_string()));
                }
                (value, other) => self.learn_ids(value, other),
            }
        }
    }

    fn rewrite(&self, mut message: Value) -> String {
        let known = self.request_ids.iter().rfind(|(recorded, _)| *recorded == message["id"]);
        if let (Some((_, id)), None) = (known, message.get("method")) {
            message["id"] = id.clone();
        }
        let line = message.as_str().map_or_else(|| message.to_string(), String::from);
        self.other_ids.iter().fold(line, |line, (recorded, actual)| line.replace(recorded, actual))
    }
}

impl<P: Provider> Host<P> {
    /// Plays the agent's lines, up to a message that the provider has not sent yet. Give the input
    /// that makes it do so, such as a turn or an answer, and play on.
    ///
    /// Panics if the provider sends another kind of message than the recorded one.
    #[track_caller]
    pub fn play(&mut self, recording: &mut Recording) {
        while let Some(mut line) = recording.lines.pop_front() {
            let Some(recorded) = line.get("send") else {
                self.line(recording.rewrite(line["recv"].take()));
                continue;
            };
            match sent(&self.actions).get(recording.matched) {
                Some(actual) => recording.expect(recorded, actual),
                None => return recording.lines.push_front(line),
            }
        }
    }
}
