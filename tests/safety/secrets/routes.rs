//! Passes secrets through every input source and copies them without their marks. No command may print them.

use std::collections::BTreeSet;

use testsupport::{Outcome, Sandbox, assert_contains_unwrapped};

use crate::harness::create_module;
use crate::secrets::assert_hidden;

/// It decodes to 33 bytes, and has the prefix that `assert_hidden` searches for in base64.
pub const STATE_KEY: &str = "Y2FuYXJ5LWtleS0wMTIzNDU2Nzg5MDEyMzQ1Njc4OTAx";

const CONFIGURATION: &str = r#"
    #- main.tf
    terraform {
      required_providers {
        test = { source = "hashicorp/test" }
      }
    }
    variable "from_environment" { sensitive = true }
    variable "from_file" { sensitive = true }
    variable "from_argument" {
      sensitive = true
      default   = "canary-default"
    }
    variable "unmarked" {}
    variable "fail_on" { default = "nothing" }
    data "terraform_remote_state" "cairn" {
      backend = "cairn"
      config  = { path = "upstream" }
    }
    data "terraform_remote_state" "terraform" {
      backend = "local"
      config  = { path = "remote.tfstate" }
    }
    data "test_data" "echo" {
      value  = var.from_environment
      secret = "canary-data"
    }
    resource "test_resource" "source" {
      name    = "source"
      value   = jsonencode({ key = var.from_argument })
      secret  = var.unmarked
      fail_on = var.fail_on
      warn_on = "plan,create,update,delete"
    }
    resource "terraform_data" "marked" {
      input = [
        var.from_file,
        sensitive(trimspace(file("function.txt"))),
        provider::test::echo(var.from_environment),
        data.test_data.echo.secret,
        data.terraform_remote_state.cairn.outputs.password,
      ]
    }
    resource "terraform_data" "copies" {
      input = {
        output    = terraform_data.marked.output
        resource  = test_resource.source.output
        data      = data.test_data.echo.output
        variable  = var.unmarked
        remote    = data.terraform_remote_state.terraform.outputs.password
        encoded   = base64encode("user:${data.terraform_remote_state.terraform.outputs.password}")
        in_a_url  = "https://host/?key=${urlencode(data.test_data.echo.output)}"
        as_a_key  = tomap({ (data.test_data.echo.output) = 1 })
        plain     = "visible"
      }
      provisioner "local-exec" {
        command    = "env; cat *.txt *.tfvars remote.tfstate world/objects/*; base64 <function.txt; exit 1"
        on_failure = continue
      }
    }
    check "copy" {
      assert {
        condition     = data.test_data.echo.output == ""
        error_message = "It is ${data.test_data.echo.output}."
      }
    }
    output "copy" { value = terraform_data.copies.output }
    #- main.tftest.hcl
    mock_provider "test" {}
    run "fails" {
      assert {
        condition     = output.copy == var.from_file
        error_message = "It is ${jsonencode(output.copy)}."
      }
    }
    #- terraform.tfvars
    from_file = "canary-file"
    #- function.txt
    canary-function
    #- cairn.hcl
    state { encrypt = true }
    #- upstream/main.tf
    output "password" {
      value     = "canary-upstream"
      sensitive = true
    }
    #- remote.tfstate
    {"version": 4, "terraform_version": "1.15.0", "serial": 1, "lineage": "remote", "resources": [],
     "outputs": {"password": {"value": "canary-remote", "type": "string", "sensitive": true}}}
    #- imported.json
    {"version": 4, "terraform_version": "1.15.0", "serial": 1, "lineage": "imported", "resources": [
      {"mode": "managed", "type": "terraform_data", "name": "imported",
       "provider": "provider[\"terraform.io/builtin/terraform\"]",
       "instances": [{"schema_version": 0, "sensitive_attributes": [[{"type": "get_attr", "value": "input"}]],
         "attributes": {"id": "1", "input": {"value": "canary-state", "type": "string"},
           "output": {"value": "canary-state", "type": "string"},
           "triggers_replace": {"value": "copy of canary-state", "type": "string"}}}]}]}"#;

const READ_CONFIGURATION: [&str; 12] = [
    "get",
    "modules",
    "metadata functions --json",
    "validate",
    "validate --json",
    "fmt -",
    "graph",
    "deployments",
    "providers schema --json",
    "version",
    "completions bash",
    "init --json",
];

const READ_PLAN: [&str; 9] = [
    "show saved",
    "show saved --json",
    "show saved --json --component component.main",
    "show saved --format markdown",
    "show saved --format html",
    "graph saved",
    "graph saved --format mermaid",
    "why component.main --plan saved",
    "why --plan saved",
];

const READ_STATE: [&str; 16] = [
    "state identities --json",
    "show",
    "show --json",
    "output",
    "output --json",
    "state list",
    "state list --json",
    "state show component.main",
    "state history",
    "state history --json",
    "state export --out exported",
    "state mv terraform_data.copies terraform_data.other --dry-run",
    "state rm terraform_data.copies --dry-run",
    "state rollback 1 --dry-run",
    "state rekey",
    "state adopt",
];

const EDIT_STATE: [&str; 3] = ["refresh", "taint test_resource.source", "untaint test_resource.source"];

