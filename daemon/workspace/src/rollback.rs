//! Reverses what some runs changed, and nothing else.

use std::collections::HashSet;
use std::path::Path;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::apply::merge_cleanly;
use super::diff::no_checkpoint;
use super::git::Git;
use super::listing::{fields, path_from};
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::changes;
use super::{Result, Workspaces, cannot};

impl Workspaces {
    /// Reverses `runs`, given in the order in which they ran, and returns the paths that it changed.
    /// Those that were rolled back before are skipped, as are later ones with no checkpoint.
    pub async fn rollback(&self, location: &Location, runs: &[u32]) -> Result<Vec<String>> {
        let _thread = self.threads.lock(&location.key).await;
        let git = location.repository()?;
        let mut refs = Refs::load(&git, location).await?;
        if let Some(&run) = runs.first().filter(|&&run| refs.get(Name::Before(run)).is_none()) {
            return Err(no_checkpoint(location, Some(run)));
        }
        let top = location.top().ok_or_else(|| {
            let message =
                format!("The worktree of {} does not exist at the moment.", location.name);
            Refusal::new(RefusalCode::DirectoryNotFound, message)
                .hint("it is made again for the thread's next turn")
        })?;
        let _files = self.working_trees.lock(&top).await;

        let mut spans = Vec::new();
        for &run in runs.iter().filter(|&&run| refs.get(Name::Undone(run)).is_none()) {
            let Some(before) = refs.get(Name::Before(run)) else { continue };
            let after = match refs.get(Name::After(run)) {
                Some(after) => after,
                None => self.current_tree(&git).await?,
            };
            spans.push((run, before, after));
        }
        let Some((_, _, last)) = spans.last() else { return Ok(Vec::new()) };
        // The goal does not depend on the files on disk, so a repeat after a crash has the same one.
        let mut goal = last.clone();
        for (_, before, after) in spans.iter().rev() {
            goal = merge_cleanly(&git, after, &goal, before).await?;
        }
        let goal = self.keep_ignored(&git, last, &goal).await?;

        let plan = self.plan(&git, last, &goal).await?;
        for (run, _, after) in &spans {
            refs.set_once(Name::After(*run), after);
        }
        let paths = plan.apply(&mut refs).await?;
        for (run, ..) in spans {
            refs.set(Name::Undone(run), &plan.before);
        }
        refs.set(Name::Latest, &plan.after);
        refs.save().await?;
        Ok(paths)
    }

    /// `goal`, plus the files of `last` that the rules in `goal` ignore. A run that stops ignoring
    /// a file seems to have made it, but it may well be the user's `.env`.
    async fn keep_ignored(&self, git: &Git, last: &str, goal: &str) -> Result<String> {
        let mut deleted = changes(git, last, goal).await?;
        deleted.retain(|change| !change.new.exists());
        if deleted.is_empty() {
            return Ok(goal.into());
        }
        let index = self.index_of(git, goal).await?;
        let rules = index.dir.path().join("rules");
        std::fs::create_dir(&rules).map_err(cannot("make", &rules))?;
        let command = |args: &[&str]| index.git.command(args).env("GIT_WORK_TREE", &rules);
        let files = command(&["ls-files", "-z", ":(glob)**/.gitignore"]).run().await?;
        command(&["checkout-index", "-z", "--stdin"]).input(files).run().await?;
        // After "./", a name that begins with a colon is only a name.
        let dotted = |path: &Path| Path::new(".").join(path);
        let check = command(&["check-ignore", "-z", "--stdin", "--no-index"]);
        let ignored =
            check.paths(deleted.iter().map(|change| dotted(&change.path))).output().await?;
        let ignored: HashSet<_> = fields(&ignored.stdout).map(path_from).collect();
        deleted.retain(|change| ignored.contains(&dotted(&change.path)));
        self.revert(git, goal, &deleted).await
    }
}
