//! An error about an input points at its key or value, and shows the variable's declaration.

use testsupport::{Sandbox, assert_contains};

/// The variables of the called module or stack, which are valid in both languages.
const VARIABLES: &str = r#"variable "name" { type = string }
variable "settings" {
  type    = object({ ports = list(number) })
  default = { ports = [] }
}
variable "size" {
  type    = number
  default = 1
  validation {
    condition     = var.size > 0
    error_message = "The size must be positive."
  }
}
variable "key" {
  type      = number
  default   = 0
  sensitive = true
}"#;

/// The arguments of each case: a wrong type in a nested value, a misspelt key, a missing input and a failed rule.
const CASES: [&str; 4] = [
    "name = \"a\"\nsettings = {\n  ports = [\n    80,\n    \"https\",\n  ]\n}",
    "name = \"a\"\nsiez = 2",
    "size = 2",
    "name = \"a\"\nsize = -1",
];

/// Returns the errors of `plan` for each of [`CASES`], which replaces `ARGUMENTS` in `fixture`.
fn collect_errors(fixture: &str) -> String {
    let run_case = |arguments: &str| {
        let fixture = fixture.replace("ARGUMENTS", arguments).replace("VARIABLES", VARIABLES);
        Sandbox::new(&fixture).expect_failure("plan")
    };
    CASES.map(run_case).concat()
}

fn create_component(inputs: &str) -> Sandbox {
    Sandbox::new(&format!(
        "#- main.tfcomponent.hcl\ncomponent \"app\" {{\n  source = \"./app\"\n  inputs = {inputs}\n}}\n#- app/main.tf\n{VARIABLES}"
    ))
}

#[test]
fn locates_component_inputs() {
    snapshot!(collect_errors(
        "#- main.tfcomponent.hcl\ncomponent \"app\" {\nsource = \"./app\"\ninputs = {\nARGUMENTS\n}\n}\n#- app/main.tf\nVARIABLES"
    ));
}

#[test]
fn locates_embedded_stack_inputs() {
    snapshot!(collect_errors(
        "#- main.tfcomponent.hcl\nstack \"app\" {\nsource = \"./app\"\ninputs = {\nARGUMENTS\n}\n}\n#- app/main.tfcomponent.hcl\nVARIABLES"
    ));
}

#[test]
fn locates_deployment_inputs() {
    snapshot!(collect_errors(
        "#- main.tfdeploy.hcl\ndeployment \"a\" {\ninputs = {\nARGUMENTS\n}\n}\n#- main.tfcomponent.hcl\nVARIABLES"
    ));
}

#[test]
fn locates_module_arguments() {
    snapshot!(collect_errors(
        "module \"app\" {\nsource = \"./app\"\nARGUMENTS\n}\n#- app/main.tf\nVARIABLES"
    ));
}

#[test]
fn locates_values_in_variable_files_without_quoting_them() {
    let fixture = |arguments: &str| format!("{VARIABLES}\n#- terraform.tfvars\n{arguments}");
    snapshot!(CASES.map(|arguments| Sandbox::new(&fixture(arguments)).run_cairn("plan").stderr).concat());
}

#[test]
fn names_the_environment_variable_of_an_invalid_value() {
    snapshot!(Sandbox::new(VARIABLES).with_env("TF_VAR_size", "large").expect_failure("plan --var name=a"));
}

#[test]
fn follows_merge_and_local_values() {
    let sandbox = create_component("merge(local.common, { name = \"a\" })");
    sandbox.write_files(
        "#- locals.tfcomponent.hcl\nlocals {\n  common = {\n    name = []\n    size = \"large\"\n  }\n}",
    );
    snapshot!(sandbox.expect_failure("plan"));
}

#[test]
fn does_not_quote_a_line_that_sets_a_sensitive_variable() {
    for inputs in ["{ name = [], key = 8675309 }", "{\nname = \"a\"\nkey = [8675309]\n}"] {
        let error = create_component(inputs).expect_failure("plan");
        assert_contains(&error, &["main.tfcomponent.hcl:", "the variable is declared here"]);
        assert!(!error.contains("8675309"), "{error}");
    }
}

#[test]
fn json_range_stays_within_the_range_that_terraform_reports() {
    let find_lines = |inputs: &str| {
        let events = create_component(inputs).run_cairn("plan --json").assert_exit_code(1).parse_events();
        let error = &events.iter().find(|event| event["type"] == "diagnostic").unwrap()["diagnostic"];
        [&error["range"], &error["related"][0]["range"]]
            .map(|range| format!("{}:{}", range["filename"].as_str().unwrap(), range["start"]["line"]))
    };
    assert_eq!(find_lines("{\nname = []\n}"), ["main.tfcomponent.hcl:4", "app/main.tf:1"]);
    assert_eq!(find_lines("{\nname = \"a\"\nsize = 0\n}"), ["app/main.tf:6", "main.tfcomponent.hcl:5"]);
}

#[test]
fn terraform_command_line_points_at_the_whole_argument() {
    let fixture =
        format!("module \"app\" {{\nsource = \"./app\"\n{}\n}}\n#- app/main.tf\n{VARIABLES}", CASES[0]);
    let error = Sandbox::new(&fixture).expect_failure("terraform validate -no-color");
    assert_contains(&error, &["on main.tf line 4"]);
    assert!(!error.contains("declared here"), "{error}");
}

#[test]
fn stack_errors_show_the_declarations_that_a_module_may_omit() {
    let component = "#- main.tfcomponent.hcl\ncomponent \"app\" { source = \"./app\" }\n#- app/main.tf\nresource \"terraform_data\" \"a\" {}";
    let declarations = "#- main.tfcomponent.hcl\nvariable \"name\" {}\nprovider \"aws\" \"this\" {}";
    snapshot!(
        [component, declarations].map(|fixture| Sandbox::new(fixture).expect_failure("validate")).concat()
    );
}
