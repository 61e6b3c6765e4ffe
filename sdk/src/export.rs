//! Joins the policy traits to their WIT interfaces. A plugin exports its own kind and no other.

use serde::de::DeserializeOwned;

/// The interfaces of every version. No two have the same name.
pub mod wit {
    pub use super::exports::rouse::plugin1_0_0::*;
    pub use super::exports::rouse::plugin1_1_0::*;
}

wit_bindgen::generate!({
    path: ["wit", "wit/1.1.0"],
    inline: "package rouse:sdk; world policies {
        export rouse:plugin/policy@1.0.0;
        export rouse:plugin/ordering@1.0.0;
        export rouse:plugin/delivery@1.0.0;
        export rouse:plugin/approval@1.0.0;
        export rouse:plugin/scheduling@1.1.0;
        export rouse:plugin/gate@1.1.0;
        export rouse:plugin/recovery@1.1.0;
        export rouse:plugin/tool-approval@1.1.0;
        export rouse:plugin/lint@1.1.0;
    }",
    world: "rouse:sdk/policies",
    generate_all,
    pub_export_macro: true,
});

/// Defines a kind's encoded world, and `Adapter<P>`, which implements that world's interfaces.
macro_rules! kind {
    ($kind:literal, $policy:ident) => {
        pub const WORLD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $kind));

        pub struct Adapter<P>(std::marker::PhantomData<P>);

        impl<P: $policy> super::wit::policy::Guest for Adapter<P> {
            fn check(settings: String) -> Result<(), String> {
                super::load::<P>(&settings)?.check()
            }
        }
    };
}

// The WIT gives every error as a string.
fn load<P: DeserializeOwned>(settings: &str) -> Result<P, String> {
    crate::host::install_panic_hook();
    crate::settings::parse_settings(settings).map_err(|error| error.to_string())
}

fn decode_context<P: DeserializeOwned>(
    ctx: wit::policy::Context,
) -> Result<(P, crate::Context), String> {
    let context = crate::Context {
        now: ctx.now,
        utc_offset: ctx.utc_offset,
        thread: ctx.thread,
        cwd: ctx.cwd,
        mode: ctx.mode,
        busy: ctx.busy,
        messages_since_wake: ctx.messages_since_wake,
        labels: ctx.labels,
    };
    Ok((load(&ctx.settings)?, context))
}

pub mod ordering {
    use super::decode_context;
    use super::wit::ordering as wit;
    use crate::ordering::{Entry, OrderingPolicy};

    kind!("ordering", OrderingPolicy);

    impl<P: OrderingPolicy> wit::Guest for Adapter<P> {
        fn order(queue: Vec<wit::Entry>, ctx: wit::Context) -> Result<wit::Ordered, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let order = policy.order(entries(queue), &ctx);
            Ok(wit::Ordered { ids: order.ids, reason: order.reason, labels: Vec::new() })
        }

        fn check_move(
            proposed: Vec<wit::Entry>,
            moved: String,
            ctx: wit::Context,
        ) -> Result<wit::MoveVerdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let answer = policy.check_move(entries(proposed), &moved, &ctx);
            Ok(wit::MoveVerdict {
                allowed: answer.allowed,
                reason: answer.reason,
                labels: Vec::new(),
            })
        }
    }

    fn entries(queue: Vec<wit::Entry>) -> Vec<Entry> {
        let entry = |wit::Entry { id, position, is_wake, text, queued_at, labels }| Entry {
            id,
            position,
            is_wake,
            text,
            queued_at,
            labels,
        };
        queue.into_iter().map(entry).collect()
    }
}

pub mod delivery {
    use super::decode_context;
    use super::wit::delivery as wit;
    use crate::delivery::{Cohort, DeliveryPolicy, OnCancel, Status, Task, Timing};

    kind!("delivery", DeliveryPolicy);

    impl<P: DeliveryPolicy> wit::Guest for Adapter<P> {
        fn deliver(input: wit::Cohort, ctx: wit::Context) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let answer = policy.deliver(&cohort(input), &ctx);
            let timing = match answer.timing {
                Timing::Wake => wit::Timing::Wake,
                Timing::Steer => wit::Timing::Steer,
                Timing::Wait(ms) => wit::Timing::Wait(ms),
            };
            Ok(wit::Verdict { timing, reason: answer.reason, labels: Vec::new() })
        }

        fn on_cancel(
            siblings: wit::Cohort,
            ctx: wit::Context,
        ) -> Result<wit::CancelVerdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let answer = policy.on_cancel(&cohort(siblings), &ctx);
            let close_cohort = answer.choice == OnCancel::CloseCohort;
            Ok(wit::CancelVerdict { close_cohort, reason: answer.reason, labels: Vec::new() })
        }
    }

    fn cohort(wit::Cohort { finished, unfinished, labels }: wit::Cohort) -> Cohort {
        Cohort { finished: finished.into_iter().map(task).collect(), unfinished, labels }
    }

    fn task(wit::Task { id, title, status, finished_at, labels }: wit::Task) -> Task {
        let status = match status.as_str() {
            "completed" => Status::Completed,
            "failed" => Status::Failed,
            "interrupted" => Status::Interrupted,
            "cancelled" => Status::Cancelled,
            _ => Status::Other(status),
        };
        Task { id, title, status, finished_at, labels }
    }
}

pub mod approval {
    use super::wit::{approval as wit, lint, tool_approval};
    use super::{decode_context, load};
    use crate::approval::{Approval, ApprovalPolicy, Kind, Request, Ruling, ToolCall, ToolPolicy};

