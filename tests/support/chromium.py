"""Headless Chromium, driven over its DevTools pipe."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import tempfile

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)

KEYS = {"Tab": 9, "Enter": 13, "End": 35, "ArrowRight": 39, "ArrowDown": 40}


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._session = process, itertools.count(1), {}
        self._unread, self.events = b"", []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != number:
            self.events.append(answer)
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has gone"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, path, view="", *, scheme="light", width=1200, steps=True):
        self._load("about:blank")  # or another view of the same page would not load it again
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        self._load(path.resolve().as_uri() + view)
        if not steps:
            return
        self.run("""new Promise((resolve, reject) => {
            setInterval(() => document.getElementById("browser").hidden || resolve(), 10);
            setTimeout(() => reject(new Error("the step browser never opened")), 30000);
        })""")

    def _load(self, url):
        self.events.clear()
        self.send("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def run(self, script):
        done = self.send(
            "Runtime.evaluate",
            expression=script,
            returnByValue=True,
            awaitPromise=True,
            userGesture=True,
        )
        assert "exceptionDetails" not in done, done["exceptionDetails"]
        return done["result"].get("value")

    def texts(self, selector):
        return self.run(
            f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)"
        )

    def click(self, selector):
        click = "new MouseEvent('click', {bubbles: true, cancelable: true})"
        self.run(f"document.querySelector({selector!r}).dispatchEvent({click})")

    def unfold(self, selector):
        """Open every folded part in it."""
        closed = f"{selector} details:not([open])"
        self.run(f"""Promise.all([...document.querySelectorAll({closed!r})].map(
            (each) => new Promise((done) => {{ each.ontoggle = done; each.open = true; }})
        )).then(() => 0)""")

    def press(self, key):
        fields = {"key": key, "windowsVirtualKeyCode": KEYS[key], "text": "\r" * (key == "Enter")}
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, **fields)

    def back(self):
        self.run("""new Promise((done) => {
            addEventListener("hashchange", () => done(), {once: true});
            history.back();
        })""")

    def enter(self, name, value):
        self.run(f"""{{
            const field = document.querySelector("#{name}, [data-key={name}]");
            field.value = {json.dumps(value)};
            for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind));
        }}""")

    def screenshot(self, **params):
        shot = self.send("Page.captureScreenshot", captureBeyondViewport=True, **params)
        return base64.b64decode(shot["data"])


@contextlib.contextmanager
def browser():
    flags = FLAGS.split()
    if os.geteuid() == 0:  # as root, it will not start otherwise
        flags.append("--no-sandbox")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # The protocol is spoken on descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", PROGRAM, *flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as process:
            try:
                yield Tab(process)
            finally:
                process.terminate()
