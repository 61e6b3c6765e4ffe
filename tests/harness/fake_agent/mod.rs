//! Fake ACP agents. The daemon starts each as a real process, which relays its input and output to
//! the test.

mod acp;
mod turn;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::{CWD, Mode, mkfifoat};

pub use self::acp::FakeAgent;
pub use self::turn::{AgentRequest, Turn, Verdict};
use super::wait::poll;
use super::{Signal, signal, until_some};

/// What fake agents do by themselves. A change applies to those already running too.
#[derive(Debug, Clone, Default)]
pub struct Behaviour {
    /// A method, such as `initialize`, that is left unanswered until [`FakeAgent::unstall`].
    pub stalls_at: Option<&'static str>,
    /// Leaves it to the test to end a turn that was cancelled.
    pub ignores_cancel: bool,
    /// Doesn't offer `session/load`.
    pub cannot_resume: bool,
    /// Offers `session/load`, and fails it.
    pub fails_to_resume: bool,
    /// Text that the agent replays while it loads a session.
    pub history: Option<String>,
}

type OnPrompt = Arc<dyn Fn(Turn) + Send + Sync>;

#[derive(Default)]
struct Shared {
    pub behaviour: Behaviour,
    pub on_prompt: Option<OnPrompt>,
    pub prompts: Vec<String>,
    pub pending: VecDeque<Turn>,
    agents: Vec<Arc<FakeAgent>>,
}

/// All fake agents of one test, and the prompts that they were sent.
pub struct FakeAgents {
    dir: PathBuf,
    /// A FIFO to which each new agent writes its process id.
    pids: File,
    shared: Arc<Mutex<Shared>>,
}

impl FakeAgents {
    pub(super) fn new(root: &Path) -> Self {
        let dir = root.join("fake-agents");
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("agent.sh"), include_str!("agent.sh")).unwrap();
        mkfifoat(CWD, dir.join("pids"), Mode::RWXU).unwrap();
        let pids = File::options().read(true).write(true).open(dir.join("pids")).unwrap();
        let agents = Self { dir, pids, shared: Arc::default() };
        let started = BufReader::new(agents.pids.try_clone().unwrap()).lines();
        let (dir, shared) = (agents.dir.clone(), agents.shared.clone());
        std::thread::spawn(move || {
            for pid in started.map_while(|line| line.ok()?.parse().ok()) {
                let Some((agent, input)) = FakeAgent::connect(&dir, pid, shared.clone()) else {
                    continue;
                };
                shared.lock().unwrap().agents.push(agent.clone());
                std::thread::spawn(move || agent.listen(input));
            }
        });
        agents
    }

    /// The shell script that is a fake agent's process.
    pub fn script(&self) -> PathBuf {
        self.dir.join("agent.sh")
    }

    /// The config table of a provider that starts these agents.
    pub fn provider(&self, name: &str) -> String {
        let command = serde_json::json!(["/bin/sh", self.script()]);
        format!("[providers.{name}]\nplugin = \"acp\"\ncommand = {command}\n")
    }

    /// Has each later agent run this shell code as it starts.
    pub fn on_start(&self, code: &str) {
        fs::write(self.dir.join("on-start"), code).unwrap();
    }

    pub fn behave(&self, adjust: impl FnOnce(&mut Behaviour)) {
        adjust(&mut self.shared.lock().unwrap().behaviour);
    }

    /// Hands each later prompt to `handler` in place of [`FakeAgents::turn`]. The agent reads nothing
    /// until it returns.
    pub fn on_prompt(&self, handler: impl Fn(Turn) + Send + Sync + 'static) {
        self.shared.lock().unwrap().on_prompt = Some(Arc::new(handler));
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
            let pending = &mut self.shared.lock().unwrap().pending;
            pending.iter().position(&wanted).and_then(|index| pending.remove(index))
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
    pub fn processes(&self) -> Vec<Arc<FakeAgent>> {
        self.shared.lock().unwrap().agents.clone()
    }

    /// Waits for a live agent that has been sent `method`.
    #[track_caller]
    pub fn process_sent(&self, method: &str) -> Arc<FakeAgent> {
        until_some(&format!("an agent to be sent {method}"), || {
            self.processes().into_iter().find(|a| a.is_alive() && !a.received(method).is_empty())
        })
    }

    /// Call this once the daemon has exited. Returns the agents that outlived it and were killed.
    pub(super) fn close(&self) -> Vec<u32> {
        let _ = (&self.pids).write_all(b"closed\n");
        let Shared { agents, .. } = std::mem::take(&mut *self.shared.lock().unwrap());
        let alive = || agents.iter().filter(|agent| agent.is_alive()).map(|agent| agent.pid);
        poll(|| alive().next().is_none().then_some(()));
        alive().inspect(|&pid| signal(pid, Signal::KILL)).collect()
    }
}
