//! Episodes in which people also fork threads, whatever those are doing.

use std::collections::BTreeSet;

use serde_json::json;

use super::{EPISODE_STEPS, SHORT_EPISODES, Simulation};
use crate::ThreadNo;
use crate::report::Activity;

#[test]
fn the_promises_hold_across_forks() {
    let mut seen = BTreeSet::new();
    for seed in 0..SHORT_EPISODES / 10 {
        println!("seed {seed}");
        let mut simulation = Simulation::new(seed);
        for _ in 0..EPISODE_STEPS {
            simulation.step();
            match simulation.rng.u8(..40) {
                0 => seen.extend(simulation.fork()),
                1..10 => simulation.save_fork_point(),
                _ => {}
            }
        }
        simulation.drain();
        simulation.audit();
    }
    let cases = ["a live turn", "a queue", "a session", "a task", "a handover", "open tasks"];
    assert_eq!(seen, cases.into());
}

impl Simulation {
    fn save_fork_point(&mut self) {
        let no = self.some_thread();
        if self.world.agent(no).turn.is_some() {
            self.world.act(no, Activity::ForkPoint("point".into()));
        }
    }

    /// Forks a thread and writes to the fork. Returns the hard cases that this was.
    fn fork(&mut self) -> Vec<&'static str> {
        self.commit();
        let no = self.some_thread();
        let Some(original) = self.world.reader().tables.thread(no) else { return Vec::new() };
        let agent = self.rng.bool().then(|| self.provider());
        let fork = json!({"type": "thread.fork", "threadId": original.id, "modelSelection": agent});
        let mut request = self.world.resolve(fork);
        let (reader, resolved) = (self.world.reader(), request.resolved.as_mut().unwrap());
        let run = original.last_ended.and_then(|run| reader.tables.run(no, run));
        (resolved.past, resolved.fork_run) =
            (reader.inheritance(no, run.as_ref()), original.last_ended);

        let work = |it: &Self| {
            let loaded = it.world.core.threads.get(&no);
            json!(loaded.map(|it| (&it.thread, &it.runs, &it.tasks)))
        };
        let before = work(self);
        self.submit_resolved(request).expect("any thread can be forked");
        self.commit();
        assert_eq!(work(self), before, "a fork changed its original");

        let made = ThreadNo(self.world.core.globals.threads_made);
        let fork = self.world.reader().tables.thread(made).unwrap();
        assert!(!self.world.core.threads.contains_key(&made), "a fork took over open work");
        self.send(made, "start_immediately");
        let loaded = self.world.core.threads.get(&no);
        let cases = [
            ("a live turn", loaded.is_some_and(|it| it.live.is_some())),
            ("a queue", loaded.is_some_and(|it| it.runs.len() > 1)),
            ("open tasks", loaded.is_some_and(|it| !it.tasks.is_empty())),
            ("a task", original.task.is_some()),
            ("a session", fork.session.is_some()),
            ("a handover", fork.needs_handover),
        ];
        cases.into_iter().filter_map(|(name, is_met)| is_met.then_some(name)).collect()
    }
}
