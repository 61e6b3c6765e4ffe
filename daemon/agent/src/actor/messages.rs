//! What an actor does about each message in its mailbox.

use rouse_core::effect::{Instruction, Turn};
use rouse_core::report::Outcome;
use rouse_wasm::wit;
use tokio::time::Instant;
use tracing::debug;

use super::turn::LiveTurn;
use super::{Actor, Message};
use crate::session::Shutdown;
use crate::translate;

impl Actor {
    pub(super) async fn on_message(&mut self, message: Message) {
        match message {
            Message::Instruction(instruction) => self.on_instruction(instruction).await,
            Message::ToolCalled => self.turn.iter_mut().for_each(|turn| turn.prompt_taken = true),
            Message::Evict if self.is_evictable() => {
                debug!("evicting the idle agent");
                self.end_agent(Shutdown::Graceful).await;
            }
            Message::Flush if self.outbox.due().is_some() => self.outbox.make_due(),
            Message::Evict | Message::Flush => {}
            Message::Leave => {
                self.pending = None;
                self.kill_agent(Outcome::Interrupted).await;
            }
        }
    }

    async fn on_instruction(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Start(start) => self.prepare(start.into()),
            Instruction::Steer { turn, id, text } => {
                debug!(?turn, id, "steering");
                // If the turn has ended, the core counts the steer as missed.
                if self.live_turn(turn).is_some() {
                    self.inputs.push_back(wit::Input::Steer(wit::Steer { id: id.into(), text }));
                }
            }
            Instruction::Respond(answer) => {
                debug!(turn = ?answer.turn, decision = ?answer.decision, "answering a request");
                if self.live_turn(answer.turn).is_some_and(|it| it.close_request(&answer.request)) {
                    self.inputs.push_back(translate::answer(answer));
                }
            }
            Instruction::Interrupt(turn) => self.interrupt(turn).await,
            Instruction::End => {
                self.kill_agent(Outcome::Interrupted).await;
                self.end_pending(Outcome::Interrupted);
            }
        }
    }

    async fn interrupt(&mut self, turn: Turn) {
        debug!(?turn, "interrupting");
        if let Some(live) = &mut self.turn
            && live.id == turn
            && live.interrupted_at.is_none()
        {
            live.interrupted_at = Some(Instant::now());
            self.inputs.push_back(wit::Input::Interrupt);
            self.inputs.extend(live.requests.drain().map(translate::cancellation));
        } else if self.pending.as_ref().is_some_and(|pending| pending.start.turn == turn) {
            if self.is_in_handshake() {
                self.end_agent(Shutdown::Kill).await;
            }
            self.end_pending(Outcome::Interrupted);
        }
    }

    fn live_turn(&mut self, id: Turn) -> Option<&mut LiveTurn> {
        self.turn.as_mut().filter(|turn| turn.id == id)
    }
}
