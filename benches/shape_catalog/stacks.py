"""The blocks of the stack language."""

from .model import (
    LEAF,
    PROVIDERS,
    STACK_FILE,
    Case,
    Files,
    ShapeGroup,
    format_block,
    format_chain,
    format_component,
    format_keys,
    format_module,
    format_resource,
    format_stack,
    format_stack_call,
    repeat_template,
)

SHAPES = ShapeGroup("stack")
FIRST = "component.c0"
MAX_STACK_DEPTH = 19
#: An embedded stack with one component.
INNER = {f"inner/{STACK_FILE}": format_stack(format_component("c0", "var.value", source="../leaf"), "component.c0.id")}


def create_case(body: str, address: str | None = FIRST, files: Files | None = None) -> Case:
    return Case({STACK_FILE: format_stack(body), "leaf/main.tf": LEAF} | (files or {}), "stack", address)


@SHAPES.register(60)
def build_components(size: int) -> Case:
    return create_case(repeat_template(format_component("c@"), size))


@SHAPES.register(60)
def build_chain(size: int) -> Case:
    links = repeat_template(format_component("c@", "component.c@-.id"), size, start=1)
    return create_case(format_component("c0") + links, f"component.c{size - 1}")


@SHAPES.register(60)
def build_instances_indexed(size: int) -> Case:
    keys = f"for_each = {format_keys(size)}"
    body = format_component("c0", "each.key", keys) + format_component("c1", "component.c0[each.key].id", keys)
    return create_case(body, 'component.c1["k0"]')


@SHAPES.register(60)
def build_instances_index_stack(size: int) -> Case:
    keys = f"for_each = {format_keys(size)}"
    body = format_stack_call("s", "./inner", "each.key", keys) + format_component("c0", "stack.s[each.key].id", keys)
    return create_case(body, 'component.c0["k0"]', INNER)


@SHAPES.register(60)
def build_stacks_index_stack(size: int) -> Case:
    keys = f"for_each = {format_keys(size)}"
    body = format_stack_call("s", "./inner", "each.key", keys) + format_stack_call(
        "t", "./inner", "stack.s[each.key].id", keys
    )
    return create_case(body, 'stack.t["k0"]', INNER)


@SHAPES.register(40)
def build_fan_in_and_out(size: int) -> Case:
    sources = repeat_template("component.c@.id", size, separator=", ")
    body = repeat_template(format_component("c@") + format_component("reader@", "local.all[@]"), size)
    return create_case(body + format_block("locals", f"all = [{sources}]"))


@SHAPES.register(40)
def build_chain_through_locals(size: int) -> Case:
    link = format_block("locals", "v@ = md5(local.v@-)") + format_component("c@", "local.v@")
    return create_case(format_component("c0") + "locals { v0 = component.c0.id }\n" + repeat_template(link, size, start=1))


@SHAPES.register(40)
def build_depends_on_stack(size: int) -> Case:
    large = format_stack(repeat_template(format_component("c@", source="../leaf"), size))
    body = format_stack_call("s", "./large") + format_stack_call("t", "./large", '"x"', "depends_on = [stack.s]")
    return create_case(body, f"stack.t.{FIRST}", {f"large/{STACK_FILE}": large})


@SHAPES.register(30)
def build_chain_of_stacks(size: int) -> Case:
    links = repeat_template(format_stack_call("s@", "./inner", "stack.s@-.id"), size, start=1)
    return create_case(format_stack_call("s0", "./inner") + links, f"stack.s{size - 1}", INNER)


@SHAPES.register(60)
def build_many_targets(size: int) -> Case:
    case = build_components(size)
    addresses = repeat_template("component.c@", size).split()
    commands = {
        f"plan --{flag}": ["plan", *(f"--{flag}={address}" for address in addresses)] for flag in ("target", "exclude")
    }
    return Case(case.files, "values", commands=commands | {"state rm": ["state", "rm", "--dry-run", *addresses]})


@SHAPES.register(2, is_at_limit=True)
def build_nesting(size: int) -> Case:
    files = {}
    depth_count = min(size, MAX_STACK_DEPTH)
    for depth in range(depth_count):
        body = repeat_template(format_component("c@", "var.value", source="../leaf"), 20)
        call = format_stack_call("nested", f"../s{depth + 1}", "component.c0.id") if depth + 1 < depth_count else ""
        files[f"s{depth}/{STACK_FILE}"] = format_stack(body + call)
    return create_case(format_stack_call("nested", "./s0"), f"stack.nested.{FIRST}", files)


@SHAPES.register(60)
def build_wide_interface(size: int) -> Case:
    """Every output depends on a prefix of one chain, and every input feeds a suffix of another."""
    outputs = repeat_template('output "o@" { value = terraform_data.r@.id }', size)
    reader = 'variable "v@" {}\n' + format_resource("r@", "[var.v@, terraform_data.r@-.id]")
    inputs = repeat_template("v@ = component.c0.o@", size, start=1)
    body = format_component("c0", source="./producer")
    body += format_block(
        'component "c1"', 'source = "./consumer"', PROVIDERS, f"inputs = {{\nrevision = var.revision\n{inputs}\n}}"
    )
    files = {
        "producer/main.tf": format_module(format_chain(size) + outputs + "\n"),
        "consumer/main.tf": format_module(format_resource("r0") + repeat_template(reader, size, start=1)),
    }
    return create_case(body, "component.c1", files)


@SHAPES.register(60)
def build_providers(size: int) -> Case:
    component = format_component("c0", "each.key", f"for_each = {format_keys(size)}")
    body = format_block('provider "terraform" "each"', f"for_each = {format_keys(size)}")
    return create_case(body + component.replace("terraform.main", "terraform.each[each.key]"))


@SHAPES.register(100)
def build_variables_and_outputs(size: int) -> Case:
    block = format_block('variable "v@"', "type = number", "default = @")
    block += format_block('output "o@"', "type = string", 'value = "${var.v@}${component.c0.id}"')
    return create_case(format_component("c0") + repeat_template(block, size))


@SHAPES.register(200)
def build_ephemeral_outputs(size: int) -> Case:
    keys = f"for_each = {format_keys(size)}"
    inputs = "inputs = { token = component.c0[each.key].token }"
    body = format_component("c0", '"x"', keys, source="./issuer")
    body += format_block('component "reader"', keys, 'source = "./reader"', inputs)
    validation = format_block("validation", 'condition = var.token != ""', 'error_message = "Empty."')
    files = {
        "issuer/main.tf": LEAF + format_block('output "token"', 'value = "x"', "ephemeral = true"),
        "reader/main.tf": format_block('variable "token"', "ephemeral = true", validation),
    }
    return Case(create_case(body, files=files).files, "values")
