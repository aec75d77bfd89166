"""The blocks of the module language."""

from .model import (
    LEAF,
    Case,
    ShapeGroup,
    format_block,
    format_call,
    format_chain,
    format_keys,
    format_module,
    format_resource,
    repeat_template,
)

SHAPES = ShapeGroup("module")
FIRST = "terraform_data.r0"


def create_case(body: str, address: str | None = FIRST, **modules: str) -> Case:
    files = {f"{name}/main.tf": text for name, text in modules.items()}
    return Case({"main.tf": format_module(body)} | files, address=address)


@SHAPES.register(200)
def build_blocks(size: int) -> Case:
    return create_case(repeat_template(format_resource("r@"), size))


@SHAPES.register(100)
def build_files(size: int) -> Case:
    files = {f"r{index}.tf": format_resource(f"r{index}") for index in range(size)}
    return Case({"main.tf": format_module("")} | files, address=FIRST)


@SHAPES.register(200)
def build_json_syntax(size: int) -> Case:
    blocks = repeat_template('"r@": {"input": "${var.value}", "triggers_replace": "${var.revision}"}', size, separator=",")
    return Case({"main.tf": format_module(""), "a.tf.json": f'{{"resource": {{"terraform_data": {{{blocks}}}}}}}'})


@SHAPES.register(200)
def build_overrides(size: int) -> Case:
    case = build_blocks(size)
    case.files["override.tf"] = repeat_template(format_resource("r@", '"y"'), size)
    return case


@SHAPES.register(300)
def build_for_each(size: int) -> Case:
    return create_case(format_resource("r0", "each.key", f"for_each = {format_keys(size)}"))


@SHAPES.register(150)
def build_chain(size: int) -> Case:
    return create_case(format_chain(size), f"terraform_data.r{size - 1}")


@SHAPES.register(100)
def build_create_before_destroy_chain(size: int) -> Case:
    return create_case(format_chain(size, "lifecycle { create_before_destroy = true }"))


@SHAPES.register(60)
def build_ladder(size: int) -> Case:
    rung = format_resource("a@", "[terraform_data.a@-.id, terraform_data.b@-.id, terraform_data.r0.id]")
    rung += format_resource("b@", "[terraform_data.a@-.id, terraform_data.b@-.id]")
    first = format_resource("r0") + format_resource("a0") + format_resource("b0")
    return create_case(first + repeat_template(rung, size, start=1))


@SHAPES.register(100)
def build_fan_in_and_out(size: int) -> Case:
    sources = repeat_template("terraform_data.r@.id", size, separator=", ")
    body = repeat_template(format_resource("r@") + format_resource("reader@", "local.all[@]"), size)
    return create_case(body + format_block("locals", f"all = [{sources}]"))


@SHAPES.register(100)
def build_chain_through_locals(size: int) -> Case:
    link = format_resource("r@") + format_block("locals", "v@ = md5(join(local.v@-, [terraform_data.r@.id, 1]))")
    body = format_resource("r0") + 'locals { v0 = "x" }\n' + repeat_template(link, size, start=1)
    return create_case(body + format_resource("last", f"local.v{size - 1}"))


@SHAPES.register(50)
def build_depends_on_module(size: int) -> Case:
    body = format_call("a", "large") + format_call("b", "large", "depends_on = [module.a]")
    return create_case(body, f"module.b.{FIRST}", large=format_module(repeat_template(format_resource("r@"), size)))


@SHAPES.register(50)
def build_depends_on_repeated_module(size: int) -> Case:
    body = format_call("a", "large") + format_call("b", "pair", f"count = {size}", "depends_on = [module.a]")
    large = format_module(repeat_template(format_resource("r@"), size))
    return create_case(body, f"module.a.{FIRST}", large=large, pair=format_module(format_chain(2)))


