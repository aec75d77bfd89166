//! Flag syntax, environment variables, exit codes, help and the version.

use testsupport::{Outcome, Sandbox};

use super::{SERVER, assert_contains, create_applied_sandbox, create_link, create_sandbox};

#[test]
fn flags_have_go_syntax() {
    let sandbox = create_sandbox(SERVER);
    for (arguments, size) in [
        ("-var size=2", 2),
        ("--var=size=3 --refresh -lock=F -lock-timeout 1m30s", 3),
        ("-var size=4 -refresh -var size=5 -destroy -destroy=false", 5),
        ("-out=first -out second -var size=6 --", 6),
    ] {
        let plan = sandbox.expect_success(&format!("terraform plan {arguments}"));
        assert_contains(&plan, &format!("+ size = \"{size}\""));
    }
    assert!(!sandbox.resolve_path("first").exists() && sandbox.resolve_path("second").exists());
}

#[test]
fn invalid_arguments_exit_with_1() {
    let sandbox = create_sandbox(SERVER);
    for (arguments, expected) in [
        ("plan -bogus", "flag provided but not defined: -bogus"),
        ("plan -refresh=maybe", "invalid boolean value \"maybe\" for -refresh"),
        ("plan -out", "flag needs an argument: -out"),
        ("plan -refresh false", "Too many command line arguments"),
        ("output size -json", "Too many command line arguments"),
        ("state mv a.b", "Required argument missing"),
        ("plan -lock-timeout=soon", "'-lock-timeout <DURATION>'"),
        ("plan -var undeclared=1", "Value for undeclared variable"),
        ("plan -all", "flag provided but not defined: -all"),
        ("plan -concise", "flag provided but not defined: -concise"),
        ("console -plan", "Cairn does not support -plan"),
        ("-chdir other plan", "Invalid -chdir option"),
        ("-input=false plan", "Invalid flags before the subcommand"),
        ("pln", "Terraform has no command named \"pln\". Did you mean \"plan\"?"),
        ("why terraform_data.server", "Terraform has no command named \"why\""),
        ("state", "replace-provider"),
        ("state list", "No state file was found!"),
    ] {
        assert_contains(&sandbox.expect_failure(&format!("terraform {arguments}")), expected);
    }
    sandbox.expect_success("tofu plan -concise");
}

