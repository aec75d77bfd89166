//! `iam_role`, against a mock of STS and S3.

use testsupport::servers::AWS_CREDENTIALS;
use testsupport::{MockServer, Response, Sandbox};

use super::RESOURCE;

const ROOT: &str = r#"
#- root.hcl
iam_role = "arn:aws:iam::123456789012:role/${basename(dirname(get_terragrunt_dir()))}"
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { bucket = "state", key = path_relative_to_include(), region = "us-east-1", use_path_style = true }
}
terraform { source = "${get_parent_terragrunt_dir()}/module" }
#- token
web-identity-token"#;

/// Issues keys that are named after the role, and has no state.
fn start_aws() -> MockServer {
    MockServer::start(|request| {
        let Some((action, arn)) = request.find_parameter("Action").zip(request.find_parameter("RoleArn"))
        else {
            return Response::new(404, "<Error><Code>NoSuchKey</Code></Error>");
        };
        let role = arn.rsplit('/').next().unwrap();
        let credentials = format!(
            "<AccessKeyId>key-{role}</AccessKeyId><SecretAccessKey>secret-key</SecretAccessKey><SessionToken>session-token</SessionToken>"
        );
        Response::new(
            200,
            format!(
                "<Response><{action}Result><Credentials>{credentials}</Credentials></{action}Result></Response>"
            ),
        )
    })
}

#[test]
fn each_role_is_assumed_once_and_signs_only_its_units_requests() {
    let aws = start_aws();
    let sandbox = Sandbox::new(&format!("{ROOT}\n#- module/main.tf\n{RESOURCE}"))
        .with_env("AWS_ENDPOINT_URL", &aws.url);
    let sandbox =
        aws.list_variables().iter().fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value));
    let sandbox =
        AWS_CREDENTIALS.iter().fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value));
    let federation =
        "iam_web_identity_token = find_in_parent_folders(\"token\")\niam_assume_role_duration = 900";
    let units = [("dev/a", ""), ("dev/b", ""), ("prod/a", federation)];
    for (unit, settings) in units {
        sandbox.write_files(&format!(
            "#- {unit}/terragrunt.hcl\ninclude {{ path = find_in_parent_folders(\"root.hcl\") }}\n{settings}"
        ));
    }
    sandbox.expect_success("plan");

    let requests = aws.list_requests();
    let describe = |request: &testsupport::Request| {
        let token = request.find_parameter("WebIdentityToken").unwrap_or_default();
        Some(format!(
            "{} {} {}",
            request.find_parameter("Action")?,
            request.find_parameter("DurationSeconds")?,
            token.trim()
        ))
    };
    let mut calls = Vec::from_iter(requests.iter().filter_map(describe));
    calls.sort();
    assert_eq!(calls, ["AssumeRole 3600 ", "AssumeRoleWithWebIdentity 900 web-identity-token"]);
    for (unit, _) in units {
        let read = requests.iter().find(|request| request.get_path() == format!("/state/{unit}")).unwrap();
        let expected = format!("Credential=key-{}/", unit.split('/').next().unwrap());
        assert!(read.get_header("authorization").contains(&expected), "{unit}");
    }
}
