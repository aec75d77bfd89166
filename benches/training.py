#!/usr/bin/env python3
"""Runs the commands from which `tools/package` collects its optimisation profile.

    benches/training.py CAIRN TEST_PROVIDER

Code that this omits is optimised for size, so it covers every shape and command. It needs no peer and no real provider.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

import editor
import layout
from runners import Tool
from shape_catalog import list_shapes
from shapes import measure_size
from workloads import WORKLOADS, Workload, generate_layered_dependencies

PROVIDER_MODULE = """
resource "test_resource" "key" {
  name  = var.name
  value = join(",", var.upstream)
}
resource "test_resource" "part" {
  for_each = { for index in range(100) : "part-${index}" => index }
  name     = "${var.name}-${each.key}"
  value    = "${test_resource.key.id}/${each.value}"
}
output "id" { value = test_resource.key.id }
"""


def run_workload(workload: Workload, tool: Tool, test_provider: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="cairn-training-") as name:
        stack, plugins = Path(name, "stack"), Path(name, "plugins")
        layout.write_workload(workload, stack, as_stack=True)
        layout.install_test_provider(test_provider, plugins)
        environment = os.environ | {"CAIRN_CACHE_DIR": f"{name}/cache"}
        for command in [tool.build_init_command(plugins), *tool.build_phase_commands().values()]:
            subprocess.run(command, cwd=stack, env=environment, stdout=subprocess.DEVNULL, check=True)


def run_editor(cairn: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="cairn-training-") as name:
        stack = Path(name, "stack").resolve()
        layout.write_workload(WORKLOADS["chain"](0.2, random.Random(0)), stack, as_stack=True)
        client = editor.Client(cairn, stack, stack / "main.tfcomponent.hcl")
        for index in range(10):
            editor.measure_diagnostics(client, "1 +", "Invalid expression")
            editor.measure_diagnostics(client, str(index), None)
            editor.measure_completion(client)
        client.shut_down()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cairn", type=Path)
    parser.add_argument("test_provider", type=Path)
    args = parser.parse_args()
    tool, rng = Tool("cairn", args.cairn.resolve()), random.Random(0)
    workloads = [WORKLOADS[name](0.3, rng) for name in ("logic", "variables", "chain")]
    workloads.append(Workload(PROVIDER_MODULE, ["test"], generate_layered_dependencies(30, rng)))
    for workload in workloads:
        run_workload(workload, tool, args.test_provider.resolve())
    for shape in list_shapes(0, rng):
        measure_size(tool.cairn, shape, shape.size, re.compile(""))
    run_editor(tool.cairn)


if __name__ == "__main__":
    main()
