//! CRLF, byte order marks and other encodings give the same result as plain UTF-8, or a specific error.

use std::fs;

use testsupport::{Outcome, Sandbox, assert_contains_unwrapped};

const STACK: &str = r#"
    #- main.tfcomponent.hcl
    # Übersicht: 概要
    required_providers {
      terraform = { source = "terraform.io/builtin/terraform" }
    }
    provider "terraform" "main" {}
    variable "città" { type = string }
    variable "名前" { type = list(string) }
    component "café" {
      source    = "./mödule one"
      inputs    = { text = join("/", concat([var.città], var.名前)) }
      providers = { terraform = provider.terraform.main }
    }
    output "result" {
      type  = string
      value = component.café.result
    }
    #- mödule one/main.tf
    variable "text" { type = string } // Σχόλιο
    resource "terraform_data" "données" {
      input = join(" ", [
        var.text,
        "שלום",
      ])
    }
    output "result" { value = terraform_data.données.output }
    #- my values.tfvars
    città = "Zürich" # комментарий
    #- my values.tfvars.json
    {
      "名前": ["東京", "🪨"]
    }
"#;
const FILES: [&str; 4] =
    ["main.tfcomponent.hcl", "mödule one/main.tf", "my values.tfvars", "my values.tfvars.json"];
const DIRECTORY: &str = "Mes Documents/état 100% #1?";

/// Applies the stack, in `DIRECTORY`, after rewriting the `changed` files with `encode`.
fn apply_reencoded_files(changed: &[&str], encode: impl Fn(&str) -> Vec<u8>) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new(&STACK.replace("#- ", &format!("#- {DIRECTORY}/")));
    for name in changed.iter().map(|name| format!("{DIRECTORY}/{name}")) {
        fs::write(sandbox.resolve_path(&name), encode(&sandbox.read_file(&name))).unwrap();
    }
    let files = "--var-file 'my values.tfvars' --var-file 'my values.tfvars.json'";
    let outcome = sandbox.run_cairn(&format!("-C '{DIRECTORY}' apply --auto-approve {files}"));
    (sandbox, outcome)
}

#[test]
fn line_endings_and_byte_order_marks_change_nothing() {
    let encoders: [fn(&str) -> String; 5] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")),
    ];
    for (index, encoder) in encoders.iter().enumerate() {
        let (sandbox, outcome) = apply_reencoded_files(&FILES, |text| encoder(text).into());
        assert_eq!(outcome.assert_success().stderr, "");
        let result = sandbox.expect_success(&format!("-C '{DIRECTORY}' output --raw result"));
        assert_eq!(result, "Zürich/東京/🪨 שלום", "way {index}");
        assert_eq!(
            sandbox.expect_success(&format!("-C '{DIRECTORY}' state list")),
            "component.café.terraform_data.données\n"
        );
    }
}

#[test]
fn a_file_that_is_not_utf8_is_reported() {
    let encoders: [fn(&str) -> Vec<u8>; 2] = [
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.chars().map(|letter| u8::try_from(letter).unwrap_or(0xe9)).collect(),
    ];
    for (encoder, name) in encoders.iter().flat_map(|encoder| FILES.map(|name| (encoder, name))) {
        assert_contains_unwrapped(
            &apply_reencoded_files(&[name], encoder).1.assert_exit_code(1).stderr,
            &[name, "UTF-8"],
        );
    }
}

/// Terraform keeps carriage returns, so removing them would change the objects that it created.
#[test]
fn carriage_returns_in_a_heredoc_are_kept_and_named() {
    let sandbox = Sandbox::new("");
    let files = [
        ("main.tf", "variable \"a\" {}\noutput \"a\" {\n  value = <<EOT\n${var.a}b\nEOT\n}\n"),
        ("terraform.tfvars", "a = <<EOT\na\nEOT\n"),
    ];
    for (name, text) in files {
        fs::write(sandbox.resolve_path(name), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    let applied = sandbox.run_cairn("apply --auto-approve").assert_success();
    assert_contains_unwrapped(
        &(applied.stdout + &applied.stderr),
        &["CRLF", "main.tf:3", "terraform.tfvars:1"],
    );
    assert_eq!(sandbox.expect_success("output --raw a"), "a\r\nb\r\n");
}

/// If the file were parsed as one long comment, the plan would destroy every object.
#[test]
fn a_file_with_carriage_returns_alone_is_refused() {
    let (_, outcome) = apply_reencoded_files(&FILES[..1], |text| text.replace('\n', "\r").into());
    assert_contains_unwrapped(&outcome.assert_exit_code(1).stderr, &[FILES[0], "LF or CRLF"]);
}
