//! The [`World`]'s supervisors, each with the daemon's end of its link.

use rouse_api::{Failure, FailureClass};

use super::world::{Agent, World};
use crate::effect::{Instruction, Reconnect, Turn};
use crate::input::{self, SupervisorEnd};
use crate::report::{Report, ReportBatch};
use crate::{Tables, ThreadNo, model};

#[derive(Default)]
pub struct Supervisor {
    pub id: String,
    pub is_cut: bool,
    /// What the daemon would send on a new stream.
    instructions: Vec<(u32, Instruction)>,
    last_taken: u32,
    /// The `Start` whose turn has neither begun nor ended.
    starting: Option<(u32, Turn)>,
    /// All that it has ever made, and how many of them this stream has carried.
    pub batches: Vec<ReportBatch>,
    sent: usize,
}

impl World {
    /// Hands the turn that an agent was told to start to a new supervisor.
    pub fn supervise(&mut self, no: ThreadNo) {
        self.commit();
        let agent = self.agent(no);
        let is_fresh = agent.next.is_some() && agent.turn.is_none() && agent.supervisor.is_none();
        let Some(start) = agent.started.clone().filter(|_| is_fresh) else { return };
        // As a driver does, it drops what the core has sent meanwhile.
        let before = std::mem::take(&mut agent.instructions);
        self.supervisors_made += 1;
        let id = self.supervisors_made.to_string();
        self.agent(no).supervisor = Some(Supervisor { id: id.clone(), ..Supervisor::default() });
        let supervisor = model::Supervisor::new(id, start.location.clone());
        self.history.repeats_instructions = true;
        let is_wanted = self.apply(input::SupervisorStarted { supervisor, start });
        self.commit();
        let agent = self.agent(no);
        match is_wanted {
            true => agent.next = None,
            false => (agent.supervisor, agent.instructions) = (None, before),
        }
    }

    pub fn is_cut(&self, no: ThreadNo) -> bool {
        self.agents.get(&no).and_then(|it| it.supervisor.as_ref()).is_some_and(|it| it.is_cut)
    }

    pub fn cut_link(&mut self, no: ThreadNo) {
        self.agent(no).supervisor.iter_mut().for_each(|it| it.is_cut = true);
    }

    /// Opens a new stream, on which both ends repeat what may have been lost.
    pub fn mend_link(&mut self, no: ThreadNo) {
        let committed = Tables::new(&self.disk).link(no).map_or(0, |link| link.last_batch);
        let Some(supervisor) = &mut self.agent(no).supervisor else { return };
        (supervisor.is_cut, supervisor.sent) = (false, committed as usize);
        self.agent(no).take_instructions();
        self.send_batches(no);
    }

    /// The supervisor dies with its agent, and what it had not sent is lost.
    pub fn lose_supervisor(&mut self, no: ThreadNo, is_host_lost: bool) {
        let failure = Failure::new(FailureClass::Crashed, "It died.");
        let cause = match is_host_lost {
            true => SupervisorEnd::Lost("The host was given up.".into()),
            false if self.supervisors_made.is_multiple_of(2) => SupervisorEnd::Died(failure),
            false => SupervisorEnd::Failed(failure),
        };
        self.commit();
        let Some(dead) = self.agent(no).supervisor.take() else { return };
        self.lose_agent(no);
        self.end_link(no, dead.id.clone(), cause);
        // A host that returns late can report nothing.
        let sequence = self.core.sequence();
        for batch in dead.batches.into_iter().skip(dead.sent) {
            self.apply(input::SupervisorReported { thread: no, id: dead.id.clone(), batch });
        }
        assert_eq!(self.core.sequence(), sequence, "a supervisor that was given up has reported");
    }

    /// A supervisor whose agent has no work exits. Instructions may be on their way to it.
    pub fn close_supervisor(&mut self, no: ThreadNo) {
        self.commit();
        let agent = self.agent(no);
        let is_idle = agent.turn.is_none() && agent.next.is_none() && agent.instructions.is_empty();
        let is_done = |it: &mut Supervisor| is_idle && it.sent == it.batches.len();
        if let Some(supervisor) = agent.supervisor.take_if(is_done) {
            self.end_link(no, supervisor.id, SupervisorEnd::Closed);
        }
    }

    pub(super) fn end_link(&mut self, thread: ThreadNo, id: String, cause: SupervisorEnd) {
        self.history.repeats_instructions = true;
        self.apply(input::SupervisorEnded { thread, id, cause });
        self.commit();
    }

    pub(super) fn reconnect(&mut self, Reconnect { link, instructions, .. }: Reconnect) {
        let no = link.supervisor.location.thread;
        match &mut self.agent(no).supervisor {
            Some(supervisor) => supervisor.instructions = instructions,
            None => self.gone.push((no, link.supervisor.id)),
        }
    }

    pub(super) fn send_batches(&mut self, thread: ThreadNo) {
        while let Some(it) = self.agent(thread).supervisor.as_mut().filter(|it| !it.is_cut)
            && let Some(batch) = it.batches.get(it.sent).cloned()
        {
            it.sent += 1;
            let id = it.id.clone();
            self.apply(input::SupervisorReported { thread, id, batch });
        }
    }
}

impl Agent {
    pub(super) fn instruct(&mut self, number: u32, instruction: Instruction) {
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.instructions.push((number, instruction));
        }
        self.take_instructions();
    }

    fn take_instructions(&mut self) {
        let Some(it) = self.supervisor.as_mut().filter(|it| !it.is_cut) else { return };
        for (number, instruction) in &it.instructions {
            if *number > it.last_taken {
                it.last_taken += 1;
                assert_eq!(*number, it.last_taken, "an instruction was lost");
                if let Instruction::Start(start) = instruction {
                    it.starting = Some((*number, start.turn));
                }
                self.instructions.push_back(instruction.clone());
            }
        }
    }
}

impl Supervisor {
    pub(super) fn queue(&mut self, report: Report) {
        if let Report::Began { turn, .. } | Report::Ended(turn, _) = report {
            self.starting.take_if(|(_, starting)| *starting == turn);
        }
        let acknowledged = self.starting.map_or(self.last_taken, |(number, _)| number - 1);
        let number = self.batches.len() as u64 + 1;
        self.batches.push(ReportBatch { number, acknowledged, reports: vec![report] });
    }

    pub(super) fn disconnect(&mut self, committed: u64) {
        (self.is_cut, self.sent) = (true, committed as usize);
    }
}
