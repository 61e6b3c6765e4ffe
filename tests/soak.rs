//! Kills a loaded daemon again and again, then checks what clients and agents saw against its store.
//!
//! Clients send numbered jobs to leads, and repeat a command under its id when a kill cuts them
//! off. Each job delegates a task. All agents are fakes, so the test knows every prompt that was sent.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rouse_api::method::{GetThreadProjection, Projection};
use rouse_api::{
    Accepted, AttemptReason, ClientError, Command, Delegate, DeliveryState, DispatchType,
    FailureClass, RefusalCode, Status, ThreadState,
};

use crate::harness::{Rouse, Signal, Thread, until, until_some};

const LEADS: usize = 4;

#[test]
fn a_few_kills_lose_nothing_and_double_nothing() {
    soak(6, 1);
}

#[test]
#[ignore = "takes minutes: `make soak` runs it"]
fn two_hundred_kills_lose_nothing_and_double_nothing() {
    let seed = std::env::var("ROUSE_SEED").map(|seed| seed.parse().expect("a number"));
    soak(200, seed.unwrap_or_else(|_| fastrand::u64(..)));
}

/// The seed sets when each kill comes. Scheduling varies too, so no two soaks are the same.
fn soak(kills: usize, seed: u64) {
    println!("ROUSE_SEED={seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    let rouse = Rouse::with_config("[limits]\nmax_unattended_wakes = 1000000");
    rouse.agents.on_prompt(|turn| {
        turn.think("on it");
        // Long enough for a client to delegate, and for kills to land in mid-turn.
        std::thread::sleep(Duration::from_millis(fastrand::u64(..30)));
        let task = turn.text.split_once("task#").map(|(_, name)| name);
        turn.finish(&task.map_or("done".into(), |name| format!("result#{name}")));
    });
    let leads = [(); LEADS].map(|()| rouse.thread());
    let load = Load::default();

    let acknowledged = std::thread::scope(|scope| {
        let _stop = StopOnDrop(&load);
        let clients = leads.each_ref().map(|lead| scope.spawn(|| load.drive(lead)));
        for _ in 0..kills {
            // One kill in five comes at once, in the midst of recovery.
            let goal = load.acknowledged.load(Relaxed) + rng.u64(..30).saturating_sub(5);
            until("the clients to make progress", || load.acknowledged.load(Relaxed) >= goal);
            std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
            rouse.restart(Signal::KILL);
        }
        load.done.store(true, Relaxed);
        clients.map(|client| client.join().unwrap())
    });

    let mut totals = Totals::default();
    leads.iter().for_each(drain);
    rouse.restart(Signal::KILL);
    let prompts = rouse.agents.prompts();
    for (lead, commands) in leads.iter().zip(&acknowledged) {
        let view = whole_projection(lead);
        check_commands(&rouse, commands, &view, &mut totals);
        check_jobs(&view, &prompts, &mut totals);
        check_results(&view, &prompts, &mut totals);
    }
    rouse.assert_orderly_history();
    println!("{kills} kills: {totals:#?}");
    assert!(totals.results > 0 && totals.cut_turns > 0, "the kills met no load");
}

#[derive(Debug, Default)]
struct Totals {
    commands: usize,
    runs: usize,
    cut_turns: usize,
    failed_runs: usize,
    results: usize,
    repeated_results: usize,
}

/// Each command that the daemon acknowledged: its id, itself and the answer.
type Acknowledged = Vec<(String, Command, Accepted)>;

#[derive(Default)]
struct Load {
    acknowledged: AtomicU64,
    done: AtomicBool,
}

/// Stops the clients if the test panics.
struct StopOnDrop<'a>(&'a Load);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.done.store(true, Relaxed);
    }
}

impl Load {
    fn drive(&self, lead: &Thread) -> Acknowledged {
        let mut commands = Acknowledged::new();
        for n in (0..).take_while(|_| !self.done.load(Relaxed)) {
            let name = format!("{}.{n};", lead.id);
            let job = lead.message(&format!("job#{name}"), DispatchType::QueueAfterActive);
            let task = Command::Delegate(Delegate {
                parent_thread_id: lead.id(),
                task: format!("task#{name}"),
                ..Delegate::default()
            });
            for (id, command) in [(format!("job {name}"), job), (format!("task {name}"), task)] {
                if let Some(accepted) = retry(lead.rouse, &id, &command) {
                    self.acknowledged.fetch_add(1, Relaxed);
                    commands.push((id, command, accepted));
                }
            }
            until("room in the queue", || self.done.load(Relaxed) || has_room(lead));
        }
        commands
    }
}

/// Keeps a backlog, but not one that grows.
fn has_room(lead: &Thread) -> bool {
    let open = GetThreadProjection {
        thread_id: lead.id(),
        limit: Some(0),
        cursor: None,
        max_queued_bytes: None,
    };
    let view = lead.rouse.try_client().ok().and_then(|mut client| client.call(&open).ok());
    view.is_some_and(|view| view.delivery_order.len() < 4 || view.thread.hold.is_some())
}

