//! The result of one check.

use rouse_api::method::HostFinding;
use serde::Serialize;

use crate::exit::classify;
use crate::output::out::{BAD, DIM, GOOD, WARN, paint};
use crate::output::text::clean;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: String,
    pub status: Level,
    pub message: String,
    pub hint: Option<String>,
}

impl Level {
    pub fn of(self, check: &str, message: impl Into<String>) -> Finding {
        Finding { check: check.into(), status: self, message: message.into(), hint: None }
    }
}

impl From<HostFinding> for Finding {
    fn from(HostFinding { check, ok, message, hint }: HostFinding) -> Self {
        Self { check, status: if ok { Level::Ok } else { Level::Problem }, message, hint }
    }
}

impl Finding {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn from_error(check: &str, error: &anyhow::Error) -> Self {
        let (_, hint) = classify(error);
        Self { hint, ..Level::Problem.of(check, format!("{error:#}")) }
    }

    pub fn render(&self) -> String {
        let mark = match self.status {
            Level::Ok => paint(GOOD, "ok     "),
            Level::Warning => paint(WARN, "warning"),
            Level::Problem => paint(BAD, "problem"),
        };
        let margin = format!("\n{:21}", "");
        let hang = |text: &str| clean(text).trim_end().replace('\n', &margin);
        let hint = self
            .hint
            .as_deref()
            .map(|hint| format!("{margin}{} {}", paint(DIM, "hint:"), hang(hint)));
        format!(
            "{mark}  {:11} {}{}",
            clean(&self.check),
            hang(&self.message),
            hint.unwrap_or_default()
        )
    }
}
