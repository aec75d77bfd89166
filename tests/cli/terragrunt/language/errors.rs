//! Invalid and unsupported configurations.

use testsupport::{Sandbox, assert_contains_unwrapped};

const SHARED_FILES: &str = r#"
#- nested.hcl
include { path = "generate.hcl" }
#- generate.hcl
generate = { g = { path = "g.tf", if_exists = "skip", contents = "" } }
#- reader.hcl
locals { a = read_terragrunt_config("app/terragrunt.hcl") }
#- failing.hcl

inputs = { a = get_env("UNSET_VARIABLE") }
"#;

/// The text of a unit's file, and the location and part of the message of its error.
const CASES: &[(&str, &str, &str)] = &[
    ("\nskip = true", "terragrunt.hcl:2", "Use an exclude block"),
    ("feature \"a\" {}", "terragrunt.hcl:1", "has no default"),
    ("engine {}", "terragrunt.hcl:1", "Cairn does not support"),
    ("input = {}", "terragrunt.hcl:1", "Did you mean \"inputs\""),
    ("inputs = [1]", "terragrunt.hcl:1", "must be a map or object"),
    ("inputs = { a = get_envv(\"A\") }", "terragrunt.hcl:1", "Did you mean \"get_env\""),
    (
        "inputs = { a = run_cmd(\"sh\", \"-c\", \"echo reason >&2; exit 3\") }",
        "terragrunt.hcl:1",
        "3): reason",
    ),
    ("inputs = { a = values.a }", "terragrunt.hcl:1", "no terragrunt.values.hcl"),
    ("terraform {}\nterraform {}", "terragrunt.hcl:2", "Duplicate terraform block"),
    ("locals {\n a = local.b\n b = local.a\n}", "terragrunt.hcl:3", "local.a -> local.b -> local.a"),
    ("locals { a = dependency.x.outputs }", "terragrunt.hcl:1", "\"dependency\" is not available here"),
    ("include { path = local.a }", "terragrunt.hcl:1", "\"local\" is not available here"),
    ("include { path = \"../absent.hcl\" }", "terragrunt.hcl:1", "no file ../absent.hcl"),
    ("include { path = \"../nested.hcl\" }", "terragrunt.hcl:1", "Only one level"),
    ("include { path = \"../failing.hcl\" }", "../failing.hcl:2", "UNSET_VARIABLE is not set"),
    (
        "include \"a\" { path = \"../generate.hcl\" }\ninputs = include.a.locals",
        "terragrunt.hcl:2",
        "expose = true",
    ),
    (
        "include { path = \"../generate.hcl\" }\ngenerate = read_terragrunt_config(\"../generate.hcl\").generate",
        "terragrunt.hcl:2",
        "Duplicate generate block",
    ),
    ("inputs = read_terragrunt_config(\"../reader.hcl\")", "../reader.hcl:1", "read each other"),
    ("dependency \"a\" {\n config_path = \"../absent\"\n}", "terragrunt.hcl:2", "Dependency not found"),
    ("remote_state = { config = {} }", "terragrunt.hcl:1", "with the key \"backend\""),
    ("terragrunt_version_constraint = \">= 2\"", "terragrunt.hcl:1", "Unsupported Terragrunt version"),
];

#[test]
fn each_error_names_its_line() {
    let sandbox = Sandbox::new(SHARED_FILES);
    for (text, location, message) in CASES {
        sandbox.write_files(&format!("#- app/terragrunt.hcl\n{text}"));
        assert_contains_unwrapped(
            &sandbox.expect_failure("-C app render --mock-outputs"),
            &[location, message],
        );
    }
}
