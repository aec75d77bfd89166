//! Modules in S3 and Cloud Storage.

use serde_json::json;
use testsupport::{MockServer, Response};

use super::{Project, assert_error_contains, format_module, packing, write_file};

/// Serves `m.zip` and `tree/main.tf`, through both services' APIs. The prefix `escape/` lists a key with `..`.
fn start_server() -> MockServer {
    MockServer::start(|request| {
        let path = request.get_path().replace("%2F", "/");
        match request.find_parameter("prefix").as_deref() {
            Some("tree/") if path.starts_with("/storage/") => {
                Response::from_json(json!({"items": [{"name": "tree/main.tf", "generation": "1"}]}))
            }
            Some(prefix) => {
                let keys = ["tree/", "tree/main.tf", "escape/../../main.tf"]
                    .into_iter()
                    .filter(|key| key.starts_with(prefix));
                let contents: String =
                    keys.map(|key| format!("<Contents><Key>{key}</Key></Contents>")).collect();
                Response::new(200, format!("<ListBucketResult>{contents}</ListBucketResult>"))
            }
            None if path.ends_with("/m.zip") => {
                Response::new(200, packing::build_zip(&[("main.tf", &format_module("archive"))]))
            }
            None if path.ends_with("/main.tf") => Response::new(200, format_module("prefix")),
            None => Response::new(404, "<Error><Code>NoSuchKey</Code></Error>"),
        }
    })
}

fn create_project(server: &MockServer, source: &str) -> Project {
    let mut project = Project::with_module_call(source, "");
    server.list_variables().iter().for_each(|(name, value)| project.set_variable(name, value));
    project.set_variable("AWS_SHARED_CREDENTIALS_FILE", "~/credentials");
    project.set_variable("GOOGLE_OAUTH_ACCESS_TOKEN", "google");
    let format_profile = |name| format!("[{name}]\naws_access_key_id = {name}\naws_secret_access_key = s\n");
    write_file(&project.home.join("credentials"), ["default", "other"].map(format_profile).concat());
    project
}

#[test]
fn downloads_archive_or_prefix_with_credentials() {
    let server = start_server();
    for (source, expected_output, expected_request) in [
        (
            "s3::https://s3-eu-west-1.amazonaws.com/modules/m.zip?version=7",
            "archive",
            ["modules.s3.eu-west-1.amazonaws.com", "/m.zip?versionId=7", "Credential=default/"],
        ),
        (
            "modules.s3.amazonaws.com/tree?aws_profile=other",
            "prefix",
            ["modules.s3.us-east-1.amazonaws.com", "/tree/main.tf", "Credential=other/"],
        ),
        (
            "s3::https://minio.test/modules/m.zip?region=home&aws_access_key_id=id&aws_access_key_secret=s",
            "archive",
            ["minio.test", "/modules/m.zip", "/home/s3/"],
        ),
        (
            "gcs::https://www.googleapis.com/storage/v1/modules/a/m.zip",
            "archive",
            ["storage.googleapis.com", "/storage/v1/b/modules/o/a%2Fm.zip?alt=media", "Bearer google"],
        ),
        (
            "www.googleapis.com/storage/v1/modules/tree",
            "prefix",
            ["storage.googleapis.com", "/storage/v1/b/modules/o/tree%2Fmain.tf?alt=media", "Bearer google"],
        ),
    ] {
        assert_eq!(create_project(&server, source).load_called_outputs().unwrap(), expected_output);
        let (request, [host, target, authorization]) =
            (server.list_requests().pop().unwrap(), expected_request);
        assert_eq!((request.get_header("host"), &*request.target), (host, target));
        assert!(request.get_header("authorization").contains(authorization), "{request:?}");
    }
}

#[test]
fn rejects_missing_objects_and_invalid_sources() {
    let server = start_server();
    for (source, expected) in [
        (
            "s3::https://minio.test/modules/other.zip?aws_access_key_id=id&aws_access_key_secret=hush-7Kq2-9xZ4",
            "does not exist",
        ),
        ("s3::https://minio.test/modules/other", "does not exist"),
        ("s3::https://minio.test/modules/escape", "leads outside"),
        ("s3::https://minio.test/modules/m.zip?unknown=1", "does not support the query"),
        (&format!("s3::https://minio.test/modules/m.zip?checksum=sha256:{}", "0".repeat(64)), "checksum"),
        ("gcs::https://other.test/storage/v1/modules/m.zip", "must have the form"),
    ] {
        let error = assert_error_contains(create_project(&server, source).load_called_outputs(), expected);
        assert!(!error.contains("hush"), "{error}");
    }
    assert!(server.list_requests().iter().all(|request| request.get_header("host") == "minio.test"));
}
