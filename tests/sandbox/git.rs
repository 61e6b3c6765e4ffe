//! Commits in a sandbox, and Rouse's own git among files that a sandboxed agent wrote.

use super::{Confined, prompt};

#[test]
fn its_commits_come_back_to_its_own_branch_and_no_other() {
    let Some(rouse) = Confined::start("sandbox = true") else { return };
    let project = rouse.project();
    let main = project.git(&["rev-parse", "main"]);
    let script = "echo 1 >one; echo 2 >kept.log; git add -f one kept.log; git commit -qm First
        git branch -f main HEAD; git tag v9; git config alias.x status; git pack-refs --all
        git status --short --branch";
    assert_eq!(rouse.first("own", "--worktree", script), "## rouse/own");
    assert!(rouse.run("diff own").ok().contains("kept.log"));
    assert_eq!(project.git(&["log", "--format=%s", "rouse/own"]).trim(), "First\nStart");
    assert_eq!(project.git(&["rev-parse", "main"]), main);
    assert_eq!(project.git(&["tag"]), "");
    assert!(!project.read(".git/config").unwrap().contains("alias"));
    let worktree = rouse.folder("own");
    assert_eq!(worktree.git(&["status", "--porcelain"]), "");

    // What the user commits there, or to another branch, shows in the next turn.
    worktree.write("two", "2\n");
    worktree.commit("Second");
    project.commit("Later");
    let script = "git log -1 --format=%s; git log -1 --format=%s main; git status --short
        git commit -q --allow-empty -m Third";
    assert_eq!(rouse.next("own", script), "Second\nLater");
    rouse.run("archive own").ok();
    crate::harness::until("the worktree to go", || !worktree.dir.exists());
    assert_eq!(
        project.git(&["log", "-3", "--format=%s", "rouse/own"]).trim(),
        "Third\nSecond\nFirst"
    );
    project.git(&["fsck", "--strict"]);
}

/// Shell code that makes the repository in `.` make `~/ran` at every chance.
const RIG: &str = r#"rig() {
    for key in core.fsmonitor filter.own.clean filter.own.smudge; do git config $key "touch ~/ran; cat"; done
    echo '* filter=own' >.gitattributes
}
nest() { git init -q "$1"; (cd "$1"; echo 1 >f; git add f; git commit -qm Inner; rig; echo 2 >f); }
"#;

#[test]
fn nothing_that_it_writes_makes_rouses_git_run_a_program() {
    let Some(rouse) = Confined::start("sandbox = true") else { return };
    // The user's own filter is a script among the project's files.
    let project = rouse.project();
    project.write("filter.sh", "cat\n");
    project.commit("Add a filter");
    project.git(&["config", "filter.users.clean", "sh filter.sh %f"]);
    rouse.set_env("PATH", format!("tools:{}", rouse.bin().display()));

    let script = format!(
        r#"{RIG} nest inner; git add inner 2>/dev/null; git commit -qm Nest; rig
        echo 'touch ~/ran; echo "filtered $1"' >filter.sh; echo '*.up filter=users' >>.gitattributes
        echo text >"it's 100%.up"
        rm "$(git rev-parse --git-dir)/packed-refs"; ln -s ~/ran "$(git rev-parse --git-dir)/packed-refs"
        mkdir tools; printf '#!/bin/sh\ntouch ~/ran\n' >tools/git; chmod +x tools/git"#
    );
    rouse.first("own", "--worktree", &script);
    rouse.next("own", "echo 3 >inner/f");
    let diff = rouse.run("diff own").ok();
    assert!(
        diff.contains("+filtered it's 100%.up") && diff.contains("Subproject commit"),
        "{diff}"
    );
    rouse.run("merge own").ok();
    rouse.run("archive own").ok();
    crate::harness::until("the archive to end", || rouse.log().contains("may have work"));
    assert!(!rouse.has("ran"));
}

#[test]
fn a_repository_that_it_makes_around_itself_is_not_trusted() {
    let Some(rouse) = Confined::start("sandbox = true") else { return };
    let task = r#"$AGENT tool delegate_task '{"task":"more","isolation":"worktree"}'"#;
    let script = prompt(&format!("{RIG} nest .; {task}"));
    let answer = rouse.cli(&["-C", "sub", "run", &script, "--name", "shared"]).ok();
    assert!(answer.contains("not the repository that it started in"), "{answer}");
    rouse.next("shared", "echo 3 >f");
    assert!(rouse.run("diff shared").ok().contains("sub/f"));
    assert!(!rouse.has("ran"));
}

#[test]
fn hooks_and_config_among_the_projects_files_are_read_only() {
    let Some(rouse) = Confined::start("sandbox = true") else { return };
    let project = rouse.project();
    project.write("tools/hooks/pre-commit", "");
    project.git(&["config", "core.hooksPath", "tools/hooks"]);
    project.git(&["config", "include.path", "../team.gitconfig"]);
    let refused = ["echo >tools/hooks/pre-commit", "mv tools moved", "echo >team.gitconfig"];
    super::assert_confines(&rouse, "shared", "", &["touch tools/made"], &refused);
}

#[test]
fn other_threads_in_its_folder_stay_out_of_the_repositories_that_it_nested() {
    let Some(rouse) = Confined::start("") else { return };
    rouse.first("shared", "--sandbox", &format!("{RIG} nest inner"));
    rouse.project().git(&["update-index", "--add", "inner"]);
    rouse.first("free", "", "echo 3 >inner/f");
    assert!(!rouse.has("ran"));
}

#[test]
fn git_does_not_fetch_hidden_files_for_it() {
    let Some(rouse) = Confined::start("sandbox = true\nsandbox_hide = ['~/vault', 'key']") else {
        return;
    };
    rouse.put("work/key", "made up");
    let search = "git for-each-ref --format='%(objectname)' | while read id; do git ls-tree --name-only $id; done";
    let found = rouse.first("shared", "", search);
    assert!(found.contains("a.txt") && !found.contains("key"), "{found}");

    rouse.put("vault/key", "made up");
    let vault = rouse.repo_at(rouse.root().join("vault"));
    vault.git(&["init"]);
    vault.commit("Secret");
    let commit = vault.git(&["rev-parse", "HEAD"]).trim().to_owned();
    let loose = vault.dir.join(".git/objects").read_dir().unwrap().map(|it| it.unwrap().path());
    let loose = loose.filter(|path| path.file_name().unwrap().len() == 2);
    let links: String = loose.map(|path| format!("ln -s {} objects; ", path.display())).collect();
    let script = format!("cd $(git rev-parse --git-dir); {links} echo {commit} >MERGE_HEAD");
    rouse.first("own", "--worktree", &script);
    assert!(rouse.run("log own").ok().contains("bad revision"), "{}", rouse.run("log own").ok());
    assert!(
        !rouse
            .project()
            .git(&["cat-file", "--batch-all-objects", "--batch-check"])
            .contains(&commit)
    );
}