@SHAPES.register(9, is_at_limit=True)
def build_nesting(size: int) -> Case:
    level = format_chain(5)
    modules = {}
    for depth in range(size):
        call = format_call("nested", f"../m{depth + 1}", "value = terraform_data.r4.id") if depth + 1 < size else ""
        modules[f"m{depth}"] = format_module(level + call.replace("./../", "../"))
    return create_case(format_call("nested", "m0"), f"module.nested.{FIRST}", **modules)


@SHAPES.register(100)
def build_calls(size: int) -> Case:
    return create_case(repeat_template(format_call("m@", "leaf"), size), f"module.m0.{FIRST}", leaf=LEAF)


@SHAPES.register(50)
def build_sources(size: int) -> Case:
    modules = {f"s{index}": LEAF for index in range(size)}
    return create_case(repeat_template(format_call("m@", "s@"), size), f"module.m0.{FIRST}", **modules)


@SHAPES.register(50)
def build_chain_of_repeated_calls(size: int) -> Case:
    links = repeat_template(format_call("m@", "pair", "count = 2", "value = module.m@-[count.index].id"), size, start=1)
    pair = format_module(format_chain(2), "terraform_data.r1.id")
    return create_case(format_call("m0", "pair", "count = 2") + links, "module.m0", pair=pair)


@SHAPES.register(100)
def build_repeated_calls_indexed(size: int) -> Case:
    keys = f"for_each = {format_keys(size)}"
    body = format_call("a", "leaf", keys) + format_call("b", "leaf", keys, "value = module.a[each.key].id")
    return create_case(body, f'module.b["k0"].{FIRST}', leaf=LEAF)


@SHAPES.register(100)
def build_variables_and_outputs(size: int) -> Case:
    interface = 'variable "v@" {}\n' + format_resource("r@", "var.v@") + 'output "o@" { value = terraform_data.r@.id }'
    body = format_call("m", "wide", repeat_template("v@ = @", size))
    body += repeat_template('output "o@" { value = module.m.o@ }', size) + "\n"
    return create_case(body, f"module.m.{FIRST}", wide=format_module(repeat_template(interface, size) + "\n"))


@SHAPES.register(100)
def build_conditions(size: int) -> Case:
    condition = 'condition = var.value != "@"\nerror_message = "Invalid."'
    block = format_resource("r@", '"x"', f"lifecycle {{\nprecondition {{\n{condition}\n}}\n}}")
    block += format_block('check "c@"', f"assert {{\n{condition}\n}}")
    block += format_block('variable "v@"', 'default = "x"', f"validation {{\n{condition.replace('value', 'v@')}\n}}")
    return create_case(repeat_template(block, size))


@SHAPES.register(100)
def build_replace_triggers(size: int) -> Case:
    trigger = "lifecycle { replace_triggered_by = [terraform_data.r0] }"
    count = f"count = {size}"
    return create_case(format_resource("r0", "1", count) + format_resource("r1", "1", count, trigger))


@SHAPES.register(100)
def build_many_targets(size: int) -> Case:
    case = create_case(format_chain(size) + format_resource("many", "1", f"count = {size}"), None)
    addresses = repeat_template("terraform_data.r@\nterraform_data.many[@]", size).split()
    case.kind = "values"
    for flag in ("target", "exclude", "replace"):
        case.commands[f"plan --{flag}"] = ["plan", *(f"--{flag}={address}" for address in addresses)]
    case.commands["state rm"] = ["state", "rm", "--dry-run", *addresses]
    case.commands["state list"] = ["state", "list", *addresses]
    return case


@SHAPES.register(60)
def build_data_sources(size: int) -> Case:
    config = 'config = { path = "other.json" }'
    reads = repeat_template(format_block('data "terraform_remote_state" "d@"', 'backend = "local"', config), size)
    body = format_call("a", "large") + format_call("b", "reads", "depends_on = [module.a]")
    large = format_module(repeat_template(format_resource("r@"), size))
    case = create_case(body, f"module.a.{FIRST}", large=large, reads=format_module(reads))
    case.files["other.json"] = '{"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "a", "outputs": {}}'
    return case
