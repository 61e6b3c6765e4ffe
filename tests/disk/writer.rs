//! The real store and writer, on a disk that fails at each point in turn.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rouse_api::method::GetThreadProjection;
use rouse_api::{Accepted, Refusal, RefusalCode};
use rouse_core::effect::{Effect, Instruction, Turn};
use rouse_core::policy::Policies;
use rouse_core::read::Reader;
use rouse_core::report::{Outcome, Report};
use rouse_core::{CoreConfig, Resolved, ResolvedCommand, Tables, ThreadNo, input};
use rouse_store::testing::{Access, Disk};
use rouse_store::{Files, Store, StoreError};
use roused::commands::idempotency_key;
use roused::engine::{Engine, Runtime, Writer};
use serde_json::{Value, json};

use crate::fixture::StubPolicies;
use crate::harness::{until, until_some};

/// The commands that every test submits, and the messages that they leave in their thread.
fn script() -> (Vec<Value>, Vec<String>) {
    // Even compressed, this does not fit in the log.
    let mut rng = fastrand::Rng::with_seed(1);
    let long = String::from_iter((0..2 * JOURNAL_BYTES).map(|_| rng.alphanumeric()));
    let texts = vec!["first".to_owned(), long, "last".to_owned()];
    let send = |text| json!({"type": "message.dispatch", "threadId": "lead", "text": text});
    let commands = vec![
        json!({"type": "thread.create", "threadId": "lead", "cwd": "/", "modelSelection": {"instanceId": "any"}}),
        send(&texts[0]),
        json!({"type": "delegated_task.request", "parentThreadId": "lead", "task": "work"}),
        send(&texts[1]),
        send(&texts[2]),
    ];
    (commands, texts)
}

/// Calls `test` with 0, 1, 2 and so on, until it says that the disk never failed.
fn at_each_point(at_least: usize, mut test: impl FnMut(usize) -> bool) {
    let points = (0..).take_while(|&point| test(point)).count();
    assert!(points >= at_least, "the disk was accessed only {points} times");
}

#[test]
fn a_failed_commit_has_an_unknown_outcome_and_acts_once_when_repeated() {
    let (commands, _) = script();
    let healthy = Rig::on(Disk::default());
    let results = Vec::from_iter(commands.iter().map(|command| healthy.submit(command).unwrap()));

    // A failed sync may have lost all that it was to write, or nothing.
    for survives in [false, true] {
        at_each_point(30, |point| {
            let rig = Rig::with(Disk::default(), move |disk| {
                disk.forget(|| survives);
                open(disk, CACHE_BYTES, JOURNAL_BYTES)
            });
            rig.disk.fail_after(Access::Write, point);
            for (command, result) in commands.iter().zip(&results) {
                let effects = rig.effects();
                let answer = rig.submit(command).or_else(|refusal| {
                    assert_eq!(refusal.code, RefusalCode::OutcomeUnknown, "{refusal}");
                    assert_eq!(rig.submit(command).unwrap_err().code, refusal.code);
                    assert_eq!(rig.effects(), effects, "it acted on what is not on disk");
                    assert!(rig.engine.store_error().unwrap().contains("the disk failed"));
                    rig.disk.mend();
                    rig.retry(command)
                });
                assert_eq!(answer.as_ref(), Ok(result), "at {point}");
            }
            assert_eq!(
                (rig.effects().len(), rig.engine.store_error()),
                (healthy.effects().len(), None)
            );
            Rig::on(rig.disk.after_power_cut(|| false)).assert_script_ran_once();
            rig.disk.has_failed()
        });
    }
}

#[test]
fn a_power_cut_loses_nothing_that_was_acknowledged() {
    let (commands, _) = script();
    let mut rng = fastrand::Rng::with_seed(1);
    at_each_point(30, |point| {
        let rig = Rig::on(Disk::default());
        rig.disk.fail_after(Access::Write, point);
        let acknowledged = Vec::from_iter(commands.iter().map_while(|it| rig.submit(it).ok()));

        // None, some or all of the writes that were not synced survive.
        for chance in [0.0, 0.5, 1.0] {
            let rebooted = Rig::on(rig.disk.after_power_cut(|| rng.f32() < chance));
            for (command, result) in commands.iter().zip(&acknowledged) {
                let key = key_for(command);
                let receipt = rebooted.store.read(|rows| key.lookup(Tables::new(rows)));
                assert_eq!(receipt.unwrap().as_ref(), Some(result), "at {point}");
            }
            commands.iter().for_each(|command| drop(rebooted.submit(command).unwrap()));
            rebooted.assert_script_ran_once();
        }
        rig.disk.has_failed()
    });
}

#[test]
fn a_failed_read_decides_nothing_and_the_writer_carries_on() {
    let (commands, _) = script();
    at_each_point(20, |point| {
        let rig = Rig::uncached();
        rig.disk.fail_after(Access::Read, point);
        for command in &commands {
            if let Err(refusal) = rig.submit(command) {
                assert_eq!(refusal.code, RefusalCode::OutcomeUnknown, "{refusal}");
                rig.disk.mend();
                rig.retry(command).unwrap();
            }
        }
        rig.disk.mend();
        rig.assert_script_ran_once();
        rig.disk.has_failed()
    });
}

