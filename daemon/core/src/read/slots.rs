//! Who waits for a slot, and why. This is in the core's memory and not in the store, so the writer
//! publishes it for readers.

use std::collections::BTreeMap;

use rouse_api::LOCAL_HOST;

use crate::ids::ThreadNo;
use crate::model::Thread;
use crate::summary::excerpt;

/// The use of slots at one moment. See [`Core::slots`](crate::Core::slots).
#[derive(Debug, Default)]
pub struct Slots {
    pub(crate) total: SlotUse,
    /// Only the providers that have a limit of their own.
    pub(crate) by_provider: BTreeMap<String, SlotUse>,
    /// The hosts that the config names.
    pub(crate) by_host: BTreeMap<String, SlotUse>,
    /// Why each host, or each worktree with a link of its own, can't be reached.
    pub(crate) away: BTreeMap<(String, Option<String>), String>,
    /// The first threads in line, and how many there are in all.
    pub(crate) front: Vec<ThreadNo>,
    pub(crate) waiting: usize,
    /// The runs that have started and are not parked, with those that wait for a person.
    pub running: usize,
    pub(crate) is_draining: bool,
    /// The scheduling policy's name and reason, while it leaves a free slot unused.
    pub(crate) deferral: Option<(String, String)>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SlotUse {
    pub active: usize,
    pub limit: usize,
}

/// What keeps work from starting.
pub(crate) struct Shortage {
    /// A clause, such as "2 of 2 slots are in use (max_running)".
    pub cause: String,
    pub hint: String,
}

impl SlotUse {
    pub(crate) fn is_full(self) -> bool {
        self.active >= self.limit
    }

    fn shortage(self, setting: &str) -> Shortage {
        let Self { active, limit } = self;
        // A parent's one child and a run that was answered need no slot, and a limit can be lowered.
        let usage = if active > limit {
            format!("{active} runs are active and the limit is {limit}")
        } else {
            format!("{active} of {limit} slots are in use")
        };
        let hint = format!("raise {setting} in the config, or wait");
        Shortage { cause: format!("{usage} ({setting})"), hint }
    }
}

impl Slots {
    /// How many runs are active on a host.
    pub fn active_on(&self, host: &str) -> usize {
        let elsewhere = || self.by_host.values().map(|it| it.active).sum::<usize>();
        match self.by_host.get(host) {
            Some(own) => own.active,
            None if host == LOCAL_HOST => self.total.active - elsewhere(),
            None => 0,
        }
    }

    /// Why the thread's host can't be reached, if it can't.
    pub(super) fn outage(&self, thread: &Thread) -> Option<&String> {
        let placement = thread.remote()?;
        let why = |worktree| self.away.get(&(placement.host.clone(), worktree));
        why(None).or_else(|| why(Some(placement.copy_name())))
    }

    fn host_shortage(&self, hosts: &[String]) -> Option<Shortage> {
        let local = [LOCAL_HOST.to_owned()];
        let hosts = if hosts.is_empty() { &local } else { hosts };
        let full = |host| Some((host, self.by_host.get(host).filter(|it| it.is_full())?));
        let is_away = |host: &String| self.away.contains_key(&(host.clone(), None));
        let (host, own) = hosts.iter().find_map(full)?;
        let none_is_free = hosts.iter().all(|host| full(host).is_some() || is_away(host));
        none_is_free.then(|| own.shortage(&format!("hosts.{host}.max_running")))
    }

    /// The limit or the policy that keeps work on `provider` and one of `hosts` waiting.
    pub(crate) fn shortage(&self, provider: &str, hosts: &[String]) -> Option<Shortage> {
        if self.is_draining {
            let cause = "the daemon is draining, and stops when its live turns have ended".into();
            return Some(Shortage { cause, hint: "start the daemon again after that".into() });
        }
        if let Some(shortage) = self.host_shortage(hosts) {
            return Some(shortage);
        }
        if let Some(own) = self.by_provider.get(provider).filter(|own| own.is_full()) {
            return Some(own.shortage(&format!("providers.{provider}.max_running")));
        }
        if self.total.is_full() {
            return Some(self.total.shortage("max_running"));
        }
        let (policy, reason) = self.deferral.as_ref()?;
        Some(Shortage {
            cause: format!("the scheduling policy `{policy}` waits ({})", excerpt(reason)),
            hint: format!("wait, or see `rouse plugin log {policy}`"),
        })
    }

    /// The shortage, with the thread's place in line. None if it is not in line.
    pub(super) fn explain(&self, thread: &Thread) -> Option<Shortage> {
        let Self { front, waiting, .. } = self;
        let place = match front.iter().position(|&no| no == thread.no) {
            Some(index) => format!("{} in line", ordinal(index + 1)),
            None if *waiting > front.len() => {
                format!("behind {} of the {waiting} in line", front.len())
            }
            None => return None,
        };
        let placed = thread.placement.as_ref().map(|it| std::slice::from_ref(&it.host));
        let Shortage { cause, hint } =
            self.shortage(&thread.provider, placed.unwrap_or(&thread.hosts))?;
        Some(Shortage { cause: format!("{cause}; this is {place}"), hint })
    }
}

fn ordinal(number: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}
