//! A seeded simulation on the real core: people and agents that do anything, bad policies, a clock
//! that jumps, and a crash between any two steps. [`World`] checks the promises at each commit.
//! When the faults stop, all work must end. [`coverage`] checks that the hard cases came up.
//!
//! `ROUSE_SEED=N cargo test -p rouse-core simulator` replays one episode.

mod agents;
mod coverage;
mod forks;
mod hosts;
mod jobs;
mod links;
mod users;

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{catch_unwind, resume_unwind};
use std::thread::ScopedJoinHandle;

use fastrand::Rng;
use rouse_api::method::{GetThreadProjection, ListThreads};
use rouse_api::{Accepted, Message, Role, Run, Status, ThreadState};
use serde_json::json;

use self::coverage::{Coverage, Disruption};
use super::world::World;
use crate::model::Placement;
use crate::report::{Outcome, Report};
use crate::{CoreConfig, ResolvedCommand, Sweep, ThreadNo, input};

/// How many steps an episode takes before the faults stop.
const EPISODE_STEPS: u64 = 400;
const SHORT_EPISODES: u64 = 300;
/// Episodes from this seed on have jobs.
const FIRST_JOB_SEED: u64 = 1_000_000;
/// In each million seeds, those from this one on have supervisors.
const FIRST_SUPERVISED_SEED: u64 = 500_000;
/// Episodes from this seed on have hosts, and every other one has jobs.
const FIRST_HOST_SEED: u64 = 2_000_000;

struct Simulation {
    world: World,
    rng: Rng,
    /// Crashes in 1,000 steps. Each episode has its own rates, so that some are calm and get far.
    crash_rate: u32,
    command_rate: u32,
    marks: u32,
    /// Commands whose results wait for the commit. `answered` has the committed ones.
    unanswered: Vec<(ResolvedCommand, Accepted)>,
    answered: Vec<(ResolvedCommand, Accepted)>,
    /// A prune goes on between other steps.
    sweep: Option<Sweep>,
    /// How often an agent fails, out of 40 moves.
    failure_rate: u8,
    coverage: Coverage,
    has_jobs: bool,
    has_supervisors: bool,
    /// The hard cases of jobs and hosts that have come up.
    cases: BTreeSet<&'static str>,
    /// The stays on hosts that were given up.
    lost: Vec<Placement>,
}

#[test]
fn the_promises_hold_in_a_short_simulation() {
    match std::env::var("ROUSE_SEED") {
        Ok(seed) => drop(episode(seed.parse().expect("ROUSE_SEED is a number"))),
        Err(_) => simulate(SHORT_EPISODES),
    }
}

#[test]
fn the_promises_hold_for_jobs() {
    simulate_jobs(SHORT_EPISODES / 2);
}

#[test]
fn a_landing_drops_no_result_that_waits_on_a_halted_thread() {
    [1_002_977, 1_004_936].into_iter().for_each(|seed| drop(episode(seed)));
}

#[test]
fn the_promises_hold_when_links_are_cut_and_supervisors_outlive_the_daemon() {
    simulate_links(SHORT_EPISODES / 2);
}

#[test]
fn the_promises_hold_when_hosts_are_lost() {
    simulate_hosts(SHORT_EPISODES / 2);
}

#[test]
#[ignore = "takes minutes: `make soak` runs it"]
fn the_promises_hold_for_ten_million_steps() {
    simulate(5_000_000 / EPISODE_STEPS);
    simulate_links(2_000_000 / EPISODE_STEPS);
    simulate_jobs(3_000_000 / EPISODE_STEPS);
    simulate_hosts(2_000_000 / EPISODE_STEPS);
}

fn simulate(episodes: u64) {
    coverage::assert_all(&Vec::from_iter(play(0..episodes).into_iter().map(|(it, _)| it)));
}

fn simulate_jobs(episodes: u64) {
    let seen = play(FIRST_JOB_SEED..FIRST_JOB_SEED + episodes).into_iter().flat_map(|(_, it)| it);
    assert_eq!(BTreeSet::from_iter(seen), jobs::CASES.into());
}

/// A quarter of the episodes have jobs.
fn simulate_links(episodes: u64) {
    let (first, with_jobs) = (FIRST_SUPERVISED_SEED, episodes / 4);
    let played = play(first..first + episodes - with_jobs).into_iter().map(|(it, _)| it);
    coverage::assert_links(&Vec::from_iter(played));
    play(FIRST_JOB_SEED + first..FIRST_JOB_SEED + first + with_jobs);
}

fn simulate_hosts(episodes: u64) {
    let seen = play(FIRST_HOST_SEED..FIRST_HOST_SEED + episodes).into_iter().flat_map(|(_, it)| it);
    let seen = BTreeSet::from_iter(seen.filter(|case| !jobs::CASES.contains(case)));
    assert_eq!(seen, hosts::CASES.into());
}

