//! Policies that answer an agent's permission requests before the runtime mode does.
//!
//! ```
//! use rouse_sdk::Context;
//! use rouse_sdk::approval::{Approval, ApprovalPolicy, Kind, Request};
//!
//! #[derive(serde::Deserialize)]
//! struct Offline;
//!
//! impl ApprovalPolicy for Offline {
//!     fn approve(&self, request: &Request, _: &Context) -> Approval {
//!         match request.kind {
//!             Kind::Fetch => Approval::deny("this project stays offline"),
//!             _ => Approval::ask("it is not a fetch"),
//!         }
//!     }
//! }
//!
//! rouse_sdk::export_approval!(Offline);
//!
//! # fn main() {
//! use rouse_sdk::{approval::Ruling, testing::request};
//!
//! let approval = Offline.approve(&request(Kind::Fetch, "example.com"), &Context::default());
//! assert_eq!(approval.ruling, Ruling::Deny);
//! # }
//! ```

use serde::de::DeserializeOwned;

use crate::{Context, Labels};

/// Answers permission requests. The type's fields are its settings. Export it with
/// [`export_approval!`](crate::export_approval).
pub trait ApprovalPolicy: DeserializeOwned {
    /// Allows or denies `request`, or leaves it to the thread's mode.
    fn approve(&self, request: &Request, ctx: &Context) -> Approval;

    /// Refuses settings that have the right types but make no sense. Called on load.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Likely mistakes in settings that still load, each with its cause and its cure.
    /// `rouse plugin ls` and `rouse doctor` show them, and they fail `rouse plugin test`.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Also answers an agent's calls of `delegate_task` and `task_merge`. Export it with
/// `export_approval!(Policy, tools)`.
pub trait ToolPolicy: ApprovalPolicy {
    /// `allow` and `ask` both let the call go on, since no mode asks about Rouse's own tools.
    fn approve_tool(&self, call: &ToolCall, ctx: &Context) -> Approval;
}

/// A call of one of Rouse's own tools.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// `delegate_task` or `task_merge`.
    pub name: String,
    /// An object, as the agent gave it.
    pub arguments: serde_json::Value,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

impl ToolCall {
    /// A call, for a test.
    pub fn new(name: &str, arguments: serde_json::Value) -> Self {
        Self { name: name.into(), arguments, labels: Labels::new() }
    }
}

/// What an agent asks to do.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The kind of request.
    pub kind: Kind,
    /// The agent's description of the request. Don't base an approval on it.
    pub title: String,
    /// A whole shell line, which may hold many commands: don't judge it by its prefix.
    pub command: Option<String>,
    /// The files concerned: absolute, with links resolved.
    pub paths: Vec<String>,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

impl Request {
    /// The directory in which the command would run, if the agent says. Else it is the thread's.
    pub fn cwd(&self) -> Option<&str> {
        crate::context::label(&self.labels, "cwd")
    }
}

/// The kind of a request.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// To run a command line.
    Command,
    /// To write, move or delete files.
    Edit,
    /// To read files.
    Read,
    /// To reach the network.
    Fetch,
    /// To call some other tool.
    Tool,
    /// To ask a person a question. No policy can answer it.
    Question,
    /// A kind that is newer than this SDK.
    Other(String),
}

/// The answer to a request, and why.
///
/// ```
/// use rouse_sdk::approval::{Approval, Ruling};
///
/// assert_eq!(Approval::deny("pushing is left to a person").ruling, Ruling::Deny);
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Approval {
    /// The answer.
    pub ruling: Ruling,
    /// The reason, which `rouse plugin log` shows.
    pub reason: String,
}

/// A policy's decision on a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ruling {
    /// See [`Approval::allow`].
    Allow,
    /// See [`Approval::deny`].
    Deny,
    /// See [`Approval::ask`].
    Ask,
    /// See [`Approval::require_person`].
    RequirePerson,
    /// See [`Approval::interrupt`].
    Interrupt,
}

impl Approval {
    /// Accepts the request, unless it is an edit in `read-only` or a question.
    pub fn allow(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Allow, reason: reason.into() }
    }

    /// Declines the request, in every mode.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Deny, reason: reason.into() }
    }

    /// Leaves it to the thread's mode: `approval-required` asks a person, and `full-access` accepts.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Ask, reason: reason.into() }
    }

    /// Asks a person, even in `full-access`.
    pub fn require_person(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::RequirePerson, reason: reason.into() }
    }

    /// Declines the request, and ends the turn.
    pub fn interrupt(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Interrupt, reason: reason.into() }
    }
}
