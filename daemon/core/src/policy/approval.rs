//! Approval policies answer an agent's permission requests before the runtime mode does.

use rouse_api::RequestKind;
use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionRequest {
    pub kind: RequestKind,
    pub title: String,
    pub command: Option<String>,
    /// Absolute, with links resolved.
    pub paths: Vec<String>,
}

/// Asks whether an agent may do what it requests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approve {
    pub request: PermissionRequest,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Allow,
    Deny,
    /// Leave it to the runtime mode.
    Ask,
}

impl Hook for Approve {
    type Answer = Ruling;

    fn fallback(&self) -> Verdict<Ruling> {
        Verdict::new(Ruling::Ask, "")
    }

    fn size(&self) -> InputSize {
        let PermissionRequest { title, command, paths, .. } = &self.request;
        let texts = paths.iter().chain(command).chain([title]);
        InputSize { items: paths.len(), text_bytes: texts.map(String::len).sum() }
    }
}
