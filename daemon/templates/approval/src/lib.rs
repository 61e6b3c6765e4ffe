//! An approval policy: it answers an agent's permission requests before the thread's mode does.

use rouse_sdk::Context;
use rouse_sdk::approval::{Approval, ApprovalPolicy, Kind, Request};
use rouse_sdk::shell::{CommandLine, Prefix};

/// The fields are the table `[policies.settings.{{name}}]` of the config.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Policy {
    trusted: Vec<Prefix>,
}

impl ApprovalPolicy for Policy {
    fn approve(&self, request: &Request, _: &Context) -> Approval {
        let (Kind::Command, Some(line)) = (&request.kind, &request.command) else {
            return Approval::ask("it is not a command");
        };
        let line = CommandLine::parse(line);
        if line.runs(&"git push".parse().expect("these are plain words")) {
            return Approval::deny("pushing is left to a person");
        }
        match line.only_runs(&self.trusted) {
            Ok(()) => Approval::allow("each command is trusted"),
            Err(why) => Approval::ask(why),
        }
    }
}

rouse_sdk::export_approval!(Policy);

#[cfg(test)]
mod tests {
    use rouse_sdk::approval::Ruling;
    use rouse_sdk::testing::{command, load};

    use super::*;

    #[test]
    fn each_part_of_a_line_counts() {
        let policy: Policy = load(r#"{"trusted": ["ls"]}"#);
        let ruling = |line| policy.approve(&command(line), &Context::default()).ruling;
        assert_eq!(ruling("ls src"), Ruling::Allow);
        assert_eq!(ruling("ls; make"), Ruling::Ask);
        assert_eq!(ruling("ls && git push"), Ruling::Deny);
    }
}
