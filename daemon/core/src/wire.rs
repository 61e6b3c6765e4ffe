//! Stored records as clients see them.

use rouse_api::{self as api, DeliveryState, Hold, Isolation, NodeKind, Status, Timestamp};

use crate::ThreadNo;
use crate::model::{Message, Node, Placement, ResultState, Run, RuntimeRequest, Task, Thread};

impl Thread {
    pub(crate) fn view(&self, parent_id: Option<String>, hold: Option<Hold>) -> api::Thread {
        api::Thread {
            id: self.id.clone(),
            name: self.name.clone(),
            title: self.title.clone(),
            cwd: self.cwd.clone(),
            project_id: self.project.clone(),
            model_selection: self.agent(),
            fallbacks: self.fallbacks.clone(),
            retries: Some(self.retries).filter(|&retries| retries > 0),
            priority: self.priority,
            decline_after_ms: self.decline_after_ms,
            runtime_mode: self.mode,
            instructions: self.instructions.clone(),
            policies: self.policies.clone(),
            isolation: self.worktree.as_ref().map_or(Isolation::Shared, |_| Isolation::Worktree),
            sandbox: self.sandbox.is_some(),
            branch: self.worktree.as_ref().and_then(|worktree| worktree.branch.clone()),
            host: match (&self.placement, &self.hosts[..]) {
                (Some(Placement { host, .. }), _) | (None, [host]) => Some(host.clone()),
                _ => None,
            },
            host_cwd: self.host_cwd.clone(),
            parent_thread_id: parent_id,
            settled_override: self.settled,
            hold,
            subagents_running: self.background,
            tokens: self.tokens,
            token_budget: self.budget.tokens,
            cost_usd: self.cost,
            unpriced_tokens: self.tokens.saturating_sub(self.priced_tokens),
            max_cost_usd: self.budget.cost,
            hard_budget: self.budget.is_hard,
            effort: self.effort.clone(),
            created_at: Timestamp(self.created_at),
            archived_at: self.archived_at.map(Timestamp),
        }
    }
}

impl Run {
    pub(crate) fn view(&self, thread: ThreadNo, held: bool) -> api::Run {
        api::Run {
            id: thread.run_id(self.no),
            ordinal: self.no,
            start_order: Some(self.turn).filter(|&turn| turn > 0),
            user_message_id: self
                .origin
                .id
                .clone()
                .unwrap_or_else(|| thread.message_id(self.no, 0)),
            status: self.status,
            queue_position: self.position,
            queue_held: held && self.status == Status::Queued,
            failure: self.failure.clone(),
            usage: self.usage,
            delegated_completion: self.cohort.as_ref().map(|cohort| api::Cohort {
                disposition: cohort.disposition,
                next_generation: cohort.next_generation,
                delivery: cohort.delivery.as_ref().map(|delivery| api::CohortDelivery {
                    generation: delivery.generation,
                    message_id: thread.message_id(delivery.run, delivery.item),
                    task_ids: task_ids(thread, &delivery.tasks),
                }),
            }),
            created_at: Timestamp(self.created_at),
            started_at: self.started_at.map(Timestamp),
            completed_at: self.completed_at.map(Timestamp),
        }
    }

    /// Attempts are numbered from 1.
    pub(crate) fn attempt_view(&self, thread: ThreadNo, number: usize) -> api::Attempt {
        let attempt = self.attempts[number - 1];
        api::Attempt {
            id: thread.attempt_id(self.no, number),
            run_id: thread.run_id(self.no),
            reason: attempt.reason,
            status: attempt.status,
            after_index: Some(attempt.after_item).filter(|_| number > 1),
            created_at: Timestamp(attempt.at),
        }
    }

    pub(crate) fn root_node(&self, thread: ThreadNo) -> api::Node {
        let status = if self.status.is_active() { Status::Running } else { self.status };
        Node::new(NodeKind::Turn, status, self.created_at).view(thread, self.no, 0, "")
    }

    /// Rebuilds the run's own message, given its whole text.
    pub(crate) fn message(&self, text: String) -> Message {
        Message {
            origin: self.origin.clone(),
            wake: self.wake.clone(),
            extras: self.extras.clone(),
            ..Message::new(api::Role::User, text, self.created_at)
        }
    }
}

