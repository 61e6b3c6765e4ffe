//! Answers the core's calls with the policies that are in use.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rouse_api::{PluginKind, Timestamp};
use rouse_core::policy::{AnyAnswer, AnyHook, Context, Fault, Policies, Ruling, Verdict};

use super::catalog::Catalog;
use super::reloader::Registry;
use super::scheduling;
use crate::loader::Plugin;
use crate::policy::{Decision, PolicyInput};

/// The core's [`Policies`], on the plugins that are loaded at the moment of each call.
#[derive(Clone)]
pub struct Decider {
    pub(crate) registry: Arc<Registry>,
    /// A preview runs no shadow policy, and records neither decisions nor failures.
    pub(crate) preview: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Live,
    Shadow,
}

impl Policies for Decider {
    fn call(&self, context: &Context, hook: AnyHook) -> Result<Verdict<AnyAnswer>, Fault> {
        if let AnyHook::Schedule(hook) = &hook
            && let Some(verdict) =
                scheduling::without_a_call(&self.registry.catalog(), &context.policy, hook)
        {
            return Ok(verdict.map(AnyAnswer::Schedule));
        }
        let catalog = self.registry.catalog();
        let kind = hook.kind();
        let shadow = (catalog.config.shadow.of(kind))
            .filter(|name| !self.preview && *name != context.policy)
            .and_then(|name| Some((catalog.policy(kind, name).ok()?, hook.clone())));
        let verdict = self.call_next(context, hook);
        if let Some((plugin, hook)) = shadow {
            let _ = self.call_plugin(&catalog, plugin, Role::Shadow, context, hook);
        }
        verdict
    }

    fn loading(&self) -> Vec<String> {
        let catalog = self.registry.catalog();
        let files = catalog.policies.files.iter().filter(|(_, file)| file.startup_pending);
        files.map(|(name, _)| name.clone()).collect()
    }

    fn call_next(&self, context: &Context, hook: AnyHook) -> Result<Verdict<AnyAnswer>, Fault> {
        let catalog = self.registry.blocking_wait_for_policy(&context.policy);
        let plugin = catalog.policy(hook.kind(), &context.policy);
        let plugin = plugin.map_err(|refusal| Fault::Failed(refusal.message))?;
        self.call_plugin(&catalog, plugin, Role::Live, context, hook)
    }

    fn overruled(&self, kind: PluginKind, thread: &str, why: &str) {
        if !self.preview {
            self.registry.decisions.overrule(kind, thread, why);
        }
    }
}

impl Decider {
    fn call_plugin(
        &self,
        catalog: &Catalog,
        plugin: &Plugin,
        role: Role,
        context: &Context,
        hook: AnyHook,
    ) -> Result<Verdict<AnyAnswer>, Fault> {
        let policy = plugin.policy().map_err(|error| Fault::Failed(error.to_string()))?;
        if !policy.has(&hook) {
            return Ok(Verdict::new(AnyAnswer::ApproveTool(Ruling::Ask), ""));
        }
        let shadow = role == Role::Shadow;
        let breaker = if shadow { &policy.shadow_breaker } else { &policy.breaker };
        if breaker.suspension().is_some() {
            return Err(Fault::Suspended);
        }
        // A failure to compile is caused by the machine, so it does not count against the policy.
        policy.code.linked().map_err(|error| Fault::Failed(error.to_string()))?;

        let input = PolicyInput {
            hook,
            ctx: Context { policy: plugin.name.clone(), ..context.clone() },
            utc_offset: utc_offset(context.now),
            settings: catalog.config.settings(&plugin.name),
        };
        let started = Instant::now();
        let result = policy.call(&input);
        if !self.preview {
            let elapsed = started.elapsed();
            // A reason can quote a command or a message, so it stays out of the log.
            tracing::debug!(
                policy = plugin.name,
                shadow,
                ?elapsed,
                ok = result.is_ok(),
                "called a policy"
            );
            match &result {
                Ok(_) => breaker.reset(),
                Err(error) => {
                    breaker.record_failure(error);
                    let cause = breaker.suspension().unwrap_or_else(|| error.to_string());
                    tracing::warn!(shadow, "the policy `{}` failed: {cause}", plugin.name);
                }
            }
            let (hash, outcome) = (plugin.hash.clone(), result.clone().into());
            self.registry.decisions.add(Decision {
                hash,
                shadow,
                input,
                outcome,
                overruled: OnceLock::new(),
            });
        }
        result.map_err(|error| {
            Fault::Failed(breaker.suspension().unwrap_or_else(|| error.to_string()))
        })
    }
}

/// How far local time is ahead of UTC at `now`, in seconds.
pub fn utc_offset(now: u64) -> i32 {
    jiff::tz::TimeZone::system().to_offset(Timestamp(now).into()).seconds()
}
