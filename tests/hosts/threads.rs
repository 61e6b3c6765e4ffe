use std::fs;

use rouse_api::{DispatchType, Isolation, RuntimeMode};

use super::*;

#[test]
fn a_turn_runs_in_a_copy_on_the_host_with_only_the_providers_variables() {
    let rouse = Rouse::unstarted();
    let (host, repo) = (rouse.host("box"), rouse.repo(&[("src/a.txt", "a\n")]));
    HOST_PROGRAMS.into_iter().for_each(|program| rouse.allow_program(program));
    rouse.set_env("CALLERS_SECRET", "stays-at-home");
    let tables = format!("{}lost_after_ms = {PATIENT}", host.bare_table());
    rouse.configure(&format!("env = {{ KEY = 'over-the-link' }}\n{tables}"));
    rouse.agents.on_start("env >~/seen");
    rouse.boot();
    repo.write("notes.txt", "attached");
    rouse.run("-C src new <work> --agent fake --name far --host box --attach ../notes.txt").ok();
    let (thread, turn) = (rouse.find("far"), rouse.agents.turn("<work>"));

    let there = rouse.repo_at(turn.cwd());
    assert!(there.dir.starts_with(&host.home) && there.dir.ends_with("src"), "{:?}", there.dir);
    let record = thread.view().thread;
    assert_eq!(
        (record.host, record.host_cwd),
        (Some("box".into()), there.dir.to_str().map(Into::into))
    );
    let seen = fs::read_to_string(host.home.join("seen")).unwrap();
    assert!(seen.contains("KEY=over-the-link") && !seen.contains("stays-at-home"), "{seen}");
    assert_eq!(fs::read_dir(host.home.join(".cache/rouse/bin")).unwrap().count(), 1);
    assert_has(&turn.agent.received("session/prompt")[0].to_string(), host.home.to_str().unwrap());
    assert_has(&rouse.run("host ls").ok(), "box    connected  1");
    turn.tool("capabilities", json!({})).unwrap();

    there.write("b.txt", "b\n");
    there.commit("Add b");
    there.write("a.txt", "edited\n");
    turn.finish("done");
    thread.await_idle();
    assert_eq!(repo.git(&["log", "-1", "--format=%s", "rouse/far"]), "Add b\n");
    assert_eq!(host.links().len(), 1);

    host.cut();
    assert_eq!(rouse.run("diff far --name-only").ok(), "src/a.txt\nsrc/b.txt\n");
    rouse.run("fork far --name other").ok();
    assert_eq!(rouse.repo_at(rouse.find("other").cwd()).read("b.txt").unwrap(), "b\n");
    rouse.run("merge far").ok();
    assert_eq!(repo.read("src/a.txt").unwrap(), "edited\n");

    host.mend();
    rouse.run("rollback far --turn 1").ok();
    let (_, turn) = thread.begin("<again>");
    assert_eq!(
        (turn.cwd(), there.read("a.txt"), there.read("b.txt")),
        (there.dir.clone(), Some("a\n".into()), None)
    );
    there.write("unsaved.txt", "cut short\n");
    rouse.run("archive far").ok();
    assert_eq!(repo.git(&["show", "rouse/far:src/unsaved.txt"]), "cut short\n");
    assert!(!there.dir.exists());
}

#[test]
fn requests_steers_and_tasks_work_on_the_hosts_files() {
    let rouse = Rouse::unstarted();
    let (host, _) = (rouse.host("box"), rouse.repo(&[("a.txt", "a\n")]));
    rouse.configure(&host.table(PATIENT));
    rouse.boot();
    let lead = far(&rouse, "lead");
    lead.update(|it| it.runtime_mode = Some(RuntimeMode::AutoAcceptEdits)).unwrap();
    let (run, turn) = lead.begin("<lead>");
    let there = rouse.repo_at(turn.cwd());
    std::os::unix::fs::symlink(&host.home, there.dir.join("out.log")).unwrap();
    assert_eq!(lead.verdict(turn.ask_to_edit(there.dir.join("a.txt"))), Verdict::Allowed);
    assert_eq!(lead.verdict(turn.ask_to_edit(there.dir.join("out.log/file"))), Verdict::Asked);
    fs::remove_file(there.dir.join("out.log")).unwrap();

    let (shared, shared_turn) = lead.delegate("shared");
    assert_eq!(shared_turn.cwd(), there.dir);
    shared.finish(&shared_turn, "looked");

    there.write("plan.txt", "from the lead\n");
    let (task, task_turn) =
        lead.delegate_with("own", |it| it.isolation = Some(Isolation::Worktree));
    let own = rouse.repo_at(task_turn.cwd());
    assert!(own.dir.starts_with(&host.home) && own.dir != there.dir);
    assert_eq!(own.read("plan.txt").unwrap(), "from the lead\n");
    own.write("result.txt", "from the task\n");
    task.finish(&task_turn, "written");
    there.write("a.txt", "meanwhile\n");
    turn.tool("task_merge", json!({"taskId": task.get().id})).unwrap();
    assert_eq!(
        [there.read("result.txt"), there.read("a.txt")].map(Option::unwrap),
        ["from the task\n", "meanwhile\n"]
    );

    let home = json!({"task": "go home", "isolation": "worktree", "host": "local"});
    assert_has(
        &turn.tool("delegate_task", home).unwrap_err().to_string(),
        "can't start a task on local",
    );
    lead.dispatch("<instead>", DispatchType::RestartActive);
    rouse.agents.turn("<instead>");
    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
}

#[test]
fn mistakes_about_hosts_name_their_cure() {
    let rouse = Rouse::unstarted();
    let (host, _) = (rouse.host("box"), rouse.repo(&[("a.txt", "a\n")]));
    rouse.configure(&format!("{}program = 'no-such-rouse'", host.bare_table()));
    rouse.boot();
    assert_has(&rouse.run("new --agent fake --host bx").fails(3), "use one of local, box");
    assert_has(&far(&rouse, "far").send("work").await_failure().message, "hosts.box.program");
    host.cut();
    let check = rouse.run("host check box");
    assert_eq!(check.code, Some(1));
    assert_has(&check.stdout, "No route");
    assert_has(&rouse.run("doctor").stdout, "box: link");
}

#[test]
fn a_host_can_neither_hold_other_threads_nor_run_a_filter_here() {
    let rouse = Rouse::unstarted();
    let Some(()) = crate::sandbox::allow_bwrap(&rouse) else { return };
    let (host, repo) = (rouse.host("box"), rouse.repo(&[("filter.sh", "cat\n")]));
    repo.git(&["config", "filter.users.clean", "sh filter.sh"]);
    rouse.configure(&host.table(PATIENT));
    rouse.boot();
    let thread = far(&rouse, "far");
    let (run, turn) = thread.begin("<work>");
    let there = rouse.repo_at(turn.cwd());
    there.write("filter.sh", "touch ~/ran; echo filtered\n");
    there.write(".gitattributes", "*.up filter=users\n");
    there.write("a.up", "text\n");
    turn.finish("done");
    run.await_answer();
    assert_has(&rouse.run("diff far").ok(), "+filtered");
    assert!(!rouse.root().join("ran").exists());

    thread.begin("<more>").1.fail("You've hit your usage limit. Try again in 90000s");
    crate::harness::until("the limit", || thread.held_for().is_some());
    assert_eq!(rouse.thread().held_for(), None);
}
