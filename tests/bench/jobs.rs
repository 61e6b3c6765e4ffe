//! The merge queue: its overhead, the overlap of its checks, and its cost in a large backlog.

use std::time::Duration;

use rouse_api::method::Subscribe;
use rouse_api::{Client, JobState};
use serde_json::json;

use crate::Options;
use crate::harness::{Backlog, Rouse};
use crate::measure::{interleave, timed};
use crate::report::{Figure, Finding, Goal, grouped};

/// What a person would write without Rouse. `$1` is the number of jobs.
const SCRIPT: &str = r#"git config user.name Test; git config user.email test@example.com
n=0; while [ $n -lt $1 ]; do
    n=$((n + 1)); dir=../plain$n
    git worktree add -q -b plain$n $dir main
    echo $n >$dir/file$n
    git -C $dir add -A; git -C $dir commit -qm "Job $n"; git -C $dir rebase -q main
    (cd $dir; env true)
    git merge -q --ff-only plain$n
    git worktree remove $dir; git branch -qd plain$n
done"#;

/// A daemon whose agents each write one file at once, and a client that follows its events.
struct Project<'a> {
    backlog: Backlog<'a>,
    events: Client,
}

impl<'a> Project<'a> {
    fn new(rouse: &'a Rouse, check: &[&str], settings: &str) -> Self {
        let repo = rouse.repo(&[("README", "")]);
        let (dir, check) = (json!(repo.dir), json!(check));
        rouse.configure(&format!("[projects.{dir}]\nagent = 'fake'\ncheck = {check}\n{settings}"));
        rouse.boot();
        rouse.agents.on_prompt(|turn| {
            if !turn.text.contains("Stall") {
                let folder = turn.cwd();
                std::fs::write(folder.join(folder.file_name().unwrap()), "").unwrap();
                turn.finish("Done.");
            }
        });
        let mut project = Self { backlog: Backlog { rouse, repo }, events: rouse.client() };
        project.follow();
        project
    }

    /// Skips the events so far.
    fn follow(&mut self) {
        self.events = self.backlog.rouse.client();
        self.events.call(&Subscribe { thread_id: None, after_sequence: None }).unwrap();
    }

    fn import(&self, count: usize, text: &str, flags: &[&str]) {
        let list: String = (0..count).map(|n| format!("- {text} {n}\n")).collect();
        self.backlog.rouse.cli_with_input(&[&["job", "import", "-"], flags].concat(), list).ok();
    }

    /// Waits until that many jobs have entered `state`.
    fn await_jobs(&mut self, count: usize, state: JobState) {
        let mut names = std::collections::HashSet::new();
        while names.len() < count {
            let event = self.events.next_event().unwrap();
            if event.r#type == "job.updated" {
                assert_ne!(event.payload["needsPerson"], true, "{}", event.payload);
                names.extend(
                    (event.payload["state"] == state.as_str())
                        .then(|| event.payload["id"].to_string()),
                );
            }
        }
    }
}

fn milliseconds(time: Duration) -> Figure {
    Figure::Milliseconds(time.as_secs_f64() * 1e3)
}

pub fn landing(options: &Options) -> Vec<Finding> {
    let count = options.size(100, 4);
    let mut with_rouse = || {
        let rouse = Rouse::unstarted();
        let mut project = Project::new(&rouse, &["true"], "");
        timed(|| {
            project.import(count, "Job", &[]);
            project.await_jobs(count, JobState::Landed);
        })
    };
    let mut with_git = || {
        let rouse = Rouse::unstarted();
        rouse.repo(&[("README", "")]);
        let mut shell = rouse.program("sh");
        shell.args(["-ec", SCRIPT, "sh", &count.to_string()]);
        timed(|| assert!(shell.status().unwrap().success()))
    };
    let [rouse, git] = interleave(options.size(3, 1), 1, [&mut with_rouse, &mut with_git]);
    vec![
        Finding::new(format!("{count} jobs from import to landed, p50"), rouse.p50())
            .against("a shell script", git.p50())
            .goal(Goal::AtMost(3.0)),
    ]
}

pub fn checks(options: &Options) -> Vec<Finding> {
    let (count, seconds) = options.size((16, "2"), (4, "0.2"));
    let [overlapping, serial] = [4, 1].map(|max_checks| {
        let rouse = Rouse::unstarted();
        let settings = format!("max_jobs = {count}\nmax_checks = {max_checks}");
        let mut project = Project::new(&rouse, &["sleep", seconds], &settings);
        let prompts = crate::drive::Prompts::of(&rouse);
        project.import(count, "Job", &[]);
        let turns = Vec::from_iter((0..count).map(|_| prompts.next()));
        timed(|| {
            for (n, turn) in turns.iter().enumerate() {
                std::fs::write(turn.cwd().join(format!("file{n}")), "").unwrap();
                turn.finish("Done.");
            }
            project.await_jobs(count, JobState::Landed);
        })
    });
    let measure = format!("{count} checks of {seconds} s, one at a time");
    vec![
        Finding::new(measure, milliseconds(serial))
            .against("max_checks = 4", milliseconds(overlapping))
            .goal(Goal::AtLeast(3.0)),
    ]
}

pub fn backlog(options: &Options) -> Vec<Finding> {
    let sizes = options.size([10_000, 100], [200, 20]);
    let daemons = sizes.map(|_| Rouse::unstarted());
    let [mut large, mut small] = [0, 1].map(|n| {
        // A job that never ends keeps all the others open.
        let mut project = Project::new(&daemons[n], &["true"], "");
        daemons[n].run("job add Stall --name stall").ok();
        project.import(sizes[n] - 1, "Later", &["--after", "stall"]);
        project.follow();
        move || {
            timed(|| {
                project.backlog.rouse.run("job add Job").ok();
                project.await_jobs(1, JobState::Landed);
            })
        }
    });
    let [large, small] = interleave(options.size(41, 2), 1, [&mut large, &mut small]);
    vec![
        Finding::new(format!("A job with {} others open, p50", grouped(sizes[0])), large.p50())
            .against(format!("with {}", sizes[1]), small.p50())
            .goal(Goal::AtMost(1.2)),
    ]
}
