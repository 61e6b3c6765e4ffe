"""A real control plane on loopback, with a stand-in node. Usage: cluster.py BIN_DIR

Prints a folder with the kubeconfigs `admin` and `user` once it is ready. When its standard input
closes, it ends all that it started and removes that folder.
"""

import json
import os
import pathlib
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request

from node import Node

START_SECONDS = 180
NEW_KEY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


class Cluster:
    def __init__(self, programs):
        self.programs = pathlib.Path(programs)
        self.dir = pathlib.Path(tempfile.mkdtemp(prefix="rouse-cluster-")).resolve()
        self.ports = free_ports(3)
        self.url = f"https://127.0.0.1:{self.ports[0]}"
        self.tokens = {name: secrets.token_hex(24) for name in ("admin", "user")}
        self.servers = []

    def write_credentials(self):
        for args in (
            "ecparam -name prime256v1 -genkey -noout -out accounts.key",
            f"{NEW_KEY} -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt",
        ):
            subprocess.run(
                ["openssl", *args.split()], cwd=self.dir, check=True, capture_output=True
            )
        tokens = "{admin},admin,admin,system:masters\n{user},user,user\n".format(**self.tokens)
        (self.dir / "tokens.csv").write_text(tokens)
        for name, token in self.tokens.items():
            cluster = {"server": self.url, "certificate-authority": str(self.dir / "tls.crt")}
            config = {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": name, "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
                "current-context": "test",
            }
            (self.dir / name).write_text(json.dumps(config))
        trust = ssl.create_default_context(cafile=self.dir / "tls.crt")
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        self.opener = urllib.request.build_opener(*handlers)

    def spawn(self, name, args):
        with (self.dir / f"{name}.log").open("w") as log:
            command = [self.programs / name, *args.split()]
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.servers.append(subprocess.Popen(command, cwd=self.dir, env={}, **streams))

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": kind}
        data = body and json.dumps(body).encode()
        return self.opener.open(
            urllib.request.Request(self.url + path, data, headers, method=method)
        )

    def start(self):
        self.write_credentials()
        store, peer = (f"http://127.0.0.1:{port}" for port in self.ports[1:])
        self.spawn(
            "etcd",
            f"--data-dir etcd --listen-client-urls {store} --advertise-client-urls {store} "
            f"--listen-peer-urls {peer} --initial-advertise-peer-urls {peer} "
            f"--initial-cluster default={peer}",
        )
        # No controller runs, so nothing would make service accounts or lift a new node's taint.
        self.spawn(
            "kube-apiserver",
            f"--etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 "
            f"--secure-port {self.ports[0]} --endpoint-reconciler-type none --cert-dir . "
            "--service-cluster-ip-range 10.96.0.0/24 --tls-cert-file tls.crt "
            "--tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC "
            f"--kubelet-preferred-address-types InternalIP --service-account-issuer {self.url} "
            "--service-account-key-file accounts.key --service-account-signing-key-file accounts.key "
            "--disable-admission-plugins ServiceAccount,TaintNodesByCondition",
        )
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            if time.monotonic() > deadline or any(server.poll() for server in self.servers):
                sys.exit("".join(log.read_text()[-2000:] for log in self.dir.glob("*.log")))
            time.sleep(0.2)
        self.spawn("kube-scheduler", "--kubeconfig admin --secure-port 0 --leader-elect=false")

    def is_ready(self):
        try:
            return self.call("GET", "/readyz").status == 200
        except OSError:
            return False

    def stop(self):
        # The state is thrown away, and the API server would drain for a long time.
        for server in self.servers:
            server.kill()
            server.wait()
        shutil.rmtree(self.dir, ignore_errors=True)


def main():
    # Ctrl-C on the tests must only close the input, so that the clean-up runs.
    os.setsid()
    cluster = Cluster(sys.argv[1])
    node = Node(cluster)
    try:
        cluster.start()
        node.register()
        threading.Thread(target=node.watch, daemon=True).start()
        print(cluster.dir, flush=True)
        sys.stdin.read()
    finally:
        node.stop()
        cluster.stop()


main()
