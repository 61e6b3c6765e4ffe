//! Simulated links: they are cut, stay down and repeat themselves, and supervisors die.

use super::Simulation;
use crate::input;

impl Simulation {
    pub(super) fn step_links(&mut self) {
        let no = self.some_agent();
        match self.rng.u8(..100) {
            _ if self.world.agent(no).supervisor.is_none() => self.world.supervise(no),
            0..30 if self.world.is_cut(no) => {
                self.coverage.link("a link that is mended", self.world.core.threads.get(&no));
                self.world.mend_link(no);
            }
            30..38 => self.world.cut_link(no),
            38..46 => self.repeat_a_batch(no),
            46..48 => {
                self.coverage.link("a supervisor that is lost", self.world.core.threads.get(&no));
                self.world.lose_supervisor(no, self.rng.bool());
            }
            _ => {}
        }
        // A supervisor exits when its agent is idle, though a turn may be on its way to it.
        let no = self.some_thread();
        match self.rng.u8(..20) {
            _ if self.world.agent(no).supervisor.is_none() => {}
            0 => self.world.cut_link(no),
            1 | 2 => self.world.close_supervisor(no),
            3..9 => self.world.mend_link(no),
            _ => {}
        }
    }

    fn repeat_a_batch(&mut self, thread: crate::ThreadNo) {
        let committed = self.world.reader().tables.link(thread).map_or(0, |it| it.last_batch);
        let Some(supervisor) = &self.world.agent(thread).supervisor else { return };
        let Some(batch) = self.rng.choice(&supervisor.batches[..committed as usize]) else {
            return;
        };
        let input =
            input::SupervisorReported { thread, id: supervisor.id.clone(), batch: batch.clone() };
        self.coverage.link("a batch that is repeated", self.world.core.threads.get(&thread));
        let sequence = self.world.core.sequence();
        self.world.apply(input);
        assert_eq!(self.world.core.sequence(), sequence, "a batch was applied twice");
    }

    pub(super) fn mend_links(&mut self) {
        for no in Vec::from_iter(self.world.agents.keys().copied()) {
            self.world.mend_link(no);
        }
    }
}
