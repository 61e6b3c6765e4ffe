//! Reverses what some runs changed, and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::apply::{Form, Plan, Source, Stamp, Write, merge_cleanly};
use super::diff::{no_checkpoint, touched};
use super::exact::{Exact, Loss};
use super::git::Git;
use super::listing::Entry;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::changes;
use super::{Changed, Result, Workspaces, listed};

/// One checkpoint.
struct State {
    /// The files, with their own bytes.
    tree: String,
    exact: Exact,
}

/// The checkpoints around one run.
struct Span {
    run: u32,
    before: State,
    after: State,
}

impl Workspaces {
    /// Reverses `runs`, given in the order in which they ran. Those that were rolled back before are
    /// skipped, as are later ones with no checkpoint.
    ///
    /// `others` are the runs of other threads during the same time. Nothing tells who wrote a file
    /// that changed during one of those, so it stays.
    pub async fn rollback(
        &self,
        location: &Location,
        runs: &[u32],
        others: &[(Location, Vec<u32>)],
    ) -> Result<Changed> {
        let _thread = self.threads.lock(&location.key).await;
        let git = location.repository()?.without_merge_drivers().await?;
        let _files = self.working_trees.lock(&git.dir).await;
        self.recover_in(&git.dir).await?;
        let mut refs = Refs::load(&git, location).await?;
        if let Some(&run) = runs.first().filter(|&&run| refs.get(Name::Before(run)).is_none()) {
            return Err(no_checkpoint(location, Some(run)));
        }
        if location.top().is_none() {
            let message =
                format!("The worktree of {} does not exist at the moment.", location.name);
            return Err(Refusal::new(RefusalCode::DirectoryNotFound, message)
                .hint("it is made again for the thread's next turn"));
        }
        let spans = self.spans(&git, &mut refs, runs).await?;
        let Some(last) = spans.last().map(|span| &span.after.tree) else {
            return Ok(Changed::default());
        };
        let shared = self.changed_by(&git, others).await?;
        let (goal, spared) = self.goal(&git, &spans, last, &shared).await?;
        let mut plan = self.plan(&git, last, &goal, Form::Exact).await?;
        restore_bytes(&mut plan, &spans);
        restore_modes(&git, &mut plan, &spans, &shared).await?;
        let note = spared_note(&spared, &shared);
        if let (Some(note), []) = (&note, &plan.writes[..]) {
            return Err(Refusal::new(
                RefusalCode::MergeConflict,
                format!("Nothing was changed. {note}"),
            )
            .hint(format!(
                "`rouse diff {}` shows the changes, to reverse by hand",
                location.name
            )));
        }
        spans.iter().for_each(|span| refs.set(Name::Undone(span.run), &plan.undo));
        let files = self.apply(location, &plan, &mut refs).await?;
        // The rollback has happened. If this fails, the next checkpoint makes up for it.
        if let Ok(tree) = self.current_tree(&git).await {
            refs.set(Name::Latest, &tree);
            let _ = refs.save().await;
        }
        Ok(Changed { files, notes: Vec::from_iter(note) })
    }

    async fn spans(&self, git: &Git, refs: &mut Refs, runs: &[u32]) -> Result<Vec<Span>> {
        let mut spans = Vec::new();
        for &run in runs {
            let (Some(before), None) = (refs.get(Name::Before(run)), refs.get(Name::Undone(run)))
            else {
                continue;
            };
            let (after, exact) = match refs.get(Name::After(run)) {
                Some(after) => (after, Exact::load(git, refs.get(Name::ExactAfter(run))).await?),
                None => {
                    let (after, exact) = self.exact_tree(git).await?;
                    refs.set(Name::After(run), &after);
                    refs.set_or_remove(Name::ExactAfter(run), exact.save(git).await?);
                    (after, exact)
                }
            };
            let after = self.state(git, &after, exact).await?;
            let exact = Exact::load(git, refs.get(Name::ExactBefore(run))).await?;
            spans.push(Span { run, before: self.state(git, &before, exact).await?, after });
        }
        Ok(spans)
    }

    async fn state(&self, git: &Git, tree: &str, exact: Exact) -> Result<State> {
        let own_bytes = exact.substitutes(|_, loss| Form::Exact.keeps(loss));
        Ok(State { tree: self.revert(git, tree, &own_bytes).await?, exact })
    }

    /// `last` with the spans reversed, and the `shared` paths that had to stay as they are.
    async fn goal(
        &self,
        git: &Git,
        spans: &[Span],
        last: &str,
        shared: &BTreeMap<PathBuf, String>,
    ) -> Result<(String, BTreeSet<PathBuf>)> {
        let (mut goal, mut spared) = (last.to_owned(), BTreeSet::new());
        for Span { before, after, .. } in spans.iter().rev() {
            let mut staying = Vec::new();
            if !shared.is_empty() {
                staying = changes(git, &after.tree, &before.tree).await?;
                staying.retain(|change| shared.contains_key(&change.path));
            }
            let before = self.revert(git, &before.tree, &staying).await?;
            goal = merge_cleanly(git, &after.tree, &goal, &before).await?;
            spared.extend(staying.into_iter().map(|change| change.path));
        }
        // A run that stops ignoring a file seems to have made it, but it may well be the user's.
        let ignored = self.ignored_deletions(git, last, &goal).await?;
        Ok((self.revert(git, &goal, &ignored).await?, spared))
    }

