//! Checkpoints, diffs, merges and rollbacks in generated repositories, with a kill at each step.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;

use super::*;

const KINDS: [&str; 6] = ["txt", "auto", "crlf", "nb", "big", "ours"];
const MODES: [u32; 5] = [0o644, 0o644, 0o600, 0o664, 0o750];

/// Each file's permissions and bytes. A link has none, and its target.
type Files = BTreeMap<PathBuf, (u32, String)>;

/// `ROUSE_SEEDS=200` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROUSE_SEEDS").map_or(3, |count| count.parse().unwrap())
}

fn files(top: &Path) -> Files {
    let file = |(name, _, bytes): (PathBuf, String, Vec<u8>)| {
        let path = top.join(&name);
        let about = match path.read_link() {
            Ok(target) => (0, text(&target)),
            Err(_) => (mode(&path), String::from_utf8(bytes).unwrap()),
        };
        (name, about)
    };
    contents(top).into_iter().map(file).collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

fn put(path: &Path, mode: u32, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

fn kind(name: &Path) -> &str {
    name.extension().unwrap().to_str().unwrap()
}

/// A repository with two files of each kind, and their names.
fn repository(rng: &mut Rng) -> (World, Vec<PathBuf>) {
    let world = World::new();
    world.with_filters();
    let mut names = Vec::new();
    for (n, kind) in KINDS.iter().chain(&KINDS).enumerate() {
        let name = format!("{}{n}.{kind}", rng.choice(["", "a b/", "a b/-c/", "é/"]).unwrap());
        let end = if *kind == "crlf" { "\r\n" } else { "\n" };
        let lines: String = (1..=12).map(|line| format!("{name} <{line}>{end}")).collect();
        put(&world.project.join(&name), 0o644, &lines);
        names.push(name.into());
    }
    world.sh("ln -s a.txt link; git add -A; git commit -qm Files; echo secret >keys.log");
    (world, names)
}

/// Changes what git does not see: permissions, line ends, a notebook's outputs.
fn disguise(rng: &mut Rng, path: &Path) {
    let mut text = fs::read_to_string(path).unwrap();
    match (kind(path), rng.u8(..3)) {
        ("auto" | "crlf", 0) => text = text.replace('\r', "").replace('\n', "\r\n"),
        ("auto" | "crlf", 1) => text = text.replace('\r', "").replace("<6>\n", "<6>\r\n"),
        ("nb", 0 | 1) => text = text.replace("<7>\n", &format!("<7>\noutput {}\n", rng.u32(..))),
        _ => {}
    }
    put(path, rng.choice(MODES).unwrap(), &text);
}

fn edit(path: &Path, line: u32, word: &str) {
    let text = fs::read_to_string(path).unwrap();
    fs::write(path, text.replace(&format!("<{line}>"), &format!("<{line}> {word}"))).unwrap();
}

/// Kills `operation` at its first step, then at its second, and so on, until it has happened. After
/// each kill a new daemon must leave the files either as they were or as `wanted`.
async fn with_kills<F>(
    world: &World,
    seed: u64,
    wanted: &Files,
    operation: impl Fn(Arc<Workspaces>) -> F,
) where
    F: Future<Output = Result<Changed>> + Send + 'static,
{
    let (before, git_state) = (files(&world.project), world.git_state());
    let daemon = || Arc::new(Workspaces::new(&Home::at(&world.root.join("home"))));
    // The first seed has a kill at every step. The others take longer strides.
    let stride = if seed == 0 { 1 } else { 11 };
    for step in (seed as usize % stride..).step_by(stride) {
        crash::arm(&world.root, step);
        let ended = tokio::spawn(operation(daemon())).await;
        // Recovery can be killed too.
        crash::arm(&world.root, step % 5);
        let next = daemon();
        let _ = tokio::spawn(async move { next.recover().await }).await;
        crash::disarm(&world.root);
        daemon().recover().await;
        let found = files(&world.project);
        if ended.map(|result| result.unwrap()).is_ok() || found != before {
            assert_eq!(found, *wanted, "seed {seed}, step {step}");
            break;
        }
    }
    operation(daemon()).await.unwrap();
    assert_eq!(files(&world.project), *wanted, "seed {seed}, repeated");
    assert_eq!(world.git_state(), git_state);
    assert_eq!(world.sh("find . -name '.rouse-*'; ls ../home/state.changes"), "");
    assert_recoverable(world, &before, wanted);
}

/// Every file that was replaced or deleted is in the undo ref, unless HEAD has it.
fn assert_recoverable(world: &World, before: &Files, after: &Files) {
    world.sh("git gc -q --prune=now");
    let undo = world.sh("git for-each-ref --format='%(refname)' 'refs/rouse/*/undo'");
    for (name, old @ (mode, bytes)) in before {
        if *mode != 0 && after.get(name) != Some(old) {
            let object = format!("'{undo}:{}'", name.display());
            let forms =
                ["blob", "--filters"].map(|it| format!("git cat-file {it} {object}; echo ."));
            let mut forms = forms.iter().map(|script| world.sh(script));
            assert!(forms.any(|it| it == format!("{bytes}.")), "{name:?} is lost");
        }
    }
}

#[tokio::test]
async fn a_rollback_gives_back_every_byte_and_mode_or_changes_nothing() {
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (world, names) = repository(rng);
        let (location, paths) = (world.shared(), names.iter().map(|it| world.project.join(it)));
        for path in paths.clone() {
            edit(&path, rng.u32(..24), "user");
            disguise(rng, &path);
        }
        let wanted = files(&world.project);
        for run in 1..=2 {
            world.workspaces.checkpoint(&location, run, When::Before).await.unwrap();
            for path in paths.clone().filter(|path| path.is_file() && !path.is_symlink()) {
                let moved = path.with_extension(format!("moved.{}", kind(&path)));
                match rng.u8(..9) {
                    0 | 1 => edit(&path, rng.u32(1..12), "agent"),
                    2 | 3 => disguise(rng, &path),
                    4 => fs::remove_file(&path).unwrap(),
                    5 => fs::rename(&path, moved).unwrap(),
                    6 => {
                        fs::remove_file(&path).unwrap();
                        match rng.bool() {
                            true => put(&path.join("inner.txt"), 0o600, "new\n"),
                            false => std::os::unix::fs::symlink("keys.log", &path).unwrap(),
                        }
                    }
                    _ => {}
                }
            }
            world.sh(&format!("ln -sf {run} link"));
            world.workspaces.checkpoint(&location, run, When::After).await.unwrap();
        }
        with_kills(&world, seed, &wanted, |workspaces| {
            let location = location.clone();
            async move { workspaces.rollback(&location, &[1, 2], &[]).await }
        })
        .await;
    }
}

#[tokio::test]
async fn a_merge_changes_only_what_the_agent_changed_or_nothing() {
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (world, names) = repository(rng);
        let location = world.worktree("fix").await;
        world.sh("echo theirs >colleague.txt; git add -A; git commit -qm Colleague");
        let (mut wanted, mut changed) = (files(&world.project), vec!["new.txt".to_owned()]);
        put(&cwd(&location).join("new.txt"), 0o600, "new\n");
        wanted.insert("new.txt".into(), (0o600, "new\n".into()));
        for name in &names {
            let (users, agents) = (world.project.join(name), cwd(&location).join(name));
            let action = rng.u8(..5);
            if action > 0 {
                disguise(rng, &users);
                // Git merges no lines in a pointer, or under the driver `ours`.
                if action > 2 || !["big", "ours"].contains(&kind(name)) {
                    edit(&users, rng.u32(10..16), "user");
                }
            }
            let (mode, text) = (mode(&users), fs::read_to_string(&users).unwrap());
            let moved = name.with_extension(format!("moved.{}", kind(name)));
            wanted.remove(name);
            match action {
                0 => fs::remove_file(agents).unwrap(),
                1 | 2 if kind(name) != "ours" && kind(name) != "big" || mode & 0o100 == 0 => {
                    edit(&agents, 2, "agent");
                    wanted.insert(name.clone(), (mode, text.replace("<2>", "<2> agent")));
                }
                3 => {
                    fs::rename(agents, cwd(&location).join(&moved)).unwrap();
                    changed.push(super::text(&moved));
                    wanted.insert(moved, (mode, text));
                }
                _ => {
                    wanted.insert(name.clone(), (mode, text));
                    continue;
                }
            }
            changed.push(super::text(name));
        }
        let catch_up = ["true", "git merge -q --no-edit main", "git rebase -q main"];
        let catch_up = catch_up[seed as usize % 3];
        sh(&location.cwd, &format!("git add -A; git commit -qm Work; {catch_up}"));
        sh(&location.cwd, "chmod 600 new.txt");
        changed.sort();
        assert_eq!(world.changed(&location, None).await, changed, "seed {seed}");
        assert_patch_applies(&world, &location).await;
        with_kills(&world, seed, &wanted, |workspaces| {
            let location = location.clone();
            async move { workspaces.merge(&location).await }
        })
        .await;
    }
}

async fn assert_patch_applies(world: &World, location: &Location) {
    let diff = world.workspaces.exact_diff(location, None, None).await.unwrap();
    let patch = BASE64_STANDARD.decode(diff.patch_base64.unwrap()).unwrap();
    fs::write(world.root.join("patch"), patch).unwrap();
    world.sh("export GIT_INDEX_FILE=$PWD/../index; git read-tree $(git merge-base main rouse/fix)
        git apply --cached ../patch; git diff-index --cached --exit-code rouse/fix");
}
