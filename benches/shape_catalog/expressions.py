"""Expressions over large values, and large values that many instances read."""

from collections.abc import Callable

from .model import (
    Case,
    Files,
    Shape,
    ShapeGroup,
    format_block,
    format_call,
    format_keys,
    format_module,
    format_resource,
    repeat_template,
)

SHAPES = ShapeGroup("expression")

#: Each is evaluated in every instance of a block. `a` has `count`, and `b` has `for_each`.
INSTANCE_EXPRESSIONS = {
    "index": "terraform_data.a[count.index].id",
    "splat": "element(terraform_data.a[*].id, count.index)",
    "attribute_splat": "terraform_data.a.*.id[count.index]",
    "values_splat": "element(values(terraform_data.b)[*].id, count.index)",
    "sorted_keys": "sort(keys(terraform_data.b))[count.index]",
    "for": "[for item in terraform_data.a : item.id][count.index]",
    "concat": "element(concat(terraform_data.a[*].id, [1]), count.index)",
    "conditional": '(var.value == "x" ? terraform_data.a[*].id : [])[count.index]',
    "lookup": 'lookup(terraform_data.b, "k${count.index}").id',
    "contains": '[contains(local.keys, "k${count.index}"), index(tolist(local.keys), "k${count.index}")]',
    "slice": "slice(tolist(local.keys), count.index, count.index + 1)",
    "try": "try(terraform_data.b[count.index].id, length(terraform_data.a))",
    "text": '[split(",", local.text)[count.index], md5(local.text)]',
    "file": 'yamldecode(file("data.yaml"))["k${count.index}"]',
    "set_operations": '[setintersection(local.names, ["k${count.index}"]), setsubtract(["k${count.index}"], local.keys)]',
    "varying_conditional": "length(count.index % 2 == 0 ? local.names : [])",
}

#: Each is evaluated once. `list` has distinct strings, and `map` has an object for each.
VALUE_EXPRESSIONS = {
    "sets": "[distinct(local.list), setunion(local.list, local.list), setintersection(local.list, local.list), "
    "setsubtract(local.list, local.list), matchkeys(local.list, local.list, local.list)]",
    "maps": "[merge([for name in local.list : { (name) = 1 }]...), zipmap(local.list, local.list), tomap(local.map), "
    "transpose({ for name in local.list : name => [name] }), { for name in local.list : 1 => name... }]",
    "lists": "[flatten([for name in local.list : [name]]), concat([for name in local.list : [name]]...), "
    "sort(reverse(local.list)), chunklist(local.list, 2), tolist(values(local.map)), toset(values(local.map))]",
    "encodings": "[jsondecode(jsonencode(local.map)), yamldecode(yamlencode(local.map))]",
    "strings": '[split(",", join(",", local.list)), regexall("k[0-9]+", join(",", local.list)), '
    'replace(join(",", local.list), "k", "kk"), formatlist("%s!", local.list), "%{for name in local.list}${name}%{endfor}"]',
    "nested_lookup": "[for name in local.list : [lookup(local.map, name), contains(keys(local.map), name), "
    "index(local.list, name), try(local.map[name].missing, 1), length(local.list)]]",
    "marks": "[for name in local.list : nonsensitive(local.secrets[name])]",
}


def create_instance_case(expression: str) -> Callable[[int], Case]:
    def build_case(size: int) -> Case:
        values = ["names = [for key in local.keys : key]", 'text = join(",", local.keys)']
        body = format_block("locals", f"keys = {format_keys(size)}", *values)
        body += format_resource("a", "1", f"count = {size}") + format_resource("b", "1", "for_each = local.keys")
        module = format_module(body + format_resource("c", expression, f"count = {size}"))
        return Case({"main.tf": module, "data.yaml": repeat_template("k@: value", size)}, "values")

    return build_case


def create_value_case(expression: str) -> Callable[[int], Case]:
    def build_case(size: int) -> Case:
        values = [f"list = tolist({format_keys(size)})", "map = { for name in local.list : name => { name = name } }"]
        values.append('secrets = { for name in local.list : name => sensitive("secret-${name}") }')
        body = format_block("locals", *values)
        return Case({"main.tf": format_module(body, f"md5(jsonencode({expression}))")}, "values")

    return build_case


