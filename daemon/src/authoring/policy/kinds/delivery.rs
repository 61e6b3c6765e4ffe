//! Samples and display for delivery policies.

use rouse_api::Status;
use rouse_cli::text::one_line;
use rouse_cli::time::span;
use rouse_core::policy::{Cohort, Deliver, FinishedTask, OnCancel, Timing};

use crate::authoring::policy::describe::{Describe, list, word};
use crate::authoring::policy::sample::{Case, HOUR, NOW, ODD_TEXTS};

pub fn cases() -> Vec<Case> {
    let endings = [Status::Completed, Status::Failed, Status::Interrupted, Status::Cancelled];
    let done = &endings[..1];
    let deliver = |cohort| Deliver { cohort };
    let each_ending = |unfinished| {
        endings.map(|status| deliver(cohort(&[status], Some("Review"), NOW, unfinished)))
    };
    let titles = ODD_TEXTS.map(Some).into_iter().chain([None]);
    let titles = titles.map(|title| deliver(cohort(done, title, NOW, 1)));
    let times = [NOW - 720 * HOUR, NOW + 24 * HOUR].map(|at| deliver(cohort(done, None, at, 1)));
    let large = deliver(cohort(&endings.repeat(16), None, NOW, 0));
    let siblings =
        [cohort(&[], None, NOW, 0), cohort(&[], None, NOW, 2), cohort(done, None, NOW, 0)];
    vec![
        Case::new("it times each way of ending", each_ending(0)),
        Case::new("it times a result while others work", each_ending(2)),
        Case::new("it times odd titles, and none", titles),
        Case::new("it times an old result, and a clock set back", times),
        Case::new("it times a large cohort", [large]),
        Case::new("it answers a cancelled wake", siblings.map(|siblings| OnCancel { siblings })),
    ]
}

fn cohort(statuses: &[Status], title: Option<&str>, finished_at: u64, unfinished: u32) -> Cohort {
    let task = |(&status, n): (&Status, u32)| FinishedTask {
        id: format!("t{n}"),
        title: title.map(String::from),
        status,
        finished_at,
    };
    Cohort { finished: statuses.iter().zip(1..).map(task).collect(), unfinished }
}

impl Describe for Deliver {
    fn describe(&self) -> String {
        format!("deliver {}", tasks(&self.cohort))
    }

    fn describe_answer(&self, timing: &Timing) -> String {
        match timing {
            Timing::Wait(ms) => format!("wait {}", span(*ms)),
            Timing::Wake | Timing::Steer => word(timing),
        }
    }
}

impl Describe for OnCancel {
    fn describe(&self) -> String {
        format!("a cancelled wake leaves {}", tasks(&self.siblings))
    }
}

fn tasks(cohort: &Cohort) -> String {
    let finished = list(cohort.finished.iter().map(|task| {
        format!("{} [{}]", one_line(task.title.as_ref().unwrap_or(&task.id), 24), task.status)
    }));
    format!("{finished}, with {} unfinished", cohort.unfinished)
}
