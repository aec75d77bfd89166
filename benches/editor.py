#!/usr/bin/env python3
"""Times the language server on an initialised directory.

    benches/editor.py DIRECTORY FILE [--cairn PATH] [--runs 50]

Each run appends a `locals` block to FILE in the editor's buffer, three times: with an undeclared reference, with a
syntax error, and valid. The time to diagnostics ends when that error is published or, for the valid block, when
validation has finished. Completion is requested after `local.`, directly after another edit.
"""

import argparse
import collections
import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from runners import REPOSITORY

Message = dict[str, Any]


class Client:
    """A connection to `cairn lsp` with one open file."""

    def __init__(self, cairn: Path, directory: Path, path: Path) -> None:
        self.server = subprocess.Popen([cairn, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.uri, self.text, self.sequence = path.as_uri(), path.read_text(), 0
        self.send_request("initialize", {"rootUri": directory.as_uri(), "capabilities": {}})
        self.send_message({"method": "initialized", "params": {}})
        document = {"uri": self.uri, "version": 0, "text": self.text}
        self.send_message({"method": "textDocument/didOpen", "params": {"textDocument": document}})

    def send_message(self, message: Message) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def wait_until(self, matches: Callable[[Message], bool]) -> Message:
        assert self.server.stdout
        while True:
            length = int(self.server.stdout.readline().split()[1])
            message: Message = json.loads(self.server.stdout.read(length + 2))
            if matches(message):
                return message

    def send_request(self, method: str, parameters: Message | None) -> Any:
        self.sequence += 1
        self.send_message({"id": self.sequence, "method": method, "params": parameters})
        return self.wait_until(lambda message: message.get("id") == self.sequence)["result"]

    def append_text(self, suffix: str) -> None:
        self.sequence += 1
        document = {"uri": self.uri, "version": self.sequence}
        change = {"textDocument": document, "contentChanges": [{"text": self.text + suffix}]}
        self.send_message({"method": "textDocument/didChange", "params": change})

    def wait_for_analysis(self) -> None:
        self.send_request("textDocument/diagnostic", {"textDocument": {"uri": self.uri}})

    def shut_down(self) -> None:
        self.send_request("shutdown", None)
        self.send_message({"method": "exit"})
        self.server.wait()

    def read_peak_mebibytes(self) -> float:
        """Returns the peak resident memory of the server, without its providers."""
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def measure_diagnostics(client: Client, expression: str, expected_message: str | None) -> float:
    started = time.perf_counter()
    client.append_text(f"\nlocals {{\n  edited = {expression}\n}}\n")
    if expected_message:
        client.wait_until(lambda message: expected_message in json.dumps(message))
    else:
        client.wait_for_analysis()
    return time.perf_counter() - started


def measure_completion(client: Client) -> float:
    started = time.perf_counter()
    client.append_text("\nlocals {\n  edited = local.\n}\n")
    position = {"line": client.text.count("\n") + 2, "character": len("  edited = local.")}
    assert client.send_request("textDocument/completion", {"textDocument": {"uri": client.uri}, "position": position})
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("file")
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--runs", type=int, default=50)
    arguments = parser.parse_args()
    directory, started = arguments.directory.resolve(), time.perf_counter()
    client = Client(arguments.cairn, directory, directory / arguments.file)
    client.wait_until(lambda message: message.get("method") == "textDocument/publishDiagnostics")
    print(f"first diagnostics: {(time.perf_counter() - started) * 1000:.0f} ms, {client.read_peak_mebibytes():.0f} MiB")
    samples: dict[str, list[float]] = collections.defaultdict(list)
    for run in range(arguments.runs):
        for label, expression, expected_message in [
            ("undeclared reference", f"var.undeclared_{run}_", f"undeclared_{run}_"),
            ("syntax error", "1 +", "Invalid expression"),
            ("valid edit", str(run), None),
        ]:
            client.wait_for_analysis()
            samples[label].append(measure_diagnostics(client, expression, expected_message))
        samples["completion"].append(measure_completion(client))
    for name, seconds in samples.items():
        print(f"{name}, 95th percentile: {statistics.quantiles(seconds, n=20)[-1] * 1000:.0f} ms")
    print(f"peak memory: {client.read_peak_mebibytes():.0f} MiB")
    client.shut_down()


if __name__ == "__main__":
    main()
