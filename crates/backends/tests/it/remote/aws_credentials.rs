//! The AWS credential chain. The mock's only object contains the access key ID that signed the request.

use serde_json::json;
use testsupport::{MockServer, Request, Response};

use super::{Workstation, assert_error};

const EXPIRATION: &str = "2999-01-01T00:00:00Z";
const KEYS: &str = "AWS_ACCESS_KEY_ID=environment AWS_SECRET_ACCESS_KEY=s";
/// The name of the SSO cache file is the SHA-1 digest of `team`.
const FILES: &str = r#"
#- .aws/credentials
[static] # comment
  aws_access_key_id = static ; comment
  aws_secret_access_key = s
[own-source]
aws_access_key_id = own
aws_secret_access_key = s
#- .aws/config
[profile first]
role_arn = first
source_profile = process
[profile second]
role_arn = second
source_profile = first
[profile own-source]
role_arn = role
source_profile = own-source
[profile process]
credential_process = printf '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "s"}' "$NAME"
[profile failing]
credential_process = exit 3
[profile sso]
sso_session = team
sso_account_id = 1
sso_role_name = admin
[sso-session team]
sso_region = eu-north-1
sso_start_url = https://team.test/start
[profile web]
role_arn = role
web_identity_token_file = ~/token
[profile instance]
role_arn = role
credential_source = Ec2InstanceMetadata
[profile cycle]
role_arn = role
source_profile = cycle
[profile mfa]
role_arn = role
source_profile = static
mfa_serial = 1
#- .aws/sso/cache/SSO_DIGEST.json
{"accessToken": "cached", "expiresAt": "2999-01-01T00:00:00Z"}
#- token
jwt
#- other
[static]
aws_access_key_id = other
aws_secret_access_key = s
"#;

fn get_key_id(request: &Request) -> &str {
    request.get_header("authorization").split(['=', '/']).nth(1).unwrap_or_default()
}

/// A role's key ID is `SOURCE>ROLE`, where the source is a key ID or a web identity token.
fn respond_as_sts(request: &Request, action: &str) -> Response {
    let role = request.find_parameter("RoleArn").unwrap_or_default();
    let source = request.find_parameter("WebIdentityToken").unwrap_or_else(|| get_key_id(request).into());
    let expiration = match &*role {
        "denied" => {
            return Response::new(
                403,
                "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>",
            );
        }
        "expiring" => (jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1)).to_string(),
        _ => EXPIRATION.into(),
    };
    let result = format!(
        "<Account>42</Account><Credentials><AccessKeyId>{source}&gt;{role}</AccessKeyId><SessionToken>t</SessionToken>\
         <SecretAccessKey>s</SecretAccessKey><Expiration>{expiration}</Expiration></Credentials>"
    );
    Response::new(
        200,
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"),
    )
}

pub(super) fn start_server() -> MockServer {
    MockServer::start(|request| {
        let build_credential = |id: &str| {
            Response::from_json(json!({
                "Code": "Success", "AccessKeyId": id, "SecretAccessKey": "s", "Token": "t", "Expiration": EXPIRATION,
            }))
        };
        match (request.get_path(), request.find_parameter("Action")) {
            (_, Some(action)) => respond_as_sts(request, &action),
            ("/federation/credentials", _) => Response::from_json(json!({"roleCredentials": {
                "accessKeyId": request.get_header("x-amz-sso_bearer_token"), "secretAccessKey": "s",
                "sessionToken": "t", "expiration": 99_999_999_999_000_u64,
            }})),
            ("/container", _) => build_credential(request.get_header("authorization")),
            ("/latest/api/token", _) => Response::new(200, "instance"),
            ("/latest/meta-data/iam/security-credentials/", _) => Response::new(200, "name"),
            ("/latest/meta-data/iam/security-credentials/name", _) => {
                build_credential(request.get_header("x-aws-ec2-metadata-token"))
            }
            _ => Response::new(200, get_key_id(request)),
        }
    })
}

pub(super) fn create_workstation(server: &MockServer, variables: &str) -> Workstation {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY, b"team");
    let workstation = Workstation::new(server).with_files(&FILES.replace("SSO_DIGEST", &hex::encode(digest)));
    workstation.with_variables("AWS_REGION=eu-west-1 NAME=process").with_variables(variables)
}

fn resolve_key_id(server: &MockServer, variables: &str, arguments: &str) -> Result<String, String> {
    create_workstation(server, variables)
        .read_document("s3", &format!("bucket = \"state\", key = \"k\"\n{arguments}"))
}

