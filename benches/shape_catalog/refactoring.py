"""Edits that move, remove or import many objects."""

from . import stacks
from .model import (
    LEAF,
    PROVIDERS,
    STACK_FILE,
    Case,
    Files,
    ShapeGroup,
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

SHAPES = ShapeGroup("edit")


def format_moves(source: str, destination: str, count: int) -> str:
    return repeat_template(format_block("moved", f"from = {source}", f"to = {destination}"), count)


def create_module_case(before: str, after: str) -> Case:
    return Case({"main.tf": format_module(before), "leaf/main.tf": LEAF}, "values", edits={"main.tf": format_module(after)})


def create_stack_case(before: str, after: str, files: Files | None = None, edits: Files | None = None) -> Case:
    case = stacks.create_case(before, None, files)
    return Case(case.files, "values", edits={STACK_FILE: format_stack(after)} | (edits or {}))


@SHAPES.register(200)
def build_moved_blocks(size: int) -> Case:
    renamed = format_chain(size).replace('" "r', '" "s').replace("data.r", "data.s")
    return create_module_case(format_chain(size), renamed + format_moves("terraform_data.r@", "terraform_data.s@", size))


@SHAPES.register(300)
def build_moved_instances(size: int) -> Case:
    after = format_resource("r", "1", f"for_each = {format_keys(size)}")
    moves = format_moves("terraform_data.r[@]", 'terraform_data.r["k@"]', size)
    return create_module_case(format_resource("r", "1", f"count = {size}"), after + moves)


@SHAPES.register(100)
def build_moved_calls(size: int) -> Case:
    after = format_call("m", "leaf", f"for_each = {format_keys(size)}") + format_moves("module.m[@]", 'module.m["k@"]', size)
    return create_module_case(format_call("m", "leaf", f"count = {size}"), after)


@SHAPES.register(300)
def build_chain_of_moves(size: int) -> Case:
    moves = repeat_template(format_block("moved", "from = terraform_data.r@-", "to = terraform_data.r@"), size, start=1)
    return create_module_case(format_resource("r0"), format_resource(f"r{size - 1}") + moves)


@SHAPES.register(200)
def build_removed_blocks(size: int) -> Case:
    removed = format_block("removed", "from = terraform_data.r@", "lifecycle { destroy = false }")
    return create_module_case(format_chain(size), repeat_template(removed, size))


@SHAPES.register(150)
def build_deleted_chain(size: int) -> Case:
    return create_module_case(format_chain(size), "")


@SHAPES.register(150)
def build_new_chain_head(size: int) -> Case:
    after = format_resource("head") + format_chain(size).replace("var.value", "terraform_data.head.id")
    return create_module_case(format_chain(size), after)


@SHAPES.register(50)
def build_reversed_chain(size: int) -> Case:
    links = repeat_template(format_resource("r@-", "terraform_data.r@.id"), size, start=1)
    return create_module_case(format_chain(size), links + format_resource(f"r{size - 1}"))


@SHAPES.register(200)
def build_imports(size: int) -> Case:
    after = format_resource("many", "null", f"count = {size}") + repeat_template(format_resource("r@", "null"), size)
    for address in ("terraform_data.many[@]", "terraform_data.r@"):
        after += repeat_template(format_block("import", f"to = {address}", 'id = "id@"'), size)
    return create_module_case(format_resource("first"), after)


@SHAPES.register(100)
def build_stack_imports(size: int) -> Case:
    imports = repeat_template(format_block("import", "to = component.c@.terraform_data.r0", 'id = "id@"'), size)
    after = format_component("first") + repeat_template(format_component("c@", source="./a"), size) + imports
    return create_stack_case(format_component("first"), after, {"a/main.tf": format_module(format_resource("r0", "null"))})


@SHAPES.register(200)
def build_imports_into_instances(size: int) -> Case:
    block = format_block("import", 'to = component.c["k@"].terraform_data.r0', 'id = "id@"')
    component = format_component("c", '"x"', f"for_each = {format_keys(size)}", source="./a")
    after = format_component("first") + component + repeat_template(block, size)
    return create_stack_case(format_component("first"), after, {"a/main.tf": format_module(format_resource("r0", "null"))})


@SHAPES.register(100)
def build_moved_between_components(size: int) -> Case:
    body = format_component("a", source="./a") + format_component("b", source="./b")
    full, empty = format_module(format_chain(size)), format_module("")
    moves = format_moves("component.a.terraform_data.r@", "component.b.terraform_data.r@", size)
    return create_stack_case(
        body, body + moves, {"a/main.tf": full, "b/main.tf": empty}, {"a/main.tf": empty, "b/main.tf": full}
    )


@SHAPES.register(60)
def build_renamed_components(size: int) -> Case:
    before = format_component("c0") + repeat_template(format_component("c@", "component.c@-.id"), size, start=1)
    after = before.replace('component "c', 'component "d').replace("component.c", "component.d")
    return create_stack_case(before, after + format_moves("component.c@", "component.d@", size))


@SHAPES.register(60)
def build_modules_to_components(size: int) -> Case:
    calls = format_call("m0", "leaf") + repeat_template(format_call("m@", "leaf", "value = module.m@-.id"), size, start=1)
    pair = format_module(format_chain(2), "terraform_data.r1.id")
    files = {"all/main.tf": format_module(calls.replace("./leaf", "../leaf")), "leaf/main.tf": pair}
    before = format_component("all", source="./all")
    after = format_component("c0") + repeat_template(format_component("c@", "component.c@-.id"), size, start=1)
    moves = format_moves("component.all.module.m@", "component.c@", size)
    return create_stack_case(before, before + after + moves, files, {"all/main.tf": format_module("")})


@SHAPES.register(60)
def build_removed_components(size: int) -> Case:
    before = format_component("c0") + repeat_template(format_component("c@", "component.c@-.id"), size, start=1)
    removed = format_block("removed", "from = component.c@", 'source = "./leaf"', PROVIDERS)
    return create_stack_case(before, repeat_template(removed, size))


@SHAPES.register(60)
def build_removed_instances(size: int) -> Case:
    before = format_component("c", "each.key", f"for_each = {format_keys(size)}")
    removed = format_block("removed", 'from = component.c["k@"]', 'source = "./leaf"', PROVIDERS)
    return create_stack_case(before, format_component("c", "each.key", "for_each = {}") + repeat_template(removed, size))
