"""Generated workloads: components that all use one module."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Workload:
    """The module takes `name` and `upstream`, and returns `id`."""

    module: str
    providers: list[str]
    upstreams: list[list[int]] = field(default_factory=lambda: [[]])
    #: Gives each component a copy of the module, so that no parse is shared.
    copies: bool = False
    #: Peers have no deployments, so they run each command this many times, in as many directories.
    deployments: int = 1
    #: The minimum apply duration in seconds, given the provider's delays.
    critical_path: float = 0


def generate_layered_dependencies(count: int, rng: random.Random) -> list[list[int]]:
    width = max(1, count // 5)
    return [sorted(rng.sample(range(i - i % width), min(2, i - i % width))) for i in range(count)]


def format_service_module(resources: int) -> str:
    return f"""
resource "random_id" "key" {{
  byte_length = 8
  keepers     = {{ name = var.name, upstream = join(",", var.upstream) }}
}}
resource "null_resource" "part" {{
  count    = {resources - 1}
  triggers = {{ name = "${{var.name}}-${{count.index}}", key = random_id.key.hex }}
}}
output "id" {{ value = random_id.key.hex }}
"""


def generate_tiny(scale: float, rng: random.Random) -> Workload:
    """Three small components: start-up latency."""
    return Workload(format_service_module(3), ["null", "random"], [[], [0], [1]])


def generate_wide(scale: float, rng: random.Random) -> Workload:
    """Many components of ten resources each, five layers deep."""
    return Workload(format_service_module(10), ["null", "random"], generate_layered_dependencies(int(100 * scale), rng))


def generate_flat(scale: float, rng: random.Random) -> Workload:
    """One component with many independent instances: bound by the provider."""
    return Workload(format_service_module(int(2000 * scale)), ["null", "random"])


def generate_linked(scale: float, rng: random.Random) -> Workload:
    """Instances that each refer to one instance of another resource."""
    names = json.dumps({f"n{i}": rng.randint(1, 999) for i in range(int(300 * scale))})
    module = f"""
locals {{ names = {names} }}
resource "null_resource" "left" {{
  for_each = local.names
  triggers = {{ weight = each.value }}
}}
resource "null_resource" "right" {{
  for_each = local.names
  triggers = {{ left = null_resource.left[each.key].id }}
}}
output "id" {{ value = sha1(join(",", [for r in null_resource.right : r.id])) }}
"""
    return Workload(module, ["null"])


def generate_logic(scale: float, rng: random.Random) -> Workload:
    """Naming, tagging and rule expansion, as in large modules: bound by expression evaluation."""
    step = rng.randint(2, 9)
    module = f"""
locals {{
  base  = {{ for i in range(20) : format("tag-%02d", i) => upper("${{var.name}}/${{i * {step}}}") }}
  nets  = [for i in range(40) : {{ name = "${{var.name}}-${{i}}", cidr = cidrsubnet("10.0.0.0/8", 12, i) }}]
  rules = flatten([for net in local.nets : [for port in range(25) : {{
    key  = lower(replace("${{net.name}}:${{port}}", "/[^a-z0-9]+/", "-"))
    host = cidrhost(net.cidr, port + 1)
    tags = merge(local.base, {{ Name = title(net.name), Port = tostring(try(net.port, port)) }})
  }}]])
  by_key = {{ for rule in local.rules : rule.key => rule if length(keys(rule.tags)) > 2 }}
}}
resource "terraform_data" "digest" {{ input = sha256(jsonencode([local.by_key, var.upstream])) }}
output "id" {{ value = terraform_data.digest.input }}
"""
    return Workload(module, ["terraform"], generate_layered_dependencies(int(20 * scale), rng))


def generate_slow(scale: float, rng: random.Random) -> Workload:
    """A provider that takes 100 ms a call: five layers of components, each a key and then 20 parts."""
    module = """
resource "test_resource" "key" {
  name     = var.name
  value    = join(",", var.upstream)
  delay_ms = 100
}
resource "test_resource" "part" {
  count    = 20
  name     = "${var.name}-${count.index}"
  value    = test_resource.key.id
  delay_ms = 100
}
output "id" { value = test_resource.key.id }
"""
    upstreams = generate_layered_dependencies(int(10 * scale), rng)
    depths: list[int] = []
    for upstream in upstreams:
        depths.append(1 + max((depths[index] for index in upstream), default=0))
    # Each component plans and creates its key, plans its parts, and creates them ten at a time.
    return Workload(module, ["test"], upstreams, critical_path=max(depths) * 5 * 0.1)


def generate_variables(scale: float, rng: random.Random) -> Workload:
    """Many different modules of 60 variables each: bound by loading."""
    kinds = [("string", '"text"'), ("number", "7"), ("list(string)", '["a", "b"]'), ("map(bool)", "{ on = true }")]
    declared = "".join(
        f'variable "v{i}" {{\n  description = "Setting {i}"\n  type = {kind}\n  default = {default}\n}}\n'
        for i, (kind, default) in enumerate(rng.choices(kinds, k=58))
    )
    read = ", ".join(f"var.v{i}" for i in range(58))
    module = f"""{declared}
resource "terraform_data" "digest" {{ input = sha256(jsonencode([var.name, var.upstream, {read}])) }}
output "id" {{ value = terraform_data.digest.input }}
"""
    return Workload(module, ["terraform"], generate_layered_dependencies(int(500 * scale), rng), copies=True)


def generate_chain(scale: float, rng: random.Random) -> Workload:
    """Components that each depend on the previous one."""
    module = """
resource "terraform_data" "link" { input = sha256(jsonencode([var.name, var.upstream])) }
output "id" { value = terraform_data.link.output }
"""
    return Workload(module, ["terraform"], [[i - 1] if i else [] for i in range(int(1000 * scale))])


def generate_deployments(scale: float, rng: random.Random) -> Workload:
    """The tiny stack, deployed many times."""
    return Workload(format_service_module(3), ["null", "random"], [[], [0], [1]], deployments=int(50 * scale))


def generate_huge(scale: float, rng: random.Random) -> Workload:
    """100,000 objects of the built-in provider: Cairn's own time and memory."""
    module = """
resource "terraform_data" "part" {
  count = 1000
  input = { name = "${var.name}-${count.index}", upstream = var.upstream }
}
output "id" { value = terraform_data.part[0].id }
"""
    return Workload(module, ["terraform"], generate_layered_dependencies(int(100 * scale), rng))


Generator = Callable[[float, random.Random], Workload]
WORKLOADS: dict[str, Generator] = {
    "tiny": generate_tiny,
    "wide": generate_wide,
    "flat": generate_flat,
    "linked": generate_linked,
    "logic": generate_logic,
    "slow": generate_slow,
    "variables": generate_variables,
    "chain": generate_chain,
    "deployments": generate_deployments,
    "huge": generate_huge,
}
DEFAULT_WORKLOADS = ["tiny", "wide", "flat", "linked", "logic"]
