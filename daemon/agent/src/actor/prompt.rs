//! Sends a turn's prompt, with whatever of its extras the plugin can take.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rouse_api::{Failure, FailureClass, Timestamp};
use rouse_core::effect::Start;
use rouse_core::report::Outcome;
use rouse_link::{AttachedFile, Bytes};
use rouse_wasm::wit;
use serde_json::json;

use super::Actor;

/// The most bytes of attachments that go inside one prompt. Others are named by their paths.
const MAX_INLINE_BYTES: usize = 10 << 20;

impl Actor {
    pub(super) async fn send_prompt(&mut self, start: &Arc<Start>, options: wit::Options) {
        let (Some(agent), Some(pending)) = (&mut self.agent, &mut self.pending) else { return };
        let (extras, provider) = (&start.extras, &start.provider);
        let has = |feature: &str| agent.capabilities.contains(&("feature".into(), feature.into()));
        let (takes_commands, takes_effort) = (has("commands"), has("effort"));
        if extras.is_command && !takes_commands {
            let message = format!("{provider} can't run commands. Send that as a plain message.");
            return self.end_pending(Outcome::Failed(Failure::new(FailureClass::Agent, message)));
        }
        let (mut text, mut labels) = (start.prompt.clone(), Vec::new());
        attach(
            std::mem::take(&mut pending.attachments),
            &agent.capabilities,
            &mut text,
            &mut labels,
        );
        let is_blank = std::mem::take(&mut agent.is_blank);
        match &extras.effort {
            Some(level) if takes_effort => labels.push(("effort".into(), level.clone())),
            Some(level) => {
                self.notice(format!("The effort `{level}` is not used: {provider} can't set one."))
            }
            None => {}
        }
        // A provider that keeps no sessions, such as a plain program, gets the prompt alone.
        if extras.is_command {
            labels.push(("command".into(), "true".into()));
        } else if (start.needs_handover
            || (is_blank && start.has_history && start.session.is_some()))
            && let Some(handover) = self.owner.clone().handover(start.clone()).await
        {
            text = format!("{handover}\n\n{text}");
        }
        self.pending = None;
        self.begin_turn(start.turn);
        let turn = wit::Turn { text, options, now: Timestamp::now().0, labels };
        self.inputs.push_back(wit::Input::StartTurn(turn));
    }
}

/// Adds a label for each file. It has the content if the plugin asked for that type, and otherwise
/// the text names the file's path.
fn attach(
    files: Vec<AttachedFile>,
    capabilities: &[(String, String)],
    text: &mut String,
    labels: &mut Vec<(String, String)>,
) {
    let mut room = MAX_INLINE_BYTES;
    for AttachedFile { path, media_type, content: Bytes(content) } in files {
        let mut label = json!({"path": path, "mediaType": media_type}).to_string();
        let mut wanted = capabilities.iter().filter(|(key, _)| key == "attachment");
        if wanted.any(|(_, start)| media_type.starts_with(start)) && content.len() <= room {
            room -= content.len();
            label.push('\n');
            if media_type.starts_with("text/") {
                label += &String::from_utf8_lossy(&content);
            } else {
                BASE64_STANDARD.encode_string(content, &mut label);
            }
        } else {
            *text += &format!("\n\n[Rouse] The user attached a file ({media_type}): {path}");
        }
        labels.push(("attachment".into(), label));
    }
}
