//! Who holds each saved environment. The core knows one only by its id, and has its file removed
//! when the last holder lets go.

use crate::effect::Effect;
use crate::rows::{Key, key};
use crate::{Step, Tables, ThreadNo};

/// A record that needs an environment.
#[derive(Debug, Clone, Copy)]
pub enum Holder {
    Thread(ThreadNo),
    Job(u32),
    Schedule(u32),
    /// Git still has work to do for a thread that may be deleted.
    Cleanup(u64),
}

impl Holder {
    fn key(self, id: &str) -> Key {
        let (kind, number) = match self {
            Self::Thread(no) => (b't', no.0.into()),
            Self::Job(no) => (b'j', no.into()),
            Self::Schedule(no) => (b's', no.into()),
            Self::Cleanup(id) => (b'c', id),
        };
        [&key::named(key::ENV_HOLDERS, id)[..], &[kind], &number.to_be_bytes()].concat()
    }
}

impl Tables<'_> {
    pub fn is_env_held(self, id: &str) -> bool {
        self.scan(key::under(key::named(key::ENV_HOLDERS, id))).next().is_some()
    }
}

impl Step<'_> {
    pub(crate) fn retain_env(&mut self, env: &Option<String>, holder: Holder) {
        if let Some(id) = env {
            self.batch.mark(holder.key(id), true);
        }
    }

    /// Does nothing if `holder` has let go already.
    pub(crate) fn release_env(&mut self, env: &Option<String>, holder: Holder) {
        let Some(id) = env.as_ref().filter(|id| self.tables().has(&holder.key(id))) else { return };
        self.batch.mark(holder.key(id), false);
        if !self.tables().is_env_held(id) {
            self.batch.push_effect(Effect::DropEnv(id.clone()));
        }
    }

    /// Gives `top` and its descendants the environment and the PATH that are given.
    pub(crate) fn refresh_env(&mut self, top: ThreadNo, env: Option<String>, path: Option<String>) {
        if env.is_none() && path.is_none() {
            return;
        }
        for no in self.tables().tree(top) {
            if env.is_some() {
                let old = std::mem::replace(&mut self.thread_mut(no).env, env.clone());
                self.release_env(&old, Holder::Thread(no));
                self.retain_env(&env, Holder::Thread(no));
            }
            if path.is_some() {
                self.thread_mut(no).search_path = super::nonempty(path.clone());
            }
        }
    }
}
