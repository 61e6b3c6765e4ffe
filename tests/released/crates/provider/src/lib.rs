//! A provider: it translates between Rouse and an agent. Rouse runs the agent and does all the I/O.
//!
//! This one speaks lines of JSON to `cat`, which sends each back, so it echoes its prompts.
//! To connect your own agent, change the command in `describe`, and `Message` to its protocol.

use rouse_sdk::provider::{
    Capabilities, Context, Description, Failure, Launch, Outcome, Provider, Session, Turn,
};
use serde::{Deserialize, Serialize};

/// The table `[providers.released-provider.settings]` of the config.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    /// Put before each answer.
    prefix: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Message {
    Text { turn: u64, text: String },
    Cancel { turn: u64 },
}

struct Agent {
    settings: Settings,
    turns: u64,
    /// The turn that has not ended. A late line about another is ignored.
    live: Option<u64>,
}

impl Provider for Agent {
    type Settings = Settings;

    fn describe() -> Description {
        Description::of(&[("released-provider", &["cat"])])
    }

    fn open(_: Session, settings: Settings, cx: &mut Context) -> Result<Self, Failure> {
        cx.launch(Launch::default());
        // If your agent has a handshake, begin it here, and report `ready` from `line`.
        cx.ready(Capabilities::default());
        // What a later instance gets as the session's `resume`. `cat` has nothing to remember.
        cx.save_session("none");
        Ok(Self { settings, turns: 0, live: None })
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.turns += 1;
        self.live = Some(self.turns);
        send(Message::Text { turn: self.turns, text: turn.text }, cx);
    }

    fn interrupt(&mut self, cx: &mut Context) {
        if let Some(turn) = self.live {
            send(Message::Cancel { turn }, cx);
        }
    }

    fn line(&mut self, line: &str, cx: &mut Context) {
        let outcome = match serde_json::from_str(line) {
            Ok(Message::Text { turn, text }) if self.live == Some(turn) => {
                cx.text("answer", format!("{}{text}", self.settings.prefix));
                Outcome::Completed
            }
            Ok(Message::Cancel { turn }) if self.live == Some(turn) => Outcome::Interrupted,
            // Agents print banners and warnings too.
            _ => return,
        };
        self.live = None;
        cx.end_turn(outcome);
    }
}

fn send(message: Message, cx: &mut Context) {
    cx.write_json(&serde_json::json!(message));
}

rouse_sdk::export_provider!(Agent);

#[cfg(test)]
mod tests {
    use rouse_sdk::provider::testing::Host;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_agents_text_is_the_answer() {
        let settings = r#"{"prefix": "> "}"#.into();
        let mut host = Host::<Agent>::open(Session { settings, ..Session::example() });
        host.start_turn("ping");
        assert_eq!(host.sent(), [json!({"type": "text", "turn": 1, "text": "ping"})]);

        host.line("Welcome!");
        host.line(json!({"type": "text", "turn": 1, "text": "pong"}));
        assert_eq!(host.text(), "> pong");
        assert_eq!(host.outcome(), Some(&Outcome::Completed));
    }

    #[test]
    fn an_interrupt_ends_the_turn_when_the_agent_has_stopped() {
        let mut host = Host::<Agent>::open(Session::example());
        host.start_turn("ping");
        host.interrupt();
        assert_eq!(host.outcome(), None);

        host.line(json!({"type": "cancel", "turn": 1}));
        assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
    }
}
