//! The scripting interface: exit codes, flags, environment variables and JSON events.

mod options;

use serde_json::json;
use testsupport::Sandbox;

const MODULE: &str = r#"
    variable "a" { default = "default" }
    resource "terraform_data" "a" { input = var.a }
    output "a" { value = var.a }"#;

const DEPLOYMENTS: &str = r#"
    #- main.tfdeploy.hcl
    deployment "staging" { inputs = {} }
    deployment "production" { inputs = {} }"#;

fn create_stack_with_deployments() -> Sandbox {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    sandbox.write_files(DEPLOYMENTS);
    sandbox
}

#[test]
fn exit_codes_distinguish_changes_from_errors() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.run_cairn("plan").assert_exit_code(0);
    sandbox.run_cairn("plan --detailed-exitcode").assert_exit_code(2);
    sandbox.run_apply();
    sandbox.run_cairn("plan --detailed-exitcode").assert_exit_code(0);
    for usage in
        ["plan --no-such-flag", "no-such-command", "", "plan --destroy --refresh-only", "output --raw"]
    {
        sandbox.run_cairn(usage).assert_exit_code(1);
    }
    sandbox.run_cairn("plan --help").assert_exit_code(0);
}

#[test]
fn accepts_terraform_flag_syntax() {
    let sandbox = Sandbox::new(
        "#- inner/main.tf\nvariable \"a\" {}\noutput \"a\" { value = var.a }\n#- inner/a.tfvars\na = \"file\"",
    );
    sandbox.expect_success(
        "-chdir=inner init -input=false -backend=false -reconfigure -upgrade=false -no-color",
    );
    let flags = "-var a=flag -var-file=a.tfvars -out=saved -input=false -lock-timeout=5m -refresh=false -parallelism=2";
    sandbox.run_cairn(&format!("-chdir=inner plan {flags} -detailed-exitcode")).assert_exit_code(2);
    sandbox.expect_success("-chdir=inner apply -auto-approve -lock=false saved");
    assert_eq!(sandbox.expect_success("-chdir=inner output -raw a"), "file");
    assert!(["-version", "-v"].iter().all(|flag| sandbox.expect_success(flag).starts_with("cairn ")));
}

#[test]
fn flags_may_follow_positional_arguments() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.expect_success("plan --out saved");
    assert_eq!(sandbox.run_cairn("show saved --json").parse_json()["applyable"], true);
    assert_eq!(
        sandbox.run_cairn("apply saved --json").assert_success().parse_events().last().unwrap()["type"],
        "applied"
    );
    assert_eq!(sandbox.expect_success("output a --raw -C ."), "default");
}

#[test]
fn environment_arguments_precede_command_line_arguments() {
    let sandbox = Sandbox::new(MODULE).with_env("TF_CLI_ARGS_apply", "-auto-approve -var 'a=two words'");
    sandbox.expect_success("apply");
    assert_eq!(sandbox.expect_success("output --raw a"), "two words");
    sandbox.expect_success("apply --var a=flag");
    assert_eq!(sandbox.expect_success("output --raw a"), "flag");
}

#[test]
fn a_variable_may_choose_a_modules_source() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tf
        variable "kind" {
          type  = string
          const = true
        }
        module "chosen" { source = "./${var.kind}" }
        #- small/main.tf
        resource "terraform_data" "a" {}"#,
    );
    for command in
        ["init", "validate", "graph", "why module.chosen", "apply --auto-approve", "console", "plan"]
    {
        sandbox.expect_success(&format!("{command} --var kind=small"));
    }
    assert_eq!(sandbox.expect_success("state list"), "module.chosen.terraform_data.a\n");
}

#[test]
fn json_is_one_typed_event_a_line() {
    let sandbox = Sandbox::new(MODULE);
    assert_eq!(sandbox.run_cairn("init --json").assert_success().parse_events()[0]["type"], "initialized");
    let outcome = sandbox.run_cairn("apply --auto-approve --json").assert_success();
    assert_eq!(outcome.stderr, "");
    let without_durations = outcome.parse_events().into_iter().map(|mut event| {
        event.as_object_mut().unwrap().remove("seconds");
        format!("{event}\n")
    });
    snapshot!(without_durations.collect::<String>());
}

