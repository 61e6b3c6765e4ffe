//! A worktree and its copy on a host, which is another folder.

use std::fs::File;
use std::io::{Seek, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

use super::*;
use crate::remote::{Copy, Remote, Request, SyncError};

type Reply = (Value, Option<File>);

struct Host {
    home: Home,
    workspaces: Workspaces,
    /// The bytes of all the packs that it was sent.
    received: AtomicU64,
    /// Stands in for the host's answer to a request, as a faulty host would.
    fault: fn(&Request) -> Option<Reply>,
}

impl Remote for Host {
    fn id(&self) -> String {
        "host".into()
    }

    async fn call(&self, request: Request, pack: Option<File>) -> Result<Reply, SyncError> {
        self.received
            .fetch_add(pack.as_ref().map_or(0, |it| it.metadata().unwrap().len()), Relaxed);
        match (self.fault)(&request) {
            Some(reply) => Ok(reply),
            None => Ok(self.workspaces.answer(&self.home, request, pack).await?),
        }
    }
}

impl World {
    fn host(&self) -> Host {
        let home = Home::at(&self.root.join("host"));
        Host { workspaces: Workspaces::new(&home), home, received: 0.into(), fault: |_| None }
    }

    fn copy<'a>(&'a self, remote: &'a Host, location: &'a Location, name: &str) -> Copy<'a, Host> {
        let (workspaces, name, store) = (&self.workspaces, name.into(), "project".into());
        Copy { workspaces, remote, location, name, store, is_current: &|| true }
    }
}

#[tokio::test]
async fn commits_and_files_come_back_and_move_only_the_threads_branch() {
    let world = World::new();
    let (host, location, before) = (world.host(), world.worktree("far").await, world.git_state());
    let copy = world.copy(&host, &location, "far-0");
    let folder = copy.push().await.unwrap();
    let head = sh(&folder, "echo b >b; git add b; git commit -qm B; git branch -f main; git tag t
        rm a.txt; echo c >c; chmod +x c; echo x >x.log; echo y >y.log; git add -f y.log; git rev-parse HEAD");
    copy.pull().await.unwrap();
    assert_eq!(
        sh(&location.cwd, "echo *; test -x c; git rev-parse rouse/far"),
        format!("b c y.log\n{head}")
    );
    assert_eq!((world.git_state(), world.sh("git tag")), (before, String::new()));
    assert_eq!(world.changed(&location, None).await, ["a.txt", "b", "c", "y.log"]);
}

#[tokio::test]
async fn edits_on_both_sides_are_merged_and_the_origins_branch_follows() {
    let world = World::new();
    let (host, location) = (world.host(), world.worktree("far").await);
    let copy = world.copy(&host, &location, "far-0");
    let folder = copy.push().await.unwrap();
    sh(&folder, "sed -i s/^1$/there/ a.txt; echo there >both");
    sh(&location.cwd, "sed -i s/^20$/here/ a.txt; echo here >both");
    let main = world.sh("git commit -qm Later --allow-empty; git rev-parse HEAD");
    copy.push().await.unwrap();
    for dir in [&folder, &location.cwd] {
        let seen = sh(dir, "grep here a.txt; cat both; git rev-parse main");
        assert_eq!(seen, format!("there\nhere\nthere\n{main}"));
    }
    assert_eq!(world.sh("git show refs/rouse/far/host/far-0/replaced:both"), "here");
}

#[tokio::test]
async fn a_second_worktree_sends_only_what_the_host_lacks() {
    let world = World::new();
    world.sh("for n in $(seq 300); do head -c 1000 /dev/urandom >f$n; done; git add -A; git commit -qm Many");
    let (host, first) = (world.host(), world.worktree("first").await);
    world.copy(&host, &first, "first-0").push().await.unwrap();
    let whole = host.received.swap(0, Relaxed);
    world.sh("echo more >>a.txt; git commit -qam More");
    let second = world.worktree("second").await;
    sh(&second.cwd, "echo new >new");
    let folder = world.copy(&host, &second, "second-0").push().await.unwrap();
    assert_eq!(sh(&folder, "git fsck --no-dangling; tail -1 a.txt; cat new"), "more\nnew");
    assert!(host.received.load(Relaxed) < whole / 20, "{:?} of {whole}", host.received);
}

#[tokio::test]
async fn a_shallow_clone_can_be_copied() {
    let world = World::new();
    world.sh("git commit -qm Second --allow-empty; cd ..; mv project deep; git clone -q --depth 1 file://$PWD/deep project");
    let (host, location) = (world.host(), world.worktree("far").await);
    let folder = world.copy(&host, &location, "far-0").push().await.unwrap();
    assert_eq!(sh(&folder, "git log --format=%s"), "Second");
}

#[tokio::test]
async fn what_a_faulty_host_sends_changes_nothing() {
    fn broken_pack() -> Option<File> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"PACK\0\0\0\x02\0\0\0\x01 and nonsense")
            .and_then(|()| file.rewind())
            .unwrap();
        Some(file)
    }
    type Fault = fn(&Request) -> Option<Reply>;
    let faults: [(Fault, &str); 3] = [
        (
            |it| matches!(it, Request::Pack { .. }).then(|| (Value::Null, broken_pack())),
            "was refused",
        ),
        (|it| matches!(it, Request::Pack { .. }).then_some((Value::Null, None)), "did not send"),
        (
            |it| {
                matches!(it, Request::Read { .. })
                    .then(|| (json!({"head": "--all", "files": "main"}), None))
            },
            "malformed",
        ),
    ];
    let world = World::new();
    let (mut host, location) = (world.host(), world.worktree("far").await);
    let folder = world.copy(&host, &location, "far-0").push().await.unwrap();
    let state = || sh(&location.cwd, "git for-each-ref; git count-objects; git status --short");
    let before = state();
    sh(&folder, "echo new >new");
    for (fault, cause) in faults {
        host.fault = fault;
        let error = world.copy(&host, &location, "far-0").pull().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(state(), before);
    }

    host.fault = |_| None;
    sh(
        &folder,
        r#"tree=$(printf '100644 blob %s\t.git\n' $(git hash-object -w new) | git mktree)
        git update-ref HEAD $(git commit-tree -m Bad $tree)"#,
    );
    let error = world.copy(&host, &location, "far-0").pull().await.unwrap_err().to_string();
    assert!(error.contains("hasDotgit"), "{error}");
    assert_eq!(state(), before);
}

