//! The key providers that call a service, against mocks.

use base64::prelude::*;
use serde_json::{Value, json};
use testsupport::{MockServer, Request, Response, Sandbox, assert_contains_unwrapped};

use super::*;

const KEY_NAME: &str = "projects/p/locations/global/keyRings/r/cryptoKeys/k";

/// Wraps or unwraps the key in `text` by reversing its bytes.
fn reverse_bytes(text: &str) -> String {
    BASE64_STANDARD.encode(BASE64_STANDARD.decode(text).unwrap().into_iter().rev().collect::<Vec<_>>())
}

fn parse_body(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

/// Creates a module whose every request, including those for credentials, reaches `server`.
fn create_service_module(server: &MockServer, kind: &str, arguments: &str) -> Sandbox {
    let sandbox = create_module(&(format_method_with_provider("main", kind, arguments) + ENCRYPTED_STATE));
    server.list_variables().iter().fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value))
}

pub(super) fn create_openbao_module() -> (MockServer, Sandbox) {
    let server = MockServer::start(|request| {
        let input = parse_body(request);
        let data = match request.target.as_str() {
            _ if request.get_header("x-vault-token") != "bao-token" => return Response::new(403, "{}"),
            "/v1/transit/datakey/plaintext/state" => {
                let key = BASE64_STANDARD.encode(Vec::from_iter(
                    (0..input["bits"].as_u64().unwrap() / 8).map(|_| fastrand::u8(..)),
                ));
                json!({"ciphertext": format!("vault:v1:{}", reverse_bytes(&key)), "plaintext": key})
            }
            "/v1/transit/decrypt/state" => {
                json!({"plaintext": reverse_bytes(input["ciphertext"].as_str().unwrap().strip_prefix("vault:v1:").unwrap())})
            }
            _ => return Response::new(404, "{}"),
        };
        Response::from_json(json!({ "data": data }))
    });
    let sandbox = create_service_module(
        &server,
        "openbao",
        &format!("key_name = \"state\"\naddress = {:?}", server.url),
    );
    (server, sandbox.with_env("BAO_TOKEN", "bao-token"))
}

#[test]
fn gcp_kms_wraps_one_key_per_apply() {
    let server = MockServer::start(|request| {
        let input = parse_body(request);
        assert_eq!(request.get_header("authorization"), "Bearer google-token");
        assert_eq!(input["additionalAuthenticatedData"], "Y29udGV4dA==");
        let [from, to] = match request.target.strip_prefix(&format!("/v1/{KEY_NAME}:")).unwrap() {
            "encrypt" => ["plaintext", "ciphertext"],
            _ => ["ciphertext", "plaintext"],
        };
        Response::from_json(json!({ to: reverse_bytes(input[from].as_str().unwrap()) }))
    });
    let arguments = format!(
        "kms_encryption_key = {KEY_NAME:?}\nkey_length = 32\naccess_token = \"google-token\"\n\
         additional_authenticated_data = base64encode(\"context\")"
    );
    let sandbox = create_service_module(&server, "gcp_kms", &arguments)
        .with_env("GOOGLE_KMS_CUSTOM_ENDPOINT", &format!("{}/v1/", server.url));
    sandbox.run_apply();
    let list_methods = || {
        let requests = server.list_requests().into_iter();
        requests.map(|request| request.target.rsplit(':').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(list_methods(), ["encrypt"]);
    let metadata = read_envelope(&sandbox)["meta"]["key_provider.gcp_kms.main"].as_str().unwrap().to_owned();
    let metadata: Value = serde_json::from_slice(&BASE64_STANDARD.decode(metadata).unwrap()).unwrap();
    let key = parse_body(&server.list_requests()[0])["plaintext"].as_str().unwrap().to_owned();
    assert_eq!(metadata, json!({"ciphertext": reverse_bytes(&key)}));
    assert_state_is_readable(&sandbox);
    assert_eq!(list_methods(), ["encrypt", "decrypt", "decrypt"]);
    assert_no_plaintext(&sandbox);
}

#[test]
fn key_provider_error_stops_the_run_before_any_fallback() {
    let (_server, sandbox) = create_openbao_module();
    sandbox.run_apply();
    assert_state_is_readable(&sandbox);
    let sandbox = sandbox.with_env("BAO_TOKEN", "expired-token");
    let error = sandbox.expect_failure("plan");
    assert_contains_unwrapped(
        &error,
        &["Cannot get a key from key_provider.openbao.main: access was denied (status 403"],
    );
}

#[test]
fn context_of_a_key_is_stored_and_sent_again_to_decrypt() {
    let key = BASE64_STANDARD.encode([7; 32]);
    for (kind, arguments, member, expected) in [
        (
            "aws_kms",
            "kms_key_id = \"k\"\nkey_spec = \"AES_256\"\nregion = \"us-east-1\"\naccess_key = \"a\"\n\
             secret_key = \"s\"\nencryption_context = { team = \"original\" }",
            "EncryptionContext",
            json!({"team": "original"}),
        ),
        (
            "openbao",
            "key_name = \"k\"\naddress = \"https://bao.test\"\ntoken = \"t\"\ntransit_engine_path = \"/keys\"\n\
             associated_data = base64encode(\"original\")",
            "associated_data",
            json!(BASE64_STANDARD.encode("original")),
        ),
    ] {
        let body =
            json!({"Plaintext": key, "CiphertextBlob": key, "data": {"plaintext": key, "ciphertext": "c"}});
        let server = MockServer::start(move |_| Response::from_json(body.clone()));
        let sandbox = create_service_module(&server, kind, arguments);
        sandbox.run_apply();
        sandbox.replace_text("encryption.tf", "original", "edited");
        sandbox.expect_success("state list");
        let requests = server.list_requests();
        assert!(requests.len() >= 2);
        for request in requests {
            assert_eq!(parse_body(&request)[member], expected);
            assert!(kind != "openbao" || request.target.starts_with("/v1/keys/"), "{}", request.target);
        }
    }
}