/// Terraform's JSON documents and `state pull` are defined to contain secrets, so they are not listed.
const TERRAFORM_COMMANDS: [&str; 10] = [
    "terraform plan -out saved",
    "terraform show saved",
    "terraform apply saved",
    "terraform plan -json -var from_argument=canary-argument",
    "terraform apply -auto-approve -json -var from_argument=canary-argument",
    "terraform apply -auto-approve",
    "terraform show",
    "terraform state show terraform_data.copies",
    "terraform output",
    "terraform destroy -auto-approve",
];

const FAILING_COMMANDS: [&str; 16] = [
    "query",
    "state push function.txt",
    "state replace-provider hashicorp/test a/b/c/d",
    "force-unlock absent",
    "workspace select absent",
    "plan --var fail_on=plan",
    "plan --var fail_on=plan --json",
    "apply --auto-approve --var fail_on=update --var from_argument=canary-failing",
    "apply --auto-approve --var fail_on=update --var from_argument=canary-failing --json",
    "import test_resource.source absent",
    "state export",
    "state dismiss terraform_data.copies",
    "state recover function.txt",
    "state rename default default",
    "state migrate",
    "plan --var from_argument canary-misplaced",
];

/// Runs commands, and records which ones it has run.
struct CommandChecker {
    sandbox: Sandbox,
    commands: Vec<String>,
}

impl CommandChecker {
    #[track_caller]
    fn check_command(&mut self, exit_code: i32, command: &str) -> Outcome {
        let expressions = "[var.from_file, var.unmarked, terraform_data.copies, data.terraform_remote_state.terraform]\n\
                           tonumber(terraform_data.copies.output.remote)\n";
        let outcome =
            self.sandbox.run_with_input(command, if command == "console" { expressions } else { "" });
        assert_hidden(command, &outcome);
        if command.contains("--json") {
            assert!(!outcome.parse_events().is_empty(), "{command} printed no JSON");
        }
        self.commands.push(command.into());
        outcome.assert_exit_code(exit_code)
    }

    #[track_caller]
    fn check_commands(&mut self, exit_code: i32, commands: &[&str]) {
        for command in commands {
            self.check_command(exit_code, command);
        }
    }
}

fn list_subcommands(sandbox: &Sandbox, parent: &str) -> BTreeSet<String> {
    let help = sandbox.expect_success(&format!("{parent} --help"));
    let lines = help.split_once("Commands:\n").unwrap().1.lines();
    let names = lines.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.map(|name| format!("{parent} {name}").trim().into()).collect()
}

#[test]
fn no_command_prints_a_secret_from_any_input_source() {
    let sandbox = create_module(CONFIGURATION)
        .with_env("TF_LOG", "trace")
        .with_env("TF_LOG_PROVIDER", "trace")
        .with_env("TF_VAR_from_environment", "canary-environment &<\"é>")
        .with_env("TF_VAR_unmarked", "canary-schema")
        .with_env("CAIRN_STATE_KEY", STATE_KEY)
        .with_env("PGPASSWORD", "canary-settings");
    let mut checker = CommandChecker { sandbox, commands: Vec::new() };
    checker.check_commands(0, &READ_CONFIGURATION);
    checker.check_commands(0, &["state import imported.json", "show", "show --json"]);
    checker.sandbox.run_with_input("-C upstream apply --auto-approve", "").assert_success();
    // A test reads no state, so it runs before the provisioner can print the secrets of stored objects.
    checker.check_commands(1, &["test --verbose", "test --json --verbose", "terraform test -verbose"]);
    for flags in ["", "--json --var from_argument=canary-argument --var unmarked=canary-changed"] {
        checker.check_command(0, &format!("plan --out saved {flags}"));
        checker.check_commands(0, &READ_PLAN);
        checker.check_command(0, &format!("apply saved {flags}"));
        checker.check_commands(0, &READ_STATE);
    }
    assert_contains_unwrapped(&checker.check_command(0, "show").stdout, &["\"visible\""]);
    assert_contains_unwrapped(
        &checker.sandbox.expect_success("output --json copy"),
        &["canary-remote", "canary-function"],
    );
    assert_contains_unwrapped(
        &checker.sandbox.expect_success("show --show-sensitive"),
        &["canary-upstream", "canary-changed"],
    );

    checker.sandbox =
        checker.sandbox.with_env("TF_LOG", "json").with_env("TF_VAR_unmarked", "canary-changed");
    checker.check_commands(0, &["drift", "drift --json"]);
    checker.check_commands(0, &EDIT_STATE);
    checker.check_commands(1, &["console"]);
    checker.check_commands(1, &FAILING_COMMANDS);
    checker.check_commands(0, &["why component.main", "plan --destroy --out saved"]);
    checker.check_commands(0, &READ_PLAN);
    checker.check_commands(0, &["destroy --auto-approve"]);
    checker.check_commands(0, &TERRAFORM_COMMANDS);

    // `fleet` needs a Temporal server, and prints plans and diagnostics with the renderers that are checked here.
    // `login`, `logout` and `man-pages` read no configuration or state, `lsp` and `render` have their own tests, and
    // `state pull` prints the state.
    let exempt = ["fleet", "login", "logout", "lsp", "man-pages", "render", "state pull"];
    let mut unchecked =
        &list_subcommands(&checker.sandbox, "") | &list_subcommands(&checker.sandbox, "state");
    unchecked.retain(|name| {
        !exempt.contains(&name.as_str()) && !checker.commands.iter().any(|command| command.starts_with(name))
    });
    assert_eq!(unchecked, BTreeSet::new());
}
