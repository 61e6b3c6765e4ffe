//! Sends a turn: waits for the agent's commands if it names one, sets the effort, then prompts.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Attachment, Context, Failure, Lenient, Options, Outcome, Turn};
use serde_json::{Value, json};

use crate::choice::{self, Choice, EFFORT};
use crate::known::Agent;
use crate::turn::LiveTurn;
use crate::{Acp, COMMANDS_TIMER, RequestTag, failure};

/// An agent lists its commands some time after it has opened the session, if at all.
const COMMANDS_WAIT_MS: u64 = 3000;

impl Acp {
    pub(crate) fn begin_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.before_turn(&turn.options, cx);
        let awaits_commands = turn.command().is_some() && self.commands.is_none();
        self.turn = Some(LiveTurn::new(self.agent, turn, awaits_commands));
        self.restore_mode_for_prompt(cx);
        if awaits_commands {
            cx.set_timer(COMMANDS_TIMER, COMMANDS_WAIT_MS);
        } else {
            self.prepare_prompt(cx);
        }
    }

    /// Takes the agent's list of commands, or null once it has had its time to send one.
    pub(crate) fn on_commands(&mut self, listed: &Value, cx: &mut Context) {
        if listed.is_array() {
            let name = |command: &Value| command["name"].text().trim_start_matches('/').into();
            self.commands = Some(listed.list().iter().map(name).collect());
        }
        if self.turn.as_mut().is_some_and(|turn| std::mem::take(&mut turn.awaits_commands)) {
            self.prepare_prompt(cx);
        }
    }

    fn prepare_prompt(&mut self, cx: &mut Context) {
        let Some(LiveTurn { asked, .. }) = &self.turn else { return };
        let listed = self.commands.iter().flatten().map(String::as_str);
        let offered = listed.chain(self.agent.unlisted_commands().iter().copied());
        if let Some((name, _)) = asked.command()
            && offered.clone().all(|known| known.split(' ').next() != Some(name))
        {
            let failure = Failure::unknown_command("The agent", name, offered);
            return self.end_turn(Outcome::Failed(failure), cx);
        }
        let offers = &self.handshake.offers;
        let wanted =
            asked.effort().filter(|level| cx.check_effort(level, &choice::efforts(offers)));
        let choice = Choice::of(offers, EFFORT);
        let level = match wanted {
            Some(level) => {
                let current = choice.as_ref().and_then(|choice| choice.current);
                self.default_effort = self.default_effort.take().or(current.map(Into::into));
                Some(level.to_owned())
            }
            None => self.default_effort.take(),
        };
        match choice.zip(level) {
            Some((choice, level)) => {
                let (method, params) = choice.pick(&self.session_id, &level);
                self.peer.request(cx, RequestTag::Effort, method, params);
            }
            None => self.send_prompt(cx),
        }
    }

    pub(crate) fn on_effort_set(&mut self, reply: Result<Value, Error>, cx: &mut Context) {
        if let Err(error) = reply {
            cx.notice(format!("The effort was not set: {}.", failure::cause(&error)));
        }
        self.send_prompt(cx);
    }

    pub(crate) fn send_prompt(&mut self, cx: &mut Context) {
        let Some(turn) = &self.turn else { return };
        if let Some(outcome) = turn.outcome.clone() {
            return self.end_turn(outcome, cx);
        }
        let params = json!({"sessionId": self.session_id, "prompt": self.blocks(&turn.asked)});
        self.peer.request(cx, RequestTag::Prompt, "session/prompt", params);
    }

    /// The user's text is a block of its own, and is never changed.
    fn blocks(&self, turn: &Turn) -> Vec<Value> {
        let instructions = turn.options.instructions.as_deref().filter(|text| !text.is_empty());
        let preface = match instructions {
            _ if turn.command().is_some() => None,
            Some(text) if !self.shows_server_instructions() => {
                Some(format!("<standing-instructions>\n{text}\n</standing-instructions>\n\n"))
            }
            // Agents take such a prompt for a command, and may drop one that they don't know.
            _ if turn.text.trim_start().starts_with(self.agent.command_prefixes()) => {
                Some("Message:\n".into())
            }
            _ => None,
        };
        let texts = preface.iter().chain([&turn.text]);
        let texts = texts.map(|text| json!({"type": "text", "text": text}));
        texts.chain(turn.attachments().filter_map(|file| self.file_block(file))).collect()
    }

    fn file_block(&self, file: Attachment) -> Option<Value> {
        let (uri, mime) = (file_uri(&file.path), &file.media_type);
        Some(match file.content {
            Some(data) if mime.starts_with("image/") => {
                json!({"type": "image", "mimeType": mime, "data": data})
            }
            Some(content) => {
                let field = if mime.starts_with("text/") { "text" } else { "blob" };
                json!({"type": "resource", "resource": {"uri": uri, "mimeType": mime, field: content}})
            }
            // The known agents would read the whole file into the conversation.
            None if self.agent != Agent::Other => return None,
            None => {
                let name = file.path.rsplit('/').next();
                json!({"type": "resource_link", "uri": uri, "name": name, "mimeType": mime})
            }
        })
    }

    /// Emits the notices that need a turn, and saves the session before its first prompt.
    fn before_turn(&mut self, options: &Options, cx: &mut Context) {
        for notice in self.handshake.notices.drain(..) {
            cx.notice(notice);
        }
        if let Some(text) = self.late_text.take().filter(|text| !text.trim().is_empty()) {
            cx.notice(format!("After its last turn had ended, the agent added: {}", text.trim()));
        }
        if options.model != self.session.options.model {
            self.session.options.model.clone_from(&options.model);
            cx.notice(
                "This agent can't resume, so it keeps its current model. Start a new thread to change it.",
            );
        }
        // Some agents store a session only with its first prompt.
        if self.handshake.can_resume() && self.session.resume.is_none() {
            self.session.resume = Some(self.session_id.clone());
            cx.save_session(&self.session_id);
        }
    }
}

fn file_uri(path: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
    format!("file://{}", utf8_percent_encode(path, RESERVED))
}
