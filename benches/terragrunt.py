#!/usr/bin/env python3
"""Times a plan of a Terragrunt tree with Cairn and with `terragrunt run --all plan`, and Cairn's growth with its size.

    eval "$(tools/peers)"
    benches/terragrunt.py [--units 100] [--large-units 1000] [--provider random] [--runs 3]

Each unit includes a root file, copies one of five local modules, generates its backend and provider, and reads up to two
earlier units. Cairn applies the tree, so each timed plan is empty, and an untimed plan by each tool fills its caches.
Terragrunt has its provider cache on, which it fills from a registry on a loopback port. `--large-units 0` and
`--skip-terragrunt` omit those measurements.
"""

import argparse
import functools
import json
import os
import random
import shutil
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import Command, Measurement, measure_command, select_median
from runners import REPOSITORY

MODULE_COUNT = 5
#: The units in one environment directory. Dependencies stay within it, so the depth does not grow with the tree.
GROUP_SIZE = 20

ROOT_FILE = """
locals {
  environment = read_terragrunt_config(find_in_parent_folders("environment.hcl")).locals.name
}
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config   = { path = "${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}/terraform.tfstate" }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOT
    PROVIDER_BLOCK
  EOT
}
inputs = { tags = { environment = local.environment } }
"""
MODULE_FILE = """
variable "name" { type = string }
variable "upstream" { type = list(string) }
variable "tags" { type = map(string) }
resource "TYPE" "item" {
  count = 3
  ARGUMENT = merge(var.tags, { name = var.name, upstream = join(",", var.upstream) })
}
output "id" { value = TYPE.item[0].id }
"""
#: The resource type, its argument and the provider block, by provider.
PROVIDERS = {
    "random": ("random_pet", "keepers", 'provider "random" {}'),
    "builtin": ("terraform_data", "triggers_replace", ""),
}


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_tree(root: Path, unit_count: int, provider: str) -> None:
    resource_type, argument, provider_block = PROVIDERS[provider]
    write_file(root / "root.hcl", ROOT_FILE.replace("PROVIDER_BLOCK", provider_block))
    module = MODULE_FILE.replace("TYPE", resource_type).replace("ARGUMENT", argument)
    for index in range(MODULE_COUNT):
        write_file(root / f"modules/kind{index}/main.tf", f'{module}output "kind" {{ value = {index} }}\n')
    generator = random.Random(1)
    for index in range(unit_count):
        group, position = divmod(index, GROUP_SIZE)
        directory = root / f"live/environment{group}"
        write_file(directory / "environment.hcl", f'locals {{ name = "environment{group}" }}\n')
        upstream = [f"unit{other}" for other in generator.sample(range(position), min(position, 2))]
        lines = [
            'include "root" { path = find_in_parent_folders("root.hcl") }',
            f'terraform {{ source = "../../../modules//kind{index % MODULE_COUNT}" }}',
            *(f'dependency "{name}" {{ config_path = "../{name}" }}' for name in upstream),
            f'inputs = {{\n  name = "unit{position}"',
            f"  upstream = [{', '.join(f'dependency.{name}.outputs.id' for name in upstream)}]\n}}\n",
        ]
        write_file(directory / f"unit{position}/terragrunt.hcl", "\n".join(lines))


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def start_registry(directory: Path) -> dict[str, str]:
    """Serves the `random` provider until exit. Returns the variables that send all of Terragrunt's requests there."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=directory))
    url = f"http://127.0.0.1:{server.server_port}"
    package = next(Path(os.environ["PLUGIN_DIR"]).glob("registry.terraform.io/hashicorp/random/*/*"))
    version, (system, architecture) = package.parent.name, package.name.split("_")
    platform = {"os": system, "arch": architecture}
    archive = Path(shutil.make_archive(f"{directory}/terraform-provider-random_{version}_{package.name}", "zip", package))
    versions = [{"version": version, "protocols": ["5.0"], "platforms": [platform]}]
    write_file(directory / "hashicorp/random/versions", json.dumps({"versions": versions}))
    download = platform | {"filename": archive.name, "download_url": f"{url}/{archive.name}"}
    write_file(directory / f"hashicorp/random/{version}/download/{system}/{architecture}", json.dumps(download))
    host = f'host "registry.terraform.io" {{\n  services = {{ "providers.v1" = "{url}/" }}\n}}\n'
    write_file(directory / "terraformrc", f"disable_checkpoint = true\n{host}")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return {"TF_CLI_CONFIG_FILE": f"{directory}/terraformrc", "HTTPS_PROXY": url, "NO_PROXY": "localhost,127.0.0.1"}


def measure_plans(command: Command, root: Path, run_count: int) -> Measurement:
    """Returns the median of `run_count` plans after an untimed one. A plan that is not empty is an error."""
    runs = [measure_command(command, root, sample_memory=False) for _ in range(run_count + 1)]
    return select_median(runs[1:])


def print_row(label: str, measurement: Measurement, comparison: str = "") -> None:
    cpu_seconds = measurement.own_cpu + measurement.child_cpu
    print(f"{label:26}{measurement.seconds:9.3f} s {cpu_seconds:9.3f} s CPU  {comparison}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--units", type=int, default=100)
    parser.add_argument("--large-units", type=int, default=1000)
    parser.add_argument("--provider", choices=PROVIDERS, default="random")
    parser.add_argument("--runs", type=int, default=3, help="medians of this many plans by Cairn")
    parser.add_argument("--terragrunt-runs", type=int, default=1)
    parser.add_argument("--skip-terragrunt", action="store_true")
    args = parser.parse_args()
    cairn = str(args.cairn.resolve())
    with tempfile.TemporaryDirectory() as name:

        def measure_cairn(root: Path, unit_count: int) -> Measurement:
            write_tree(root, unit_count, args.provider)
            measure_command([cairn, "apply", "--auto-approve"], root, sample_memory=False)
            return measure_plans([cairn, "plan", "--detailed-exitcode"], root, args.runs)

        os.environ |= {"CAIRN_CACHE_DIR": f"{name}/cache", "TG_TF_PATH": "terraform", "TG_NON_INTERACTIVE": "true"}
        small = measure_cairn(Path(name) / "small", args.units)
        print_row(f"Cairn, {args.units} units", small)
        if args.large_units:
            large = measure_cairn(Path(name) / "large", args.large_units)
            print_row(f"Cairn, {args.large_units} units", large, f"{large.seconds / small.seconds:.1f}x")
        if not args.skip_terragrunt:
            os.environ |= start_registry(Path(name) / "registry")
            cache_options = ["--provider-cache", "--provider-cache-dir", f"{name}/providers"]
            command = ["terragrunt", "run", "--all", *cache_options, "--", "plan", "-detailed-exitcode"]
            peer = measure_plans(command, Path(name) / "small", args.terragrunt_runs)
            print_row(f"Terragrunt, {args.units} units", peer, f"{peer.seconds / small.seconds:.1f}x")


if __name__ == "__main__":
    main()
