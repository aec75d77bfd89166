//! A saved plan checks the files that its data sources generated, which another checkout lacks.

use testsupport::{Sandbox, assert_contains};

const ARCHIVE: &str = r#"
    data "archive_file" "code" {
      type        = "zip"
      output_path = "${path.module}/build/code.zip"
      source {
        filename = "main.py"
        content  = "pass"
      }
    }
    resource "terraform_data" "other" {}"#;

/// Saves a plan of [`ARCHIVE`] and `resource`, and moves the generated directory away.
fn create_plan_without_archive(resource: &str) -> Sandbox {
    let sandbox = Sandbox::with_real_providers(&format!("{ARCHIVE}\n{resource}"));
    sandbox.expect_success("plan --out saved");
    std::fs::rename(sandbox.resolve_path("build"), sandbox.resolve_path("elsewhere")).unwrap();
    sandbox
}

#[test]
#[ignore = "needs real providers"]
fn missing_archive_stops_the_apply_before_any_change() {
    let resources = [
        "resource \"terraform_data\" \"function\" { input = data.archive_file.code.output_path }",
        "resource \"terraform_data\" \"function\" { input = filesha256(data.archive_file.code.output_path) }",
        "resource \"terraform_data\" \"upload\" {\nprovisioner \"local-exec\" { command = \"test -f ${data.archive_file.code.output_path}\" }\n}",
    ];
    let errors = resources.map(|resource| {
        let sandbox = create_plan_without_archive(resource);
        let error = sandbox.expect_failure("apply saved");
        assert_eq!(sandbox.expect_success("state list"), "");
        std::fs::rename(sandbox.resolve_path("elsewhere"), sandbox.resolve_path("build")).unwrap();
        sandbox.expect_success("apply saved");
        error
    });
    assert!(errors.iter().all(|error| *error == errors[0]), "{errors:#?}");
    snapshot!(errors[0]);
}

#[test]
#[ignore = "needs real providers"]
fn missing_archive_that_no_change_uses_is_a_warning() {
    let warning = create_plan_without_archive("").run_cairn("apply saved").assert_success().stderr;
    assert_contains(&warning, &["warning: Generated files are not as planned", "code.zip\" is missing"]);
}

#[test]
#[ignore = "needs real providers"]
fn missing_archive_of_a_terragrunt_unit_stops_the_apply() {
    let sandbox = Sandbox::new("#- app/terragrunt.hcl\ninputs = {}");
    let function = "resource \"terraform_data\" \"function\" { input = data.archive_file.code.output_path }";
    std::fs::write(sandbox.resolve_path("app/main.tf"), format!("{ARCHIVE}\n{function}\n")).unwrap();
    sandbox.expect_success("plan --out saved");
    std::fs::remove_dir_all(sandbox.resolve_path("app/.terragrunt-cache")).unwrap();
    assert_contains(
        &sandbox.expect_failure("apply saved"),
        &["build/code.zip\" is missing", "Nothing was changed"],
    );
}
