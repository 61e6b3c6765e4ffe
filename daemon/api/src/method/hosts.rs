//! The methods that read and test hosts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::HostState;

params! {
    /// This machine, and then the hosts of the config, by name. It connects to none.
    pub struct ListHosts {}

    /// Connects to a host, and tests the link, git and the agents there.
    pub struct CheckHost {
        pub name: String,
    }
}

results! {
    pub struct Hosts {
        pub hosts: Vec<Host>,
    }

    pub struct Host {
        pub name: String,
        pub state: HostState,
        /// Its active runs.
        pub running: u32,
        pub max_running: Option<u32>,
        /// Why it is away.
        pub error: Option<String>,
    }

    pub struct HostCheck {
        pub checks: Vec<HostFinding>,
    }

    /// The result of one test.
    pub struct HostFinding {
        /// `link`, `git`, `agents` or a provider's name.
        pub check: String,
        pub ok: bool,
        pub message: String,
        /// The cure.
        pub hint: Option<String>,
    }
}