#[test]
fn invalid_variable_is_not_printed() {
    let sandbox = create_sandbox(SERVER);
    for arguments in ["plan -var hunter2", "output -var hunter2", "plan -var password= hunter2"] {
        let error = sandbox.expect_failure(&format!("terraform {arguments}"));
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn invalid_flag_discards_earlier_plan_and_is_a_json_diagnostic() {
    let sandbox = create_sandbox(SERVER);
    sandbox.expect_success("terraform plan -out next");
    let outcome = sandbox.run_cairn("terraform plan -json -out next -bogus").assert_exit_code(1);
    let types: Vec<_> = outcome.parse_events().iter().map(|event| event["type"].clone()).collect();
    assert_eq!((types, outcome.stderr.as_str()), (vec!["version".into(), "diagnostic".into()], ""));
    assert!(!sandbox.resolve_path("next").exists());
}

#[test]
fn environment_arguments_precede_typed_ones() {
    let sandbox = Sandbox::new(SERVER).with_env("TF_CLI_ARGS_plan", "-no-color -var 'size=specific $HOME'");
    assert_contains(&sandbox.expect_success("terraform plan"), "+ size = \"specific $HOME\"");
    let sandbox = sandbox.with_env("TF_CLI_ARGS", "-var size=general");
    assert_contains(&sandbox.expect_success("terraform plan"), "+ size = \"general\"");
    assert_contains(&sandbox.expect_success("terraform plan -var size=typed"), "+ size = \"typed\"");

    let sandbox = create_applied_sandbox(SERVER).with_env("TF_CLI_ARGS_state_list", "-id=other");
    assert_eq!(sandbox.expect_success("terraform state list"), "");
}

#[test]
fn environment_variables_have_lowest_precedence() {
    let sandbox = create_sandbox(SERVER).with_env("TF_VAR_size", "7").with_env("TF_VAR_undeclared", "1");
    assert_contains(&sandbox.expect_success("terraform plan"), "+ size = \"7\"");
    sandbox.write_files("#- terraform.tfvars\nsize = 8");
    assert_contains(&sandbox.expect_success("terraform plan"), "+ size = 8");
}

#[test]
fn exit_codes_are_terraforms() {
    let sandbox = create_applied_sandbox(SERVER);
    sandbox.run_cairn("terraform plan -detailed-exitcode").assert_exit_code(0);
    sandbox.run_cairn("terraform plan -var size=2").assert_exit_code(0);
    sandbox.write_files("#- more.tf\noutput \"more\" {\nvalue=1\n}");
    sandbox.run_cairn("terraform plan -detailed-exitcode").assert_exit_code(2);
    assert_contains(&sandbox.expect_failure("terraform output more"), "Output \"more\" not found");
    assert_contains(&sandbox.run_cairn("terraform fmt -check").assert_exit_code(3).stdout, "more.tf\n");
    assert_eq!(
        sandbox.expect_success("terraform fmt -list=false -write=false more.tf"),
        "output \"more\" {\n  value = 1\n}\n"
    );
    assert_contains(&sandbox.run_cairn("terraform fmt absent").assert_exit_code(2).stderr, "No such file");
    assert_contains(&sandbox.run_cairn("terraform").assert_exit_code(127).stdout, "force-unlock");
}

#[test]
fn output_only_warns_if_state_has_none() {
    let sandbox = create_sandbox(SERVER);
    assert_contains(&sandbox.expect_success("terraform output size"), "Warning: No outputs found");
    assert_eq!(sandbox.expect_success("terraform output -raw size"), "");
    sandbox.expect_failure("terraform output -json size");
}

#[test]
fn errors_have_the_summaries_that_wrappers_match() {
    let sandbox = create_applied_sandbox(SERVER);
    for (arguments, expected) in [
        ("import terraform_data.server id", "Error: Resource already managed by Terraform"),
        ("state list terraform_data.other", "Error: Unknown resource"),
        ("state rm terraform_data.other", "Error: Invalid target address"),
    ] {
        assert_contains(&sandbox.expect_failure(&format!("terraform {arguments}")), expected);
    }
    sandbox.write_files("#- pet.tf\nresource \"random_pet\" \"a\" {}");
    let error = sandbox.expect_failure("terraform init -plugin-dir=.");
    assert_contains(&error, "Error: Failed to query available provider packages");
    assert_contains(&error, "hashicorp/random");
}

#[test]
fn chdir_precedes_command() {
    let sandbox = create_sandbox("#- app/main.tf\noutput \"a\" { value = 1 }");
    sandbox.expect_success("terraform -chdir=app apply -auto-approve");
    assert_contains(&sandbox.read_file("app/terraform.tfstate"), "\"a\"");
}

#[test]
fn colours_are_on_in_a_pipe() {
    let sandbox = Sandbox::new(SERVER);
    assert!(sandbox.expect_success("terraform plan").contains('\x1b'));
    sandbox.expect_success("terraform plan -out next");
    assert!(!sandbox.expect_success("terraform show next -no-color").contains('\x1b'));
}

#[test]
fn automation_omits_next_steps() {
    let sandbox = create_sandbox(SERVER);
    assert_contains(&sandbox.expect_success("terraform plan -out next"), "Saved the plan to: next");
    let plan = sandbox.with_env("TF_IN_AUTOMATION", "1").expect_success("terraform plan -out next");
    assert!(!plan.contains("Saved the plan"), "{plan}");
}

#[test]
fn core_log_goes_to_log_path() {
    let sandbox = create_sandbox(SERVER).with_env("TF_LOG", "").with_env("TF_LOG_PATH", "run.log");
    assert_eq!(sandbox.run_cairn("terraform plan").assert_success().stderr, "");
    assert!(!sandbox.resolve_path("run.log").exists());
    let sandbox = sandbox.with_env("TF_LOG_CORE", "DEBUG");
    assert_eq!(sandbox.run_cairn("terraform plan").assert_success().stderr, "");
    assert_contains(&sandbox.read_file("run.log"), "phase started");
}

#[test]
fn reattached_providers_are_refused() {
    let sandbox = create_sandbox(SERVER).with_env("TF_REATTACH_PROVIDERS", r#"{"a/b": {}}"#);
    assert_contains(&sandbox.expect_failure("terraform plan"), "TF_REATTACH_PROVIDERS");
}

#[test]
fn program_name_selects_version() {
    let lock = "#- .terraform.lock.hcl\nprovider \"registry.terraform.io/a/b\" { version = \"1.2.3\" }";
    let sandbox = Sandbox::new(lock);
    let terraform = format!("Terraform v{}", lang::TERRAFORM_VERSION);
    let opentofu = format!("OpenTofu v{}", lang::OPENTOFU_VERSION);
    for (name, arguments, expected) in [
        ("terraform", "version", &terraform),
        ("terraform1.9.0", "-version", &terraform),
        ("terraform-bin", "plan --version", &terraform),
        ("tofu", "-v", &opentofu),
    ] {
        let mut command = sandbox.build_command(create_link(&sandbox, name).to_str().unwrap());
        let text = Outcome::from_command(command.args(arguments.split(' '))).assert_success().stdout;
        let platform = install::get_current_platform();
        assert!(text.starts_with(&format!(
            "{expected}\non {platform}\n+ provider registry.terraform.io/a/b v1.2.3\n"
        )));
        assert_contains(&text, "This is Cairn");
    }
    let document = sandbox.run_cairn("terraform version -json").parse_json();
    assert_eq!(document["terraform_version"], lang::TERRAFORM_VERSION);
    assert_eq!(document["provider_selections"]["registry.terraform.io/a/b"], "1.2.3");
    assert_eq!(document["terraform_outdated"], false);
    assert_eq!(sandbox.run_cairn("tofu -version -json").parse_json().get("terraform_outdated"), None);
}

/// Returns the first word of each row in the section `heading` of `help`.
fn list_help_rows<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    let section = help.split_once(heading).map_or("", |(_, section)| section);
    section.lines().map_while(|line| line.split_whitespace().next()).collect()
}

/// The table names Cairn's options as text, so this detects one that Cairn's command lacks.
#[test]
fn every_flag_in_help_has_an_implementation() {
    let sandbox = Sandbox::new("");
    for program in ["terraform", "tofu"] {
        let overview = sandbox.expect_success(&format!("{program} -help"));
        let mut commands: Vec<_> =
            list_help_rows(&overview, "Commands:\n").into_iter().map(String::from).collect();
        assert!(commands.len() > 20, "{overview}");
        while let Some(command) = commands.pop() {
            let help = sandbox.expect_success(&format!("{program} {command} -help"));
            commands.extend(
                list_help_rows(&help, "Subcommands:\n").iter().map(|name| format!("{command} {name}")),
            );
            let flags =
                list_help_rows(&help, "Options:\n").into_iter().map(|flag| match flag.split_once('=') {
                    None | Some((_, "false" | "readonly")) => flag.to_owned(),
                    Some((name @ "-var", _)) => format!("{name}=a=1"),
                    Some((name @ "-lock-timeout", _)) => format!("{name}=1s"),
                    Some((name @ "-format", _)) => format!("{name}=dot"),
                    Some((name @ "-deprecation", _)) => format!("{name}=module:all"),
                    Some((name, _)) => format!("{name}=1"),
                });
            let flags = flags.collect::<Vec<_>>().join(" ");
            let usage = help.lines().next().unwrap().rsplit("[options]").next().unwrap();
            let operands = usage.split_whitespace().filter(|name| !name.starts_with('['));
            let operand = if command.ends_with("provider") { " a/b" } else { " a.b" };
            let operands = operand.repeat(operands.count());
            // The missing directory ends the command after its arguments are parsed.
            let outcome =
                sandbox.run_cairn(&format!("{program} -chdir=missing {command} {flags} {operands}"));
            let output = outcome.stdout + &outcome.stderr;
            let is_parsed = output.contains("Cannot enter") || output.contains("cannot be used with");
            assert!(is_parsed || flags.is_empty(), "{program} {command} {flags}: {output}");
        }
    }
}
