//! The core with a fake disk, clock, policies and agents. It checks the invariants at every commit.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use rouse_api::{Accepted, Command, Refusal};
use serde_json::Value;

use super::history::HistoryChecker;
use super::policies::NativePolicies;
use super::supervisors::Supervisor;
use super::{invariants, job_invariants};
use crate::effect::{Effect, Instruction, Notification, Start, Turn};
use crate::model::Location;
use crate::read::Reader;
use crate::report::{Activity, Outcome, Report};
use crate::rows::Key;
use crate::{
    Batch, Core, CoreConfig, IdempotencyKey, Repository, Resolved, ResolvedCommand, Tables,
    ThreadNo, TypedInput, input,
};

pub struct World {
    pub disk: BTreeMap<Key, Vec<u8>>,
    pub core: Core,
    pub now: u64,
    /// The hosts of the one project.
    pub hosts: Vec<String>,
    pub policies: NativePolicies,
    pub agents: BTreeMap<ThreadNo, Agent>,
    /// Checkpoints and cleanups that have been requested and not yet done.
    pub pending_effects: VecDeque<Effect>,
    /// The turns of agents whose hosts were given up.
    pub abandoned: Vec<(ThreadNo, Turn)>,
    pub notifications: Vec<Notification>,
    pub repository: super::repository::Repository,
    pub history: HistoryChecker,
    /// Steps collect in the batch until [`World::commit`], instead of being committed one by one.
    pub is_batching: bool,
    /// How many commits pass between checks that all is stored, which are slow.
    pub reload_every: u32,
    pub(super) supervisors_made: u32,
    /// The supervisors that a recovery has asked for, and that are gone.
    pub(super) gone: Vec<(ThreadNo, String)>,
    commits: u32,
    batch: Batch,
    commands: u32,
}

/// An agent, and its host.
#[derive(Default)]
pub struct Agent {
    pub instructions: VecDeque<Instruction>,
    /// It has been told to start this turn, and has not yet been given the prompt.
    pub next: Option<(Turn, String)>,
    /// The last turn that it was told to start.
    pub started: Option<Box<Start>>,
    pub turn: Option<Turn>,
    pub is_interrupted: bool,
    pub has_output: bool,
    pub steers: VecDeque<(u32, String)>,
    /// Every prompt and steer that it took.
    pub received: Vec<String>,
    pub supervisor: Option<Supervisor>,
}

impl World {
    pub fn new(config: CoreConfig, seed: u64) -> Self {
        let disk = BTreeMap::new();
        Self {
            core: Core::load(&disk, config),
            disk,
            hosts: Vec::new(),
            now: 1_800_000_000_000,
            policies: NativePolicies(RefCell::new(fastrand::Rng::with_seed(seed)), Vec::new()),
            agents: BTreeMap::new(),
            pending_effects: VecDeque::new(),
            abandoned: Vec::new(),
            notifications: Vec::new(),
            repository: super::repository::Repository::new(),
            history: HistoryChecker::default(),
            is_batching: false,
            reload_every: 1,
            supervisors_made: 0,
            gone: Vec::new(),
            commits: 0,
            batch: Batch::default(),
            commands: 0,
        }
    }

    pub fn apply<I: TypedInput>(&mut self, input: I) -> I::Output {
        let env = crate::Env { rows: &self.disk, policies: &self.policies, now: self.now };
        let before = invariants::Before::step_of(&self.core);
        let result = self.core.apply(env, &mut self.batch, input);
        assert_ok(before.leads_to(&self.core));
        if !self.is_batching {
            self.commit();
        }
        result
    }

    pub fn commit(&mut self) {
        let (changes, effects) = std::mem::take(&mut self.batch).finish();
        self.history.committed(&changes, &effects);
        for (key, value) in changes {
            match value {
                Some(value) => self.disk.insert(key, value),
                None => self.disk.remove(&key),
            };
        }
        self.commits += 1;
        if self.commits.is_multiple_of(self.reload_every) {
            assert_ok(invariants::all_is_stored(&self.core, &self.disk));
        }
        assert_ok(invariants::check_all(&self.core, &self.disk, self.now));
        if self.core.globals.jobs_made > 0 {
            assert_ok(job_invariants::check_all(&self.core, &self.disk));
            self.repository.follow(&self.core, Tables::new(&self.disk));
        }
        for effect in effects {
            match effect {
                Effect::Agent(no, instruction) => {
                    self.agent(no).instructions.push_back(instruction)
                }
                Effect::Supervisor(no, number, instruction) => {
                    self.agent(no).instruct(number, instruction)
                }
                Effect::Reconnect(reconnect) => self.reconnect(*reconnect),
                Effect::Unlink(no) => self.agent(no).supervisor = None,
                Effect::LeaveHost { threads, .. } => {
                    threads.into_iter().for_each(|no| self.abandon(no))
                }
                Effect::DropEnv(_) => {}
                Effect::Purge => self.pending_effects.push_back(Effect::Purge),
                Effect::Job(effect) => self.repository.ask(*effect, &self.core),
                Effect::Notify(notification) => self.notifications.push(notification),
                Effect::CleanUp(job) => {
                    job.locations.iter().for_each(|it| {
                        self.agent(it.thread).instructions.push_back(Instruction::End)
                    });
                    self.pending_effects.push_back(Effect::CleanUp(job));
                }
                checkpoint @ Effect::Checkpoint { after: true, .. } => {
                    self.pending_effects.push_back(checkpoint)
                }
                Effect::AwaitDetach { .. }
                | Effect::Checkpoint { .. }
                | Effect::DropCheckpoints { .. } => {}
            }
        }
    }

