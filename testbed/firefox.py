"""The system's Firefox, driven by its built-in Marionette protocol. Playwright can drive only its own build."""

import json
import os
import signal
import socket
import subprocess
from itertools import count

from testbed.deployments import PASSWORD, free_port, listens, program, wait_until

ENTER, ESCAPE = "\ue006", "\ue00c"

# No name can be resolved, so Firefox reaches only the addresses that a test gives it.
_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
# Firefox lists the folder itself, as it does after its dialog.
_CHOOSE_FOLDER = """
const [input, path] = arguments;
return new Directory(path).getFiles(true).then((files) => {
  input.mozSetFileArray(files);
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
"""


class Firefox:
    def __init__(self, profile):
        port = free_port()
        profile.mkdir()
        preferences = {**_OFFLINE, "marionette.port": port, "dom.filesystem.pathcheck.disabled": True}
        (profile / "user.js").write_text(
            "".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        )
        options = ["--headless", "--no-remote", "--marionette", "--remote-allow-system-access", "--profile", profile]
        self.process = subprocess.Popen(
            [program("firefox-esr"), *options],
            env=os.environ | {"HOME": str(profile), "MOZ_HEADLESS_WIDTH": "1366", "MOZ_HEADLESS_HEIGHT": "900"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._ids = count()
        try:
            wait_until(lambda: listens(port))
            with socket.create_connection(("127.0.0.1", port), 120) as connection:
                self._stream = connection.makefile("rwb")
            self._receive()
            self._send("NewSession", timeouts={"implicit": 60_000})
        except BaseException:
            self.close()
            raise

    def _receive(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._stream.read(int(length)))

    def _send(self, command, **parameters):
        message = json.dumps([0, next(self._ids), f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise RuntimeError(f"{command}: {error['message']}")
        return result and result.get("value")

    def goto(self, url):
        self._send("Navigate", url=url)

    def sign_in(self, url, name):
        self.goto(f"{url}/accounts/login/")
        self.click("[name=username]")
        self.press(*name)
        self.click("[name=password]")
        self.press(*PASSWORD, ENTER)
        self.find(".account")

    def find(self, selector):
        """Wait for an element to exist."""
        return self._send("FindElement", using="css selector", value=selector)

    def attribute(self, selector, name):
        [element] = self.find(selector).values()
        return self._send("GetElementAttribute", id=element, name=name)

    def click(self, selector):
        [element] = self.find(selector).values()
        self._send("ElementClick", id=element)

    def press(self, *keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])

    def choose_folder(self, selector, folder):
        """Answer the folder dialog of an input. WebDriver's own command takes only files."""
        self._send("ExecuteScript", script=_CHOOSE_FOLDER, args=[self.find(selector), str(folder)], sandbox="system")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
