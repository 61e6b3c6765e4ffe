//! Approval policies answer an agent's permission requests before the runtime mode does.

use rouse_api::RequestKind;
use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, Verdict};

/// The most policies in one chain.
pub const MAX_CHAIN: usize = 8;

/// The names in a chain of approval policies, which commas separate.
pub fn chain(names: &str) -> impl Iterator<Item = &str> {
    names.split(',').map(str::trim)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionRequest {
    pub kind: RequestKind,
    pub title: String,
    pub command: Option<String>,
    /// Absolute, with links resolved.
    pub paths: Vec<String>,
    /// Where the command would run, if the agent says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

impl PermissionRequest {
    fn text_bytes(&self) -> usize {
        self.paths.iter().chain(&self.command).chain([&self.title]).map(String::len).sum()
    }
}

/// An earlier request of the same turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastRequest {
    #[serde(flatten)]
    pub request: PermissionRequest,
    pub outcome: RequestOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestOutcome {
    Allowed,
    Denied,
    Pending,
    Expired,
}

/// Asks whether an agent may do what it requests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approve {
    pub request: PermissionRequest,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<PastRequest>,
}

/// Asks whether an agent may call one of Rouse's own tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApproveTool {
    pub call: ToolCall,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<PastRequest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: serde_json::Value,
}

/// The variants are in the order of their precedence in a chain, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// Leave it to the runtime mode.
    Ask,
    Allow,
    /// Ask a person, whatever the mode.
    RequirePerson,
    Deny,
    /// Deny, and end the turn.
    Interrupt,
}

impl Hook for Approve {
    type Answer = Ruling;

    /// A policy that failed might have denied it, so not even the mode may accept.
    fn fallback(&self) -> Verdict<Ruling> {
        Verdict::new(Ruling::RequirePerson, "an approval policy failed")
    }

    fn size(&self) -> InputSize {
        let requests = || self.recent.iter().map(|past| &past.request).chain([&self.request]);
        InputSize {
            items: self.request.paths.len() + self.recent.len(),
            text_bytes: requests().map(PermissionRequest::text_bytes).sum(),
        }
    }
}

impl Hook for ApproveTool {
    type Answer = Ruling;

    fn fallback(&self) -> Verdict<Ruling> {
        Verdict::new(Ruling::RequirePerson, "an approval policy failed")
    }

    fn size(&self) -> InputSize {
        let recent: usize = self.recent.iter().map(|past| past.request.text_bytes()).sum();
        let text_bytes = recent + self.call.arguments.to_string().len();
        InputSize { items: self.recent.len(), text_bytes }
    }
}
