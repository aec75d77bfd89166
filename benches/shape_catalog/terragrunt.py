"""Trees of Terragrunt units."""

from .model import LEAF, Case, ShapeGroup, format_block, repeat_template

SHAPES = ShapeGroup("terragrunt")
ROOT = format_block(
    "remote_state",
    'backend = "local"',
    'generate = { path = "backend.tf", if_exists = "overwrite" }',
    'config = { path = "${get_parent_terragrunt_dir()}/states/${path_relative_to_include()}/terraform.tfstate" }',
)
HEADER = 'include "root" { path = find_in_parent_folders("root.hcl") }\nterraform { source = "../../leaf" }\n'


def create_case(units: dict[str, str], root: str = "") -> Case:
    files = {f"live/{name}/terragrunt.hcl": HEADER + text for name, text in units.items()}
    return Case(files | {"root.hcl": ROOT + root, "leaf/main.tf": LEAF}, "terragrunt")


def format_dependency(index: int) -> str:
    return f'dependency "u{index}" {{ config_path = "../u{index}" }}\n'


@SHAPES.register(20)
def build_units(size: int) -> Case:
    return create_case({f"u{index}": "" for index in range(size)})


@SHAPES.register(20)
def build_chain(size: int) -> Case:
    def format_link(previous: int) -> str:
        return format_dependency(previous) + f"inputs = {{ value = dependency.u{previous}.outputs.id }}\n"

    return create_case({"u0": ""} | {f"u{index}": format_link(index - 1) for index in range(1, size)})


@SHAPES.register(20)
def build_fan_in(size: int) -> Case:
    ids = repeat_template("dependency.u@.outputs.id", size, separator=", ")
    reader = "".join(map(format_dependency, range(size))) + f'inputs = {{ value = md5(join(",", [{ids}])) }}\n'
    return create_case({f"u{index}": "" for index in range(size)} | {"reader": reader})


@SHAPES.register(300)
def build_chain_of_locals(size: int) -> Case:
    values = format_block("locals", "v0 = 0", repeat_template("v@ = local.v@- + 1", size, start=1))
    return create_case({"u0": ""}, values + f"inputs = {{ value = local.v{size - 1} }}\n")


@SHAPES.register(100)
def build_generated_files(size: int) -> Case:
    block = format_block('generate "g@"', 'path = "g@.tf"', 'if_exists = "overwrite"', 'contents = "locals { v@ = 1 }"')
    return create_case({"u0": repeat_template(block, size)})
