//! A new message: it queues, steers the live turn, or restarts it.

use rouse_api::{
    Accepted, Delivery, DispatchMessage, DispatchType, HoldReason, Refusal, RefusalCode, Role,
    Settled,
};

use super::turns::MAX_ATTEMPTS;
use crate::decide::command::NewAttachment;
use crate::decide::thread::settings::check_effort;
use crate::decide::{Result, check_id, check_label, check_text, invalid, nonempty};
use crate::effect::Instruction;
use crate::model::{Extras, Item, Message, Origin, Steer};
use crate::refusals::thread_archived;
use crate::rows::key::{self, Owned};
use crate::{Step, ThreadNo};

/// The most steers, or restarts, that can be pending for one turn. Further ones queue.
const MAX_PENDING_STEERS: usize = 16;

impl Step<'_> {
    pub(crate) fn dispatch(
        &mut self,
        no: ThreadNo,
        message: DispatchMessage,
        files: Vec<NewAttachment>,
        by_agent: bool,
    ) -> Result<Accepted> {
        self.check_message(no, &message, by_agent)?;
        let mode = message.dispatch_mode.unwrap_or_default().r#type;
        let (effort, is_command) = (nonempty(message.effort), message.command == Some(true));
        let joined = match mode {
            // A command needs a turn of its own, and a steer carries only text.
            _ if is_command => None,
            DispatchType::SteerActive if effort.is_some() || !files.is_empty() => None,
            DispatchType::SteerActive => self.steerable(no).map(|run| (run, Delivery::Steered)),
            DispatchType::RestartActive => {
                self.restartable(no).map(|run| (run, Delivery::Restarted))
            }
            DispatchType::QueueAfterActive | DispatchType::StartImmediately => None,
        };
        if joined.is_none() {
            self.check_room(no)?;
        }

        let origin = Origin {
            id: message.message_id,
            by: message.created_by,
            source: message.creation_source,
        };
        if let Some(id) = &origin.id {
            self.batch.mark(key::message_id(no, id), true);
        }
        if self.thread(no).settled == Some(Settled::Settled) {
            self.thread_mut(no).settled = None;
        }
        let extras = Extras { attachments: self.store_attachments(no, files), effort, is_command };
        let message =
            Message { origin, extras, ..Message::new(Role::User, message.text, self.env.now) };
        let (run, delivery) = match joined {
            Some((run, Delivery::Steered)) => {
                self.steer(no, run, message, self.core.sequence);
                (run, Delivery::Steered)
            }
            Some((run, restarted)) => {
                let item = self.add_item(no, run, Item::Message(message));
                self.restart(no, run, item);
                (run, restarted)
            }
            None => self.send(no, message),
        };
        Ok(delivered(no, run, delivery))
    }

    pub(super) fn send(&mut self, no: ThreadNo, message: Message) -> (u32, Delivery) {
        if self.thread(no).halted == Some(HoldReason::Stopped) {
            self.abandon_cancelled_task(no);
        }
        let run = self.enqueue(no, message, None);
        if self.thread(no).halted.is_some() {
            let thread = self.thread_mut(no);
            (thread.halted, thread.pinned) = (None, Some(run));
        }
        self.reconcile();
        let started = self.thread(no).active == Some(run);
        (run, if started { Delivery::Started } else { Delivery::Queued })
    }

    fn check_message(&mut self, no: ThreadNo, message: &DispatchMessage, by_agent: bool) -> Result {
        check_text("message", &message.text)?;
        check_id("message id", &message.message_id)?;
        check_label("createdBy", &message.created_by)?;
        check_label("creationSource", &message.creation_source)?;
        let unsupported = |text: &str| Refusal::new(RefusalCode::Unsupported, text);
        check_effort(&message.effort)?;
        let name = message.text.strip_prefix('/').unwrap_or_default();
        if message.command == Some(true) && !name.starts_with(|c: char| !c.is_whitespace()) {
            return Err(invalid("A command begins with / and its name.")
                .hint("write it as in the agent's own interface, such as /compact"));
        }
        self.check_not_archived(no)?;
        let thread = self.thread(no);
        let name = &thread.name;
        if let Some(selection) = &message.model_selection {
            if selection.instance_id != thread.provider {
                return Err(unsupported("A message can't have a provider of its own.")
                    .hint(format!("move the thread first: `rouse set {name} --agent AGENT`")));
            }
            if selection.model.is_some() && selection.model != thread.model {
                return Err(unsupported("A message can't have a model of its own.")
                    .hint(format!("change the thread's first: `rouse set {name} --model MODEL`")));
            }
        }
        if by_agent && thread.task.is_none() {
            let root = thread.root();
            self.check_task_room(root)?;
        }
        match &message.message_id {
            Some(id) if self.tables().has(&key::message_id(no, id)) => {
                Err(invalid(format!("This thread already has a message with the id {id}."))
                    .hint("choose another id, or leave it out"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_not_archived(&mut self, no: ThreadNo) -> Result {
        let thread = self.thread(no);
        if thread.archived_at.is_none() {
            return Ok(());
        }
        Err(thread_archived(thread))
    }

    pub(crate) fn check_room(&mut self, no: ThreadNo) -> Result {
        let limit = self.core.config.limits.max_queue;
        let loaded = self.loaded(no);
        if loaded.queue.len() < limit as usize {
            return Ok(());
        }
        let message = format!("The queue of {} is full, at {limit} runs.", loaded.thread.name);
        Err(Refusal::new(RefusalCode::LimitExceeded, message)
            .hint("wait for some to run, cancel some, or raise limits.max_queue"))
    }

    pub(crate) fn promote(
        &mut self,
        no: ThreadNo,
        queued: &str,
        target: Option<&str>,
    ) -> Result<Accepted> {
        let queued = self.queued_message(no, queued)?;
        if let Some(id) = target
            && Some(self.run_no(no, id)?) != self.thread(no).active
        {
            return Err(super::turns::not_active(id));
        }
        let is_only_text = self.run(no, queued).extras == Extras::default();
        let Some(run) = self.steerable(no).filter(|_| is_only_text) else {
            return Ok(delivered(no, queued, Delivery::Queued));
        };
        let source = self.run(no, queued).clone();
        let mut message = source.message(self.tables().message_text(no, &source, 0));
        message.origin.id = None;
        self.cancel_run(no, queued);
        self.steer(no, run, message, source.arrived);
        Ok(delivered(no, run, Delivery::Steered))
    }

    /// The active run, if its turn can take a steer now.
    pub(crate) fn steerable(&mut self, no: ThreadNo) -> Option<u32> {
        let loaded = self.loaded(no);
        let run = loaded.active().filter(|_| loaded.live.is_some_and(|live| live.can_steer))?;
        (run.is_under_way() && run.restart.is_empty() && run.steers.len() < MAX_PENDING_STEERS)
            .then_some(run.no)
    }

    fn restartable(&mut self, no: ThreadNo) -> Option<u32> {
        let run = self.loaded(no).active().filter(|run| run.is_under_way())?;
        let has_room = run.restart.len() + run.prompt.len() < MAX_PENDING_STEERS;
        (has_room && run.attempts.len() < MAX_ATTEMPTS).then_some(run.no)
    }

    /// Sends `message` into the live turn, and returns its item.
    pub(crate) fn steer(&mut self, no: ThreadNo, run: u32, message: Message, arrived: u64) -> u32 {
        let turn = self.loaded(no).live.expect("the run is steerable").turn;
        let text = message.text.clone();
        let item = self.add_item(no, run, Item::Message(message));
        self.run_mut(no, run).steers.push(Steer { item, arrived });
        self.instruct(no, Instruction::Steer { turn, id: item, text });
        item
    }

    pub(crate) fn steer_ended(&mut self, no: ThreadNo, run: u32, item: u32, taken: bool) {
        let steers = &mut self.run_mut(no, run).steers;
        let Some(steer) = steers.extract_if(.., |steer| steer.item == item).next() else { return };
        let Some(Item::Message(mut message)) = self.tables().item(no, run, item) else {
            unreachable!("a steer has its message");
        };
        if !taken {
            self.batch.remove(key::owned(no, Owned::Item, &[run, item, 0]));
        }
        if let Some(wake) = message.wake {
            self.steered_wake_ended(no, run, &wake, taken);
        } else if !taken {
            // The message moves to a run of its own, and keeps its id.
            message.origin.id.get_or_insert_with(|| no.message_id(run, item));
            self.enqueue(no, message, Some(steer.arrived));
        }
    }
}

pub(super) fn delivered(no: ThreadNo, run: u32, delivery: Delivery) -> Accepted {
    Accepted { run_id: Some(no.run_id(run)), delivery: Some(delivery), ..Accepted::default() }
}
