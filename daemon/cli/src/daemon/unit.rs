//! The text of a systemd unit and of a launchd agent.

pub const LAUNCHD_LABEL: &str = "rouse.daemon";

pub struct Unit {
    pub program: String,
    pub environment: Vec<(&'static str, String)>,
    /// Goes into a comment, to tell which home the service is for.
    pub stamp: String,
}

impl Unit {
    pub fn systemd(&self) -> String {
        let Self { program, stamp, .. } = self;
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
# {stamp}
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
        let (program, stamp) = (xml(&self.program), &self.stamp);
        let mut environment = String::new();
        for (name, value) in &self.environment {
            environment += &format!("    <key>{name}</key><string>{}</string>\n", xml(value));
        }
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {stamp} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LAUNCHD_LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>serve</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key>
  <dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#
        )
    }
}

/// One word of a unit file, in which nothing is expanded.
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

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_one_word() {
        let environment = vec![("PATH", "/a b/100%\"\\\n<&>".into())];
        let unit = Unit { program: "/my apps/rouse".into(), environment, stamp: "stamp".into() };
        let systemd = unit.systemd();
        assert!(systemd.contains("\nExecStart=\"/my apps/rouse\" serve\n"), "{systemd}");
        assert!(systemd.contains(r#"Environment="PATH=/a b/100%%\"\\\x0a<&>""#), "{systemd}");
        assert!(unit.launchd().contains("\n&lt;&amp;&gt;</string>"));
    }
}
