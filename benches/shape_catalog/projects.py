"""Deployments, tests and variable files."""

from . import stacks
from .model import LEAF, Case, ShapeGroup, format_block, format_component, format_module, format_resource, repeat_template

SHAPES = ShapeGroup("project")
ASSERTION = 'assert {\ncondition = var.value != "@"\nerror_message = "Invalid."\n}'


@SHAPES.register(20)
def build_deployments(size: int) -> Case:
    block = format_block("locals", 'v@ = "@"') + format_block('deployment "d@"', "inputs = { value = local.v@ }")
    files = stacks.create_case(format_component("c0", "var.value")).files
    return Case(files | {"main.tfdeploy.hcl": repeat_template(block, size)}, "deployments")


@SHAPES.register(20)
def build_deployment_groups(size: int) -> Case:
    check = 'check {\ncondition = context.plan.changes.remove == 0\nreason = "Destroys."\n}'
    block = format_block('deployment_auto_approve "a@"', check)
    block += format_block('deployment_group "g@"', "auto_approve_checks = [deployment_auto_approve.a@]")
    block += format_block('deployment "d@"', "inputs = {}", "deployment_group = deployment_group.g@")
    files = stacks.create_case(format_component("c0")).files
    return Case(files | {"main.tfdeploy.hcl": repeat_template(block, size)}, "deployments")


@SHAPES.register(500)
def build_variable_file(size: int) -> Case:
    variables = repeat_template('variable "v@" { type = string }', size) + "\n"
    return Case({"main.tf": format_module(variables), "terraform.tfvars": repeat_template('v@ = "@"', size)}, "values")


@SHAPES.register(100)
def build_variable_files(size: int) -> Case:
    files = {f"{index}.auto.tfvars": f'v{index} = "x"\n' for index in range(size)}
    return Case(files | {"main.tf": format_module(repeat_template('variable "v@" {}', size) + "\n")}, "values")


@SHAPES.register(1000)
def build_large_variable(size: int) -> Case:
    variable = format_block('variable "all"', "type = map(object({ name = string, tags = optional(set(string), []) }))")
    entries = repeat_template('  k@ = { name = "@" }', size)
    files = {"main.tf": format_module(variable, "var.all"), "terraform.tfvars": f"all = {{\n{entries}\n}}\n"}
    return Case(files, "values")


@SHAPES.register(50)
def build_test_runs(size: int) -> Case:
    run = format_block('run "r@"', 'variables { value = "v${length(run.r@-.id)}" }', ASSERTION)
    return Case({"main.tf": LEAF, "a.tftest.hcl": 'run "r0" {}\n' + repeat_template(run, size, start=1)}, "test")


@SHAPES.register(100)
def build_test_plans(size: int) -> Case:
    run = format_block('run "r@"', "command = plan", ASSERTION)
    return Case({"main.tf": LEAF, "a.tftest.hcl": repeat_template(run, size)}, "test")


@SHAPES.register(100)
def build_parallel_test_runs(size: int) -> Case:
    run = format_block('run "r@"', "command = plan", "parallel = true", ASSERTION)
    return Case({"main.tf": LEAF, "a.tftest.hcl": repeat_template(run, size)}, "test")


@SHAPES.register(30)
def build_test_states(size: int) -> Case:
    run = format_block('run "r@"', 'state_key = "s@"', "variables { value = run.r@-.id }")
    return Case({"main.tf": LEAF, "a.tftest.hcl": 'run "r0" {}\n' + repeat_template(run, size, start=1)}, "test")


@SHAPES.register(30)
def build_test_files(size: int) -> Case:
    return Case({"main.tf": LEAF} | {f"t{index}.tftest.hcl": 'run "r" {}\n' for index in range(size)}, "test")


@SHAPES.register(200)
def build_test_assertions(size: int) -> Case:
    assertion = ASSERTION.replace("var.value", "terraform_data.r@.id")
    override = format_block("override_resource", "target = terraform_data.r@", 'values = { id = "fixed" }')
    test = repeat_template(override, size) + format_block('run "r"', repeat_template(assertion, size))
    return Case({"main.tf": format_module(repeat_template(format_resource("r@"), size)), "a.tftest.hcl": test}, "test")


@SHAPES.register(200)
def build_test_variables(size: int) -> Case:
    test = format_block("variables", "v0 = 0", repeat_template("v@ = var.v@- + 1", size, start=1)) + 'run "r" {}\n'
    return Case({"main.tf": LEAF + repeat_template('variable "v@" {}\n', size), "a.tftest.hcl": test}, "test")


@SHAPES.register(200)
def build_expected_failures(size: int) -> Case:
    checks = repeat_template(format_block('check "c@"', ASSERTION.replace("!=", "==")), size)
    names = repeat_template("check.c@", size, separator=", ")
    test = format_block('run "r"', "command = plan", f"expect_failures = [{names}]")
    return Case({"main.tf": LEAF + checks, "a.tftest.hcl": test}, "test")
