//! Samples and display for recovery policies.

use rouse_api::FailureClass::{self, *};
use rouse_cli::text::one_line;
use rouse_cli::time::span;
use rouse_core::policy::{FailedAttempt, Recover, Remedy};

use crate::authoring::policy::describe::{Describe, word};
use crate::authoring::policy::sample::{Case, HOUR, NOW, ODD_TEXTS};

const CLASSES: [FailureClass; 11] = [
    NotInstalled,
    NotLoggedIn,
    UsageLimit,
    Overloaded,
    ContextFull,
    Crashed,
    TimedOut,
    NotResumable,
    Workspace,
    Plugin,
    Agent,
];

pub fn cases() -> Vec<Case> {
    let recover = |failure| Recover { failure };
    let fallbacks = || vec!["second".into(), "third:small".into()];
    let backed = CLASSES.map(|class| FailedAttempt { fallbacks: fallbacks(), ..failure(class) });
    let late = CLASSES.map(|class| FailedAttempt { attempt: 31, retried: 30, ..failure(class) });
    let resets = [NOW - HOUR, NOW + HOUR]
        .map(|at| FailedAttempt { resets_at: Some(at), ..failure(UsageLimit) });
    let odd = ODD_TEXTS.map(|text| FailedAttempt { message: text.into(), ..failure(Crashed) });
    vec![
        Case::new("it answers each failure with no fallback", CLASSES.map(failure).map(recover)),
        Case::new("it answers each failure with fallbacks", backed.map(recover)),
        Case::new("it answers a late attempt", late.map(recover)),
        Case::new("it answers a limit that resets, or has reset", resets.map(recover)),
        Case::new("it answers odd messages", odd.map(recover)),
    ]
}

fn failure(class: FailureClass) -> FailedAttempt {
    FailedAttempt {
        class,
        message: "The agent failed.".into(),
        attempt: 1,
        provider: "first".into(),
        model: None,
        resets_at: None,
        fallbacks: Vec::new(),
        retries: 3,
        retried: 0,
    }
}

impl Describe for Recover {
    fn describe(&self) -> String {
        let FailedAttempt { class, attempt, provider, message, .. } = &self.failure;
        format!("attempt {attempt} on {provider} failed as {class}: {}", one_line(message, 80))
    }

    fn describe_answer(&self, remedy: &Remedy) -> String {
        match remedy {
            Remedy::Retry(ms) => format!("retry in {}", span(*ms)),
            Remedy::SwitchTo(agent) => format!("switch to {}", one_line(agent, 80)),
            Remedy::GiveUp => word(remedy),
        }
    }
}
