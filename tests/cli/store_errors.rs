//! The messages of stores and locks, and the user in the history.

use testsupport::object_server::{ObjectServer, Response};
use testsupport::{Sandbox, assert_contains};

const CREDENTIALS: [(&str, &str); 5] = [
    ("AWS_ACCESS_KEY_ID", "test-key-id"),
    ("AWS_SECRET_ACCESS_KEY", "test-secret-key"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_REGION", "us-east-1"),
    ("USER", "ada"),
];

fn create_sandbox(fixture: &str) -> Sandbox {
    CREDENTIALS.iter().fold(Sandbox::new(fixture), |sandbox, (name, value)| sandbox.with_env(name, value))
}

fn format_store_settings(server: &ObjectServer) -> String {
    format!("#- cairn.hcl\nstate {{\n  encrypt = false\n  url = \"{}\"\n}}", server.get_s3_url("shop"))
}

#[test]
fn error_responses_are_sentences() {
    let server = ObjectServer::start();
    let backend = format!(
        "terraform {{\nbackend \"s3\" {{\nbucket = \"state\"\nkey = \"shop\"\nuse_path_style = true\n\
         skip_credentials_validation = true\nskip_requesting_account_id = true\nendpoints = {{ s3 = \"{}\" }}\n}}\n}}",
        server.endpoint
    );
    let sandboxes = [format!("locals {{}}\n{}", format_store_settings(&server)), backend]
        .map(|fixture| create_sandbox(&fixture));
    let mut errors = String::new();
    for (status, code, message) in [
        (404, "NoSuchBucket", "The specified bucket does not exist"),
        (403, "AccessDenied", "Access Denied"),
        (400, "ExpiredToken", "The provided token has expired."),
    ] {
        let body = format!(
            "<?xml version=\"1.0\"?>\n<Error><Code>{code}</Code><Message>{message}</Message><RequestId>1</RequestId></Error>"
        );
        server.set_interceptor(move |_| Some(Response::new(status, body.clone())));
        errors.extend(sandboxes.iter().map(|sandbox| sandbox.expect_failure("plan")));
    }
    snapshot!(errors.replace(&server.endpoint, "ENDPOINT"));
}

#[test]
fn lock_message_names_the_holder_and_the_end_of_its_lease() {
    // The provisioner runs a second writer while the first holds the lock.
    let module = format!(
        "resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{\ncommand = \"! '{}' apply --auto-approve 2> error\"\n}}\n}}",
        env!("CARGO_BIN_EXE_cairn")
    );
    let server = ObjectServer::start();
    let fixtures = [format!("{module}\n{}", format_store_settings(&server)), module];
    let errors = fixtures.map(|fixture| {
        let sandbox = create_sandbox(&fixture);
        sandbox.run_apply();
        let directory = sandbox.get_project_dir().canonicalize().unwrap();
        sandbox
            .read_file("error")
            .replace(&server.endpoint, "ENDPOINT")
            .replace(directory.to_str().unwrap(), ".")
    });
    let filters =
        vec![(r"@\S+ \(process \d+\)", "@HOST (process PID)"), (r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME")];
    insta::with_settings!({ filters => filters, omit_expression => true }, { insta::assert_snapshot!(errors.concat()) });
}

#[test]
fn history_names_the_user_without_the_user_variable() {
    let sandbox =
        Sandbox::new("resource \"terraform_data\" \"a\" {}").with_env("USER", "").with_env("LOGNAME", "");
    let sandbox = sandbox.with_env("GITHUB_ACTOR", "ada");
    sandbox.run_apply();
    // A container's user may have no account.
    let account = testsupport::Outcome::from_command(sandbox.build_command("id").arg("-un"));
    let name = if account.code == Some(0) { account.stdout.trim() } else { "ada" };
    assert_contains(&sandbox.expect_success("state history"), &[&format!("apply by {name}@")]);
}
