//! Restate, whose virtual objects each have a durable queue.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::http::{Http, connect};
use super::{Enqueue, LOOPBACK, Peer, Server, free_ports, installed};
use crate::Options;
use crate::drive::varied;
use crate::harness::{unique, until};

/// Its handler makes a file of the object's name, and then stays busy.
const SERVICE: &str = r#"
// Node 20 lacks this. Without it the handlers fail, while sends are still accepted.
Promise.withResolvers ??= () => {
  const it = {};
  it.promise = new Promise((resolve, reject) => Object.assign(it, { resolve, reject }));
  return it;
};
const [sdk, host, port] = process.argv.slice(1);
const restate = require(sdk);
const take = async (ctx) => {
  require("fs").writeFileSync(ctx.key, "");
  await ctx.sleep(3600000);
};
const services = [restate.object({ name: "Queue", handlers: { take } })];
require("http2").createServer(restate.createEndpointHandler({ services })).listen(port, host);
"#;

pub struct Restate {
    ingress: u16,
    _servers: [Server; 2],
    dir: TempDir,
}

impl Peer for Restate {
    const NAME: &str = "Restate";

    fn start(options: &Options) -> Option<Self> {
        let packages = installed(options, "restate/node_modules/@restatedev")?;
        let dir = tempfile::tempdir().unwrap();
        let [node, admin, ingress, service] = free_ports();
        let config = format!(
            "default-num-partitions = 1\ndisable-telemetry = true\nlog-filter = 'warn'\n\
             listen-mode = 'tcp'\nadvertised-host = '{LOOPBACK}'\n\
             bind-address = '{LOOPBACK}:{node}'\n\
             admin.bind-address = '{LOOPBACK}:{admin}'\n\
             ingress.bind-address = '{LOOPBACK}:{ingress}'"
        );
        fs::write(dir.path().join("config.toml"), config).unwrap();

        let mut command = Command::new(which::which("node").ok()?);
        command.args(["-e", SERVICE]).arg(packages.join("restate-sdk"));
        command.args([LOOPBACK, &service.to_string()]);
        let handlers = Server::start(&mut command, dir.path(), || connect(service).is_ok());

        let mut command =
            Command::new(packages.join("restate-server-linux-x64/bin/restate-server"));
        let deployment = json!({"uri": format!("http://{LOOPBACK}:{service}")}).to_string();
        let server = Server::start(command.args(["-c", "config.toml"]), dir.path(), || {
            Http::answers(admin, "POST", "/deployments", &deployment)
                && Http::answers(ingress, "POST", "/Queue/first/take/send", "0")
        });
        Some(Self { ingress, _servers: [server, handlers], dir })
    }

    fn queue(&self) -> Enqueue {
        let (mut http, object) = (Http::connect(self.ingress).unwrap(), unique("object"));
        let path = format!("/Queue/{object}/take/send");
        let mut send = move || http.call("POST", &path, &json!(varied(100)).to_string()).unwrap();
        send();
        until("Restate's object to be busy", || self.dir.path().join(&object).exists());
        Box::new(send)
    }
}
