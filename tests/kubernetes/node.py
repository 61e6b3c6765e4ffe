"""Stands in for a kubelet. There are no images, volumes or limits.

A pod's command, and each `kubectl exec` in it, run as local processes in a folder of the pod's own,
which is their HOME. An image named `missing` can't be pulled.
"""

import contextlib
import http.server
import json
import os
import pathlib
import shutil
import signal
import ssl
import struct
import subprocess
import threading
import urllib.parse
import zlib

NAME = "stand-in"
# All that a pod has on its PATH, so that no agent of this machine can be found.
PROGRAMS = [
    "cat",
    "chmod",
    "git",
    "head",
    "mkdir",
    "mv",
    "rm",
    "sh",
    "sleep",
    "touch",
    "uname",
    "wc",
]
CONTROL, SYN_STREAM, SYN_REPLY, PING, FIN = 0x80030000, 1, 2, 6, 1


def background(work, *args):
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


class Pod:
    def __init__(self, cluster, path, pod):
        self.cluster, self.path, self.container = cluster, path, pod["spec"]["containers"][0]
        self.folder = cluster.dir / "pods" / pod["metadata"]["uid"]
        self.folder.mkdir(parents=True)
        given = {item["name"]: item.get("value", "") for item in self.container.get("env", [])}
        self.env = {"PATH": str(cluster.dir / "bin"), "HOME": str(self.folder), **given}
        self.env["STAND_IN_POD"] = self.folder.name

    def spawn(self, command, **streams):
        return subprocess.Popen(
            command, env=self.env, cwd=self.folder, start_new_session=True, bufsize=0, **streams
        )

    def report(self, phase, state):
        container = {key: self.container[key] for key in ("name", "image")}
        container |= {"imageID": "", "restartCount": 0, "ready": phase == "Running", "state": state}
        ready = {"type": "Ready", "status": str(phase == "Running")}
        status = {"phase": phase, "conditions": [ready], "containerStatuses": [container]}
        # The pod may be gone.
        with contextlib.suppress(OSError):
            self.cluster.call("PATCH", f"{self.path}/status", {"status": status})

    def run(self):
        if self.container["image"] == "missing":
            why = {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "missing"'}
            self.report("Pending", {"waiting": why})
            return
        words = [
            word.replace("$$", "$") for word in self.container["command"] + self.container["args"]
        ]
        main = self.spawn(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.report("Running", {"running": {}})
        if (code := main.wait()) >= 0:
            self.kill()
            self.report("Failed" if code else "Succeeded", {"terminated": {"exitCode": code}})

    def kill(self):
        """Ends the processes that were started for this pod, which all carry its variable."""
        mark = f"STAND_IN_POD={self.folder.name}".encode()
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)


class Exec(http.server.BaseHTTPRequestHandler):
    """As much of SPDY/3.1 as `kubectl exec` needs. Streams open in a fixed order, so no header is read."""

    protocol_version = "HTTP/1.1"

    def send(self, head, data=b"", flags=0):
        with self.lock, contextlib.suppress(OSError, ValueError):
            self.wfile.write(struct.pack(">II", head, flags << 24 | len(data)) + data)

    def frames(self):
        while len(start := self.rfile.read(8)) == 8:
            head, size = struct.unpack(">II", start)
            data = self.rfile.read(size & 0xFFFFFF)
            if head == CONTROL | PING:
                self.send(head, data)
            else:
                yield head, size >> 24, data

    def pump(self, source, stream):
        while data := source.read(1 << 15):
            self.send(stream, data)
        self.send(stream, flags=FIN)

    def relay(self, process, streams):
        errors = background(self.pump, process.stderr, streams["error"])
        self.pump(process.stdout, streams["output"])
        errors.join()
        status = {"status": "Success"}
        if code := process.wait():
            cause = {"reason": "ExitCode", "message": str(code if code > 0 else 128 - code)}
            status = {
                "status": "Failure",
                "reason": "NonZeroExitCode",
                "details": {"causes": [cause]},
            }
        self.send(streams["status"], json.dumps(status).encode(), FIN)

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        pod = self.server.pods.get(tuple(url.path.split("/")[2:4]))
        if not pod:
            self.send_error(404)
            return
        self.close_connection, self.lock = True, threading.Lock()
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
            b"X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n"
        )
        frames, packer, streams = self.frames(), zlib.compressobj(), {}
        for kind in ("status", "input", "output", "error"):
            stream = next(data for head, _, data in frames if head == CONTROL | SYN_STREAM)[:4]
            streams[kind] = int.from_bytes(stream, "big")
            self.send(
                CONTROL | SYN_REPLY,
                stream + packer.compress(bytes(4)) + packer.flush(zlib.Z_SYNC_FLUSH),
            )
        command = urllib.parse.parse_qs(url.query, keep_blank_values=True)["command"]
        process = pod.spawn(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        background(self.relay, process, streams)
        # A cut link ends the input, and not the process.
        with contextlib.suppress(OSError):
            for head, flags, data in frames:
                if head == streams["input"] and not process.stdin.closed:
                    with contextlib.suppress(BrokenPipeError):
                        process.stdin.write(data)
                    if flags & FIN:
                        process.stdin.close()
        process.stdin.close()

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Node:
    def __init__(self, cluster):
        self.cluster, self.pods = cluster, {}

    def register(self):
        folder = self.cluster.dir
        (folder / "bin").mkdir()
        for name in PROGRAMS:
            (folder / "bin" / name).symlink_to(shutil.which(name))
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exec)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        server.socket, server.pods = tls.wrap_socket(server.socket, server_side=True), self.pods
        server.socket.listen(128)
        background(server.serve_forever)
        room = {"cpu": "64", "memory": "256Gi", "pods": "1000"}
        status = {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        self.cluster.call("POST", "/api/v1/nodes", {"metadata": {"name": NAME}, "status": status})

    def watch(self):
        query = f"watch=1&timeoutSeconds=86400&fieldSelector=spec.nodeName%3D{NAME}"
        with contextlib.suppress(OSError):
            for event in map(json.loads, self.cluster.call("GET", f"/api/v1/pods?{query}")):
                about = event["object"]["metadata"]
                key = about["namespace"], about["name"]
                path = "/api/v1/namespaces/{}/pods/{}".format(*key)
                if event["type"] == "DELETED" or about.get("deletionTimestamp"):
                    if pod := self.pods.pop(key, None):
                        background(self.remove, pod, about)
                elif key not in self.pods:
                    self.pods[key] = Pod(self.cluster, path, event["object"])
                    background(self.pods[key].run)

    def remove(self, pod, about):
        pod.kill()
        shutil.rmtree(pod.folder, ignore_errors=True)
        # A finalizer keeps the record, as the grace period does on a real node.
        with contextlib.suppress(OSError):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": about["uid"]}}
            self.cluster.call("DELETE", pod.path, options)

    def stop(self):
        for pod in list(self.pods.values()):
            pod.kill()