#[tokio::test]
async fn what_setup_makes_on_the_host_is_nobodys_work_and_is_made_again() {
    let world = World::new();
    let (host, location) = (world.host(), world.worktree("far").await);
    let folder = world.copy(&host, &location, "far-0").push().await.unwrap();
    // The crate's tests have no shim to run a command with, so this notes what `setup` would.
    let on_host =
        |name| format!("git add -A; git update-ref refs/rouse/far-0/{name} $(git write-tree)");
    sh(
        &folder,
        &format!("{}; ln -s /tmp cache; {}", on_host("before-setup"), on_host("after-setup")),
    );
    let copy = world.copy(&host, &location, "far-0");
    copy.set_up(Vec::new()).await.unwrap();
    sh(&folder, "echo work >work");
    copy.pull().await.unwrap();
    assert_eq!(world.changed(&location, None).await, ["work"]);
    let next = world.copy(&host, &location, "far-1").push().await.unwrap();
    assert_eq!(sh(&next, "echo *"), "a.txt work");
}

#[tokio::test]
async fn a_copy_that_was_given_up_is_saved_to_a_ref_and_never_to_the_worktree() {
    let world = World::new();
    let (host, location) = (world.host(), world.worktree("far").await);
    let folder = world.copy(&host, &location, "far-0").push().await.unwrap();
    sh(&folder, "echo late >late");
    let stale = Copy { is_current: &|| false, ..world.copy(&host, &location, "far-0") };
    stale.pull().await.unwrap_err();
    let saved = stale.salvage().await.unwrap().unwrap();
    assert_eq!(world.sh(&format!("git show {saved}:late")), "late");
    assert_eq!(
        (world.changed(&location, None).await, Path::new(&folder).exists()),
        (vec![], false)
    );
}

#[tokio::test]
async fn no_commit_is_lost_with_a_copy_or_to_it() {
    let world = World::new();
    let (host, location) = (world.host(), world.worktree("far").await);
    let copy = world.copy(&host, &location, "far-0");
    let folder = copy.push().await.unwrap();
    sh(&location.cwd, "git commit -qm Mine --allow-empty");
    sh(&folder, "git commit -qm Theirs --allow-empty; git checkout -qb side; git commit -qm Side --allow-empty
        git checkout -q -; git init -q inner; git -C inner commit -qm Inner --allow-empty");
    copy.pull().await.unwrap();
    assert_eq!(world.sh("git log -1 --format=%s refs/rouse/far/host/far-0/replaced-head"), "Mine");

    let left = Copy { is_current: &|| false, ..copy };
    let error = left.salvage().await.unwrap_err().to_string();
    assert!(error.contains("The repository inner") && Path::new(&folder).exists(), "{error}");
    assert_eq!(world.sh("git for-each-ref --format='%(subject)' refs/rouse/far/lost"), "Side");
}