/// Repeats a command until the daemon answers. A lead may be between turns, or have many tasks.
fn retry(rouse: &Rouse, id: &str, command: &Command) -> Option<Accepted> {
    use RefusalCode::{LimitExceeded, ParentNotActive};
    until_some("an answer", || match rouse.try_client().ok()?.command(id, command.clone()) {
        Ok(accepted) => Some(Some(accepted)),
        Err(ClientError::Io(_)) => None,
        Err(ClientError::Refused(r)) if matches!(r.code, ParentNotActive | LimitExceeded) => {
            Some(None)
        }
        Err(error) => panic!("{id}: {error}"),
    })
}

/// A turn that was cut too often has failed, and holds its queue until a person resumes it.
fn drain(lead: &Thread) {
    until("all work to end", || match lead.explain().state {
        ThreadState::Held => {
            lead.resume();
            false
        }
        state => state == ThreadState::Idle,
    });
}

fn whole_projection(lead: &Thread) -> Projection {
    let mut whole = lead.view();
    while let cursor @ Some(_) = whole.next_cursor.take() {
        let older = GetThreadProjection {
            thread_id: lead.id(),
            limit: Some(1000),
            cursor,
            max_queued_bytes: None,
        };
        let page = lead.rouse.call(&older);
        whole.runs.extend(page.runs);
        whole.attempts.extend(page.attempts);
        whole.messages.extend(page.messages);
        whole.tasks.extend(page.tasks);
        whole.next_cursor = page.next_cursor;
    }
    whole.runs.sort_by_key(|run| run.ordinal);
    whole
}

/// The store holds just what was acknowledged, in that order, and still knows each command.
fn check_commands(rouse: &Rouse, commands: &Acknowledged, view: &Projection, totals: &mut Totals) {
    let wakes = view.messages.iter().filter(|message| message.delegated_completion.is_some());
    let wakes: HashSet<_> = wakes.map(|message| &message.run_id).collect();
    let stored_jobs = view.runs.iter().map(|run| &run.id).filter(|id| !wakes.contains(id));
    let jobs = commands.iter().filter_map(|(_, command, accepted)| {
        accepted.run_id.as_ref().filter(|_| matches!(command, Command::Dispatch(_)))
    });
    assert_eq!(stored_jobs.collect::<Vec<_>>(), jobs.collect::<Vec<_>>());

    let tasks: HashSet<_> = commands.iter().filter_map(|entry| entry.2.task_id.as_ref()).collect();
    assert_eq!(view.tasks.iter().map(|task| &task.id).collect::<HashSet<_>>(), tasks);

    let mut client = rouse.client();
    for (id, command, accepted) in commands {
        assert_eq!(client.command(id, command.clone()).unwrap(), *accepted);
    }
    totals.commands += commands.len();
}

/// How many times each run was tried.
fn attempts(view: &Projection) -> HashMap<&String, usize> {
    let mut counts = HashMap::new();
    view.attempts.iter().for_each(|attempt| *counts.entry(&attempt.run_id).or_default() += 1);
    counts
}

/// Each run ended, only a restart failed one, and a prompt was repeated only in a new attempt.
fn check_jobs(view: &Projection, prompts: &[String], totals: &mut Totals) {
    let attempts = attempts(view);
    let messages: HashMap<_, _> = view.messages.iter().map(|m| (&m.id, m)).collect();
    for run in &view.runs {
        let text = &messages[&run.user_message_id].text;
        let sent = prompts.iter().filter(|prompt| prompt.ends_with(text)).count();
        let class = run.failure.as_ref().map(|failure| failure.class);
        match run.status {
            Status::Completed => assert!(sent >= 1, "never sent: {run:#?}"),
            _ => assert_eq!(class, Some(FailureClass::NotResumable), "{run:#?}"),
        }
        assert!(!text.starts_with("job#") || sent <= attempts[&run.id], "doubled: {run:#?}");
        totals.failed_runs += usize::from(class.is_some());
    }
    totals.runs += view.runs.len();
    totals.cut_turns +=
        view.attempts.iter().filter(|a| a.reason == AttemptReason::Recovery).count();
}

/// Each result reached its lead in one completed wake, and again only after a cut or a failure.
fn check_results(view: &Projection, prompts: &[String], totals: &mut Totals) {
    let attempts = attempts(view);
    let completed = view.runs.iter().filter(|run| run.status == Status::Completed);
    let completed: HashSet<_> = completed.map(|run| &run.id).collect();
    for task in &view.tasks {
        let state = task.completion_delivery.as_ref().map(|delivery| delivery.state);
        assert_eq!(state, Some(DeliveryState::Delivered), "{task:#?}");
        let result = task.result.as_ref().expect("a result");
        assert!(task.status == Status::Failed || result.starts_with("result#"), "{task:#?}");

        let carries = |wake: &rouse_api::Wake| wake.task_ids.contains(&task.id);
        let wakes = view.messages.iter().filter(|m| m.delegated_completion.iter().any(carries));
        let wakes: Vec<_> = wakes.map(|message| &message.run_id).collect();
        assert_eq!(wakes.iter().filter(|run| completed.contains(*run)).count(), 1, "{task:#?}");

        let block = format!("Delegated task {} [{}]:\n{result}", task.id, task.status);
        let seen = prompts.iter().filter(|prompt| prompt.contains(&block)).count();
        let allowed = wakes.iter().map(|run| attempts[run]).sum();
        assert!((1..=allowed).contains(&seen), "seen {seen} times in {allowed} tries: {task:#?}");
        totals.repeated_results += seen - 1;
    }
    totals.results += view.tasks.len();
}
