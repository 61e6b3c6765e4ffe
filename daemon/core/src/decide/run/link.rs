//! A thread's link to its supervisor. An instruction is stored until it is acknowledged, and a
//! batch's number is committed with its consequences, so each takes effect once, whatever is cut.

use rouse_api::{Failure, Status};

use super::approval::summarize;
use crate::effect::{Effect, Instruction, Reconnect, Start, Turn};
use crate::loaded::{LiveTurn, LoadedThread, Streaming, Transcript};
use crate::model::{Item, Link, Phase, StreamName, Supervisor, TurnState};
use crate::report::{Outcome, Report, ReportBatch};
use crate::rows::key::{self, Owned};
use crate::{Batch, Step, Tables, ThreadNo};

/// Why a link is over.
#[derive(Debug, Clone, PartialEq)]
pub enum SupervisorEnd {
    /// Its agent had ended, and all its reports were applied.
    Closed,
    /// This daemon never reached it: it is gone, or speaks another protocol.
    Restarted,
    /// Its process has ended, as at a logout. The failure is for a turn that had not begun.
    Died(Failure),
    /// It broke the protocol, or hangs.
    Failed(Failure),
    /// Its host was given up, as this sentence says.
    Lost(String),
}

impl Step<'_> {
    pub(crate) fn instruct(&mut self, no: ThreadNo, instruction: Instruction) {
        let loaded = self.loaded(no);
        let Some(link) = &mut loaded.link else {
            return self.batch.push_effect(Effect::Agent(no, instruction));
        };
        link.last_instruction += 1;
        let number = link.last_instruction;
        loaded.dirty.link = true;
        self.batch.put(key::owned(no, Owned::Instruction, &[number]), &instruction);
        self.batch.push_effect(Effect::Supervisor(no, number, instruction));
    }

    pub(crate) fn supervisor_started(&mut self, supervisor: Supervisor, start: Box<Start>) -> bool {
        let no = start.location.thread;
        let awaits = |it: &LoadedThread| it.live.is_some_and(|live| live.turn == start.turn);
        if !self.core.threads.get(&no).is_some_and(|it| awaits(it) && it.link.is_none()) {
            return false;
        }
        let loaded = self.loaded(no);
        loaded.link = Some(Link::new(supervisor));
        // Any open streams are an earlier agent's, and have no rows that a restart would find.
        loaded.transcript.streams.clear();
        self.start_again(no, start);
        true
    }

    /// Repeats the instructions for a turn whose prompt no agent has had.
    fn start_again(&mut self, no: ThreadNo, start: Box<Start>) {
        let run = self.run(no, start.run);
        let is_interrupted = run.phase == Phase::Stopping || !run.restart.is_empty();
        self.instruct(no, Instruction::Start(start));
        if is_interrupted {
            self.interrupt_agent(no);
        }
    }

    pub(crate) fn supervisor_reported(&mut self, no: ThreadNo, id: String, batch: ReportBatch) {
        if !self.exists(no) {
            return;
        }
        let loaded = self.loaded(no);
        let is_next = |it: &&mut Link| it.supervisor.id == id && it.last_batch + 1 == batch.number;
        let Some(link) = loaded.link.as_mut().filter(is_next) else { return };
        let (before, now) = (link.acknowledged, batch.acknowledged.min(link.last_instruction));
        (link.last_batch, link.acknowledged) = (batch.number, now.max(before));
        loaded.dirty.link = true;
        for number in before + 1..=now {
            self.batch.remove(key::owned(no, Owned::Instruction, &[number]));
        }
        self.reports(no, batch.reports);
    }

    pub(crate) fn supervisor_ended(&mut self, no: ThreadNo, id: String, cause: SupervisorEnd) {
        // The table is current: each step writes its links back.
        if self.tables().link(no).is_none_or(|link| link.supervisor.id != id) {
            return;
        }
        let unacknowledged = self.tables().instructions(no);
        self.drop_link(no);
        if !self.exists(no) {
            return;
        }
        match cause {
            SupervisorEnd::Restarted => self.lose_background(no),
            _ => self.report(no, Report::Background(false)),
        }
        if let Some(turn) = self.loaded(no).unprompted_turn {
            self.report(no, Report::Ended(turn, Outcome::Interrupted));
        }
        let Some(live) = self.loaded(no).live else { return };
        let start = unacknowledged.into_iter().find_map(|(_, instruction)| match instruction {
            Instruction::Start(start) if start.turn == live.turn => Some(start),
            _ => None,
        });
        let run = self.active(no);
        let outcome = match (cause, start) {
            (SupervisorEnd::Closed, Some(start)) => return self.start_again(no, start),
            (SupervisorEnd::Restarted, Some(start)) if !live.is_inherited => {
                return self.start_again(no, start);
            }
            (SupervisorEnd::Restarted, _) => return self.recover_run(no, run),
            (SupervisorEnd::Lost(why), _) => {
                self.add_notice(no, run, why);
                return self.recover_run(no, run);
            }
            (SupervisorEnd::Died(why), Some(_)) => Outcome::ExitedEarly(why),
            (SupervisorEnd::Died(_), None) => {
                self.add_notice(no, run, "The agent ended with its supervisor.".into());
                return self.recover_run(no, run);
            }
            (SupervisorEnd::Closed, None) => Outcome::Interrupted,
            (SupervisorEnd::Failed(why), _) => match self.run(no, run).attempt().status {
                Status::Starting => Outcome::ExitedEarly(why),
                _ => Outcome::Failed(why),
            },
        };
        self.report(no, Report::Ended(live.turn, outcome));
    }

    /// Forgets the thread's supervisor, and ignores whatever it still sends. The run is not changed.
    pub(crate) fn drop_link(&mut self, no: ThreadNo) {
        self.batch.remove(key::link(no));
        self.remove_rows(no, Owned::Instruction);
        self.remove_rows(no, Owned::Stream);
        self.batch.push_effect(Effect::Unlink(no));
        if self.exists(no) {
            self.loaded(no).link = None;
        }
    }

    /// Asks for each supervisor that the last daemon had, also those of idle threads.
    pub(crate) fn reconnect_links(&mut self) {
        for no in Vec::from_iter(self.tables().listed(vec![key::LINKS])) {
            let Some(link) = self.tables().link(no) else { continue };
            let (instructions, is_unwanted) = (self.tables().instructions(no), !self.exists(no));
            let reconnect = Reconnect { link, instructions, is_unwanted };
            self.batch.push_effect(Effect::Reconnect(reconnect.into()));
        }
    }

    pub(super) fn remove_rows(&mut self, no: ThreadNo, kind: Owned) {
        self.batch.remove_all(self.env.rows, key::under(key::owned(no, kind, &[])));
    }
}

