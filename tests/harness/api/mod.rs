//! The control socket.

mod history;
mod json_lines;
mod thread;

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering};

use rouse_api::method::{
    GetStatus, Method, ProviderSetting, ResolveThread, Subscribe, UpdateSettings,
};
use rouse_api::{
    Accepted, Client, ClientError, Command, CreateThread, Event, ModelSelection, Refusal,
};

pub use self::json_lines::{JsonLines, request};
pub use self::thread::{Run, Task, Thread};
use super::{FAKE, Rouse, TIMEOUT};

/// An id that no other in this test program has.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Rouse {
    fn connect(&self) -> io::Result<UnixStream> {
        let socket = rouse_os::socket::connect(&self.files().socket())?;
        socket.set_read_timeout(Some(*TIMEOUT))?;
        socket.set_write_timeout(Some(*TIMEOUT))?;
        Ok(socket)
    }

    pub fn try_client(&self) -> io::Result<Client> {
        self.connect().map(Client::from)
    }

    /// A connection of the test's own. The methods below make one each, so they outlast restarts.
    #[track_caller]
    pub fn client(&self) -> Client {
        self.try_client().expect("a connection to the daemon")
    }

    /// A connection for messages that the typed client can't send.
    #[track_caller]
    pub fn raw(&self) -> JsonLines {
        self.connect().expect("a connection to the daemon").into()
    }

    #[track_caller]
    pub fn try_call<M: Method>(&self, params: &M) -> Result<M::Result, Refusal> {
        refusal_only(self.client().call(params))
    }

    #[track_caller]
    pub fn call<M: Method>(&self, params: &M) -> M::Result {
        self.try_call(params).expect(M::NAME)
    }

    #[track_caller]
    pub fn try_command(&self, command: Command) -> Result<Accepted, Refusal> {
        refusal_only(self.client().command(unique("command"), command))
    }

    #[track_caller]
    pub fn command(&self, command: Command) -> Accepted {
        self.try_command(command).expect("the command to be accepted")
    }

    #[track_caller]
    pub fn refusal(&self, command: Command) -> Refusal {
        self.try_command(command).expect_err("the command to be refused")
    }

    /// The latest event's number.
    #[track_caller]
    pub fn sequence(&self) -> u64 {
        self.call(&GetStatus {}).sequence
    }

    /// The stored events that follow `sequence`, up to now.
    #[track_caller]
    pub fn events_after(&self, sequence: u64) -> Vec<Event> {
        let count = self.sequence() - sequence;
        let mut client = self.client();
        client.call(&Subscribe { thread_id: None, after_sequence: Some(sequence) }).unwrap();
        (0..count).map(|_| client.next_event().unwrap()).collect()
    }

    /// Enables or disables a provider, for one project or everywhere.
    #[track_caller]
    pub fn enable(&self, provider: &str, project: Option<&str>, enabled: bool) {
        self.call(&UpdateSettings {
            project_id: project.map(Into::into),
            provider_instances: [(provider.into(), ProviderSetting { enabled })].into(),
        });
    }

    /// A new thread with a fake agent.
    #[track_caller]
    pub fn thread(&self) -> Thread<'_> {
        self.thread_with(|_| {})
    }

    /// A new thread of this name, with a fake agent.
    #[track_caller]
    pub fn named(&self, name: &str) -> Thread<'_> {
        self.thread_with(|thread| thread.name = Some(name.into()))
    }

    /// A new thread on one of Replay's scripts, such as `echo`.
    #[track_caller]
    pub fn replay(&self, script: &str) -> Thread<'_> {
        self.thread_on("replay", Some(script))
    }

    #[track_caller]
    pub fn thread_on(&self, provider: &str, model: Option<&str>) -> Thread<'_> {
        let selection =
            ModelSelection { instance_id: provider.into(), model: model.map(Into::into) };
        self.thread_with(|thread| thread.model_selection = selection)
    }

    #[track_caller]
    pub fn thread_with(&self, adjust: impl FnOnce(&mut CreateThread)) -> Thread<'_> {
        self.try_thread_with(adjust).expect("a new thread")
    }

    #[track_caller]
    pub fn try_thread_with(
        &self,
        adjust: impl FnOnce(&mut CreateThread),
    ) -> Result<Thread<'_>, Refusal> {
        let mut thread = CreateThread {
            cwd: self.work().display().to_string(),
            model_selection: ModelSelection { instance_id: FAKE.into(), model: None },
            ..CreateThread::default()
        };
        adjust(&mut thread);
        let made = self.try_command(Command::CreateThread(thread.into()))?;
        Ok(Thread { rouse: self, id: made.thread_id.expect("a thread id") })
    }

    /// An existing thread, by its id or name.
    #[track_caller]
    pub fn find(&self, reference: &str) -> Thread<'_> {
        Thread { rouse: self, id: self.call(&ResolveThread { reference: reference.into() }).id }
    }
}

#[track_caller]
fn refusal_only<T>(answer: Result<T, ClientError>) -> Result<T, Refusal> {
    match answer {
        Ok(result) => Ok(result),
        Err(ClientError::Refused(refusal)) => Err(refusal),
        Err(error) => panic!("{error}"),
    }
}
