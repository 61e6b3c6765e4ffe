//! The user's files, under kills, beside other threads, and in unusual repositories.

use rouse_api::Isolation::{Shared, Worktree};
use rouse_api::{Command, FailureClass};

use super::*;
use crate::harness::{Signal, is_alive, until_some};

/// The harness has only `sh` and `git` on its PATH.
const TOOLS: &str = "PATH=$PATH:/usr/bin:/bin";

fn boot_with_setup(rouse: &Rouse, script: &str) {
    let script = format!("{TOOLS}; {script}");
    rouse.configure(&settings(rouse, &format!("setup = {}", json!(["sh", "-c", script]))));
    rouse.boot();
}

#[test]
fn a_killed_daemons_git_is_dead_before_the_next_one_answers() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    repo.write(".git/info/attributes", "*.bin filter=slow\n");
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("a.txt", "agent\n"), ("m.bin", "new\n")]);
    let hang = &format!("{TOOLS}; trap '' TERM; echo $$ >pid.log; exec sleep 600");
    repo.git(&["config", "filter.slow.smudge", hang]);
    let merge = json!({"commandId": "m", "type": "thread.merge", "threadId": fix.id()});
    let line = json!({"jsonrpc": "2.0", "id": 1, "method": "orchestration.dispatchCommand", "params": merge});
    let mut socket =
        std::os::unix::net::UnixStream::connect(rouse.home().join("rouse.sock")).unwrap();
    std::io::Write::write_all(&mut socket, format!("{line}\n").as_bytes()).unwrap();
    let pid = until_some("the filter", || repo.read("pid.log")?.trim().parse().ok());
    rouse.restart(Signal::KILL);
    assert!(!is_alive(pid));
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    repo.git(&["config", "filter.slow.smudge", "cat"]);
    assert_eq!(
        rouse.command(Command::Merge { thread_id: fix.id() }).files.unwrap(),
        ["a.txt", "m.bin"]
    );
}

#[test]
fn a_rollback_spares_what_changed_while_another_thread_worked() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let (one, two) = (named(&rouse, "one", Shared), named(&rouse, "two", Shared));
    let (run, turn) = one.begin("work");
    repo.write("one.txt", "mine\n");
    edit(&two, &[("two.txt", "theirs\n")]);
    turn.finish("done");
    run.await_status(Status::Completed);
    insta::assert_snapshot!(rouse.run("rollback one"), @"
    $ rouse rollback one
    one.txt
    ! warning: These stay, since they changed while two worked there too: two.txt.
    ! Rolled one back to before turn 1: 1 file changed.
    [exit 0]
    ");
    assert_eq!(repo.read("two.txt").unwrap(), "theirs\n");
}

#[test]
fn an_archive_answers_once_the_work_is_saved_and_keeps_a_folder_that_is_in_use() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    for name in ["alone", "visited"] {
        let fix = named(&rouse, name, Worktree);
        edit(&fix, &[("new.txt", "new\n")]);
        let is_visited = name == "visited";
        if is_visited {
            rouse.thread_with(|thread| thread.cwd = fix.cwd().display().to_string());
        }
        let warnings = rouse.command(Command::Archive { thread_id: fix.id() }).warnings;
        assert_eq!(repo.git(&["show", &format!("rouse/{name}:new.txt")]), "new\n");
        assert_eq!((fix.cwd().exists(), !warnings.is_empty()), (is_visited, is_visited));
    }
}

