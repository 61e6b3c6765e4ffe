//! The format of a script, for the built-in ones and a user's alike.

use std::collections::BTreeMap;
use std::fmt;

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

/// The model names no script.
#[derive(Debug)]
pub struct UnknownScript {
    name: String,
    /// The names of the user's scripts.
    configured: Vec<String>,
}

impl fmt::Display for UnknownScript {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut names = BUILT_IN.map(|(name, _)| name).to_vec();
        names.extend(self.configured.iter().map(String::as_str));
        let (name, names) = (&self.name, names.join(", "));
        write!(f, "Replay has no script `{name}`. Set the model to one of: {names}.")
    }
}

impl Settings {
    /// The script that `model` names. A user's script overrides a built-in one of the same name.
    pub fn into_script(mut self, model: Option<&str>) -> Result<Script, UnknownScript> {
        let name = model.unwrap_or(DEFAULT);
        if let Some(script) = self.scripts.remove(name) {
            return Ok(script);
        }
        if let Some((_, json)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            return Ok(serde_json::from_str(json).expect("the built-in scripts are valid"));
        }
        Err(UnknownScript { name: name.into(), configured: self.scripts.into_keys().collect() })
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
pub enum Trigger {
    Message,
    Wake,
    /// A wake after which every task has reported.
    LastWake,
}

impl Script {
    pub fn steps(&self, trigger: Trigger) -> &[Step] {
        let own = match trigger {
            Trigger::Message => None,
            Trigger::Wake => self.wake.as_ref(),
            Trigger::LastWake => self.last_wake.as_ref().or(self.wake.as_ref()),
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