#[test]
fn selects_source_in_terraform_order() {
    let server = start_server();
    let container = format!(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI={}/container AWS_CONTAINER_AUTHORIZATION_TOKEN=task",
        server.url
    );
    let web_identity = "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=role";
    for (variables, arguments, expected) in [
        (KEYS, r#"access_key = "argument", secret_key = "s", profile = "static""#, "argument"),
        (KEYS, r#"profile = "static""#, "static"),
        (&format!("{KEYS} {web_identity} AWS_PROFILE=static"), "", "environment"),
        (&format!("{web_identity} AWS_PROFILE=static"), "", "jwt>role"),
        (&format!("{container} AWS_PROFILE=static"), "", "static"),
        ("AWS_PROFILE=static", r#"shared_credentials_files = ["~/.aws/credentials", "other"]"#, "other"),
        ("AWS_PROFILE=second", "", "process>first>second"),
        ("AWS_PROFILE=own-source", "", "own>role"),
        ("AWS_PROFILE=sso", "", "cached"),
        ("AWS_PROFILE=web", "", "jwt>role"),
        ("AWS_PROFILE=instance", "", "instance>role"),
        (&container, "", "task"),
        ("", "", "instance"),
        (KEYS, r#"role_arn = "role", allowed_account_ids = ["42"]"#, "environment>role"),
        (
            KEYS,
            r#"assume_role_with_web_identity = { role_arn = "a", web_identity_token = "b" }, assume_role = { role_arn = "c" }"#,
            "b>a>c",
        ),
    ] {
        assert_eq!(
            resolve_key_id(&server, variables, arguments).as_deref(),
            Ok(expected),
            "{variables} {arguments}"
        );
    }
}

#[test]
fn failure_of_selected_source_is_an_error() {
    let server = start_server();
    for (variables, arguments, expected) in [
        (&*format!("{KEYS} AWS_PROFILE=absent"), "", "\"absent\" is in no shared"),
        ("AWS_PROFILE=failing", "", "credential_process: sh failed (exit status: 3)"),
        ("AWS_PROFILE=cycle", "", "forms a cycle"),
        ("AWS_PROFILE=mfa", "", "mfa_serial"),
        ("AWS_PROFILE=sso HOME=/absent", r#"shared_config_files = [".aws/config"]"#, "aws sso login"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE=absent AWS_ROLE_ARN=role", "", "cannot read absent"),
        ("", "skip_metadata_api_check = true", "no AWS credentials"),
        (KEYS, r#"access_key = "a""#, "must be set together"),
        (
            KEYS,
            r#"assume_role = { role_arn = "denied" }"#,
            "the role denied: access was denied (status 403: AccessDenied",
        ),
        (KEYS, r#"assume_role = { role_arn = "a", duration = "1m" }"#, "from 15m to 12h"),
        (KEYS, r#"allowed_account_ids = ["1"]"#, "42 is not in allowed_account_ids"),
        (KEYS, r#"forbidden_account_ids = ["42"]"#, "42 is in forbidden_account_ids"),
        ("AWS_REGION=", "", "region or AWS_REGION"),
    ] {
        assert_error(resolve_key_id(&server, variables, arguments), expected);
    }
    assert!(server.list_requests().iter().all(|request| request.get_header("host").starts_with("sts.")));
}

#[test]
fn sends_every_argument_of_assume_role() {
    let server = start_server();
    let arguments = r#"sts_region = "cn-north-1", assume_role = {
        role_arn = "r", duration = "1h30m", external_id = "e", policy = "{}", policy_arns = ["p"], session_name = "n",
        source_identity = "i", tags = { k = "a b" }, transitive_tag_keys = ["k"] }"#;
    resolve_key_id(&server, KEYS, arguments).unwrap();
    let [sts, s3] = &server.list_requests()[..] else { panic!("two requests are expected") };
    assert_eq!(sts.get_header("host"), "sts.cn-north-1.amazonaws.com.cn");
    assert_eq!(
        String::from_utf8_lossy(&sts.body),
        "RoleArn=r&RoleSessionName=n&ExternalId=e&Policy=%7B%7D&SourceIdentity=i&DurationSeconds=5400&\
         PolicyArns.member.1.arn=p&Tags.member.1.Key=k&Tags.member.1.Value=a%20b&TransitiveTagKeys.member.1=k&\
         Action=AssumeRole&Version=2011-06-15"
    );
    assert_eq!(s3.get_header("x-amz-security-token"), "t");
}

#[test]
fn credentials_are_cached_until_they_expire() {
    for (role, expected_count) in [("lasting", 1), ("expiring", 2)] {
        let server = start_server();
        let workstation = create_workstation(&server, KEYS);
        let mut document =
            workstation.open_document("s3", &format!("bucket = \"state\", key = \"k\", role_arn = {role:?}"));
        assert_eq!(document.read_bytes().unwrap(), document.read_bytes().unwrap());
        assert_eq!(
            server.list_requests().iter().filter(|request| request.method == "POST").count(),
            expected_count
        );
    }
}