#[test]
fn what_setup_made_is_in_no_diff_merge_or_archive() {
    let rouse = Rouse::unstarted();
    let repo = rouse.repo(&[(".gitignore", "node_modules/\n")]);
    repo.write("node_modules/pad.js", "pad\n");
    boot_with_setup(&rouse, r#"ln -s "$ROUSE_PROJECT/node_modules" node_modules"#);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("new.txt", "new\n")]);
    assert_eq!(rouse.run("diff fix --name-only").ok(), "new.txt\n");
    assert_eq!(rouse.run("merge fix").ok(), "new.txt\n");
    fix.archive();
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD", "rouse/fix"]), "new.txt\n");
}

#[test]
fn setup_can_give_a_filter_its_key_and_without_one_the_run_fails() {
    let rouse = Rouse::unstarted();
    let repo = project(&rouse);
    let filter = &*format!("{TOOLS}; test -f $(git rev-parse --git-dir)/key && tr a-z n-za-m");
    for (name, value) in [("clean", filter), ("smudge", filter), ("required", "true")] {
        repo.git(&["config", &format!("filter.crypt.{name}"), value]);
    }
    repo.write(".git/key", "");
    repo.write(".gitattributes", "*.key filter=crypt\n");
    repo.write("a.key", "hello\n");
    repo.commit("Encrypt");
    boot_with_setup(&rouse, r#"cp "$ROUSE_PROJECT/key.log" $(git rev-parse --git-dir)/key; true"#);
    let fix = named(&rouse, "fix", Worktree);
    assert_eq!(fix.send("work").await_failure().class, FailureClass::Workspace);
    repo.write("key.log", "");
    edit(&fix, &[]);
    assert_eq!(folder(&fix).read("a.key").unwrap(), "hello\n");
    assert_eq!(folder(&fix).git(&["status", "--porcelain"]), "");
}

#[test]
fn a_piped_diff_applies_however_long_or_binary_it_is() {
    let rouse = Rouse::start();
    let repo = project(&rouse);
    let fix = named(&rouse, "fix", Worktree);
    edit(&fix, &[("long.txt", &"seven..\n".repeat(1 << 20))]);
    folder(&fix).write("menu.txt", b"caf\xe9\n");
    folder(&fix).write("blob", b"\0\x01\xff");
    let mut shell = rouse.program("sh");
    let piped = shell.args(["-c", "\"$0\" diff fix | git apply", env!("CARGO_BIN_EXE_rouse")]);
    assert!(piped.status().unwrap().success());
    for name in ["long.txt", "menu.txt", "blob"] {
        assert!(fs::read(repo.dir.join(name)).unwrap() == fs::read(fix.cwd().join(name)).unwrap());
    }
}

#[test]
fn a_base_can_be_a_thread_or_its_branch_with_the_uncommitted_work() {
    let rouse = Rouse::start();
    project(&rouse);
    edit(&named(&rouse, "first", Worktree), &[("new.txt", "new\n")]);
    for (name, base) in [("second", "first"), ("third", "rouse/first")] {
        rouse.run(&format!("new --agent fake --name {name} --base {base}")).ok();
        assert_eq!(folder(&rouse.find(name)).read("new.txt").unwrap(), "new\n");
    }
}

#[test]
fn a_repository_of_dotfiles_records_only_what_it_tracks() {
    let rouse = Rouse::start();
    let home = rouse.repo_at(rouse.root());
    home.git(&["init"]);
    home.write(".profile", "old\n");
    home.git(&["add", ".profile"]);
    home.git(&["commit", "-m", "Dotfiles"]);
    home.write("notes/diary.txt", "secret\n");
    let thread_in =
        |dir: &std::path::Path| rouse.thread_with(|it| it.cwd = dir.display().to_string());
    edit(&thread_in(&home.dir.join("notes")), &[("todo.txt", "new\n")]);
    assert_eq!(home.git(&["for-each-ref", "refs/rouse"]), "");
    let thread = thread_in(&home.dir);
    let run = edit(&thread, &[(".profile", "new\n"), ("other.txt", "new\n")]);
    let undone = rouse.command(Command::Rollback { thread_id: thread.id(), run_id: run.id });
    assert_eq!(undone.files.unwrap(), [".profile"]);
    assert!(!home.git(&["rev-list", "--all", "--objects"]).contains("diary"));
}
