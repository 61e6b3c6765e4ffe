//! The providers, fed whatever an agent could print.
//!
//! Each line of the input is printed as it is, unless it is one of Rouse's own moves: `!turn`,
//! `!steer`, `!interrupt`, `!accept`, `!decline`, or `!long` and the start of an overlong line.
//! `$ID` stands for the id in the latest message to the agent.

use rouse_sdk::provider::testing::Host;
use rouse_sdk::provider::{Action, Decision, Event, Input, Provider, Session};
use serde_json::Value;

/// Whole lines, which between them take each provider through a turn.
#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "!turn\n", "!steer\n", "!interrupt\n", "!accept\n", "!decline\n", "!long ", "$ID", "\n",
    "{\"id\":$ID,\"result\":{\"stopReason\":\"end_turn\",\"turn\":{\"id\":\"t\"},\"usage\":{\"inputTokens\":18446744073709551615,\"outputTokens\":1}}}\n",
    "{\"id\":$ID,\"error\":{\"code\":429,\"message\":\"retry in 5s\"}}\n",
    "{\"id\":7,\"method\":\"unknown\"}\n",
    // ACP
    "{\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"é\"}}}}\n",
    "{\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"c\",\"status\":\"completed\",\"content\":[{\"type\":\"diff\",\"path\":\"a\",\"oldText\":\"a\\n\",\"newText\":\"b\"}]}}}\n",
    "{\"id\":1,\"method\":\"session/request_permission\",\"params\":{\"sessionId\":\"s\",\"toolCall\":{\"toolCallId\":\"c\",\"kind\":\"execute\",\"rawInput\":{\"command\":[\"sh\",\"-c\",\"ls\"]}},\"options\":[{\"optionId\":\"y\",\"kind\":\"allow_once\"}]}}\n",
    // Codex
    "{\"method\":\"turn/started\",\"params\":{\"threadId\":\"s\",\"turn\":{\"id\":\"t\"}}}\n",
    "{\"method\":\"turn/started\",\"params\":{\"threadId\":\"sub\",\"turn\":{\"id\":\"u\"}}}\n",
    "{\"method\":\"item/agentMessage/delta\",\"params\":{\"threadId\":\"s\",\"turnId\":\"t\",\"itemId\":\"i\",\"delta\":\"é\"}}\n",
    "{\"method\":\"item/completed\",\"params\":{\"threadId\":\"s\",\"turnId\":\"t\",\"item\":{\"id\":\"i\",\"type\":\"commandExecution\",\"command\":\"bash -lc 'ls'\",\"aggregatedOutput\":\"a\"}}}\n",
    "{\"id\":2,\"method\":\"item/commandExecution/requestApproval\",\"params\":{\"threadId\":\"s\",\"turnId\":\"t\",\"command\":\"ls\"}}\n",
    "{\"method\":\"thread/tokenUsage/updated\",\"params\":{\"threadId\":\"s\",\"turnId\":\"t\",\"tokenUsage\":{\"last\":{\"inputTokens\":18446744073709551615,\"cachedInputTokens\":1,\"outputTokens\":1}}}}\n",
    "{\"method\":\"turn/completed\",\"params\":{\"threadId\":\"s\",\"turn\":{\"id\":\"t\",\"status\":\"completed\"}}}\n",
    // Claude Code
    "{\"type\":\"command_lifecycle\",\"command_uuid\":$ID,\"state\":\"started\"}\n",
    "{\"type\":\"system\",\"subtype\":\"session_state_changed\",\"state\":\"idle\"}\n",
    "{\"type\":\"stream_event\",\"event\":{\"type\":\"content_block_delta\",\"index\":0,\"delta\":{\"type\":\"text_delta\",\"text\":\"é\"}}}\n",
    "{\"type\":\"assistant\",\"message\":{\"id\":\"m\",\"content\":[{\"type\":\"tool_use\",\"id\":\"c\",\"name\":\"Edit\",\"input\":{\"file_path\":\"a\",\"old_string\":\"a\",\"new_string\":\"b\"}}]}}\n",
    "{\"type\":\"user\",\"message\":{\"content\":[{\"type\":\"tool_result\",\"tool_use_id\":\"c\",\"content\":\"a\"}]}}\n",
    "{\"type\":\"control_request\",\"request_id\":\"r\",\"request\":{\"subtype\":\"can_use_tool\",\"tool_name\":\"Bash\",\"input\":{\"command\":\"ls\"}}}\n",
    "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":18446744073709551615}}\n",
    "{\"type\":\"result\",\"is_error\":false,\"usage\":{\"input_tokens\":18446744073709551615,\"cache_creation_input_tokens\":1,\"output_tokens\":1}}\n",
];