SHAPES += [Shape(f"instances/{name}", 300, create_instance_case(text)) for name, text in INSTANCE_EXPRESSIONS.items()]
SHAPES += [Shape(f"expression/{name}", 2000, create_value_case(text)) for name, text in VALUE_EXPRESSIONS.items()]


@SHAPES.register(500)
def build_chain_of_locals(size: int) -> Case:
    body = format_block("locals", "v0 = 0", repeat_template("v@ = local.v@- + 1", size, start=1))
    return Case({"main.tf": format_module(body, f"local.v{size - 1}")}, "values")


@SHAPES.register(1000)
def build_heredoc(size: int) -> Case:
    text = "<<-END\n" + repeat_template("  line @ ${var.value}", size) + "\nEND"
    return Case({"main.tf": format_module(format_resource("r0", text))}, "values")


@SHAPES.register(500)
def build_large_attribute(size: int) -> Case:
    def format_body(offset: int) -> str:
        names = f"[for key in {format_keys(size)} : md5(key)]"
        edited = f"[for index, name in {names} : index % 7 == {offset} ? upper(name) : name]"
        value = "{ list = local.names, set = toset(local.names), map = zipmap(local.names, local.names), text = local.text }"
        values = format_block("locals", f"names = {edited}", 'text = join("\\n", local.names)')
        return format_module(values + format_resource("r0", value))

    commands = {"terraform plan": ["terraform", "plan", "-var=revision=2"]}
    return Case({"main.tf": format_body(0)}, "values", edits={"main.tf": format_body(1)}, commands=commands)


@SHAPES.register(200)
def build_typed_argument(size: int) -> Case:
    """Every instance of a module receives one large value, which its variable converts."""
    variable = format_block('variable "all"', "type = map(object({ name = string, size = optional(number, 1) }))")
    child = format_module(variable + format_resource("r0", "var.all[var.value].name"))
    body = format_block("locals", f"all = {{ for key in {format_keys(size)} : key => {{ name = key }} }}")
    body += format_call("m", "child", "for_each = local.all", "value = each.key", "all = local.all")
    return Case({"main.tf": format_module(body), "child/main.tf": child}, "values")


@SHAPES.register(200)
def build_sensitive_instances(size: int) -> Case:
    body = format_resource("a", 'sensitive("secret-${count.index}")', f"count = {size}")
    body += format_resource("b", "element(terraform_data.a, count.index).input", f"count = {size}")
    return Case({"main.tf": format_module(body)}, "values")


@SHAPES.register(100)
def build_indexed_file_set(size: int) -> Case:
    body = format_resource("r", 'tolist(fileset("data", "*"))[count.index]', f"count = {size}")
    return Case({"main.tf": format_module(body)} | {f"data/{index}": "" for index in range(size)}, "values")


@SHAPES.register(200)
def build_sensitive_argument(size: int) -> Case:
    values = format_block("locals", f'all = {{ for key in {format_keys(size)} : key => "secret-${{key}}" }}')
    call = format_call("m", "m", "for_each = local.all", "value = each.key", "all = local.all")
    variable = format_block('variable "all"', "type = map(string)", "sensitive = true")
    module = format_module(variable + format_resource("r", "var.all[var.value]"))
    return Case({"main.tf": format_module(values + call), "m/main.tf": module}, "values")


@SHAPES.register(200)
def build_partly_unknown_set(size: int) -> Case:
    elements = 'toset([for index, item in terraform_data.a : { id = item.id, name = "n${index}-${item.id}" }])'
    body = format_resource("a", "1", f"count = {size}") + format_resource("b", elements)
    return Case({"main.tf": format_module(body)}, "values")


@SHAPES.register(300)
def build_ignored_keys(size: int) -> Case:
    def format_files(value: int) -> Files:
        paths = repeat_template('input["k@"]', size, separator=", ")
        entries = f"tomap({{ for key in {format_keys(size)} : key => {value} }})"
        return {"main.tf": format_module(format_resource("r", entries, f"lifecycle {{ ignore_changes = [{paths}] }}"))}

    return Case(format_files(1), "values", edits=format_files(2))
