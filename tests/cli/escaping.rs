//! Markup and terminal escapes in configuration and provider strings are escaped.

use testsupport::Sandbox;

use crate::create_applied_module;

/// HCL string content with terminal escapes, HTML tags and Markdown delimiters.
pub const INJECTION_PAYLOAD: &str =
    r#"\u001b[31m\u009b\u202e\r<img src=x onerror=\"document.title='hit'\"></pre></script>`|\n```\n# x\\"#;

/// Saves a plan that has [`INJECTION_PAYLOAD`] in component, instance and map keys, values and an output.
pub fn save_plan_with_payload() -> Sandbox {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    sandbox.write_files(&format!(
        r#"
        #- hostile.tfcomponent.hcl
        component "hostile" {{
          for_each  = toset(["{INJECTION_PAYLOAD}", "plain"])
          source    = "./hostile"
          inputs    = {{ text = "${{var.release}}{INJECTION_PAYLOAD}" }}
          providers = {{ terraform = provider.terraform.this }}
        }}
        output "hostile" {{
          type  = map(string)
          value = {{ "{INJECTION_PAYLOAD}" = "{INJECTION_PAYLOAD}" }}
        }}
        #- hostile/main.tf
        variable "text" {{}}
        resource "terraform_data" "a" {{
          for_each         = toset([var.text, "b${{var.text}}"])
          triggers_replace = {{ (var.text) = var.text, json = jsonencode([var.text]), line = replace(var.text, "\n", "") }}
        }}"#
    ));
    sandbox.run_apply();
    sandbox.expect_success("plan --var release=2 --out saved");
    sandbox
}

#[track_caller]
fn assert_no_control_characters(text: &str) {
    assert!(text.contains("onerror"), "the text is missing from {text}");
    let is_control = |c: &char| (c.is_control() && *c != '\n') || *c == '\u{202e}';
    assert_eq!(text.chars().find(is_control), None, "in {text}");
}

#[test]
fn no_command_prints_a_control_character() {
    let sandbox = save_plan_with_payload();
    let commands = [
        "show saved",
        "show saved --format markdown",
        "show saved --format html",
        "show saved --json",
        "graph saved",
        "graph saved --format mermaid",
        "why component.hostile --plan saved",
        "why --plan saved",
        "show",
        "show --json",
        "output",
        "output hostile",
        "state list",
        "plan --var release=2 --json",
        "plan --changed",
        "apply saved",
    ];
    for command in commands {
        assert_no_control_characters(&sandbox.expect_success(command));
    }
}

#[test]
fn markup_stays_inside_code_or_is_escaped() {
    let sandbox = save_plan_with_payload();
    assert!(!sandbox.expect_success("show saved --format html").contains("<img"));
    assert!(!sandbox.expect_success("graph saved --format mermaid").contains("<img"));
    let mut is_fenced = false;
    for line in sandbox.expect_success("show saved --format markdown").lines() {
        if line.starts_with("```") {
            assert_eq!(line, if is_fenced { "```" } else { "```diff" });
            is_fenced = !is_fenced;
        } else if !is_fenced {
            let outside_code: String = line.split("````").step_by(2).collect();
            assert!(!outside_code.contains("<img"), "{line}");
        }
    }
}

#[test]
fn provider_and_provisioner_messages_are_escaped() {
    let sandbox = create_applied_module("");
    sandbox.write_files(&format!(
        r#"
        resource "test_resource" "a" {{
          value   = "{INJECTION_PAYLOAD}"
          warn_on = "plan"
          provisioner "local-exec" {{
            command     = "printf %s \"$TEXT\""
            environment = {{ TEXT = self.value }}
          }}
        }}"#
    ));
    assert_no_control_characters(&sandbox.expect_success("plan --json"));
    assert_no_control_characters(&sandbox.run_cairn("plan --compact-warnings").assert_success().stderr);
    let outcome = sandbox.run_cairn("apply --auto-approve").assert_success();
    assert_no_control_characters(&outcome.stderr);
    assert_no_control_characters(outcome.stdout.split_once("Creating...").unwrap().1);
}
