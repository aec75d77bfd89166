//! `output`, `console`, `show`, `graph`, `providers`, `completions`, and behaviour on a terminal.

use testsupport::{Outcome, Sandbox};

use crate::{create_applied_module, create_applied_quickstart};

#[test]
fn output_hides_secrets_unless_one_is_named() {
    let sandbox = Sandbox::new(
        r#"
        output "list" { value = ["a", { b = 1 }] }
        output "secret" {
          value     = "hush"
          sensitive = true
        }"#,
    );
    sandbox.run_apply();
    let commands =
        ["output", "output --json", "output secret", "output list 1 --json", "output list 0 --raw"];
    snapshot!(commands.map(|command| format!("$ {command}\n{}", sandbox.expect_success(command))).concat());
}

#[test]
fn console_evaluates_each_line_and_fails_if_any_does() {
    let outcome = create_applied_quickstart()
        .run_with_input("console", "stack.service[\"eu\"].endpoint\nvar.nothing\r\n1 + 1");
    assert_eq!(outcome.assert_exit_code(1).stdout, "\"https://eu.shop.example\"\n2\n");
}

#[test]
fn show_lists_the_state() {
    snapshot!(
        create_applied_module(
            "resource \"test_resource\" \"a\" {\nname = \"a\"\nsecret = \"hush\"\nlist { value = 1 }\n}"
        )
        .expect_success("show")
    );
}

#[test]
fn graph_draws_dependencies_and_steps() {
    let sandbox = create_applied_quickstart();
    sandbox.expect_success("plan --replace component.database.terraform_data.database --out saved");
    snapshot!(
        ["graph", "graph --format mermaid", "graph saved"]
            .map(|command| sandbox.expect_success(command))
            .concat()
    );
}

#[test]
fn graph_of_a_root_module_draws_its_resources() {
    let fixture = "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" { input = terraform_data.a.id }";
    snapshot!(Sandbox::new(fixture).expect_success("graph"));
}

#[test]
fn providers_schema_describes_every_provider() {
    let schemas =
        create_applied_module("").run_cairn("providers schema --json").assert_success().parse_json();
    let resources = &schemas["provider_schemas"]["registry.terraform.io/hashicorp/test"]["resource_schemas"];
    assert_eq!(resources["test_resource"]["block"]["attributes"]["secret"]["sensitive"], true);
    assert_eq!(resources["test_resource"]["block"]["block_types"]["set"]["nesting_mode"], "set");
}

#[test]
fn completions_include_options() {
    let sandbox = Sandbox::new("");
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.expect_success(&format!("completions {shell}")).contains("detailed-exitcode"));
    }
}

#[test]
fn man_pages_describe_nested_commands_and_options() {
    let sandbox = Sandbox::new("");
    sandbox.expect_success("man-pages man/man1");
    assert!(sandbox.read_file("man/man1/cairn-plan.1").contains(r"detailed\-exitcode"));
    assert!(sandbox.read_file("man/man1/cairn-state-list.1").contains("List objects"));
}

/// Runs `cairn` on a pseudo-terminal, with `input` as keyboard input.
pub(crate) fn run_on_terminal(sandbox: &Sandbox, arguments: &str, input: &str) -> Outcome {
    std::fs::write(sandbox.resolve_path("typed"), input).unwrap();
    let command = format!("{} {arguments}", shlex::try_quote(env!("CARGO_BIN_EXE_cairn")).unwrap());
    let mut script = sandbox.build_command("script");
    script.args(["--quiet", "--return", "--command", &command, "/dev/null"]).env("TERM", "xterm");
    Outcome::from_command(script.stdin(std::fs::File::open(sandbox.resolve_path("typed")).unwrap()))
}

#[test]
#[ignore = "needs util-linux's script"]
fn approval_prompt_accepts_only_yes() {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    run_on_terminal(&sandbox, "apply", "y\n").assert_exit_code(1);
    assert_eq!(sandbox.expect_success("state list"), "");
    assert!(
        run_on_terminal(&sandbox, "apply", "yes\n")
            .assert_success()
            .stdout
            .contains("component.network: 3 changes in")
    );
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_has_colour_unless_it_is_turned_off() {
    let is_coloured = |sandbox: &Sandbox, command| {
        run_on_terminal(sandbox, command, "").assert_success().stdout.contains("\x1b[32m")
    };
    let sandbox = Sandbox::from_directory("examples/quickstart").with_env("NO_COLOR", "");
    assert!(is_coloured(&sandbox, "plan"));
    assert!(!is_coloured(&sandbox, "plan --no-color"));
    assert!(!is_coloured(&sandbox.with_env("NO_COLOR", "1"), "plan"));
}