impl Message {
    pub(crate) fn view(self, thread: ThreadNo, run: u32, index: u32) -> api::Message {
        let (by, source) = match self.role {
            api::Role::Assistant => ("agent", "provider"),
            _ => ("user", "api"),
        };
        api::Message {
            id: self.origin.id.unwrap_or_else(|| thread.message_id(run, index)),
            run_id: thread.run_id(run),
            index,
            role: self.role,
            text: self.text,
            omitted_bytes: None,
            created_by: self.origin.by.unwrap_or_else(|| by.into()),
            creation_source: self.origin.source.unwrap_or_else(|| source.into()),
            attachments: Vec::from_iter(self.extras.attachments.into_iter().map(|file| {
                api::Attachment { name: file.name, media_type: file.media_type, bytes: file.bytes }
            })),
            delegated_completion: self.wake.map(|wake| api::Wake {
                parent_run_id: thread.run_id(wake.cohort),
                generation: wake.generation,
                task_ids: task_ids(thread, &wake.tasks),
            }),
            created_at: Timestamp(self.at),
        }
    }
}

impl Node {
    pub(crate) fn view(self, thread: ThreadNo, run: u32, index: u32, streamed: &str) -> api::Node {
        let is_output = self.kind == NodeKind::ToolCall && !streamed.is_empty();
        api::Node {
            id: thread.node_id(run, index),
            run_id: thread.run_id(run),
            index,
            kind: self.kind,
            status: self.status,
            title: self.title,
            text: self.text.map(|text| text + streamed),
            input: self.input,
            output: is_output.then(|| streamed.into()),
            diff: self.diff,
            task_id: None,
            created_at: Timestamp(self.at),
        }
    }
}

impl RuntimeRequest {
    pub(crate) fn view(self, thread: &Thread, run: u32, index: u32) -> api::RuntimeRequest {
        api::RuntimeRequest {
            id: thread.no.request_id(run, index),
            thread_id: thread.id.clone(),
            run_id: thread.no.run_id(run),
            index,
            kind: self.kind,
            title: self.title,
            command: self.command,
            cwd: self.cwd,
            paths: self.paths,
            diff: self.diff,
            questions: self.questions,
            status: self.status,
            decision: self.decision,
            decided_by: self.decided_by,
            reason: self.reason,
            created_at: Timestamp(self.at),
        }
    }
}

impl Task {
    pub fn view(&self, thread: ThreadNo, result: Option<String>) -> api::Task {
        let delivery = self.delivery.map(|delivery| {
            let (state, reader) = match delivery {
                ResultState::Pending => (DeliveryState::Pending, None),
                ResultState::Claimed(_) => (DeliveryState::Claimed, None),
                ResultState::Delivered => (DeliveryState::Delivered, None),
                ResultState::Disposed => (DeliveryState::Disposed, None),
                ResultState::Read(run) | ResultState::Acknowledged(run) => {
                    (DeliveryState::Acknowledged, Some(thread.run_id(run)))
                }
            };
            api::CompletionDelivery { state, observed_by_run_id: reader }
        });
        api::Task {
            id: thread.task_id(self.no),
            run_id: thread.run_id(self.run),
            child_thread_id: self.child_id.clone(),
            title: self.title.clone(),
            status: self.status(),
            result,
            completion_delivery: delivery,
            created_at: Timestamp(self.created_at),
            completed_at: self.finish.as_ref().map(|finish| Timestamp(finish.at)),
        }
    }

    pub(crate) fn node(&self, thread: ThreadNo) -> api::Node {
        let node = Node::new(NodeKind::Task, self.status(), self.created_at);
        api::Node {
            title: self.title.clone(),
            task_id: Some(thread.task_id(self.no)),
            ..node.view(thread, self.run, self.item, "")
        }
    }
}

fn task_ids(thread: ThreadNo, tasks: &[u32]) -> Vec<String> {
    tasks.iter().map(|&task| thread.task_id(task)).collect()
}