    kind!("approval", ApprovalPolicy);

    pub const WORLD_WITH_TOOLS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tool-approval"));

    impl<P: ApprovalPolicy> wit::Guest for Adapter<P> {
        fn approve(input: wit::Request, ctx: wit::Context) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            Ok(verdict(policy.approve(&request(input), &ctx)))
        }
    }

    impl<P: ApprovalPolicy> lint::Guest for Adapter<P> {
        fn warnings(settings: String) -> Vec<String> {
            load::<P>(&settings).map(|policy| policy.warnings()).unwrap_or_default()
        }
    }

    impl<P: ToolPolicy> tool_approval::Guest for Adapter<P> {
        fn approve_tool(
            tool_approval::ToolCall { name, arguments, labels }: tool_approval::ToolCall,
            ctx: wit::Context,
        ) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let arguments = serde_json::from_str(&arguments).map_err(|error| error.to_string())?;
            Ok(verdict(policy.approve_tool(&ToolCall { name, arguments, labels }, &ctx)))
        }
    }

    fn verdict(answer: Approval) -> wit::Verdict {
        let ruling = match answer.ruling {
            Ruling::Allow => wit::Ruling::Allow,
            Ruling::Deny => wit::Ruling::Deny,
            Ruling::Ask => wit::Ruling::Ask,
            Ruling::RequirePerson => wit::Ruling::Other(("require-person".into(), "{}".into())),
            Ruling::Interrupt => wit::Ruling::Other(("interrupt".into(), "{}".into())),
        };
        wit::Verdict { ruling, reason: answer.reason, labels: Vec::new() }
    }

    fn request(wit::Request { kind, title, command, paths, labels }: wit::Request) -> Request {
        let kind = match kind.as_str() {
            "command" => Kind::Command,
            "edit" => Kind::Edit,
            "read" => Kind::Read,
            "fetch" => Kind::Fetch,
            "tool" => Kind::Tool,
            "question" => Kind::Question,
            _ => Kind::Other(kind),
        };
        Request { kind, title, command, paths, labels }
    }
}

pub mod scheduling {
    use super::decode_context;
    use super::wit::scheduling as wit;
    use crate::scheduling::{Admission, Kind, SchedulingPolicy, Work};

    kind!("scheduling", SchedulingPolicy);

    impl<P: SchedulingPolicy> wit::Guest for Adapter<P> {
        fn schedule(
            waiting: Vec<wit::Work>,
            running: Vec<wit::Work>,
            ctx: wit::Context,
        ) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let [waiting, running] =
                [waiting, running].map(|list| Vec::from_iter(list.into_iter().map(work)));
            let answer = policy.schedule(&waiting, &running, &ctx);
            let admission = match answer.admission {
                Admission::Start(id) => wit::Admission::Start(id),
                Admission::Wait(ms) => wit::Admission::Wait(ms),
            };
            Ok(wit::Verdict { admission, reason: answer.reason, labels: Vec::new() })
        }
    }

    fn work(work: wit::Work) -> Work {
        let wit::Work { id, name, kind, priority, provider, project, waiting_since, labels } = work;
        let kind = match kind.as_str() {
            "job" => Kind::Job,
            "message" => Kind::Message,
            "wake" => Kind::Wake,
            _ => Kind::Other(kind),
        };
        Work { id, name, kind, priority, provider, project, waiting_since, labels }
    }
}

pub mod gate {
    use super::decode_context;
    use super::wit::gate as wit;
    use crate::gate::{Change, GatePolicy, Ruling};

    kind!("gate", GatePolicy);

    impl<P: GatePolicy> wit::Guest for Adapter<P> {
        fn gate(input: wit::Change, ctx: wit::Context) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let change = Change {
                name: input.name,
                title: input.title,
                project: input.project,
                target: input.target,
                files: input.files,
                deleted: input.deleted,
                shortened: input.shortened,
                insertions: input.insertions,
                deletions: input.deletions,
                fixes: input.fixes,
                check: input.check,
                publish: input.publish,
                labels: input.labels,
            };
            let answer = policy.gate(&change, &ctx);
            let ruling = match answer.ruling {
                Ruling::Land => wit::Ruling::Land,
                Ruling::Ask => wit::Ruling::Ask,
                Ruling::SendBack => wit::Ruling::SendBack,
            };
            Ok(wit::Verdict { ruling, reason: answer.reason, labels: Vec::new() })
        }
    }
}

pub mod recovery {
    use super::decode_context;
    use super::wit::recovery as wit;
    use crate::recovery::{Failure, RecoveryPolicy, Remedy};

    kind!("recovery", RecoveryPolicy);

    impl<P: RecoveryPolicy> wit::Guest for Adapter<P> {
        fn recover(input: wit::Failure, ctx: wit::Context) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let failure = Failure {
                class: input.class,
                message: input.message,
                attempt: input.attempt,
                provider: input.provider,
                model: input.model,
                resets_at: input.resets_at,
                fallbacks: input.fallbacks,
                retries: input.retries,
                retried: input.retried,
                labels: input.labels,
            };
            let answer = policy.recover(&failure, &ctx);
            let remedy = match answer.remedy {
                Remedy::Retry(ms) => wit::Remedy::Retry(ms),
                Remedy::SwitchTo(agent) => wit::Remedy::SwitchTo(agent),
                Remedy::GiveUp => wit::Remedy::GiveUp,
            };
            Ok(wit::Verdict { remedy, reason: answer.reason, labels: Vec::new() })
        }
    }
}