    /// The agent is on a host that was given up. Its turn goes on there, unheard.
    fn abandon(&mut self, no: ThreadNo) {
        let agent = self.agent(no);
        let turn = agent.turn.or(agent.next.as_ref().map(|&(turn, _)| turn));
        self.abandoned.extend(turn.map(|turn| (no, turn)));
        self.lose_agent(no);
    }

    /// Drops everything but the disk, and recovers.
    pub fn crash(&mut self) {
        self.crash_keeping(|_| false);
    }

    /// Like [`World::crash`], but the chosen supervisors live on. Their links are left cut.
    pub fn crash_keeping(&mut self, mut keeps: impl FnMut(ThreadNo) -> bool) {
        self.batch = Batch::default();
        self.pending_effects.clear();
        self.repository.pending.clear();
        for no in Vec::from_iter(self.agents.keys().copied()) {
            let committed = Tables::new(&self.disk).link(no).map_or(0, |link| link.last_batch);
            match self.agent(no).supervisor.as_mut().filter(|_| keeps(no)) {
                Some(supervisor) => supervisor.disconnect(committed),
                None => self.lose_agent(no),
            }
        }
        self.history.crashed();
        self.core = Core::load(&self.disk, self.core.config.clone());
        self.apply(input::Recover);
        if Tables::new(&self.disk).listed(vec![crate::rows::key::LINKS]).next().is_some() {
            self.commit();
        }
        for (no, id) in std::mem::take(&mut self.gone) {
            self.end_link(no, id, input::SupervisorEnd::Restarted);
        }
    }

    /// The agent ends with no report.
    pub(super) fn lose_agent(&mut self, no: ThreadNo) {
        let Agent { turn, received, .. } = std::mem::take(self.agent(no));
        self.agent(no).received = received;
        if let Some(turn) = turn {
            self.history.turn_ended(no, turn, false);
        }
        self.history.turn_failed(no);
    }

