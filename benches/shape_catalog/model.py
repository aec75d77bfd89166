"""Shapes, and helpers that write their files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Files = dict[str, str]

#: Every resource is replaced when `var.revision` changes, which exercises the order of deletes.
REVISION = 'variable "revision" {\n  type    = string\n  default = "1"\n}\n'
STACK_FILE = "main.tfcomponent.hcl"
STACK_HEADER = (
    'required_providers {\n  terraform = { source = "terraform.io/builtin/terraform" }\n}\n'
    f'provider "terraform" "main" {{}}\n{REVISION}'
)
PROVIDERS = "providers = { terraform = provider.terraform.main }"


@dataclass
class Case:
    """A configuration of one size."""

    files: Files
    #: Selects the commands that run.
    kind: Literal["module", "stack", "values", "invalid", "test", "deployments", "terragrunt"] = "module"
    #: A resource or component that `why`, `--target` and the state commands name.
    address: str | None = None
    #: The files that are overwritten after the first apply, for another plan and apply.
    edits: Files = field(default_factory=dict)
    #: The names and arguments of more commands, which run after the first apply.
    commands: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Shape:
    name: str
    #: The smaller of the two sizes.
    size: int
    build_case: Callable[[int], Case]
    #: A larger size would exceed a limit of the language.
    is_at_limit: bool = False


Builder = Callable[[int], Case]


class ShapeGroup(list[Shape]):
    """Collects shapes, each named after its function without the prefix `build_`."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self.prefix = prefix

    def register(self, size: int, *, is_at_limit: bool = False) -> Callable[[Builder], Builder]:
        def add_shape(builder: Builder) -> Builder:
            self.append(Shape(f"{self.prefix}/{builder.__name__.removeprefix('build_')}", size, builder, is_at_limit))
            return builder

        return add_shape


def repeat_template(template: str, count: int, start: int = 0, separator: str = "\n") -> str:
    """Repeats `template`, with `@` replaced by the index and `@-` by the previous one."""
    return separator.join(template.replace("@-", str(index - 1)).replace("@", str(index)) for index in range(start, count))


def format_block(header: str, *lines: str) -> str:
    return header + " {\n" + "".join(f"  {line}\n" for line in lines if line) + "}\n"


def format_resource(name: str, value: str = '"x"', *lines: str) -> str:
    header = f'resource "terraform_data" "{name}"'
    return format_block(header, f"input = {value}", "triggers_replace = var.revision", *lines)


def format_call(name: str, source: str, *lines: str) -> str:
    return format_block(f'module "{name}"', f'source = "./{source}"', "revision = var.revision", *lines)


def format_component(name: str, value: str = '"x"', *lines: str, source: str = "./leaf") -> str:
    inputs = f"inputs = {{ revision = var.revision, value = {value} }}"
    return format_block(f'component "{name}"', f'source = "{source}"', inputs, PROVIDERS, *lines)


def format_stack_call(name: str, source: str, value: str = '"x"', *lines: str) -> str:
    inputs = f"inputs = {{ revision = var.revision, value = {value} }}"
    return format_block(f'stack "{name}"', f'source = "{source}"', inputs, *lines)


def format_keys(count: int) -> str:
    """Returns a set of `count` strings. `range` has a limit of 1,024 elements."""
    return "toset([" + repeat_template('"k@"', count, separator=", ") + "])"


def format_module(body: str, result: str = "var.value") -> str:
    """Returns a module with the variables `revision` and `value`, and the output `id`."""
    variable = format_block('variable "value"', "type = string", 'default = "x"')
    return REVISION + variable + body + format_block('output "id"', f"value = {result}")


def format_stack(body: str, result: str = "var.value") -> str:
    """Returns a stack with the interface of `format_module`."""
    variable = format_block('variable "value"', "type = string", 'default = "x"')
    return STACK_HEADER + variable + body + format_block('output "id"', "type = string", f"value = {result}")


def format_chain(count: int, *lines: str) -> str:
    links = repeat_template(format_resource("r@", "terraform_data.r@-.id", *lines), count, start=1)
    return format_resource("r0", "var.value", *lines) + links


#: A module with one resource.
LEAF = format_module(format_resource("r0", "var.value"), "terraform_data.r0.id")
