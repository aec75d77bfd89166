"""Runs that report many diagnostics."""

from collections.abc import Callable

from .model import (
    LEAF,
    STACK_FILE,
    Case,
    Shape,
    ShapeGroup,
    format_block,
    format_call,
    format_component,
    format_keys,
    format_module,
    format_resource,
    format_stack,
    repeat_template,
)

SHAPES = ShapeGroup("errors")

#: Each is repeated, and has one error.
INVALID_BLOCKS = {
    "arguments": format_resource("r@", "1", "unknown = 1"),
    "references": format_resource("r@", "terraform_data.x@.id"),
    "locals": format_block("locals", "value@ = local.valeu@"),
    "types": format_resource("r@", '1 + "a@"'),
    "duplicates": format_resource("r0"),
    "syntax": format_resource("r@", "1 +"),
    "cycles": format_resource("a@", "terraform_data.b@.id") + format_resource("b@", "terraform_data.a@.id"),
    "variables": format_block('variable "v@"', "type = number", 'default = "text"'),
    "required_variables": format_block('variable "v@"'),
    "outputs": format_block('output "o@"', "value = var.missing@"),
    "calls": format_call("m@", "leaf", "unknown = 1"),
}


def create_case(template: str) -> Callable[[int], Case]:
    return lambda size: Case({"main.tf": format_module(repeat_template(template, size)), "leaf/main.tf": LEAF}, "invalid")


SHAPES += [Shape(f"errors/{name}", 300, create_case(template)) for name, template in INVALID_BLOCKS.items()]


@SHAPES.register(300)
def build_one_block(size: int) -> Case:
    return Case({"main.tf": format_block("locals", repeat_template('v@ = 1 + "a@"', size))}, "invalid")


@SHAPES.register(300)
def build_json_syntax(size: int) -> Case:
    blocks = repeat_template('"r@": {"unknown": 1}', size, separator=",\n")
    return Case({"main.tf.json": f'{{"resource": {{"terraform_data": {{\n{blocks}}}}}}}'}, "invalid")


@SHAPES.register(300)
def build_missing_keys(size: int) -> Case:
    body = format_block("locals", f"all = {{ for key in {format_keys(size)} : key => 1 }}")
    body += format_resource("r0", 'local.all["x${each.key}"]', "for_each = local.all")
    return Case({"main.tf": format_module(body)}, "invalid")


@SHAPES.register(300)
def build_failed_conditions(size: int) -> Case:
    condition = 'lifecycle {\nprecondition {\ncondition = count.index < 0\nerror_message = "No ${count.index}."\n}\n}'
    return Case({"main.tf": format_module(format_resource("r0", "1", f"count = {size}", condition))}, "invalid")


@SHAPES.register(300)
def build_long_cycle(size: int) -> Case:
    body = format_block("locals", f"v0 = local.v{size - 1}", repeat_template("v@ = local.v@-", size, start=1))
    return Case({"main.tf": body}, "invalid")


@SHAPES.register(200)
def build_stack_references(size: int) -> Case:
    body = repeat_template(format_component("c@", "component.x@.id"), size)
    return Case({STACK_FILE: format_stack(body), "leaf/main.tf": LEAF}, "invalid")


@SHAPES.register(300)
def build_undeclared_values(size: int) -> Case:
    variables = repeat_template('variable "value@" { default = 1 }', size)
    return Case({"main.tf": variables, "terraform.tfvars": repeat_template("valeu@ = 1", size)}, "invalid")
