//! Diagnostics over unsaved text.

use serde_json::json;
use testsupport::Sandbox;

use super::NETWORK_MODULE;
use super::client::Client;

const ERRORS: &[u64] = &[1, 2];
const HINTS: &[u64] = &[4];

fn diagnose_text(client: &mut Client<'_>, name: &str, text: &str) -> Vec<String> {
    client.set_text(name, text);
    client.wait_for_analysis(name);
    client.list_diagnostics(ERRORS)
}

#[test]
fn an_unsaved_edit_of_a_module_is_reported_in_its_caller_until_it_is_closed() {
    let sandbox = Sandbox::new(NETWORK_MODULE);
    sandbox.write_files("#- main.tf\nmodule \"network\" {\n  source = \"./network\"\n  cidr = \"a\"\n}");
    let mut client = Client::start(&sandbox);
    let errors = diagnose_text(&mut client, "network/main.tf", "");
    assert_eq!(errors, ["main.tf:3: Unsupported argument"]);
    client.set_text("main.tf", &sandbox.read_file("main.tf"));
    client.send_notification(
        "textDocument/didClose",
        json!({"textDocument": {"uri": client.to_uri("network/main.tf")}}),
    );
    client.wait_for_analysis("main.tf");
    assert_eq!(client.list_diagnostics(ERRORS), [""; 0]);
}

#[test]
fn every_syntax_error_is_reported_by_the_server_and_by_validate() {
    let text = "locals {\n  a = var.\n  b = 1\n  c = \"open\n  d = f(1,\n  e = 2\n}\n\noutput \"x\" {\n  value = 1 +\n\noutput \"y\" {\n  value = [}\n";
    let sandbox = Sandbox::new(&format!("#- main.tf\n{text}"));
    let errors = diagnose_text(&mut Client::start(&sandbox), "main.tf", text);
    let lines: Vec<_> = errors.iter().map(|error| error.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["10", "13", "2", "4", "5"], "{errors:?}");
    snapshot!(sandbox.expect_failure("validate"));
}

#[test]
fn the_provider_validates_a_file_that_is_not_on_disk() {
    let sandbox = Sandbox::with_test_provider("#- provider.tf\nprovider \"test\" {}");
    let errors = diagnose_text(
        &mut Client::start(&sandbox),
        "new.tf",
        "resource \"test_resource\" \"a\" {\n  nope = 1\n}\n",
    );
    assert_eq!(errors, ["new.tf:2: Unsupported argument"]);
}

#[test]
fn opening_a_directory_installs_and_writes_nothing() {
    let text = "terraform {\n  required_providers {\n    test = { source = \"hashicorp/test\" }\n  }\n}\n\
        resource \"test_resource\" \"a\" {}\noutput \"a\" { value = var.missing }\n";
    let sandbox = Sandbox::new(&format!("#- main.tf\n{text}"));
    let mut client = Client::start(&sandbox);
    let errors = diagnose_text(&mut client, "main.tf", text);
    assert_eq!(
        errors,
        [
            "main.tf:3: Cannot install provider hashicorp/test",
            "main.tf:7: Reference to undeclared input variable"
        ]
    );
    let errors =
        diagnose_text(&mut client, "main.tf", "module \"a\" { source = \"http://127.0.0.1:1/a.zip\" }\n");
    assert_eq!(errors.len(), 1, "{errors:?}");
    assert_eq!(sandbox.get_project_dir().read_dir().unwrap().count(), 1);
}

#[test]
fn a_provider_in_the_workspace_runs_only_after_the_user_has_run_it() {
    let sandbox = Sandbox::new("#- main.tf\nresource \"test_resource\" \"a\" { nope = 1 }");

    testprovider::install_provider(&sandbox.resolve_path("plugins"), testprovider::Options::default());
    sandbox.run_init(&sandbox.resolve_path("plugins"));
    let diagnose = || diagnose_text(&mut Client::start(&sandbox), "main.tf", &sandbox.read_file("main.tf"));
    assert_eq!(diagnose(), ["main.tf:1: Untrusted provider"]);
    sandbox.expect_failure("validate");
    assert_eq!(diagnose(), ["main.tf:1: Unsupported argument"]);
}

#[test]
fn variable_files_tests_and_settings_are_checked() {
    let sandbox = Sandbox::new("#- main.tf\nvariable \"size\" { type = number }");
    let mut client = Client::start(&sandbox);
    client.set_text("cairn.hcl", "stat {}\n");
    client.set_text("a.tftest.hcl", "run \"a\" {\n  comand = plan\n}\n");
    let expected = [
        "a.tftest.hcl:2: Unsupported argument",
        "cairn.hcl:1: Unsupported block type",
        "dev.tfvars:1: Invalid value for input variable",
        "dev.tfvars:2: Value for undeclared variable",
    ];
    assert_eq!(diagnose_text(&mut client, "dev.tfvars", "size = \"large\"\nsise = 1\n"), expected);
}

#[test]
fn unused_declarations_are_marked() {
    let sandbox = Sandbox::new("#- outputs.tf\noutput \"a\" { value = local.used }");
    let mut client = Client::start(&sandbox);
    diagnose_text(&mut client, "main.tf", "variable \"idle\" {}\nlocals {\n  used = 1\n  other = 2\n}\n");
    let expected =
        ["main.tf:1: var.idle is declared but not used", "main.tf:4: local.other is declared but not used"];
    assert_eq!(client.list_diagnostics(HINTS), expected);
}

#[test]
fn the_diagnostics_of_unchanged_blocks_follow_their_text() {
    let (sandbox, text) = (Sandbox::new(""), "variable \"idle\" {}\noutput \"a\" { value = var.missing }\n");
    let mut client = Client::start(&sandbox);
    for (prefix, line) in [("", 1), ("locals {\n}\n", 3), ("locals {\n}\n\n\n", 5), ("\n", 2)] {
        let errors = diagnose_text(&mut client, "main.tf", &format!("{prefix}{text}"));
        assert_eq!(errors, [format!("main.tf:{}: Reference to undeclared input variable", line + 1)]);
        assert_eq!(
            client.list_diagnostics(HINTS),
            [format!("main.tf:{line}: var.idle is declared but not used")]
        );
    }
}
