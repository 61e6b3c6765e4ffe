//! Hosts in the simulation: they go away, are given up, and come back late with old news.

use fastrand::Rng;
use rouse_api::Usage;

use super::Simulation;
use crate::effect::Turn;
use crate::model::{Phase, Placement};
use crate::report::{Activity, Outcome, Report};
use crate::{CoreConfig, Input, input};

const HOSTS: [&str; 3] = ["near", "far", "local"];

/// Each must come up in some episode, or the simulation proves little.
pub const CASES: [&str; 6] = [
    "a host is lost in a turn",
    "a host is lost before the files are back",
    "a host is lost while a run stops",
    "a host is lost with a task in the same worktree",
    "a late report",
    "late files",
];

pub fn configure(config: &mut CoreConfig, rng: &mut Rng) {
    let limit = |host: &str| (host.into(), rng.choice([None, Some(1), Some(2)]).unwrap());
    config.hosts = HOSTS.map(limit).into();
}

pub fn of_project(rng: &mut Rng) -> Vec<String> {
    HOSTS[..rng.usize(1..=HOSTS.len())].iter().map(|&host| host.into()).collect()
}

impl Simulation {
    pub(super) fn step_hosts(&mut self) {
        match self.rng.u8(..10) {
            0..3 => {
                let host = self.rng.choice(&HOSTS[..2]).unwrap().to_string();
                let why = self.rng.bool().then(|| "It is off.".into());
                self.world.apply(input::HostAway { host, worktree: None, why });
            }
            3..6 => self.lose_a_host(),
            _ => self.come_back_late(),
        }
    }

    fn lose_a_host(&mut self) {
        self.commit();
        let no = self.some_thread();
        let thread = self.world.reader().tables.thread(no);
        let Some(placement) = thread.and_then(|thread| thread.remote().cloned()) else { return };
        let there = self.world.core.threads.values();
        let there = there.filter(|it| it.thread.placement.as_ref() == Some(&placement));
        for (thread, run) in there.filter_map(|it| Some((&it.thread, it.active()?))) {
            self.cases.extend(match run.phase {
                _ if thread.shares_with.is_some() => Some(CASES[3]),
                Phase::InTurn => Some(CASES[0]),
                Phase::Checkpointing { .. } => Some(CASES[1]),
                Phase::Stopping => Some(CASES[2]),
                _ => None,
            });
        }
        self.lost.push(placement.clone());
        self.world.apply(input::HostLost { placement, reason: "It is gone.".into() });
        self.commit();
    }

    /// Nothing that comes from a stay that was given up may change anything.
    fn come_back_late(&mut self) {
        self.commit();
        let mut late: Vec<Input> = Vec::new();
        if let Some(&(thread, turn @ Turn::Prompted { .. })) =
            self.rng.choice(&self.world.abandoned)
        {
            let reports = vec![
                Report::Began { turn, can_steer: true, checkpoints: true },
                Report::During(turn, Activity::Usage(Usage::new(100, 10).into())),
                Report::Ended(turn, Outcome::Completed),
            ];
            late.push(input::Reports { thread, reports }.into());
            self.cases.insert(CASES[4]);
        }
        if let Some(placement @ &Placement { owner: thread, .. }) = self.rng.choice(&self.lost) {
            let active = self.world.core.threads.get(&thread).and_then(|it| it.thread.active);
            let (run, placement) = (active.unwrap_or(1), placement.clone());
            late.push(
                input::HostLost { placement: placement.clone(), reason: "Again.".into() }.into(),
            );
            late.push(input::FilesReturned { thread, run, placement, result: Ok(None) }.into());
            self.cases.insert(CASES[5]);
        }
        // A timer that is due would act in the same step.
        self.world.advance(0);
        self.commit();
        for input in late {
            let before = self
                .world
                .core
                .threads
                .values()
                .map(|it| (it.thread.no, it.live.map(|it| it.turn), it.active().cloned()));
            let before = Vec::from_iter(
                before.filter(|(.., run)| run.as_ref().is_some_and(|it| !it.is_parked())),
            );
            self.world.apply(input.clone());
            for (no, turn, run) in before {
                let now = &self.world.core.threads[&no];
                assert_eq!(
                    (now.live.map(|it| it.turn), now.active()),
                    (turn, run.as_ref()),
                    "{input:?}"
                );
            }
        }
    }
}