    pub fn advance(&mut self, ms: u64) {
        self.now += ms;
        self.apply(input::Tick);
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.disk, self.now)
    }

    /// Builds a person's command, with a new idempotency key.
    pub fn resolve(&mut self, command: Value) -> ResolvedCommand {
        self.commands += 1;
        let key = IdempotencyKey { id: self.commands.to_string(), digest: command.to_string() };
        let command: Command = serde_json::from_value(command).unwrap();
        let repository = Some(Repository { top: "/work".into(), project: "/work".into() });
        let resolved = Resolved {
            cwd: "/work".into(),
            repository,
            target: Some("main".into()),
            hosts: self.hosts.clone(),
            ..Resolved::default()
        };
        ResolvedCommand { command, key: Some(key), agent: None, resolved: Ok(resolved) }
    }

    pub fn submit(&mut self, request: ResolvedCommand) -> Result<Accepted, Refusal> {
        self.history.submitted(&request.command);
        let before = (self.core.sequence(), self.batch.bytes());
        let is_batching = std::mem::replace(&mut self.is_batching, true);
        let answer = self.apply(input::Command { command: request });
        match &answer {
            Ok(accepted) => self.history.accepted(accepted),
            Err(refusal) => {
                let after = (self.core.sequence(), self.batch.bytes());
                assert_eq!(after, before, "a refusal stored something: {refusal}");
            }
        }
        self.is_batching = is_batching;
        if !is_batching {
            self.commit();
        }
        answer
    }

    pub fn agent(&mut self, no: ThreadNo) -> &mut Agent {
        self.agents.entry(no).or_default()
    }

    pub fn report(&mut self, no: ThreadNo, report: Report) {
        match &mut self.agent(no).supervisor {
            Some(supervisor) => supervisor.queue(report),
            None => return self.apply(input::Reports { thread: no, reports: vec![report] }),
        }
        self.send_batches(no);
    }

    /// Handles one instruction as a host would. Returns whether there was any.
    pub fn handle_instruction(&mut self, no: ThreadNo) -> bool {
        let agent = self.agent(no);
        let Some(instruction) = agent.instructions.pop_front() else { return false };
        let next = agent.next.as_ref().map(|&(turn, _)| turn);
        match instruction {
            Instruction::Start(start) => {
                agent.next = Some((start.turn, start.prompt.clone()));
                agent.started = Some(start);
            }
            Instruction::Steer { turn, id, text } if agent.turn == Some(turn) => {
                agent.steers.push_back((id, text));
            }
            Instruction::Interrupt(turn) if agent.turn == Some(turn) => agent.is_interrupted = true,
            Instruction::Interrupt(turn) if next == Some(turn) => {
                self.end_before_prompt(no, Outcome::Interrupted)
            }
            Instruction::End => {
                self.end_turn(no, Outcome::Interrupted);
                self.end_before_prompt(no, Outcome::Interrupted);
            }
            _ => {}
        }
        true
    }

    /// The prompt is sent, if there is one and the agent is free.
    pub fn begin_turn(&mut self, no: ThreadNo, can_steer: bool, checkpoints: bool) -> bool {
        // A supervisor sends a prompt only once the turn's beginning is on disk.
        let is_free = !self.is_cut(no) && self.agent(no).turn.is_none();
        let agent = self.agent(no);
        let Some((turn, prompt)) = agent.next.take_if(|_| is_free) else { return false };
        agent.turn = Some(turn);
        self.receive(no, prompt);
        self.report(no, Report::Began { turn, can_steer, checkpoints });
        if self.agent(no).supervisor.is_some() {
            self.commit();
        }
        true
    }

    pub fn act(&mut self, no: ThreadNo, activity: Activity) {
        let Some(turn) = self.agent(no).turn else { return };
        self.agent(no).has_output = true;
        self.report(no, Report::During(turn, activity));
    }

    pub fn take_steer(&mut self, no: ThreadNo) {
        if let Some((id, text)) = self.agent(no).steers.pop_front() {
            self.receive(no, text);
            self.act(no, Activity::SteerTaken(id));
        }
    }

    pub fn end_turn(&mut self, no: ThreadNo, outcome: Outcome) {
        let agent = self.agent(no);
        let Some(turn) = agent.turn.take() else { return };
        (agent.is_interrupted, agent.has_output) = (false, false);
        agent.steers.clear();
        let went_well = matches!(outcome, Outcome::Completed | Outcome::Interrupted);
        self.history.turn_ended(no, turn, went_well);
        self.ended(no, turn, outcome);
    }

    /// The next turn ends before its prompt is sent.
    pub fn end_before_prompt(&mut self, no: ThreadNo, outcome: Outcome) {
        if let Some((turn, _)) = self.agent(no).next.take() {
            self.ended(no, turn, outcome);
        }
    }

    fn ended(&mut self, no: ThreadNo, turn: Turn, outcome: Outcome) {
        if !matches!(outcome, Outcome::Completed | Outcome::Interrupted) {
            self.history.turn_failed(no);
        }
        self.report(no, Report::Ended(turn, outcome));
    }

    fn receive(&mut self, no: ThreadNo, text: String) {
        self.history.received(no, &text);
        self.agent(no).received.push(text);
    }

    /// Performs one of the effects that jobs have asked for, and answers it.
    pub fn finish_job_effect(&mut self, index: usize) {
        let effect = self.repository.pending.remove(index);
        let answer = self.repository.perform(effect, &self.core);
        self.apply(answer);
    }

    /// Finishes the oldest checkpoint or clean-up. Returns whether there was any.
    pub fn finish_effect(&mut self) -> bool {
        match self.pending_effects.pop_front() {
            Some(Effect::Checkpoint {
                location: Location { thread, placement: Some(placement), .. },
                run,
                ..
            }) => self.apply(input::FilesReturned { thread, run, placement, result: Ok(None) }),
            Some(Effect::Checkpoint { location, run, .. }) => {
                self.apply(input::Checkpointed { thread: location.thread, run, notice: None });
            }
            Some(Effect::Purge) => {
                let is_unfinished = self.apply(input::Purge);
                self.pending_effects.extend(is_unfinished.then_some(Effect::Purge));
            }
            Some(Effect::CleanUp(job)) => {
                for no in job.locations.iter().map(|location| location.thread) {
                    self.mend_link(no);
                    while self.handle_instruction(no) {}
                    if self.agent(no).supervisor.is_some() {
                        self.close_supervisor(no);
                    }
                }
                self.apply(input::CleanedUp { id: job.id, notices: Vec::new() });
            }
            _ => return false,
        }
        true
    }
}

#[track_caller]
fn assert_ok(promise: Result<(), String>) {
    if let Err(why) = promise {
        panic!("{why}");
    }
}
