//! The text of a systemd unit and of a launchd agent.

use plist::{Dictionary, Value};

pub const LAUNCHD_LABEL: &str = "rouse.daemon";

pub struct Unit {
    pub program: String,
    pub environment: Vec<(&'static str, String)>,
    /// The comment that says which home the service is for.
    pub marker: String,
}

impl Unit {
    pub fn systemd(&self) -> String {
        let Self { program, marker, .. } = self;
        let mut environment = String::new();
        for (name, value) in &self.environment {
            environment += &format!("Environment={}\n", quoted(&format!("{name}={value}")));
        }
        // systemd refuses a program whose path has a quote or a backslash in it, but not an argument.
        let start = match program.contains(|c: char| c.is_control() || "\"'\\$".contains(c)) {
            true => {
                format!("/bin/sh -c 'exec \"$$0\" serve' {}", quoted(program).replace('$', "$$"))
            }
            false => format!("{} serve", quoted(program)),
        };
        format!(
            "\
# {marker}
[Unit]
Description=Rouse, which keeps coding agents working
StartLimitIntervalSec=60
StartLimitBurst=10

[Service]
Type=notify
ExecStart={start}
{environment}Restart=on-failure
RestartSec=1
# An agent that runs out of memory must not take the daemon with it.
OOMPolicy=continue
# The daemon ends its agents itself, so that their turns go on at the next start.
KillMode=mixed

[Install]
WantedBy=default.target
"
        )
    }

    pub fn launchd(&self) -> String {
        let arguments = vec![Value::from(self.program.as_str()), "serve".into()];
        let environment = self.environment.iter().map(|(name, value)| (*name, value.as_str()));
        let agent = Dictionary::from_iter([
            ("Label", Value::from(LAUNCHD_LABEL)),
            ("ProgramArguments", arguments.into()),
            ("EnvironmentVariables", Dictionary::from_iter(environment).into()),
            // launchd would otherwise throttle the daemon and its agents.
            ("ProcessType", "Interactive".into()),
            ("RunAtLoad", true.into()),
            ("KeepAlive", Dictionary::from_iter([("SuccessfulExit", false)]).into()),
        ]);
        let mut xml = Vec::new();
        Value::from(agent).to_writer_xml(&mut xml).expect("writing to memory succeeds");
        // The `plist` crate can't write a comment.
        let marked = format!("<!-- {} -->\n<plist", self.marker);
        String::from_utf8_lossy(&xml).replacen("<plist", &marked, 1) + "\n"
    }
}

/// The command that a systemd unit runs, as it is written there.
pub fn systemd_command(unit: &str) -> Option<String> {
    unit.lines().find(|line| line.contains("ExecStart=")).map(String::from)
}

/// The program that a launchd agent runs.
pub fn launchd_command(agent: &str) -> Option<String> {
    let agent = Value::from_reader_xml(agent.as_bytes()).ok()?.into_dictionary()?;
    agent.get("ProgramArguments")?.as_array()?.first()?.as_string().map(String::from)
}

/// Quotes one word of a unit file, so that nothing in it is expanded.
fn quoted(word: &str) -> String {
    let mut quoted = String::from('"');
    for c in word.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '%' => quoted.push_str("%%"),
            c if c.is_ascii_control() => quoted += &format!("\\x{:02x}", u32::from(c)),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_one_word() {
        let environment = vec![("PATH", "/a b/100%\"\\\n<&>".into())];
        let unit = Unit { program: "/my apps/rouse".into(), environment, marker: "marker".into() };
        let systemd = unit.systemd();
        assert!(systemd.contains("\nExecStart=\"/my apps/rouse\" serve\n"), "{systemd}");
        assert!(systemd.contains(r#"Environment="PATH=/a b/100%%\"\\\x0a<&>""#), "{systemd}");
        let launchd = unit.launchd();
        assert!(launchd.contains("\n&lt;&amp;&gt;</string>"), "{launchd}");
        assert!(launchd.contains("\n<!-- marker -->\n"), "{launchd}");
        assert_eq!(launchd_command(&launchd).unwrap(), "/my apps/rouse");
    }

    #[test]
    fn a_launchd_agent_starts_at_login_and_is_not_throttled() {
        let expected = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- marker -->
<plist version="1.0">
<dict>
  <key>Label</key><string>rouse.daemon</string>
  <key>ProgramArguments</key>
  <array><string>/bin/rouse</string><string>serve</string></array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>PATH</key><string>/bin</string>
  </dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key>
  <dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#;
        let environment = vec![("PATH", "/bin".into())];
        let unit = Unit { program: "/bin/rouse".into(), environment, marker: "marker".into() };
        let parse = |xml: &str| Value::from_reader_xml(xml.as_bytes()).unwrap();
        assert_eq!(parse(&unit.launchd()), parse(expected));
    }
}
