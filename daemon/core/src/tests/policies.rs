//! Native stand-ins for the policies, good and bad, so that the core is tested without Wasm.

use std::cell::RefCell;

use rouse_api::FailureClass;

use crate::policy::{
    Admission, AnyAnswer, AnyHook, CheckMove, Cohort, CohortFate, Context, Entry, FailedAttempt,
    Fault, GateRuling, MoveRuling, Policies, Ranking, Remedy, Ruling, Schedule, Timing, Verdict,
};

pub const BATCH_WAIT_MS: u64 = 60_000;

/// Beside the bundled names it knows `close-cohort`, `never`, `solo`, `ask`, `send-back`,
/// `broken` and `wild`.
/// The second field names the policies that are still loading.
pub struct NativePolicies(pub RefCell<fastrand::Rng>, pub Vec<String>);

impl NativePolicies {
    /// A `wild` policy fails now and then, and else answers at random.
    fn rng(&self, context: &Context) -> Result<Option<fastrand::Rng>, Fault> {
        let mut rng = self.0.borrow_mut();
        match (context.policy.as_str(), rng.u8(..6)) {
            ("broken", _) | ("wild", 0) => Err(Fault::Failed("it trapped".into())),
            ("wild", 1) => Err(Fault::Suspended),
            ("wild", _) => Ok(Some(rng.fork())),
            _ => Ok(None),
        }
    }

    fn order(&self, context: &Context, queue: &[Entry]) -> Result<Vec<String>, Fault> {
        let mut entries = Vec::from_iter(queue);
        if let Some(mut rng) = self.rng(context)? {
            rng.shuffle(&mut entries);
            match rng.u8(..6) {
                0 => drop(entries.pop()),
                1 => entries.push(entries[0]),
                2 => return Ok(vec!["invented".into(); queue.len()]),
                _ => {}
            }
        } else if context.policy == "results-first" {
            entries.sort_by_key(|entry| !entry.is_wake);
        }
        Ok(entries.into_iter().map(|entry| entry.id.clone()).collect())
    }

    fn check_move(&self, context: &Context, hook: &CheckMove) -> Result<MoveRuling, Fault> {
        let CheckMove { proposed, moved } = hook;
        let passes_a_wake = proposed.iter().skip_while(|it| it.id != *moved).any(|it| it.is_wake);
        let objects = match self.rng(context)? {
            Some(mut rng) => rng.bool(),
            None => context.policy == "results-first" && passes_a_wake,
        };
        Ok(if objects { MoveRuling::Refuse } else { MoveRuling::Allow })
    }

    fn deliver(&self, context: &Context, cohort: &Cohort) -> Result<Timing, Fault> {
        let due = cohort.finished[0].finished_at + BATCH_WAIT_MS;
        Ok(match (self.rng(context)?, context.policy.as_str()) {
            (Some(mut rng), _) => {
                let waits = [0, 1000, u64::MAX].map(Timing::Wait);
                rng.choice([[Timing::Wake, Timing::Steer, Timing::Steer], waits].concat()).unwrap()
            }
            (_, "never") => Timing::Wait(u64::MAX),
            (_, "batch") if cohort.unfinished > 0 && context.now < due => {
                Timing::Wait(due - context.now)
            }
            (_, "batch") => Timing::Wake,
            _ => Timing::Steer,
        })
    }

    fn on_cancel(&self, context: &Context) -> Result<CohortFate, Fault> {
        let closes =
            self.rng(context)?.map_or(context.policy == "close-cohort", |mut rng| rng.bool());
        Ok(if closes { CohortFate::CloseCohort } else { CohortFate::KeepSiblings })
    }

    fn approve(&self, context: &Context) -> Result<Ruling, Fault> {
        use Ruling::{Allow, Ask, Deny, Interrupt, RequirePerson};
        let rulings = [Ask, Ask, Allow, Allow, RequirePerson, Deny, Deny, Interrupt];
        Ok(self.rng(context)?.map_or(Ask, |mut rng| rulings[rng.usize(..rulings.len())]))
    }

    fn schedule(&self, context: &Context, hook: &Schedule) -> Result<Admission, Fault> {
        let Schedule { waiting, running } = hook;
        Ok(match (self.rng(context)?, context.policy.as_str()) {
            (Some(mut rng), _) => match rng.u8(..8) {
                0 => Admission::Wait(rng.choice([0, 1000, u64::MAX]).unwrap()),
                1 => Admission::Start("invented".into()),
                _ => Admission::Start(rng.choice(waiting).unwrap().id.clone()),
            },
            (_, "never") => Admission::Wait(u64::MAX),
            (_, "solo") if !running.is_empty() => Admission::Wait(BATCH_WAIT_MS),
            _ => Admission::Start(waiting[0].id.clone()),
        })
    }

    fn gate(&self, context: &Context) -> Result<GateRuling, Fault> {
        use GateRuling::{Ask, Land, SendBack};
        Ok(match (self.rng(context)?, context.policy.as_str()) {
            (Some(mut rng), _) => rng.choice([Land, Land, Ask, SendBack]).unwrap(),
            (_, "ask") => Ask,
            (_, "send-back") => SendBack,
            _ => Land,
        })
    }

    fn recover(&self, context: &Context, failure: &FailedAttempt) -> Result<Remedy, Fault> {
        use FailureClass::{Agent, NotInstalled, NotLoggedIn, Plugin, UsageLimit, Workspace};
        if let Some(mut rng) = self.rng(context)? {
            let retries = [0, 1000, u64::MAX].map(Remedy::Retry);
            let switches = ["a", "b", "invented", ""].map(|it| Remedy::SwitchTo(it.into()));
            return Ok(rng.choice([&retries[..], &switches, &[Remedy::GiveUp]].concat()).unwrap());
        }
        let switch = failure.fallbacks.first().cloned().map_or(Remedy::GiveUp, Remedy::SwitchTo);
        Ok(match failure.class {
            _ if context.policy == "give-up" => Remedy::GiveUp,
            Agent | Plugin | Workspace => Remedy::GiveUp,
            UsageLimit | NotInstalled | NotLoggedIn => switch,
            _ if failure.retried < failure.retries => Remedy::Retry(1000 << failure.retried),
            _ => switch,
        })
    }
}

impl Policies for NativePolicies {
    fn loading(&self) -> Vec<String> {
        self.1.clone()
    }

    fn call(&self, context: &Context, hook: AnyHook) -> Result<Verdict<AnyAnswer>, Fault> {
        let answer = match &hook {
            AnyHook::Order(it) => {
                AnyAnswer::Order(Ranking { ids: self.order(context, &it.queue)? })
            }
            AnyHook::CheckMove(it) => AnyAnswer::CheckMove(self.check_move(context, it)?),
            AnyHook::Deliver(it) => AnyAnswer::Deliver(self.deliver(context, &it.cohort)?),
            AnyHook::OnCancel(_) => AnyAnswer::OnCancel(self.on_cancel(context)?),
            AnyHook::ApproveTool(_) => AnyAnswer::ApproveTool(self.approve(context)?),
            AnyHook::Approve(_) => AnyAnswer::Approve(self.approve(context)?),
            AnyHook::Schedule(it) => AnyAnswer::Schedule(self.schedule(context, it)?),
            AnyHook::Gate(_) => AnyAnswer::Gate(self.gate(context)?),
            AnyHook::Recover(it) => AnyAnswer::Recover(self.recover(context, &it.failure)?),
        };
        Ok(Verdict::new(answer, "because"))
    }
}
