"""Pairs of large module bodies, of which the second depends on the first."""

import functools
import itertools
import random

from .model import (
    LEAF,
    STACK_FILE,
    Case,
    Shape,
    format_block,
    format_call,
    format_chain,
    format_component,
    format_keys,
    format_module,
    format_resource,
    format_stack,
    repeat_template,
)

SIZE = 80
CONSTRUCTS = ("blocks", "chain", "count", "for_each", "calls", "repeated_call", "create_before_destroy")
CONNECTIONS = ("module_output", "module_depends_on", "component_output", "component_depends_on")


def format_construct(name: str, size: int) -> str:
    """Returns a module in which all objects depend on `var.value`, and whose output depends on all of them."""
    match name:
        case "blocks":
            body, ids = repeat_template(format_resource("r@", "var.value"), size), "terraform_data.r@.id"
            return format_module(body, f'md5(join(",", [{repeat_template(ids, size, separator=", ")}]))')
        case "chain":
            return format_module(format_chain(size), f"terraform_data.r{size - 1}.id")
        case "create_before_destroy":
            body = format_chain(size, "lifecycle { create_before_destroy = true }")
            return format_module(body, f"terraform_data.r{size - 1}.id")
        case "count":
            body = format_resource("r0", "var.value", f"count = {size}")
            return format_module(body, 'md5(join(",", terraform_data.r0[*].id))')
        case "for_each":
            body = format_resource("r0", "var.value", f"for_each = {format_keys(size)}")
            return format_module(body, 'md5(join(",", values(terraform_data.r0)[*].id))')
        case "calls":
            body = repeat_template(format_call("m@", "leaf", "value = var.value"), size)
            body += format_block("locals", f"ids = [{repeat_template('module.m@.id', size, separator=', ')}]")
            return format_module(body, 'md5(join(",", local.ids))')
        case _:
            body = format_call("m", "leaf", "value = var.value", f"count = {size}")
            return format_module(body, 'md5(join(",", module.m[*].id))')


def build_pair(first: str, second: str, connection: str, size: int) -> Case:
    files = {"a/main.tf": format_construct(first, size), "b/main.tf": format_construct(second, size)}
    files |= {"a/leaf/main.tf": LEAF, "b/leaf/main.tf": LEAF}
    reads_output = connection.endswith("output")
    if connection.startswith("module"):
        link = "value = module.a.id" if reads_output else "depends_on = [module.a]"
        return Case(
            files | {"main.tf": format_module(format_call("a", "a") + format_call("b", "b", link))}, address="module.b"
        )
    arguments = ["component.a.id"] if reads_output else ['"x"', "depends_on = [component.a]"]
    body = format_component("a", source="./a") + format_component("b", *arguments, source="./b")
    return Case(files | {STACK_FILE: format_stack(body)}, "stack", "component.b")


def sample_pairs(count: int, generator: random.Random) -> list[Shape]:
    combinations = list(itertools.product(CONSTRUCTS, CONSTRUCTS, CONNECTIONS))
    selected = generator.sample(combinations, min(count, len(combinations)))
    return [Shape(f"pair/{'+'.join(parts)}", SIZE, functools.partial(build_pair, *parts)) for parts in selected]
