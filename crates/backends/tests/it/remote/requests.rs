//! The requests that each backend's arguments produce, and the handling of error responses.

use backends::terraform::LockInfo;
use serde_json::json;
use state::StoreError;
use testsupport::{MockServer, Request, Response};

use super::{Workstation, assert_error};

const S3: &str =
    r#"bucket = "state", key = "a b/k", region = "eu-west-1", access_key = "a", secret_key = "s""#;
const GCS: &str = r#"bucket = "state", access_token = "t""#;
const AZURERM: &str = r#"storage_account_name = "a", container_name = "c", key = "k", access_key = "a2V5""#;
const HTTP: &str = r#"address = "https://state.test/a?b=1", retry_wait_min = 0"#;
/// 32 zero bytes.
const KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

fn get_base_arguments(kind: &str) -> &'static str {
    [("s3", S3), ("gcs", GCS), ("azurerm", AZURERM), ("http", HTTP)]
        .iter()
        .find(|(name, _)| *name == kind)
        .map_or("", |pair| pair.1)
}

fn format_request(request: &Request) -> String {
    let headers: String = request.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    format!("{} {}{}\n{headers}", request.method, request.get_header("host"), request.target)
}

#[test]
fn arguments_determine_write_request() {
    for (kind, arguments, expected, unexpected) in [
        ("s3", "", "PUT state.s3.eu-west-1.amazonaws.com/a%20b/k\n", "encryption"),
        ("s3", "", "x-amz-checksum-sha256: RBNvo1WzZ4oRRq0W9+hknpT7T8If536DEMBg9hyq/4o=", "x-amz-acl"),
        (
            "s3",
            "skip_s3_checksum = true, use_path_style = true",
            "PUT s3.eu-west-1.amazonaws.com/state/a%20b/k",
            "checksum",
        ),
        (
            "s3",
            "use_fips_endpoint = true, use_dualstack_endpoint = true",
            "state.s3-fips.dualstack.eu-west-1.amazonaws.com",
            "tagging",
        ),
        (
            "s3",
            r#"endpoints = { s3 = "minio.test" }, key = "./k""#,
            "PUT state.minio.test/.%2Fk\n",
            "amazonaws",
        ),
        ("s3", r#"bucket = "a.b", acl = "private""#, "PUT s3.eu-west-1.amazonaws.com/a.b/", "encryption"),
        (
            "s3",
            r#"encrypt = true, state_tags = { a = "b c" }"#,
            "encryption: AES256\nx-amz-tagging: a=b%20c",
            "kms",
        ),
        ("s3", r#"kms_key_id = "id", acl = "private""#, "x-amz-acl: private", "encryption"),
        (
            "s3",
            r#"encrypt = true, kms_key_id = "id""#,
            "aws:kms\nx-amz-server-side-encryption-aws-kms-key-id: id",
            "AES256",
        ),
        (
            "s3",
            &format!("encrypt = true, sse_customer_key = {KEY:?}"),
            "customer-key-md5: cLyPS3KoaSFGi/joRB3OUQ==",
            "encryption: ",
        ),
        (
            "gcs",
            r#"prefix = "/a/", kms_encryption_key = "k""#,
            "/upload/storage/v1/b/state/o?uploadType=multipart&name=a%2Fdefault.tfstate&kmsKeyName=k",
            "encryption",
        ),
        (
            "gcs",
            &format!("encryption_key = {KEY:?}"),
            "key-sha256: Zmh6rfhivXdsj8GLjp+OIAiXFIVu4jOzkCpZHQ1fKSU=",
            "kms",
        ),
        ("azurerm", "snapshot = true", "PUT a.blob.core.windows.net/c/k?comp=snapshot", "lease"),
        (
            "http",
            r#"update_method = "PUT", username = "a", password = "b""#,
            "PUT state.test/a?b=1\naccept: */*\nauthorization: Basic YTpi",
            "ID",
        ),
        (
            "http",
            r#"address = "https://a:%62@state.test""#,
            "Basic YTpi\ncontent-length: 2\ncontent-md5: mZFLkyvTelC5g8XnyQrpOw==",
            "@",
        ),
        ("http", r#"headers = { X-Team = "a" }"#, "x-team: a", "authorization"),
    ] {
        let server = MockServer::start(|_| Response::from_json(json!({"name": "a", "generation": "1"})));
        let workstation = Workstation::new(&server);
        workstation
            .open_document(kind, &format!("{}\n{arguments}", get_base_arguments(kind)))
            .write_bytes(b"{}")
            .unwrap();
        let text: String = server.list_requests().iter().map(format_request).collect();
        assert!(text.contains(expected) && !text.contains(unexpected), "{arguments}\n{text}");
    }
}

#[test]
fn customer_key_is_sent_with_reads() {
    let server = MockServer::start(|request| Response::new(200, format_request(request)));
    for (kind, arguments) in [("s3", format!("{S3}, encrypt = true")), ("gcs", GCS.into())] {
        let workstation = Workstation::new(&server)
            .with_variables(&format!("AWS_SSE_CUSTOMER_KEY={KEY} GOOGLE_ENCRYPTION_KEY={KEY}"));
        assert!(workstation.read_document(kind, &arguments).unwrap().contains(KEY));
    }
}

#[test]
fn s3_endpoint_comes_from_variables_or_profile() {
    let server = MockServer::start(|request| Response::new(200, request.get_header("host")));
    let files = "#- .aws/config\n[profile a]\nendpoint_url = https://profile.test\n[profile b]\nservices = b\n\
                 endpoint_url = https://profile.test\n[services b]\ns3 =\n  endpoint_url = https://services.test";
    for (variables, expected) in [
        ("AWS_ENDPOINT_URL_S3=first.test AWS_S3_ENDPOINT=second.test", "first.test"),
        ("AWS_S3_ENDPOINT=second.test AWS_ENDPOINT_URL=third.test", "second.test"),
        ("AWS_ENDPOINT_URL=third.test AWS_PROFILE=b", "third.test"),
        ("AWS_PROFILE=b", "services.test"),
        ("AWS_PROFILE=a", "profile.test"),
    ] {
        let workstation = Workstation::new(&server).with_files(files).with_variables(variables);
        assert_eq!(
            workstation.read_document("s3", &format!("{S3}, use_path_style = true")).unwrap(),
            expected
        );
    }
}

#[test]
fn invalid_arguments_are_errors() {
    let workstation = Workstation::new(&MockServer::start(|_| Response::new(404, "")));
    for (kind, arguments, expected) in [
        ("s3", r#"key = "/k""#, "key must not start"),
        ("s3", r#"region = "a.test/""#, "region may contain only"),
        ("s3", r#"sse_customer_key = "a2V5""#, "32 bytes in base64"),
        ("s3", &format!("sse_customer_key = {KEY:?}, kms_key_id = \"k\""), "cannot both be set"),
        ("s3", r#"retry_mode = "other""#, "standard or adaptive"),
        ("gcs", r#"universe_domain = "other.test""#, "universe_domain"),
        ("azurerm", r#"storage_account_name = "a.test/""#, "may contain only"),
        ("http", r#"lock_address = "file:///a""#, "lock_address must be an HTTP"),
        ("http", r#"client_certificate_pem = "a""#, "must be set together"),
        ("pg", r#"conn_str = "sslmode=other""#, "sslmode must be"),
    ] {
        assert_error(
            workstation.create_client(kind, &format!("{}\n{arguments}", get_base_arguments(kind))),
            expected,
        );
    }
}

#[test]
fn only_transient_errors_are_retried_and_unavailable() {
    for (kind, arguments, status, expected_count) in [
        ("s3", "max_retries = 1", 503, 2),
        ("s3", "", 403, 1),
        ("http", "", 500, 3),
        ("http", "", 401, 1),
        ("http", "", 302, 1),
    ] {
        let server = MockServer::start(move |_| Response {
            headers: vec![("location", "/login".into())],
            ..Response::new(status, "")
        });
        let workstation = Workstation::new(&server);
        let result = workstation
            .open_document(kind, &format!("{}\n{arguments}", get_base_arguments(kind)))
            .write_bytes(b"{}");
        assert_eq!(matches!(result.unwrap_err(), StoreError::Unavailable { .. }), status >= 500);
        assert_eq!(server.list_requests().len(), expected_count);
    }
}

#[test]
fn missing_bucket_is_not_an_empty_state() {
    let server = MockServer::start(|_| Response::new(404, ""));
    for kind in ["s3", "gcs", "azurerm"] {
        assert_error(Workstation::new(&server).read_document(kind, get_base_arguments(kind)), "status 404");
    }
}

/// The server stores the lock, but the response to the first attempt is lost.
#[test]
fn retried_lock_request_does_not_conflict_with_itself() {
    for (kind, arguments, conflict_status) in [
        ("s3", "use_lockfile = true", 412),
        ("gcs", "", 412),
        ("http", r#"lock_address = "https://state.test""#, 423),
    ] {
        let mut lock = Vec::<u8>::new();
        let server = MockServer::start(move |request| match &*request.method {
            "GET" if request.target.ends_with("default.tflock") => {
                Response::from_json(json!({"name": "a", "generation": "1"}))
            }
            "GET" => Response::new(200, lock.clone()),
            _ if lock.is_empty() => {
                let body = String::from_utf8_lossy(&request.body);
                lock.extend_from_slice(
                    body.lines().find(|line| line.starts_with("{\"ID\"")).unwrap().as_bytes(),
                );
                Response::new(504, "")
            }
            _ => Response::new(conflict_status, lock.clone()),
        });
        let workstation = Workstation::new(&server);
        let mut document =
            workstation.open_document(kind, &format!("{}\n{arguments}", get_base_arguments(kind)));
        document.acquire_lock(&LockInfo::new("apply")).unwrap();
        assert!(matches!(document.acquire_lock(&LockInfo::new("apply")), Err(StoreError::LockHeld { .. })));
    }
}

#[test]
fn s3_lists_every_page_of_workspaces() {
    let server = MockServer::start(|request| {
        let page = match request.find_parameter("continuation-token") {
            None => {
                "<Contents><Key>env:/a/a b/k</Key></Contents><Contents><Key>env:/b/other</Key></Contents>\
                     <NextContinuationToken>1</NextContinuationToken>"
            }
            Some(_) => {
                "<Contents><Key>env:/c&amp;d/a b/k</Key></Contents><Contents><Key>env:/e/a b/k.tflock</Key></Contents>"
            }
        };
        Response::new(200, format!("<ListBucketResult>{page}</ListBucketResult>"))
    });
    let workstation = Workstation::new(&server);
    assert_eq!(workstation.create_client("s3", S3).unwrap().list_workspaces().unwrap(), ["a", "c&d"]);
}

#[test]
fn http_redirect_to_another_origin_omits_credentials() {
    let server = MockServer::start(|request| match request.get_header("host") {
        "state.test" => {
            Response { headers: vec![("location", "https://other.test/".into())], ..Response::new(302, "") }
        }
        host => Response::new(200, format!("{host}{}", request.get_header("authorization"))),
    });
    assert_eq!(
        Workstation::new(&server).read_document("http", &format!("{HTTP}, username = \"a\"")).unwrap(),
        "other.test"
    );
}

#[test]
fn s3_deletes_only_its_own_lock_file() {
    let other_lock = LockInfo::new("plan").to_json();
    for (delete_status, expected_methods) in [(204, "PUT DELETE"), (412, "PUT DELETE GET")] {
        let other_lock = other_lock.clone();
        let server = MockServer::start(move |request| match &*request.method {
            "PUT" => Response { headers: vec![("etag", "\"1\"".into())], ..Response::new(200, "") },
            "DELETE" => Response::new(delete_status, ""),
            _ => Response::new(200, other_lock.clone()),
        });
        let workstation = Workstation::new(&server);
        let mut document = workstation.open_document("s3", &format!("{S3}, use_lockfile = true"));
        document.acquire_lock(&LockInfo::new("apply")).unwrap();
        assert_eq!(document.release_lock().is_ok(), delete_status == 204);
        let requests = server.list_requests();
        assert_eq!(
            Vec::from_iter(requests.iter().map(|request| &*request.method)).join(" "),
            expected_methods
        );
        assert_eq!(requests[1].get_header("if-match"), "\"1\"");
    }
}