#[test]
fn a_client_whose_read_failed_can_read_again_and_no_agent_is_disturbed() {
    let rig = Rig::uncached();
    script().0.iter().for_each(|command| drop(rig.submit(command).unwrap()));
    let (effects, whole) = (rig.effects(), rig.messages());
    at_each_point(3, |point| {
        rig.disk.fail_after(Access::Read, point);
        let found = rig.messages();
        rig.disk.mend();
        assert_eq!(rig.messages(), whole, "at {point}");
        match &found {
            Err(refusal) => assert_eq!(refusal.code, RefusalCode::StoreUnavailable),
            Ok(_) => assert_eq!(found, whole),
        }
        found.is_err()
    });
    rig.submit(&json!({"type": "queue.hold", "threadId": "lead"})).unwrap();
    assert_eq!(rig.effects(), effects);
}

#[test]
fn what_an_agent_reports_while_the_disk_fails_is_kept_until_it_works() {
    let rig = Rig::on(Disk::default());
    script().0.iter().for_each(|command| drop(rig.submit(command).unwrap()));
    rig.disk.fail_after(Access::Write, 0);
    std::thread::scope(|scope| {
        for thread in [ThreadNo(2), ThreadNo(1)] {
            let ended = Report::Ended(Turn::Prompted { run: 1, attempt: 1 }, Outcome::Completed);
            let recorded = rig.engine.record(input::Reports { thread, reports: vec![ended] });
            scope.spawn(|| block_on(recorded));
            until("the commit to fail", || rig.engine.store_error().is_some());
        }
        rig.disk.mend();
    });
    let effects = rig.effects();
    let Some(Effect::Agent(_, Instruction::Start(wake))) = effects.last() else { panic!() };
    assert!(wake.prompt.starts_with("Delegated task t1-1 [completed]"), "{effects:#?}");
}

struct Rig {
    disk: Disk,
    store: Arc<Store>,
    engine: Engine,
    recorder: Recorder,
    writer: Option<JoinHandle<()>>,
}

const CACHE_BYTES: usize = 1 << 20;
/// A log this small takes some of the script's commits, and is flushed for the others.
const JOURNAL_BYTES: usize = 8 << 10;

fn open(disk: &Disk, cache_bytes: usize, journal_bytes: usize) -> Result<Files, StoreError> {
    let database =
        redb::Builder::new().set_cache_size(cache_bytes).create_with_backend(disk.clone());
    Files::open(database?, Arc::new(disk.second_file()), journal_bytes)
}

impl Rig {
    fn on(disk: Disk) -> Self {
        Self::with(disk, |disk| open(disk, CACHE_BYTES, JOURNAL_BYTES))
    }

    /// Each read goes to the disk.
    fn uncached() -> Self {
        Self::with(Disk::default(), |disk| open(disk, 0, 0))
    }

    fn with(
        disk: Disk,
        open: impl Fn(&Disk) -> Result<Files, StoreError> + Send + Sync + 'static,
    ) -> Self {
        let backend = disk.clone();
        let store = Arc::new(Store::with(move || open(&backend)).unwrap());
        let ((engine, inbox), recorder) = (Engine::new(), Recorder::default());
        let writer = Writer::new(inbox, store.clone(), recorder.clone()).unwrap();
        let writer = Some(std::thread::spawn(|| writer.run()));
        block_on(engine.barrier()).expect("recovery to be committed");
        Self { disk, store, engine, recorder, writer }
    }

    fn submit(&self, command: &Value) -> Result<Accepted, Refusal> {
        let command = ResolvedCommand {
            command: serde_json::from_value(command.clone()).unwrap(),
            key: Some(key_for(command)),
            agent: None,
            resolved: Ok(Resolved { cwd: "/".into(), ..Resolved::default() }),
        };
        block_on(self.engine.execute(input::Command { command }))?
    }

    /// Repeats a command while its outcome is unknown, as a client should.
    fn retry(&self, command: &Value) -> Result<Accepted, Refusal> {
        until_some("an outcome", || match self.submit(command) {
            Err(refusal) if refusal.code == RefusalCode::OutcomeUnknown => None,
            known => Some(known),
        })
    }

    /// A reset of the agents shows as an `End`.
    fn effects(&self) -> Vec<Effect> {
        self.recorder.0.lock().unwrap().clone()
    }

    /// The lead's messages, and how many tasks it has.
    fn messages(&self) -> Result<(Vec<String>, usize), Refusal> {
        let ask = GetThreadProjection {
            thread_id: "lead".into(),
            limit: None,
            cursor: None,
            max_queued_bytes: None,
        };
        let view = (self.store).read(|rows| {
            Reader::new(rows, 0).projection(&ask, &StubPolicies, &CoreConfig::default())
        })?;
        Ok((view.messages.into_iter().map(|message| message.text).collect(), view.tasks.len()))
    }

    #[track_caller]
    fn assert_script_ran_once(&self) {
        assert_eq!(self.messages(), Ok((script().1, 1)));
        let snapshot = self.store.snapshot().unwrap();
        let pages = Vec::from_iter(Tables::new(&snapshot).log_after(0));
        let sequences = pages.iter().flat_map(|page| page.entries()).map(|entry| entry.sequence);
        assert!(sequences.eq(1..=*self.engine.committed().borrow()), "the log has a gap");
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.engine.stop();
        let ended = self.writer.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking(), "the writer panicked");
    }
}

/// The same command always has the same id.
fn key_for(command: &Value) -> rouse_core::IdempotencyKey {
    idempotency_key(idempotency_key(String::new(), command).digest, command)
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

/// Records effects, and performs none.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<Effect>>>);

impl Runtime for Recorder {
    fn config(&self) -> CoreConfig {
        CoreConfig::default()
    }

    fn policies(&self) -> impl Policies {
        StubPolicies
    }

    fn perform(&self, effect: Effect) {
        self.0.lock().unwrap().push(effect);
    }

    fn reset(&self) {
        self.perform(Effect::Agent(ThreadNo(0), Instruction::End));
    }
}
