"""Writes a workload as a stack or as one root module."""

import json
import os
import platform
import shlex
import sys
from pathlib import Path

from workloads import Workload

SOURCES = {
    "null": "hashicorp/null",
    "random": "hashicorp/random",
    "test": "hashicorp/test",
    "terraform": "terraform.io/builtin/terraform",
}
INTERFACE = 'variable "name" { type = string }\nvariable "upstream" { type = list(string) }\n'


def write_workload(workload: Workload, directory: Path, as_stack: bool) -> None:
    directory.mkdir(parents=True)
    kind = "component" if as_stack else "module"
    assigned = ", ".join(f"{name} = provider.{name}.main" for name in workload.providers)
    blocks = []
    for index, upstream in enumerate(workload.upstreams):
        source = f"module{index}" if workload.copies else "module"
        (directory / source).mkdir(exist_ok=True)
        (directory / source / "main.tf").write_text(INTERFACE + workload.module)
        inputs = f'name = "c{index}"\nupstream = [{", ".join(f"{kind}.c{number}.id" for number in upstream)}]\n'
        body = f"providers = {{ {assigned} }}\ninputs = {{\n{inputs}}}\n" if as_stack else inputs
        blocks.append(f'{kind} "c{index}" {{\nsource = "./{source}"\n{body}}}\n')
    if as_stack:
        (directory / "main.tfcomponent.hcl").write_text(format_providers(workload) + "".join(blocks))
    else:
        (directory / "main.tf").write_text("".join(blocks))


def format_providers(workload: Workload) -> str:
    def format_requirement(name: str) -> str:
        version = "" if name == "terraform" else ', version = ">= 1"'
        return f'{name} = {{ source = "{SOURCES[name]}"{version} }}\n'

    configured = "".join(f'provider "{name}" "main" {{}}\n' for name in workload.providers)
    return f"required_providers {{\n{''.join(map(format_requirement, workload.providers))}}}\n{configured}"


def write_deployments(workload: Workload, directory: Path) -> None:
    blocks = (f'deployment "d{index}" {{\ninputs = {{}}\n}}\n' for index in range(workload.deployments))
    (directory / "main.tfdeploy.hcl").write_text("".join(blocks))


def install_test_provider(program: Path, plugin_directory: Path) -> None:
    """Adds the test provider's executable `program` to `plugin_directory`, for Terraform and for OpenTofu."""
    launch = json.dumps({"name": "test", "protocol": 6, "old": False, "large": False, "log": os.devnull})
    target = f"{sys.platform}_{'amd64' if platform.machine() == 'x86_64' else 'arm64'}"
    for host in ("registry.terraform.io", "registry.opentofu.org"):
        script = plugin_directory / host / "hashicorp/test/1.0.0" / target / "terraform-provider-test_v1.0.0"
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\nTEST_PROVIDER_LAUNCH={shlex.quote(launch)} exec {shlex.quote(str(program))}\n")
        script.chmod(0o755)


def prepare_plugin_directory(workload: Workload, temp_directory: Path, cairn: Path) -> Path:
    """Returns $PLUGIN_DIR, or a new directory with the test provider if `workload` uses that."""
    if "test" not in workload.providers:
        return Path(os.environ["PLUGIN_DIR"])
    install_test_provider(cairn.parent / "examples/terraform-provider-test", temp_directory / "plugins")
    return temp_directory / "plugins"
