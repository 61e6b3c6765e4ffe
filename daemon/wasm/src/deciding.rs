//! Answers the core's questions with the policies that threads name.

use std::sync::{Arc, Mutex};

use rouse_core::policy::{self, AnyAnswer, AnyHook, Context as Call, Fault, Policies};
use rouse_protocol::Timestamp;

use super::catalog::Catalog;
use super::journal::Decision;
use super::loader::Plugin;
use super::lock;
use super::question::{Question, Topic, Verdict};
use super::registry::Registry;

const MAX_STRIKES: u32 = 3;

/// A policy's failures in a row, and the cause of the last.
#[derive(Default)]
pub struct Strikes(Mutex<(u32, String)>);

impl Strikes {
    /// Why the policy is suspended, if it is.
    pub fn suspension(&self) -> Option<String> {
        let (count, cause) = &*lock(&self.0);
        (*count >= MAX_STRIKES).then(|| {
            format!(
                "{cause}. After {count} failures in a row it is suspended, until its file or its \
                 settings change"
            )
        })
    }

    pub fn clear(&self) {
        lock(&self.0).0 = 0;
    }

    fn add(&self, cause: &str) {
        let mut strikes = lock(&self.0);
        *strikes = (strikes.0 + 1, cause.into());
    }
}

/// The core's [`Policies`], on the plugins that are loaded at the moment of each call.
#[derive(Clone)]
pub struct Decider {
    pub(super) registry: Arc<Registry>,
    /// If not, calls leave no trace.
    pub(super) live: bool,
}

impl Decider {
    fn ask(&self, call: &Call, topic: Topic) -> Result<Verdict, Fault> {
        let catalog = self.registry.catalog_with_policy(&call.policy);
        let kind = topic.kind();
        let shadow = catalog.config.shadow.of(kind).filter(|it| self.live && *it != call.policy);
        let shadow = shadow.and_then(|name| catalog.policy(kind, name).ok());
        let shadow = shadow.map(|plugin| (plugin, topic.clone()));

        let verdict = catalog
            .policy(kind, &call.policy)
            .map_err(|refusal| Fault::Failed(refusal.message))
            .and_then(|plugin| self.consult(&catalog, plugin, call, topic, false));
        if let Some((plugin, topic)) = shadow {
            let _ = self.consult(&catalog, plugin, call, topic, true);
        }
        verdict
    }

    fn consult(
        &self,
        catalog: &Catalog,
        plugin: &Plugin,
        call: &Call,
        topic: Topic,
        shadow: bool,
    ) -> Result<Verdict, Fault> {
        let policy = plugin.policy().map_err(Fault::Failed)?;
        let strikes = if shadow { &policy.shadow_strikes } else { &policy.strikes };
        if strikes.suspension().is_some() {
            return Err(Fault::Suspended);
        }
        // Not being compiled is the machine's fault, and no strike.
        policy.code.linked().map_err(Fault::Failed)?;
        let question = Question {
            topic,
            ctx: Call { policy: plugin.name.clone(), ..call.clone() },
            utc_offset: utc_offset(call.now),
            settings: catalog.config.settings(&plugin.name),
        };
        let outcome = policy.ask(&question);
        if self.live {
            match &outcome {
                Ok(_) => strikes.clear(),
                Err(cause) => strikes.add(cause),
            }
            let hash = plugin.hash.clone();
            self.registry.journal.add(Decision {
                hash,
                shadow,
                question,
                outcome: outcome.clone(),
            });
        }
        outcome.map_err(|cause| Fault::Failed(strikes.suspension().unwrap_or(cause)))
    }
}

fn utc_offset(now: u64) -> i32 {
    jiff::tz::TimeZone::system().to_offset(Timestamp(now).into()).seconds()
}

impl Policies for Decider {
    fn call(&self, call: &Call, hook: AnyHook) -> Result<policy::Verdict<AnyAnswer>, Fault> {
        let topic = serde_json::from_value(serde_json::json!(hook)).expect("both have one JSON");
        let Verdict { answer, reason } = self.ask(call, topic)?;
        let answer = hook.parse_answer(&serde_json::json!(answer)).expect("both have one JSON");
        Ok(policy::Verdict { answer, reason })
    }
}
