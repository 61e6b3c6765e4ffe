//! What a script is. The built-in ones have the same form as a user's.

use std::collections::BTreeMap;

use rouse_sdk::provider::FailureClass;
use serde::Deserialize;
use serde_json::{Map, Value};

const DEFAULT: &str = "showcase";

const BUILT_IN: [(&str, &str); 6] = [
    ("echo", include_str!("../scripts/echo.json")),
    ("lead", include_str!("../scripts/lead.json")),
    ("reviewer", include_str!("../scripts/reviewer.json")),
    ("showcase", include_str!("../scripts/showcase.json")),
    ("stream", include_str!("../scripts/stream.json")),
    ("tester", include_str!("../scripts/tester.json")),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    scripts: BTreeMap<String, Script>,
}

impl Settings {
    /// The script that `model` names. A user's hides a built-in one of the same name.
    pub fn into_script(mut self, model: Option<&str>) -> Result<Script, String> {
        let name = model.unwrap_or(DEFAULT);
        if let Some(script) = self.scripts.remove(name) {
            return Ok(script);
        }
        if let Some((_, json)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            return serde_json::from_str(json).map_err(|error| error.to_string());
        }
        let mut names = BUILT_IN.map(|(name, _)| name).to_vec();
        names.extend(self.scripts.keys().map(String::as_str));
        Err(format!(
            "Replay has no script `{name}`. Set the model to one of: {}.",
            names.join(", ")
        ))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    turn: Vec<Step>,
    wake: Option<Vec<Step>>,
    last_wake: Option<Vec<Step>>,
}

/// Why a turn began.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cue {
    Message,
    Wake,
    /// A wake after which no task is still out.
    LastWake,
}

impl Script {
    pub fn steps(&self, cue: Cue) -> &[Step] {
        let own = match cue {
            Cue::Message => None,
            Cue::Wake => self.wake.as_ref(),
            Cue::LastWake => self.last_wake.as_ref().or(self.wake.as_ref()),
        };
        own.unwrap_or(&self.turn)
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Think(String),
    Say(String),
    Stream {
        text: String,
        times: u32,
        every_ms: u64,
    },
    Plan {
        steps: Vec<String>,
        #[serde(default)]
        done: usize,
    },
    Tool {
        title: String,
        input: Option<String>,
        output: Option<String>,
        diff: Option<String>,
    },
    Ask(Ask),
    Call {
        tool: String,
        #[serde(default)]
        input: Map<String, Value>,
    },
    WaitMs(u64),
    Usage {
        input_tokens: u64,
        output_tokens: u64,
    },
    Fail {
        message: String,
        #[serde(default)]
        class: Class,
        resets_in_ms: Option<u64>,
    },
}

/// A permission to run `command`, or else to edit `paths`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ask {
    pub command: Option<String>,
    pub paths: Vec<String>,
    pub accepted: Vec<Step>,
    pub declined: Vec<Step>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    NotInstalled,
    NotLoggedIn,
    UsageLimit,
    Overloaded,
    ContextFull,
    Crashed,
    TimedOut,
    #[default]
    Other,
}

impl Class {
    pub fn with_reset(self, reset: Option<u64>) -> FailureClass {
        match self {
            Self::NotInstalled => FailureClass::NotInstalled,
            Self::NotLoggedIn => FailureClass::NotLoggedIn,
            Self::UsageLimit => FailureClass::UsageLimit(reset),
            Self::Overloaded => FailureClass::Overloaded,
            Self::ContextFull => FailureClass::ContextFull,
            Self::Crashed => FailureClass::Crashed,
            Self::TimedOut => FailureClass::TimedOut,
            Self::Other => FailureClass::Other("other".into()),
        }
    }
}
