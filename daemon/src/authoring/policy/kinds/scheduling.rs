//! Samples and display for scheduling policies.

use rouse_cli::text::one_line;
use rouse_cli::time::span;
use rouse_core::policy::{Admission, Schedule, VISIBLE_WORK, Work, WorkKind};

use crate::authoring::policy::describe::{Describe, list};
use crate::authoring::policy::sample::{Case, HOUR, NOW, ODD_TEXTS};

pub fn cases() -> Vec<Case> {
    let lone = |work| Schedule { waiting: vec![work], running: Vec::new() };
    let among = |waiting, running| Schedule {
        waiting: (0..waiting).map(work).collect(),
        running: (waiting..waiting + running).map(work).collect(),
    };
    let priorities = [i32::MIN, i32::MAX].map(|priority| lone(Work { priority, ..work(0) }));
    let projects = ODD_TEXTS.map(|project| lone(Work { project: project.into(), ..work(0) }));
    let times = [0, NOW + 24 * HOUR].map(|at| lone(Work { waiting_since: at, ..work(0) }));
    vec![
        Case::new("it schedules each kind of work", (0..3).map(work).map(lone)),
        Case::new("it schedules while others run", [among(1, 1), among(3, 8)]),
        Case::new("it schedules extreme priorities", priorities),
        Case::new("it schedules odd projects", projects),
        Case::new("it schedules old work, and a clock set back", times),
        Case::new("it schedules a long line", [among(VISIBLE_WORK, 32)]),
    ]
}

fn work(n: usize) -> Work {
    Work {
        id: format!("th{n}"),
        name: format!("work-{n}"),
        kind: [WorkKind::Wake, WorkKind::Message, WorkKind::Job][n % 3],
        priority: -(n as i32 / 3),
        provider: format!("agent-{}", n % 2),
        project: format!("/work/{}", n % 5),
        waiting_since: NOW - HOUR + n as u64,
    }
}

impl Describe for Schedule {
    fn describe(&self) -> String {
        let waiting = self.waiting.iter().map(|work| one_line(&work.name, 24));
        format!("schedule {}, with {} running", list(waiting), self.running.len())
    }

    fn describe_answer(&self, admission: &Admission) -> String {
        match admission {
            Admission::Start(id) => {
                let chosen = self.waiting.iter().find(|work| work.id == *id);
                format!("start {}", one_line(chosen.map_or(id, |work| &work.name), 64))
            }
            Admission::Wait(ms) => format!("wait {}", span(*ms)),
        }
    }
}
