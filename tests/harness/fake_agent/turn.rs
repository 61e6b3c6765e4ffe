//! One prompt to a fake agent, which the test answers when it likes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::FakeAgent;
use crate::harness::{unique, until, until_some};

#[derive(Clone)]
pub struct Turn {
    pub agent: Arc<FakeAgent>,
    pub session: String,
    /// All of the prompt's text blocks.
    pub text: String,
    id: Value,
    earlier_cancels: usize,
}

/// `kind` is `message` or `thought`.
pub(super) fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": format!("agent_{kind}_chunk"), "content": {"type": "text", "text": text}})
}

impl Turn {
    pub(super) fn new(agent: Arc<FakeAgent>, id: Value, params: &Value) -> Self {
        let blocks = params["prompt"].as_array().into_iter().flatten();
        Self {
            session: params["sessionId"].as_str().unwrap_or_default().into(),
            text: blocks.filter_map(|block| block["text"].as_str()).collect(),
            earlier_cancels: agent.received("session/cancel").len(),
            agent,
            id,
        }
    }

    /// The folder that its agent works in, unless that has exited.
    pub fn try_cwd(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.agent.pid)).ok()
    }

    #[track_caller]
    pub fn cwd(&self) -> PathBuf {
        self.try_cwd().expect("a live agent")
    }

    /// Sends any ACP session update.
    pub fn update(&self, update: Value) {
        self.agent.update(&self.session.as_str().into(), update);
    }

    pub fn say(&self, text: &str) {
        self.update(chunk("message", text));
    }

    pub fn think(&self, text: &str) {
        self.update(chunk("thought", text));
    }

    /// Says `text`, and ends the turn.
    pub fn finish(&self, text: &str) {
        self.say(text);
        self.end(json!({"stopReason": "end_turn"}));
    }

    /// Like [`Turn::finish`], and reports the tokens spent.
    pub fn finish_spending(&self, text: &str, input: u64, output: u64) {
        self.say(text);
        let usage =
            json!({"inputTokens": input, "outputTokens": output, "totalTokens": input + output});
        self.end(json!({"stopReason": "end_turn", "usage": usage}));
    }

    /// Answers the prompt with this result.
    pub fn end(&self, result: Value) {
        self.agent.end_prompt(json!({"id": self.id, "result": result}));
    }

    /// Answers the prompt with an error.
    pub fn fail(&self, message: &str) {
        let error = json!({"code": -32603, "message": message});
        self.agent.end_prompt(json!({"id": self.id, "error": error}));
    }

    /// Shows that it took the prompt, then exits.
    pub fn crash(&self) {
        self.think("on it");
        self.agent.exit();
    }

    /// Whether the agent has been told to cancel since this prompt.
    pub fn was_cancelled(&self) -> bool {
        self.agent.received("session/cancel").len() > self.earlier_cancels
    }

    #[track_caller]
    pub fn await_cancel(&self) {
        until("the turn to be cancelled", || self.was_cancelled());
    }

    /// Sends the daemon any request.
    pub fn request(&self, method: &str, mut params: Value) -> AgentRequest {
        let id = unique("ask");
        params["sessionId"] = self.session.as_str().into();
        self.agent.send(json!({"id": id, "method": method, "params": params}));
        AgentRequest { agent: self.agent.clone(), id }
    }

    /// Sends a request as `line`, in which `ID` stands for its id.
    pub fn request_as(&self, line: &str) -> AgentRequest {
        let id = unique("ask");
        self.agent.write(line.replacen("ID", &json!(id).to_string(), 1) + "\n");
        AgentRequest { agent: self.agent.clone(), id }
    }

    /// Asks permission for an ACP tool call. Each option's id is its kind, such as `allow_once`.
    pub fn ask(&self, mut tool_call: Value) -> AgentRequest {
        tool_call["toolCallId"] = unique("call").into();
        let options = ["allow_always", "allow_once", "reject_always", "reject_once"]
            .map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
        self.request(
            "session/request_permission",
            json!({"toolCall": tool_call, "options": options}),
        )
    }

    pub fn ask_to_run(&self, command: &str) -> AgentRequest {
        self.ask(json!({"kind": "execute", "title": "Run", "rawInput": {"command": command}}))
    }

    pub fn ask_to_edit(&self, path: impl AsRef<Path>) -> AgentRequest {
        self.ask(json!({"kind": "edit", "title": "Edit", "locations": [{"path": path.as_ref()}]}))
    }

    /// Calls one of Rouse's tools. The error is the tool's `{code, message}`.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> Result<Value, Value> {
        let response = self.agent.mcp("tools/call", json!({"name": name, "arguments": arguments}));
        let (result, content) = (&response["result"], &response["result"]["structuredContent"]);
        let Some(text) = result["content"][0]["text"].as_str() else { panic!("{response}") };
        assert_eq!(serde_json::from_str::<Value>(text).ok().as_ref(), Some(content), "{text}");
        if result["isError"] == true { Err(content.clone()) } else { Ok(content.clone()) }
    }
}

/// A request that a fake agent has sent.
pub struct AgentRequest {
    agent: Arc<FakeAgent>,
    id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Denied,
    Cancelled,
    /// Left to a person. Only [`Thread::verdict`](crate::harness::Thread::verdict) can tell.
    Asked,
}

impl AgentRequest {
    pub fn is_answered(&self) -> bool {
        self.agent.response_to(&self.id).is_some()
    }

    /// Waits for the whole response, with its `result` or `error`.
    #[track_caller]
    pub fn response(&self) -> Value {
        until_some("the daemon to answer the agent", || self.agent.response_to(&self.id))
    }

    /// Waits for the answer to a permission request.
    #[track_caller]
    pub fn verdict(&self) -> Verdict {
        let response = self.response();
        let outcome = &response["result"]["outcome"];
        match (outcome["outcome"].as_str(), outcome["optionId"].as_str()) {
            (Some("selected"), Some("allow_once" | "allow_always")) => Verdict::Allowed,
            (Some("selected"), Some("reject_once" | "reject_always")) => Verdict::Denied,
            (Some("cancelled"), None) => Verdict::Cancelled,
            _ => panic!("not an answer to a permission request: {response}"),
        }
    }
}
