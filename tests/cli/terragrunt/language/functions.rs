//! Terragrunt's built-in functions.

use serde_json::json;
use testsupport::{MockServer, Response, Sandbox, assert_contains};

use super::{get_project_path, render_directory, write_script};

#[test]
fn path_functions_refer_to_the_including_unit_but_to_the_file_that_is_read() {
    let sandbox = Sandbox::new(
        r#"
        #- .git/HEAD
        #- env/common.hcl
        locals { paths = [get_terragrunt_dir(), get_original_terragrunt_dir(), path_relative_to_include()] }
        #- root.hcl
        inputs = {
          included = [get_terragrunt_dir(), get_parent_terragrunt_dir(), get_repo_root()]
          relative = [path_relative_to_include(), path_relative_from_include(), get_path_from_repo_root(), get_path_to_repo_root()]
          read     = read_terragrunt_config(find_in_parent_folders("common.hcl")).locals.paths
          defaults = [find_in_parent_folders("absent", "x"), read_terragrunt_config("absent.hcl", 1)]
        }
        #- env/a/terragrunt.hcl
        include "root" { path = find_in_parent_folders("root.hcl") }
        #- env/b/terragrunt.hcl
        include "root" { path = find_in_parent_folders("root.hcl") }
        "#,
    );
    let [root, env, unit] = ["", "env", "env/b"].map(|name| get_project_path(&sandbox, name));
    let expected = json!({
        "included": [unit, root, root],
        "relative": ["env/b", "../..", "env/b", "../.."],
        "read": [env, unit, "."],
        "defaults": ["x", 1],
    });
    assert_eq!(render_directory(&sandbox, ".")["env/b"]["inputs"], expected);
}

#[test]
fn value_functions_return_terragrunts_results() {
    let sandbox = Sandbox::new(
        r#"
        #- terragrunt.hcl
        terraform { source = "./modules//app" }
        inputs = {
          env      = [get_env("EMPTY", "default"), get_env("UNSET_VARIABLE", "default")]
          tfvars   = read_tfvars_file("a.tfvars")
          merged   = deep_merge({ a = { b = 1 }, l = [1] }, null, { a = { c = 2 }, l = [2] })
          versions = [constraint_check("v1.2.3", "~> 1.2"), constraint_check("2.0", "< 2")]
          glob     = [for path in mark_glob_as_read("conf/{*.yaml,**/*.yml}") : basename(path)]
          known    = length(uuid()) + length(timestamp())
          cache    = length(regexall("^${get_terragrunt_dir()}/.terragrunt-cache/[^/]{27}/[^/]{27}/app$", get_working_dir()))
          template = templatefile("template", {})
        }
        #- a.tfvars
        a = [1]
        #- template
        ${get_terraform_command()}
        #- conf/a.yaml
        #- conf/b.yml
        #- conf/nested/c.yml
        "#,
    )
    .with_env("EMPTY", "");
    let expected = json!({
        "env": ["", "default"],
        "tfvars": "{\"a\":[1]}",
        "merged": {"a": {"b": 1, "c": 2}, "l": [1, 2]},
        "versions": [true, false],
        "glob": ["a.yaml", "c.yml"],
        "known": 56,
        "cache": 1,
        "template": "render\n",
    });
    assert_eq!(render_directory(&sandbox, ".")["inputs"], expected);
}

#[test]
fn run_cmd_is_cached_by_directory_and_arguments() {
    let sandbox = Sandbox::new(
        r#"
        #- root.hcl
        locals { script = "${get_parent_terragrunt_dir()}/log.sh" }
        inputs = {
          local    = [run_cmd(local.script, "local"), run_cmd("--terragrunt-quiet", local.script, "local")]
          global   = run_cmd("--terragrunt-global-cache", local.script, "global")
          uncached = [for _ in [1, 2] : run_cmd("--terragrunt-no-cache", local.script, "uncached")]
        }
        #- a/terragrunt.hcl
        include { path = "../root.hcl" }
        #- b/terragrunt.hcl
        include { path = "../root.hcl" }
        "#,
    );
    write_script(&sandbox, "log.sh", "echo $1 >> ../calls; basename $PWD; echo");
    assert_eq!(render_directory(&sandbox, ".")["b"]["inputs"]["local"], json!(["b\n", "b\n"]));
    let calls = sandbox.read_file("calls");
    assert_eq!(["local", "global", "uncached"].map(|name| calls.matches(name).count()), [2, 1, 4]);
}

#[test]
fn decrypted_values_stay_sensitive_without_affecting_other_inputs() {
    let sandbox = Sandbox::new(
        r#"
        #- secrets.yaml
        #- terragrunt.hcl
        inputs = merge(yamldecode(sops_decrypt_file("secrets.yaml")), { region = "eu" })
        "#,
    );
    write_script(&sandbox, "bin/sops", "echo 'password: s3cr3t-9f2c'");
    let path = get_project_path(&sandbox, "bin");
    let sandbox = sandbox.with_env("PATH", &path);
    assert_eq!(
        render_directory(&sandbox, ".")["inputs"],
        json!({"password": "(sensitive value)", "region": "eu"})
    );
    assert_contains(&sandbox.expect_success("render --show-sensitive"), &["s3cr3t-9f2c"]);
    sandbox.replace_text(
        "terragrunt.hcl",
        "{ region = \"eu\" }",
        "{ a = get_env(sops_decrypt_file(\"secrets.yaml\")) }",
    );
    assert!(!sandbox.expect_failure("render").contains("s3cr3t"));
}

#[test]
fn identity_functions_use_the_units_role() {
    let server = MockServer::start(|request| {
        let action = request.find_parameter("Action").unwrap();
        let account = if request.get_header("authorization").contains("ASSUMED") { "222" } else { "111" };
        let result = match action.as_str() {
            "AssumeRole" => "<Credentials><AccessKeyId>ASSUMED</AccessKeyId><SecretAccessKey>s</SecretAccessKey></Credentials>".into(),
            "ListAccountAliases" => "<AccountAliases><member>acme</member></AccountAliases>".into(),
            _ => format!("<Account>{account}</Account><Arn>arn:{account}</Arn><UserId>u</UserId>"),
        };
        Response::new(200, format!("<Response><{action}Result>{result}</{action}Result></Response>"))
    });
    let mut sandbox = Sandbox::new(
        r#"
        #- common.hcl
        inputs = { id = [get_aws_account_id(), get_aws_account_alias(), get_aws_caller_identity_arn(), get_aws_caller_identity_user_id()] }
        #- plain/terragrunt.hcl
        inputs = read_terragrunt_config("../common.hcl").inputs
        #- role/terragrunt.hcl
        iam_role = "arn:aws:iam::${get_aws_account_id()}:role/deploy"
        inputs   = read_terragrunt_config("../common.hcl").inputs
        "#,
    );
    for (name, value) in server.list_variables() {
        sandbox = sandbox.with_env(&name, &value);
    }
    let sandbox = sandbox
        .with_env("AWS_ACCESS_KEY_ID", "CALLER")
        .with_env("AWS_SECRET_ACCESS_KEY", "s")
        .with_env("AWS_ENDPOINT_URL", &server.url);
    let tree = render_directory(&sandbox, ".");
    assert_eq!(tree["plain"]["inputs"]["id"], json!(["111", "acme", "arn:111", "u"]));
    assert_eq!(tree["role"]["inputs"]["id"], json!(["222", "acme", "arn:222", "u"]));
    let role = server.list_requests().iter().find_map(|request| request.find_parameter("RoleArn"));
    assert_eq!(role.as_deref(), Some("arn:aws:iam::111:role/deploy"));
}
