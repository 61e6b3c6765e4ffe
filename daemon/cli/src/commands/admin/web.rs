//! `rouse web`: serves the page, and pairs and revokes browsers.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anstyle::Ansi256Color;
use clap::{Args, Subcommand, ValueHint};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use rouse_client::Home;
use rouse_web::{Devices, LINK_LIFETIME, Options, Origin, Server, Tls, address};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;
use crate::output::table::Table;
use crate::output::time::clock;

/// How long a daemon that has just started may take to bring its server up.
const START_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Web {
    /// The address to listen at. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7683", value_parser = socket_address)]
    listen: SocketAddr,
    /// The address that browsers use, behind a proxy or a tunnel
    #[arg(long, value_hint = ValueHint::Url)]
    url: Option<Origin>,
    /// A certificate chain, as PEM. An address beyond loopback needs one
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The daemon runs this, so make no link and start no daemon
    #[arg(long, hide = true)]
    for_daemon: bool,
    #[command(subcommand)]
    command: Option<WebCommand>,
}

#[derive(Debug, Subcommand)]
enum WebCommand {
    /// Print a new link to the page that is being served. It pairs one browser
    Pair,
    /// List the paired browsers, or revoke them
    Devices {
        /// Revoke this browser. Its open pages stop at once
        #[arg(long, value_name = "ID")]
        revoke: Option<String>,
        /// Revoke every browser, and every link that has not been used
        #[arg(long, conflicts_with = "revoke")]
        revoke_all: bool,
    },
}

impl Web {
    pub fn run(self, cx: &Context) -> Outcome {
        let devices = Devices::of(&cx.home);
        match self.command {
            None => self.serve(cx),
            Some(WebCommand::Pair) => {
                print_link(cx, &cx.home, &served_origin(cx)?).map(|()| Exit::Done)
            }
            Some(WebCommand::Devices { revoke: Some(id), .. }) => {
                let device = devices.revoke(&id)?.ok_or_else(|| {
                    Exit::Refused
                        .because(format!("no paired browser has the id `{id}`"))
                        .hint("`rouse web devices` lists them")
                })?;
                cx.done(&json!({ "revoked": [&device] }), &format!("Revoked {}.", device.name))
            }
            Some(WebCommand::Devices { revoke_all: true, .. }) => {
                let revoked = json!({ "revoked": devices.revoke_all()? });
                cx.done(&revoked, "Revoked every browser and link.")
            }
            Some(WebCommand::Devices { .. }) => list(cx, &devices),
        }
    }

    fn serve(self, cx: &Context) -> Outcome {
        let tls = self.tls_cert.zip(self.tls_key).map(|(cert, key)| Tls { cert, key });
        let server = Server::bind(&cx.home, Options { listen: self.listen, url: self.url, tls })?;
        if !self.for_daemon {
            cx.connect()?;
            print_link(cx, &cx.home, server.origin())?;
            if server.origin().is_loopback() {
                out::hint(Some(
                    "a phone can't reach loopback: use `tailscale serve` or a proxy, and --url",
                ));
            }
            let at = server.address();
            out::note(format_args!(
                "Serving at {at} until Ctrl-C. `rouse web pair` prints another link."
            ));
        }
        match server.run()? {}
    }
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "write an IP address and a port, as 127.0.0.1:7683 or [::1]:7683")
}

/// Where the page is served. If that is the daemon's job, starts the daemon first.
fn served_origin(cx: &Context) -> anyhow::Result<Origin> {
    let is_configured = (cx.has_web_config)(&cx.home);
    if is_configured {
        cx.connect()?;
    }
    let began = Instant::now();
    loop {
        if let Some(origin) = address::current(&cx.home) {
            return Ok(origin);
        }
        if !is_configured || began.elapsed() > START_TIMEOUT {
            let hint = match is_configured {
                true => "`rouse daemon log` says why `[web] listen` does not work",
                false => "run `rouse web`, or set `[web] listen` in the config",
            };
            return Err(Exit::Refused.because("the page is not being served").hint(hint).into());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Makes a link that pairs a browser with `home`, and prints it.
pub fn print_link(cx: &Context, home: &Home, origin: &Origin) -> anyhow::Result<()> {
    let link = Devices::of(home).new_link(origin)?;
    if cx.json {
        out::json(&json!({ "url": link }))?;
    } else {
        out::line(&link)?;
        if io::stdout().is_terminal() {
            out::write(&qr_code(&link)?)?;
        }
    }
    out::note(format_args!(
        "The link pairs one browser, within {} minutes. Whoever opens it can run commands as you.",
        LINK_LIFETIME.as_secs() / 60
    ));
    if !origin.is_https && !origin.is_loopback() {
        out::warn(&format!("{origin} is not https, so its network can read and use all traffic"));
    }
    Ok(())
}

/// White on black, whatever the terminal's theme: some cameras can't read an inverted code.
fn qr_code(link: &str) -> anyhow::Result<String> {
    let style = Ansi256Color(231).on(Ansi256Color(16));
    let code = QrCode::with_error_correction_level(link, EcLevel::L)?;
    let picture = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    Ok(picture.lines().map(|line| out::paint(style, line) + "\n").collect())
}

fn list(cx: &Context, devices: &Devices) -> Outcome {
    let devices = devices.list()?;
    if cx.json {
        out::json(&json!({ "devices": devices }))?;
    } else if devices.is_empty() {
        out::note("No browser is paired. `rouse web` prints a link that pairs one.");
    } else {
        let mut table = Table::new(["ID", "BROWSER", "PAIRED", "LAST SEEN"]);
        for device in devices {
            let (paired, seen) = (clock(device.paired_at), clock(device.last_seen_at));
            table.row([device.id, device.name, paired, seen].map(Into::into));
        }
        table.print()?;
    }
    Ok(Exit::Done)
}
