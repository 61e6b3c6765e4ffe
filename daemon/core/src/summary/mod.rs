//! One-line summaries that explanations and notifications share.

mod job;
mod text;

use rouse_api::{Failure, Hold, HoldReason, RequestKind};

pub(crate) use self::job::job_sentence;
pub(crate) use self::text::{command_line, fenced, listed, plural, tail};
use crate::model::{RuntimeRequest, Thread};

/// The start of `text`, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    const CHARS: usize = 200;
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut chars = words.flat_map(str::chars).filter(|c| !c.is_control());
    let start: String = chars.by_ref().take(CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

/// Why `thread` is held, and the command that would lift that.
pub(crate) fn hold_sentence(
    thread: &Thread,
    root: &Thread,
    hold: Hold,
    failure: Option<&Failure>,
) -> (String, String) {
    let Thread { name, provider, .. } = thread;
    let mut hint = format!("rouse resume {name}");
    let why = match (hold.reason, hold.until, failure) {
        (HoldReason::Stopped, ..) => "it was stopped.".into(),
        (HoldReason::RunFailed, _, Some(why)) => {
            format!("its last turn failed: {}", excerpt(&why.message))
        }
        (HoldReason::ProviderDisabled, ..) => {
            let setting = serde_json::json!({"providerInstances": {provider: {"enabled": true}}});
            hint = format!("rouse api server.updateSettings '{setting}'");
            format!("the provider {provider} is disabled, everywhere or for its projectId.")
        }
        (HoldReason::UsageLimit, Some(until), _) => {
            let until = until.in_words();
            format!("{provider} is at its usage limit. It resumes automatically at {until}.")
        }
        (HoldReason::UsageLimit, ..) => format!("{provider} is at its usage limit."),
        (HoldReason::Retrying, Some(until), _) => {
            format!("an attempt failed. It is tried again on {provider} at {}.", until.in_words())
        }
        (HoldReason::Attached, ..) => {
            hint = "leave the agent's own interface".into();
            "its session is open in a terminal, through `rouse attach`.".into()
        }
        (HoldReason::Budget, ..) if root.is_out_of_money() => {
            hint = format!("rouse resume {}", root.name);
            format!("its tree has spent its budget of {}.", root.budget.cost.unwrap_or_default())
        }
        (HoldReason::Budget, ..) => {
            hint = format!("rouse resume {}", root.name);
            match root.budget.tokens.filter(|_| root.is_out_of_tokens()) {
                Some(tokens) => format!("its tree has spent its budget of {tokens} tokens."),
                None => {
                    "its tree has reached the limit on unattended wakes (max_unattended_wakes)."
                        .into()
                }
            }
        }
        _ => "its queue was put on hold.".into(),
    };
    (format!("{name} is held: {why}"), hint)
}

impl RuntimeRequest {
    /// What the request is about, on one line.
    pub(crate) fn subject(&self) -> String {
        let question = self.questions.first().map(|question| &question.text);
        excerpt(self.command.as_ref().or(question).unwrap_or(&self.title))
    }

    pub(crate) fn sentence(&self, asker: &str) -> String {
        let needs = if self.kind == RequestKind::Question { "an answer" } else { "approval" };
        let place = self.cwd.as_ref().map(|cwd| format!(" (in {})", excerpt(cwd)));
        format!("{asker} needs {needs}: {}{}", self.subject(), place.unwrap_or_default())
    }
}