#[test]
fn with_json_every_failure_is_a_diagnostic() {
    let sandbox = Sandbox::new(MODULE);
    let commands = [
        "plan --bogus",
        "plan --var nothing=1",
        "apply",
        "apply missing",
        "-C missing init",
        "plan --out no/p",
    ];
    for command in commands {
        let events = sandbox.run_cairn(&format!("{command} --json")).assert_exit_code(1).parse_events();
        assert!(events.iter().any(|event| event["diagnostic"]["severity"] == "error"), "{command}");
    }
}

#[test]
fn validate_prints_one_document_with_source_ranges() {
    let report = Sandbox::new("output \"a\" { value = var.a }")
        .run_cairn("validate --json")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(report["valid"], false);
    let range = &report["diagnostics"][0]["range"];
    assert_eq!(
        [&range["filename"], &range["start"]["line"], &range["start"]["column"]],
        [&json!("main.tf"), &json!(1), &json!(22)]
    );
}

#[test]
fn without_a_terminal_nothing_is_approved() {
    let sandbox = Sandbox::new(MODULE);
    assert!(sandbox.run_with_input("apply", "yes\n").assert_exit_code(1).stderr.contains("--auto-approve"));
    assert_eq!(sandbox.expect_success("state list"), "");
}

#[test]
fn an_empty_plan_needs_no_approval_and_can_be_applied() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.run_apply();
    sandbox.expect_success("apply");
    sandbox.expect_success("plan --out saved");
    assert!(sandbox.expect_success("apply saved").contains("0 added, 0 changed, 0 destroyed"));
}

#[test]
fn several_deployments_must_be_selected_except_to_plan() {
    let sandbox = create_stack_with_deployments();
    assert_eq!(sandbox.expect_success("plan").matches("Plan for deployment").count(), 2);
    for command in
        ["plan --out saved", "show", "output", "state list", "apply --auto-approve", "destroy --auto-approve"]
    {
        assert!(sandbox.expect_failure(command).contains("-d"), "{command}");
    }
    sandbox.expect_success("apply --all --auto-approve");
    assert_eq!(sandbox.expect_success("state list -d staging").lines().count(), 6);
}

#[test]
fn each_plan_of_a_root_module_names_its_deployment() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.write_files(DEPLOYMENTS);
    for command in ["plan", "apply --all --auto-approve", "plan"] {
        assert_eq!(sandbox.expect_success(command).matches("Plan for deployment").count(), 2, "{command}");
    }
}

#[test]
fn tf_workspace_selects_a_deployment_and_is_reported() {
    let sandbox = create_stack_with_deployments().with_env("TF_WORKSPACE", "staging");
    assert!(sandbox.run_cairn("apply --auto-approve").assert_success().stderr.contains("TF_WORKSPACE"));
    let other = sandbox.run_cairn("state list -d production").assert_success();
    assert!(other.stdout.is_empty() && other.stderr.contains("TF_WORKSPACE"));
}

#[test]
fn undeclared_tf_workspace_never_selects_default_deployment() {
    let sandbox = Sandbox::new(MODULE).with_env("TF_WORKSPACE", "staging");
    for command in ["apply --auto-approve", "plan", "output", "console"] {
        assert!(sandbox.expect_failure(command).contains("TF_WORKSPACE"), "{command}");
    }
}

#[test]
fn tf_log_goes_to_standard_error_or_a_file() {
    let sandbox = Sandbox::new(MODULE).with_env("TF_LOG", "debug");
    assert!(sandbox.run_cairn("plan").assert_success().stderr.contains("component started"));
    let sandbox = sandbox.with_env("TF_LOG", "JSON").with_env("TF_LOG_PATH", "log");
    assert_eq!(sandbox.run_cairn("plan").assert_success().stderr, "");
    let first: serde_json::Value =
        serde_json::from_str(sandbox.read_file("log").lines().next().unwrap()).unwrap();
    assert_eq!(first["level"], "INFO");
}

#[test]
fn show_succeeds_with_no_state() {
    assert_eq!(
        Sandbox::new(MODULE).run_cairn("show --json").assert_success().parse_json(),
        json!({"format_version": "1.0"})
    );
}
