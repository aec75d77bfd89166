//! `identity_token` blocks.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use testsupport::{Sandbox, assert_contains_unwrapped};

use super::{DEPLOYMENT_FILE, create_stack, find_files_containing, write_file};

fn create_stack_with_token() -> Sandbox {
    create_stack(
        r#"
        identity_token "my-cloud" { audience = ["api://a&b"] }
        identity_token "unused" { audience = ["other"] }
        deployment "d" { inputs = { secret = identity_token.my-cloud.jwt } }
        "#,
    )
}

fn bind_token(sandbox: &Sandbox, binding: &str) {
    write_file(sandbox, "cairn.hcl", &format!("identity_token \"my-cloud\" {{ {binding} }}"));
}

/// Starts a mock token issuer that sends `responses` in order. Returns its URL and the request headers.
fn start_issuer(responses: &'static [(u16, &str)]) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token?api-version=2", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for ((status, body), mut stream) in responses.iter().zip(listener.incoming().flatten()) {
            let head =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            sender.send(head.collect::<Vec<_>>().join(" ")).ok();
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} \r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    (url, requests)
}

fn set_issuer_variables(sandbox: Sandbox, url: &str) -> Sandbox {
    sandbox
        .with_env("ACTIONS_ID_TOKEN_REQUEST_URL", url)
        .with_env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "canary-bearer")
}

#[test]
fn a_command_is_run_for_each_phase_and_its_token_is_stored_nowhere() {
    let sandbox = create_stack_with_token().with_env("TF_LOG", "trace").with_env("WORD", "canary");
    write_file(
        &sandbox,
        "mint",
        "echo \"$CAIRN_PHASE $CAIRN_DEPLOYMENT $CAIRN_AUDIENCE\" >> asked; echo $WORD-$CAIRN_PHASE",
    );
    bind_token(&sandbox, "command = [\"sh\", \"mint\"]");
    let commands =
        ["validate", "plan --out saved", "show --json --show-sensitive saved", "apply saved", "show --json"];
    let printed = commands.map(|command| sandbox.run_cairn(command).assert_success());
    assert_eq!(sandbox.read_file("asked"), "plan d api://a&b\napply d api://a&b\n");
    assert_eq!(sandbox.read_file("seen"), "canary-apply\n");
    assert_eq!(find_files_containing(&sandbox, "canary"), ["seen"]);
    assert!(!format!("{printed:?}").contains("canary"));
}

#[test]
fn token_precedence_is_file_then_environment_then_issuer() {
    let (url, requests) = start_issuer(&[(500, "")]);
    let sandbox = set_issuer_variables(create_stack_with_token(), &url)
        .with_env("CAIRN_IDENTITY_TOKEN_my_cloud", "variable");
    sandbox.run_apply();
    bind_token(&sandbox, "file = \"token\"");
    write_file(&sandbox, "token", "\u{feff}file\r\n");
    sandbox.expect_success("apply --auto-approve --var items=2");
    assert_eq!(sandbox.read_file("seen"), "variable\nfile\n");
    assert!(requests.try_recv().is_err());
}

