//! Joins the policy traits to their WIT interfaces. A plugin exports its own kind and no other.

use serde::de::DeserializeOwned;

pub use self::exports::rouse::plugin as wit;

wit_bindgen::generate!({
    path: "wit",
    inline: "package rouse:sdk; world policies {
        export rouse:plugin/policy@1.0.0;
        export rouse:plugin/ordering@1.0.0;
        export rouse:plugin/delivery@1.0.0;
        export rouse:plugin/approval@1.0.0;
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
    use super::decode_context;
    use super::wit::approval as wit;
    use crate::approval::{ApprovalPolicy, Kind, Request, Ruling};

    kind!("approval", ApprovalPolicy);

    impl<P: ApprovalPolicy> wit::Guest for Adapter<P> {
        fn approve(input: wit::Request, ctx: wit::Context) -> Result<wit::Verdict, String> {
            let (policy, ctx) = decode_context::<P>(ctx)?;
            let answer = policy.approve(&request(input), &ctx);
            let ruling = match answer.ruling {
                Ruling::Allow => wit::Ruling::Allow,
                Ruling::Deny => wit::Ruling::Deny,
                Ruling::Ask => wit::Ruling::Ask,
            };
            Ok(wit::Verdict { ruling, reason: answer.reason, labels: Vec::new() })
        }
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
