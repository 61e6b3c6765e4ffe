mod candidates;
mod checks;
mod landings;

use rouse_core::JobNo;
use rouse_core::effect::{CandidateOutcome, JobContext, LandOutcome, Operation};
use rouse_core::model::{Candidate, JobBase};

use super::*;
use crate::landing::Draft;

impl World {
    /// A job on `main` whose agent has done what `script` does.
    async fn job(&self, name: &str, script: &str) -> JobContext {
        let job = self.start(name, JobBase::new("main".into())).await.unwrap();
        sh(&job.location.cwd, script);
        job
    }

    async fn start(&self, name: &str, base: JobBase) -> Result<JobContext> {
        let mut location = self.location(name, name);
        let worktree = location.worktree.as_mut().unwrap();
        (worktree.base, worktree.job) = (None, Some(base.clone()));
        self.workspaces.ensure(&location).await?;
        let operation = Operation { job: JobNo(1), number: 1 };
        Ok(JobContext {
            operation,
            name: name.into(),
            project: text(&self.project),
            location,
            base,
        })
    }

    async fn outcome(&self, job: &JobContext) -> CandidateOutcome {
        self.workspaces.candidate(job, Draft::default()).await.unwrap()
    }

    async fn candidate(&self, job: &JobContext) -> Candidate {
        made(self.outcome(job).await)
    }

    async fn land(&self, job: &JobContext) -> Candidate {
        let candidate = self.candidate(job).await;
        assert_eq!(self.workspaces.land(job, &candidate).await, Ok(LandOutcome::Landed));
        candidate
    }

    /// The user commits what `script` does.
    fn commit(&self, script: &str) {
        self.sh(&format!("{script}\ngit add -A; git commit -qm User"));
    }

    fn files_in(&self, candidate: &Candidate) -> String {
        self.sh(&format!("git diff --name-only {0}~ {0} | xargs", candidate.commit))
    }
}

fn made(outcome: CandidateOutcome) -> Candidate {
    let CandidateOutcome::Made { candidate, .. } = outcome else { panic!("{outcome:?}") };
    candidate
}

fn list(paths: &str) -> Vec<String> {
    paths.split_whitespace().map(Into::into).collect()
}
