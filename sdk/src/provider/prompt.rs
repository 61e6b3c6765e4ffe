//! What a prompt may carry beside its text. Rouse sends each only to a provider whose
//! [`Capabilities`] ask for it, and otherwise falls back or refuses.

use serde::Deserialize;

use super::extension::{FEATURE_LABEL, label};
use super::{Capabilities, Context, Failure, Session, Turn};

/// A file that the user sent with a message.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attachment {
    /// Where Rouse keeps a copy, under the file's own name.
    pub path: String,
    /// Such as `image/png`. It is judged by the content.
    pub media_type: String,
    /// The text of a `text/` file, and any other in base64. None if the provider did not ask for
    /// its type, or it is too large: Rouse has then named its path in the prompt.
    #[serde(skip)]
    pub content: Option<String>,
}

impl Capabilities {
    /// Says that the provider has one of the [`extension`](super::extension)s that need its help.
    #[must_use]
    pub fn with_feature(mut self, name: &str) -> Self {
        self.labels.push((FEATURE_LABEL.into(), name.into()));
        self
    }

    /// Asks for the content of the [`Turn::attachments`] whose media types start with one of these, such as
    /// `image/`. Rouse names the path of any other in the prompt.
    #[must_use]
    pub fn with_attachments(mut self, media_types: &[&str]) -> Self {
        self.labels.extend(media_types.iter().map(|&start| ("attachment".into(), start.into())));
        self
    }
}

impl Session {
    /// The folder under which this thread's attachments lie. Let the agent read it unasked.
    pub fn attachments_dir(&self) -> Option<&str> {
        label(&self.labels, "attachments-dir")
    }
}

impl Turn {
    /// The reasoning effort for this turn. None means the agent's default, whatever came before.
    pub fn effort(&self) -> Option<&str> {
        label(&self.labels, "effort")
    }

    /// The name and the arguments of the agent's own command, if the text is one, as in
    /// `/review 42`. Any other text must not run as a command, whatever it starts with.
    pub fn command(&self) -> Option<(&str, &str)> {
        label(&self.labels, "command")?;
        let line = self.text.strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        Some((name, arguments.trim()))
    }

    /// The files to send with the text.
    pub fn attachments(&self) -> impl Iterator<Item = Attachment> {
        // The content follows its description on a line of its own, so that it need not be parsed.
        self.labels.iter().filter(|(key, _)| key == "attachment").filter_map(|(_, value)| {
            let mut parts = value.splitn(2, '\n');
            let described = serde_json::from_str(parts.next()?).ok()?;
            Some(Attachment { content: parts.next().map(Into::into), ..described })
        })
    }
}

impl Context {
    /// Whether `level` is one of the `offered` efforts. If not, the user is told.
    pub fn check_effort(&mut self, level: &str, offered: &[String]) -> bool {
        let is_offered = offered.iter().any(|known| known == level);
        if !is_offered {
            let choice = match offered {
                [] => "the agent offers no choice of effort for this model".into(),
                levels => format!("this model's levels are {}", levels.join(", ")),
            };
            self.notice(format!("The effort `{level}` is not used: {choice}."));
        }
        is_offered
    }
}

impl Failure {
    /// Refuses a [`Turn::command`] that `agent` does not have, and lists those that it has.
    pub fn unknown_command<'a>(
        agent: &str,
        name: &str,
        offered: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let offered: Vec<_> = offered.into_iter().map(|name| format!("/{name}")).collect();
        let hint = match offered.is_empty() {
            true => "It offers none, so send that as a plain message".into(),
            false => format!("It has {}", offered.join(", ")),
        };
        Self::other(format!("{agent} has no command /{name}. {hint}."))
    }
}