#[test]
fn a_token_is_requested_from_the_ci_issuer_for_each_phase() {
    let (url, requests) =
        start_issuer(&[(503, ""), (200, r#"{"value": "canary-1"}"#), (200, r#"{"value": "canary-2"}"#)]);
    let sandbox = set_issuer_variables(create_stack_with_token(), &url).with_env("TF_LOG", "trace");
    let applied = sandbox.run_cairn("apply --auto-approve").assert_success();
    assert_eq!(sandbox.read_file("seen"), "canary-2\n");
    assert_contains_unwrapped(
        &requests.recv().unwrap(),
        &["GET /token?api-version=2&audience=api%3A%2F%2Fa%26b ", "Bearer canary-bearer"],
    );
    assert_eq!(find_files_containing(&sandbox, "canary"), ["seen"]);
    assert!(!format!("{applied:?}").contains("canary"));
}

#[test]
fn a_source_that_fails_stops_the_run_and_shows_no_token() {
    let (url, _) = start_issuer(&[(403, ""), (200, r#""canary""#)]);
    let sandbox = set_issuer_variables(create_stack_with_token(), &url);
    let check = |expected: &str| {
        let errors = sandbox.expect_failure("apply --auto-approve");
        assert_contains_unwrapped(&errors, &["No identity token for \"my-cloud\"", expected]);
        assert!(!errors.contains("canary") && !sandbox.resolve_path("seen").exists());
    };
    check("answered 403");
    check("it holds no token");
    sandbox.replace_text(DEPLOYMENT_FILE, "[\"api://a&b\"]", "[\"a\", \"b\"]");
    check("one audience only");
    for (binding, expected) in [
        (r#"command = ["sh", "-c", "echo canary; echo log in first >&2; exit 3"]"#, "log in first"),
        (r#"command = ["./absent"]"#, "could not be started"),
        (r#"command = ["true"]"#, "is empty"),
        (r#"file = "absent""#, "could not be read"),
    ] {
        bind_token(&sandbox, binding);
        check(expected);
    }
}

#[test]
fn token_file_is_private_and_deleted_after_each_phase() {
    let sandbox = create_stack(
        r#"
        identity_token "my-cloud" { audience = ["a"] }
        locals { file = identity_token.my-cloud.jwt_filename }
        deployment "d" { inputs = { script = "(cat ${local.file}; ls -l ${local.file}) > seen" } }
        "#,
    );
    let sandbox = sandbox.with_env("WORD", "canary");
    bind_token(&sandbox, r#"command = ["sh", "-c", "echo $WORD-$CAIRN_PHASE"]"#);
    sandbox.expect_success("plan --out saved");
    sandbox.expect_success("apply saved");
    assert_contains_unwrapped(&sandbox.read_file("seen"), &["canary-apply-rw-------"]);
    assert_eq!(find_files_containing(&sandbox, "canary"), ["seen"]);
}

/// Binds a command whose first token has expired (`exp` is 1), and whose later ones expire in 2100.
fn bind_expiring_token(sandbox: &Sandbox) {
    let script = "if [ -e issued-$CAIRN_PHASE ]; then echo header.eyJleHAiOjQxMDI0NDQ4MDB9.renewed; \
                  else touch issued-$CAIRN_PHASE; echo header.eyJleHAiOjF9.expired; fi";
    write_file(sandbox, "mint", script);
    bind_token(sandbox, r#"command = ["sh", "mint"]"#);
}

#[test]
fn provider_is_configured_with_renewed_token() {
    let sandbox = Sandbox::with_test_provider(
        r#"
        #- main.tfcomponent.hcl
        required_providers {
          test = { source = "hashicorp/test", version = "1.0.0" }
        }
        variable "token" {
          type      = string
          ephemeral = true
        }
        provider "test" "main" {
          config {
            dir  = "world"
            role = "Bearer ${var.token}"
          }
        }
        component "c" {
          source    = "./c"
          providers = { test = provider.test.main }
        }
        #- c/main.tf
        resource "test_resource" "a" {}
        #- a.tfdeploy.hcl
        identity_token "my-cloud" { audience = ["a"] }
        deployment "d" { inputs = { token = identity_token.my-cloud.jwt } }
        "#,
    );
    bind_expiring_token(&sandbox);
    sandbox.run_apply();
    let calls = sandbox.get_provider_data().read_calls();
    for step in ["plan", "create"] {
        let call = calls.iter().find(|call| call.step == step).unwrap();
        assert_eq!(call.role, "Bearer header.eyJleHAiOjQxMDI0NDQ4MDB9.renewed");
    }

    write_file(&sandbox, "mint", "[ ! -e issued ] && touch issued && echo header.eyJleHAiOjF9.expired");
    assert_contains_unwrapped(
        &sandbox.expect_failure("plan"),
        &["No identity token for \"my-cloud\"", "The previous token has expired."],
    );
}

#[test]
fn token_file_is_renewed_during_phase() {
    let sandbox = create_stack(
        r#"
        identity_token "my-cloud" { audience = ["a"] }
        locals { file = identity_token.my-cloud.jwt_filename }
        deployment "d" {
          inputs = { script = "for _ in $(seq 3000); do grep renewed ${local.file} > seen && break; sleep 0.1; done" }
        }
        "#,
    );
    bind_expiring_token(&sandbox);
    sandbox.run_apply();
    assert_contains_unwrapped(&sandbox.read_file("seen"), &[".renewed"]);
    assert_eq!(find_files_containing(&sandbox, "MDB9.renewed"), ["mint", "seen"]);
}
