//! Where played agents turn up, and the prompts that they were sent.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::{CWD, Mode, mkfifoat};

use super::wait::poll;
use super::{Agent, Signal, Turn, signal, until_some};

/// What played agents do by themselves. A change applies to those already running too.
#[derive(Debug, Clone, Default)]
pub struct Behaviour {
    /// A method, such as `initialize`, that is left unanswered until [`Agent::catch_up`].
    pub stalls_at: Option<&'static str>,
    /// Leaves it to the test to end a turn that was cancelled.
    pub ignores_cancel: bool,
    /// Doesn't offer `session/load`.
    pub cannot_resume: bool,
    /// Offers `session/load`, and fails it.
    pub lost_its_sessions: bool,
    /// Said again while a session is loaded.
    pub history: Option<String>,
}

type OnPrompt = Arc<dyn Fn(Turn) + Send + Sync>;

#[derive(Default)]
pub(super) struct Shared {
    pub behaviour: Behaviour,
    pub on_prompt: Option<OnPrompt>,
    pub prompts: Vec<String>,
    pub untaken: VecDeque<Turn>,
    agents: Vec<Arc<Agent>>,
}

pub struct Stage {
    dir: PathBuf,
    /// A FIFO to which each new agent writes its process id.
    door: File,
    shared: Arc<Mutex<Shared>>,
}

impl Stage {
    pub(super) fn new(root: &Path) -> Self {
        let dir = root.join("stage");
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("agent.sh"), include_str!("agent.sh")).unwrap();
        mkfifoat(CWD, dir.join("door"), Mode::RWXU).unwrap();
        let door = File::options().read(true).write(true).open(dir.join("door")).unwrap();
        let stage = Self { dir, door, shared: Arc::default() };
        let arrivals = BufReader::new(stage.door.try_clone().unwrap()).lines();
        let (dir, shared) = (stage.dir.clone(), stage.shared.clone());
        std::thread::spawn(move || {
            for pid in arrivals.map_while(|line| line.ok()?.parse().ok()) {
                let Some((agent, input)) = Agent::meet(&dir, pid, shared.clone()) else { continue };
                shared.lock().unwrap().agents.push(agent.clone());
                std::thread::spawn(move || agent.listen(input));
            }
        });
        stage
    }

    /// The shell script that is a played agent's process.
    pub fn script(&self) -> PathBuf {
        self.dir.join("agent.sh")
    }

    /// The config table of a provider whose agents are played here.
    pub fn provider(&self, name: &str) -> String {
        let command = serde_json::json!(["/bin/sh", self.script()]);
        format!("[providers.{name}]\nplugin = \"acp\"\ncommand = {command}\n")
    }

    /// Shell code that each later agent runs as it starts.
    pub fn prelude(&self, code: &str) {
        fs::write(self.dir.join("prelude"), code).unwrap();
    }

    pub fn behave(&self, adjust: impl FnOnce(&mut Behaviour)) {
        adjust(&mut self.shared.lock().unwrap().behaviour);
    }

    /// Hands each later prompt to `play` in place of [`Stage::turn`]. The agent reads nothing
    /// until it returns.
    pub fn on_prompt(&self, play: impl Fn(Turn) + Send + Sync + 'static) {
        self.shared.lock().unwrap().on_prompt = Some(Arc::new(play));
    }

    /// Waits for a prompt that holds `text`, and takes the oldest such.
    #[track_caller]
    pub fn turn(&self, text: &str) -> Turn {
        self.take(&format!("a prompt with {text:?}"), |turn| turn.text.contains(text))
    }

    /// Waits for the next prompt in the same session as `earlier`, on any process.
    #[track_caller]
    pub fn turn_after(&self, earlier: &Turn) -> Turn {
        self.take("the session's next prompt", |turn| turn.session == earlier.session)
    }

    #[track_caller]
    fn take(&self, what: &str, wanted: impl Fn(&Turn) -> bool) -> Turn {
        let turn = poll(|| {
            let untaken = &mut self.shared.lock().unwrap().untaken;
            untaken.iter().position(&wanted).and_then(|index| untaken.remove(index))
        });
        let Some(turn) = turn else {
            panic!("timed out waiting for {what}; the prompts were {:#?}", self.prompts())
        };
        turn
    }

    /// The text of every prompt so far, in order.
    pub fn prompts(&self) -> Vec<String> {
        self.shared.lock().unwrap().prompts.clone()
    }

    /// Every process so far, in order, alive or not.
    pub fn agents(&self) -> Vec<Arc<Agent>> {
        self.shared.lock().unwrap().agents.clone()
    }

    /// Waits for a live agent that has been sent `method`.
    #[track_caller]
    pub fn agent_at(&self, method: &str) -> Arc<Agent> {
        until_some(&format!("an agent to be sent {method}"), || {
            self.agents().into_iter().find(|a| a.is_alive() && !a.received(method).is_empty())
        })
    }

    /// For when the daemon has gone. Returns the agents that had to be killed.
    pub(super) fn close(&self) -> Vec<u32> {
        let _ = (&self.door).write_all(b"closed\n");
        let Shared { agents, .. } = std::mem::take(&mut *self.shared.lock().unwrap());
        let alive = || agents.iter().filter(|agent| agent.is_alive()).map(|agent| agent.pid);
        poll(|| alive().next().is_none().then_some(()));
        alive().inspect(|&pid| signal(pid, Signal::KILL)).collect()
    }
}
