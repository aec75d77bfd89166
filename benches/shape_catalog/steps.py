"""The commands that run on each kind of case, in order."""

from dataclasses import dataclass, field

from .model import Case, Files

PLAN_FILE = "saved.plan"
SAVE = f"--out={PLAN_FILE}"


@dataclass
class Step:
    name: str
    arguments: list[str]
    #: Later steps need its state or its plan.
    is_prerequisite: bool = False
    #: It reads or writes each object's transitive dependencies, as Terraform's formats require.
    has_terraform_format: bool = False
    exit_codes: tuple[int, ...] = (0,)
    #: Written before it runs.
    files: Files = field(default_factory=dict)


def list_steps(case: Case) -> list[Step]:
    extra = [Step(name, arguments) for name, arguments in case.commands.items()]
    match case.kind:
        case "invalid":
            commands = ("validate", "validate --json", "plan", "plan --json", "terraform validate")
            return [Step(command, command.split(), exit_codes=(0, 1)) for command in commands]
        case "test":
            return [Step(command, command.split()) for command in ("test", "test --json", "test --coverage")]
        case "deployments":
            steps = [Step(command, command.split()) for command in ("validate", "deployments", "plan")]
            return [*steps, Step("apply", ["apply", "--all", "--auto-approve"], True), Step("replan", ["plan"])]
        case "terragrunt":
            steps = [Step(command, command.split()) for command in ("validate", "graph", "plan")]
            steps += [Step("apply", ["apply", "--auto-approve"], True), Step("replan", ["plan"])]
            return [*steps, Step("destroy", ["destroy", "--auto-approve"])]
        case "values":
            steps = [Step("validate", ["validate"]), Step("fmt", ["fmt", "--check", "--recursive"], exit_codes=(0, 1))]
            steps += [Step("plan", ["plan", SAVE], True), Step("apply", ["apply", PLAN_FILE], True)]
            return [*steps, Step("replan", ["plan"]), *extra, *list_edit_steps(case)]
        case _:
            steps = list_creation_steps(case) + extra + list_edit_steps(case) + list_replacement_steps(case)
            return steps + list_terraform_steps(case)


def list_creation_steps(case: Case) -> list[Step]:
    steps = [
        Step("validate", ["validate"]),
        Step("fmt", ["fmt", "--check", "--recursive"], exit_codes=(0, 1)),
        Step("graph", ["graph"], has_terraform_format=case.kind == "module"),
        Step("plan", ["plan", SAVE], True),
        Step("apply", ["apply", PLAN_FILE], True),
        Step("replan", ["plan", "--detailed-exitcode"]),
        Step("show state", ["show"]),
        Step("state list", ["state", "list"]),
        Step("output", ["output", "--json"]),
    ]
    if case.kind == "module":
        steps.append(Step("state export", ["state", "export", "--show-sensitive"], has_terraform_format=True))
    if case.address:
        steps.append(Step("plan --target", ["plan", f"--target={case.address}", "--var=revision=2"]))
        steps.append(Step("destroy --target", ["plan", "--destroy", f"--target={case.address}"]))
        steps.append(Step("plan --exclude", ["plan", "--destroy", f"--exclude={case.address}"]))
        steps.append(Step("state rm", ["state", "rm", "--dry-run", case.address]))
    return steps


def list_edit_steps(case: Case) -> list[Step]:
    if not case.edits:
        return []
    return [Step("edited plan", ["plan", SAVE], True, files=case.edits), Step("edited apply", ["apply", PLAN_FILE], True)]


def list_replacement_steps(case: Case) -> list[Step]:
    steps = [Step("replace plan", ["plan", SAVE, "--var=revision=2"], True)]
    for name in ("text", "json", "markdown", "html"):
        steps.append(Step(f"show {name}", ["show", f"--format={name}", PLAN_FILE], has_terraform_format=name == "json"))
    steps.append(Step("graph plan", ["graph", PLAN_FILE]))
    if case.address:
        steps.append(Step("why", ["why", f"--plan={PLAN_FILE}", case.address]))
    steps.append(Step("replace apply", ["apply", PLAN_FILE], True))
    return [*steps, Step("destroy", ["destroy", "--auto-approve", "--var=revision=2"], True)]


def list_terraform_steps(case: Case) -> list[Step]:
    """Terraform's command line on a copy of a root module, whose state is then Terraform's file."""
    if case.kind != "module" or case.edits:
        return []
    files = {f"../copy/{name}": text for name, text in case.files.items()}
    prefix = ["terraform", "-chdir=../copy"]
    return [
        Step("terraform plan", [*prefix, "plan"], True, files=files),
        Step("terraform apply", [*prefix, "apply", "-auto-approve"], True, has_terraform_format=True),
        Step("terraform replan", [*prefix, "plan"], has_terraform_format=True),
    ]