    /// The paths of this working tree that changed during the runs of `others`, and whose run.
    async fn changed_by(
        &self,
        git: &Git,
        others: &[(Location, Vec<u32>)],
    ) -> Result<BTreeMap<PathBuf, String>> {
        let mut paths = BTreeMap::new();
        for (other, runs) in others.iter().filter(|(it, _)| it.top().as_ref() == Some(&git.dir)) {
            let refs = Refs::load(git, other).await?;
            let mut spans = Vec::new();
            for &run in runs.iter().filter(|&&run| refs.get(Name::Before(run)).is_some()) {
                spans.push(self.span_of_run(other, git, &refs, run).await?);
            }
            paths
                .extend(touched(git, &spans).await?.into_iter().map(|it| (it, other.name.clone())));
        }
        Ok(paths)
    }
}

fn spared_note(spared: &BTreeSet<PathBuf>, shared: &BTreeMap<PathBuf, String>) -> Option<String> {
    let threads = BTreeSet::from_iter(spared.iter().filter_map(|path| shared.get(path)));
    let threads = listed(&Vec::from_iter(threads.into_iter().map(PathBuf::from)));
    let paths = listed(&Vec::from_iter(spared.iter().cloned()));
    (!spared.is_empty()).then(|| {
        format!("These stay, since they changed while {threads} worked there too: {paths}.")
    })
}

/// Has each file whose own bytes were recorded written from those, and not through a filter.
fn restore_bytes(plan: &mut Plan, spans: &[Span]) {
    for Write { path, new, source, .. } in &mut plan.writes {
        let mut originals = spans.iter().filter_map(|span| span.before.exact.originals.get(&*path));
        let original = originals.find(|original| match original.loss {
            Loss::Pointer => original.stored.id == new.id,
            Loss::LineEnds | Loss::Content => original.id == new.id,
        });
        if let Some(original) = original.filter(|_| new.is_file()) {
            *source = Source::Blob(original.id.clone());
        }
    }
}

/// Gives back the permissions that the runs changed, unless the user has changed them since.
async fn restore_modes(
    git: &Git,
    plan: &mut Plan,
    spans: &[Span],
    shared: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    for span in spans.iter().rev() {
        plan.folder_modes.extend(span.before.exact.modes.clone());
    }
    for write in plan.writes.iter_mut().filter(|write| write.new.is_file()) {
        let now = plan.exact.modes.get(&write.path);
        let earlier = earlier_mode(spans, &write.path, now, write.mode.is_none());
        write.mode =
            earlier.map(|it| it.exact.mode(&write.path, write.new.is_executable())).or(write.mode);
    }

    // Git sees no change in a file whose permissions alone differ.
    let written: HashSet<_> = plan.writes.iter().map(|write| write.path.clone()).collect();
    let listed =
        spans.iter().flat_map(|it| [&it.before, &it.after]).flat_map(|it| it.exact.modes.keys());
    for path in BTreeSet::from_iter(listed) {
        let Some(earlier) = earlier_mode(spans, path, plan.exact.modes.get(path), false) else {
            continue;
        };
        let stamp = Stamp::of(&git.dir, path);
        let Some(now) = stamp.and_then(Stamp::permissions) else { continue };
        if written.contains(path) || shared.contains_key(path) {
            continue;
        }
        let Some(entry) = file_in(git, &earlier.tree, path).await? else { continue };
        let mode = Some(earlier.exact.mode(path, entry.is_executable()));
        if mode != Some(now) {
            let (path, old, source) = (path.clone(), entry.clone(), Source::Unchanged);
            plan.writes.push(Write { path, old, new: entry, source, mode, stamp });
        }
    }
    plan.writes.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
    Ok(())
}

/// The checkpoint whose permissions for `path` are to come back, if the runs changed or deleted them.
fn earlier_mode<'a>(
    spans: &'a [Span],
    path: &Path,
    mut now: Option<&'a u32>,
    is_gone: bool,
) -> Option<&'a State> {
    let mut earlier = spans.first().filter(|_| is_gone).map(|span| &span.before);
    for Span { before, after, .. } in spans.iter().rev() {
        let (old, new) = (before.exact.modes.get(path), after.exact.modes.get(path));
        if old != new && (new == now || is_gone) {
            (earlier, now) = (Some(before), old);
        }
    }
    earlier
}

async fn file_in(git: &Git, tree: &str, path: &Path) -> Result<Option<Entry>> {
    let list = git.command(&["ls-tree", "--format=%(objectmode) %(objectname)", tree, "--"]);
    let line = list.env("GIT_LITERAL_PATHSPECS", Path::new("1")).arg(path).line().await?;
    let entry = line.split_once(' ').map(|(mode, id)| Entry { mode: mode.into(), id: id.into() });
    Ok(entry.filter(Entry::is_file))
}