/// Plays an episode for each seed, on every core.
fn play(seeds: Range<u64>) -> Vec<(Coverage, BTreeSet<&'static str>)> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let share = |core| Vec::from_iter(seeds.clone().skip(core).step_by(cores).map(episode));
    std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..cores).map(|core| scope.spawn(move || share(core))));
        let join =
            |worker: ScopedJoinHandle<_>| worker.join().unwrap_or_else(|it| resume_unwind(it));
        workers.into_iter().flat_map(join).collect()
    })
}

/// Returns the hard cases that came up, for threads and for jobs.
fn episode(seed: u64) -> (Coverage, BTreeSet<&'static str>) {
    if (1..FIRST_JOB_SEED).contains(&seed) && (seed * EPISODE_STEPS).is_multiple_of(1_000_000) {
        println!("at step {}", seed * EPISODE_STEPS);
    }
    let play = || {
        let mut simulation = Simulation::new(seed);
        (0..EPISODE_STEPS).for_each(|_| simulation.step());
        simulation.commit();
        simulation.coverage.see_events(&simulation.world.history.events);
        simulation.drain();
        simulation.audit();
        (simulation.coverage, simulation.cases)
    };
    catch_unwind(play).unwrap_or_else(|panic| {
        eprintln!("replay with: ROUSE_SEED={seed} cargo test -p rouse-core simulator");
        resume_unwind(panic)
    })
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_hosts = seed >= FIRST_HOST_SEED;
        let has_jobs = if has_hosts { seed.is_multiple_of(2) } else { seed >= FIRST_JOB_SEED };
        let mut world = World::new(random_config(&mut rng, has_jobs, has_hosts), seed);
        if has_hosts {
            world.hosts = hosts::of_project(&mut rng);
        }
        (world.is_batching, world.reload_every) = (true, 8);
        let crash_rate = rng.choice([0, 10, 40]).unwrap();
        let failure_rate = rng.choice([0, 2, 2, 6]).unwrap();
        let command_rate = rng.choice([10, 60, 200]).unwrap();
        let (unanswered, answered, sweep, coverage) = Default::default();
        Self {
            world,
            rng,
            crash_rate,
            command_rate,
            failure_rate,
            marks: 0,
            unanswered,
            answered,
            sweep,
            coverage,
            has_jobs,
            has_supervisors: seed % FIRST_JOB_SEED >= FIRST_SUPERVISED_SEED
                || (has_hosts && seed.is_multiple_of(3)),
            cases: BTreeSet::new(),
            lost: Vec::new(),
        }
    }

    fn step(&mut self) {
        if self.has_supervisors {
            self.step_links();
        }
        match self.rng.u32(..1000) {
            _ if self.has_hosts() && self.rng.u8(..12) == 0 => self.step_hosts(),
            _ if self.has_jobs && self.rng.u8(..4) > 0 => self.step_jobs(),
            n if n < self.command_rate => self.send_random_command(),
            900..930 => self.race_with_steer(),
            n if n < self.command_rate + 50 || self.world.core.threads.is_empty() => self.write(),
            960.. => self.disrupt(),
            700.. if self.sweep.is_some() => self.prune(),
            _ => self.step_agent(),
        }
        if self.rng.u8(..4) > 0 {
            self.commit();
        }
        if self.rng.u32(..1000) < self.crash_rate {
            self.unanswered.clear();
            self.coverage.record_disruption(Disruption::Crash, self.world.core.threads.values());
            let keeps = self.has_supervisors && self.rng.u8(..4) > 0;
            self.world.crash_keeping(|_| keeps && self.rng.u8(..8) > 0);
        }
        self.coverage.see_state(&self.world.core);
    }

    fn has_hosts(&self) -> bool {
        !self.world.hosts.is_empty()
    }

    fn commit(&mut self) {
        self.world.commit();
        self.answered.append(&mut self.unanswered);
    }

    /// Changes the config or the clock, or begins a prune.
    fn disrupt(&mut self) {
        match self.rng.u8(..10) {
            0 => {
                let has_hosts = self.has_hosts();
                let config = random_config(&mut self.rng, self.has_jobs, has_hosts);
                self.world.apply(input::Reconfigure { config });
            }
            1 => self.world.now -= self.rng.u64(..100_000),
            2 => self.sweep = Some(Sweep::new(self.world.now + 1 - self.rng.u64(..2) * 10_000)),
            _ => self.world.advance(self.rng.choice([1, 1000, 40_000, 4_000_000]).unwrap()),
        }
    }

    fn prune(&mut self) {
        let Some(mut sweep) = self.sweep.take() else { return };
        // The history checker must see each event before it is pruned.
        self.commit();
        let before = sweep.removed.runs;
        sweep = self.world.apply(input::Prune { sweep });
        if sweep.removed.runs > before {
            self.coverage.record_disruption(Disruption::Prune, self.world.core.threads.values());
        }
        self.sweep = Some(sweep).filter(|sweep| !sweep.is_done());
    }

    /// Nothing more goes wrong, and a person lifts every hold.
    fn drain(&mut self) {
        self.commit();
        self.world.is_batching = false;
        self.world.apply(input::Reconfigure { config: CoreConfig::default() });
        self.enable_all();
        self.mend_links();
        for _ in 0..1000 {
            let has_open_jobs = self.drain_jobs();
            let loaded = self.world.core.threads.values();
            let loaded =
                Vec::from_iter(loaded.map(|it| (it.thread.no, it.thread.id.clone(), it.hold)));
            if loaded.is_empty() && !has_open_jobs && self.world.pending_effects.is_empty() {
                return;
            }
            while self.world.finish_effect() {}
            for (no, id, hold) in loaded {
                if !self.is_locked_by_its_job(no) {
                    self.world.apply(input::UnlockFiles { thread: no });
                }
                while self.world.handle_instruction(no) {}
                self.world.end_turn(no, Outcome::Completed);
                self.world.begin_turn(no, false, false);
                self.world.report(no, Report::Background(false));
                if hold.is_some_and(|hold| hold.until.is_none()) {
                    let root = self.world.reader().tables.thread(no).unwrap().root();
                    for id in [id, self.world.reader().tables.thread(root).unwrap().id] {
                        self.submit(json!({"type": "queue.resume", "threadId": id}));
                    }
                }
            }
            self.world.advance(600_000);
        }
        panic!("the work never ends: {:#?}", self.world.core.threads);
    }

    /// Checks that everything was delivered, and that the events agree with the projections.
    fn audit(&self) {
        let (reader, history) = (self.world.reader(), &self.world.history);
        history.audit();
        assert_eq!(reader.globals().cleanups, [], "a clean-up never ends");
        let mut seen_marks = BTreeSet::new();
        let all = ListThreads { include_archived: Some(true), ..ListThreads::default() };
        for listed in reader.list(&all).unwrap().threads {
            assert!(matches!(listed.state, ThreadState::Idle | ThreadState::Held), "{listed:?}");
            let params = GetThreadProjection {
                thread_id: listed.thread.id,
                limit: Some(1000),
                cursor: None,
                max_queued_bytes: None,
            };
            let view =
                reader.projection(&params, &self.world.policies, &self.world.core.config).unwrap();
            for run in &view.runs {
                assert_eq!(*run, Run { queue_held: false, ..history.runs[&run.id].1.clone() });
            }
            for task in &view.tasks {
                let seen = &history.tasks[&task.id].1;
                assert_eq!(
                    (task.status, &task.completion_delivery),
                    (seen.status, &seen.completion_delivery)
                );
            }
            let is_new = |it: &&Message| it.role == Role::User && it.creation_source != "retry";
            for message in view.messages.iter().filter(is_new) {
                let Some(mark) = message.text.strip_prefix('<').and_then(|it| it.split('>').next())
                else {
                    continue;
                };
                let status = history.runs[&message.run_id].1.status;
                assert!(
                    status == Status::Cancelled || seen_marks.insert(mark.to_owned()),
                    "{mark} is doubled"
                );
            }
        }
    }

    /// Picks a thread: mostly one with open work, since that is where things can go wrong.
    fn some_thread(&mut self) -> ThreadNo {
        let loaded = self.rng.choice(self.world.core.threads.keys()).copied();
        let any = ThreadNo(self.rng.u32(1..=self.world.core.globals.threads_made.max(1)));
        loaded.filter(|_| self.rng.u8(..8) > 0).unwrap_or(any)
    }
}

fn random_config(rng: &mut Rng, has_jobs: bool, has_hosts: bool) -> CoreConfig {
    let mut config = CoreConfig::default();
    config.limits.max_running = rng.choice([1, 2, 4, 32]).unwrap();
    config.limits.max_open_tasks = rng.u32(3..7);
    config.limits.max_queue = 6;
    config.limits.max_depth = rng.u32(1..4);
    config.limits.max_unattended_wakes = rng.choice([2, 200, 200]).unwrap();
    config.recovery.after_restart = rng.u8(..10) > 0;
    config.recovery.after_usage_limit = rng.u8(..10) > 0;
    let policies = ["priority", "priority", "priority", "wild", "wild", "solo"];
    config.scheduling = rng.choice(policies).unwrap().into();
    config.max_running.extend(rng.bool().then(|| ("b".into(), 1)));
    if has_jobs {
        jobs::configure(&mut config, rng);
    }
    if has_hosts {
        hosts::configure(&mut config, rng);
    }
    config
}