impl LoadedThread {
    /// Stores the link with a copy of the turn's state, if either has changed.
    pub(crate) fn save_link(&mut self, is_dirty: bool, batch: &mut Batch) {
        let Some(link) = &mut self.link else { return };
        let turn = TurnState {
            live: self.live.map(|live| live.turn),
            can_steer: self.live.is_some_and(|live| live.can_steer),
            unprompted: self.unprompted_turn,
            plan: self.transcript.plan,
            meter: self.transcript.meter,
            requests: self.transcript.requests.clone(),
            clock_set_back: self.transcript.clock_set_back.clone(),
            recent: self.transcript.recent.iter().map(|&(item, _)| item).collect(),
            awaited: self.awaited.clone(),
            tool_calls: self.transcript.tool_calls.clone(),
        };
        if is_dirty || turn != link.turn {
            link.turn = turn;
            batch.put(key::link(self.thread.no), link);
        }
    }

    /// The reverse of [`LoadedThread::save_link`].
    pub(crate) fn restore_turn(&mut self, tables: Tables) {
        let (Some(link), Some(run)) = (&self.link, self.active()) else { return };
        let (no, number, state) = (self.thread.no, run.no, link.turn.clone());
        // A daemon that knows no supervisors may have had the store since.
        let is_current = match (state.live, &run.phase) {
            (Some(Turn::Unprompted(_)), Phase::InTurn | Phase::Stopping) => run.is_unprompted(),
            (Some(turn), Phase::InTurn | Phase::Stopping) => {
                turn == Turn::Prompted { run: number, attempt: run.attempts.len() as u32 }
            }
            (live, phase) => live.is_none() && *phase == Phase::Parked,
        };
        if !is_current {
            return;
        }
        let rows = tables.scan(key::under(key::owned(no, Owned::Stream, &[number])));
        let streams = rows.filter_map(|(key, row)| {
            let (StreamName(stream, id), item) = (tables.parse(&key, &row)?, key::number(&key, 0));
            let parts = key::under(key::owned(no, Owned::Item, &[number, item]));
            let parts = key::number(&tables.scan_back(parts).next()?.0, 0);
            Some(((stream, id), Streaming { item, parts }))
        });
        let recent =
            state.recent.iter().filter_map(|&item| match tables.item(no, number, item)? {
                Item::Request(request) => Some((item, summarize(&request))),
                _ => None,
            });
        self.transcript = Transcript {
            streams: streams.collect(),
            plan: state.plan,
            meter: state.meter,
            recent: recent.collect(),
            tool_calls: state.tool_calls,
            requests: state.requests,
            clock_set_back: state.clock_set_back,
        };
        let can_steer = state.can_steer;
        self.live = state.live.map(|turn| LiveTurn { turn, can_steer, is_inherited: true });
        (self.unprompted_turn, self.awaited) = (state.unprompted, state.awaited);
    }
}