/// Answers any step of a handshake.
const WELCOME: [&str; 2] = [
    r#"{"id":$ID,"result":{"sessionId":"s","thread":{"id":"s"}}}"#,
    r#"{"type":"control_response","response":{"subtype":"success","request_id":$ID,"response":{}}}"#,
];

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    drive::<acp::Acp>(&text, WELCOME[0]);
    drive::<codex::Codex>(&text, WELCOME[0]);
    drive::<claude::Claude>(&text, WELCOME[1]);
}

fn drive<P: Provider>(script: &str, welcome: &str) {
    let mut rig = Rig::<P>::open();
    // The script gets the handshake too, now and then.
    if !script.len().is_multiple_of(4) {
        for _ in 0..8 {
            if !rig.host.is_ready() {
                rig.play(welcome);
            }
        }
        assert!(rig.host.is_ready(), "the handshake is out of date");
        rig.play("!turn");
    }
    script.lines().for_each(|line| rig.play(line));
}

/// Keeps to what the daemon promises a provider.
struct Rig<P> {
    host: Host<P>,
    id: Value,
    is_in_turn: bool,
    is_asking: bool,
    steers: u64,
}

impl<P: Provider> Rig<P> {
    fn open() -> Self {
        let host = Host::open(Session::example());
        let actions = host.actions().to_vec();
        let mut rig =
            Self { host, id: Value::Null, is_in_turn: false, is_asking: false, steers: 0 };
        rig.see(actions);
        rig
    }

    fn play(&mut self, line: &str) {
        let (host, line) = (&mut self.host, line.replace("$ID", &self.id.to_string()));
        let actions = match line.as_str() {
            "!turn" if host.is_ready() && !self.is_in_turn => {
                (self.is_in_turn, self.is_asking) = (true, false);
                host.start_turn("work")
            }
            "!steer" if self.is_in_turn => {
                self.steers += 1;
                host.steer(self.steers, "more")
            }
            "!interrupt" if self.is_in_turn => host.interrupt(),
            "!accept" if std::mem::take(&mut self.is_asking) => host.answer(Decision::Accept),
            "!decline" if self.is_asking => {
                self.is_asking = false;
                host.answer(Decision::Decline)
            }
            line => match line.strip_prefix("!long ") {
                Some(start) => host.feed(Input::OverlongLine(start.into())),
                None => host.line(line),
            },
        };
        let actions = actions.to_vec();
        self.see(actions);
    }

    fn see(&mut self, actions: Vec<Action>) {
        for action in actions {
            match action {
                Action::Write(line) => {
                    assert_eq!(line.find('\n'), Some(line.len() - 1), "{line:?} is not one line");
                    let sent: Value = serde_json::from_str(&line).expect("JSON for the agent");
                    let id = sent.get("method").and(sent.get("id"));
                    if let Some(id) = id.or(sent.get("request_id")).or(sent.get("uuid")) {
                        self.id = id.clone();
                    }
                }
                Action::Emit(Event::Request(_)) => self.is_asking = true,
                Action::Emit(Event::TurnBegan) => self.is_in_turn = true,
                Action::Emit(Event::TurnEnded(_)) => self.is_in_turn = false,
                _ => {}
            }
        }
    }
}
