//! The Azure credential chain. The mock's only blob contains the request's host, query and authorization.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;
use testsupport::{MockServer, Response};

use super::{Workstation, assert_error, get_rsa_identity, verify_jwt};

const PRINCIPAL: &str = "ARM_USE_AZUREAD=true ARM_TENANT_ID=tenant ARM_CLIENT_ID=client";
const FILES: &str = r#"
#- az
#!/bin/sh
case "$*" in *expired*) echo "Please run 'az login'." >&2; exit 1 ;; esac
printf '{"id": "from-cli", "accessToken": "%s", "expires_on": 99999999999}' "$*"
#- token
from-file
"#;

/// Each token that it issues names the credential for which it was exchanged.
pub(super) fn start_server() -> MockServer {
    MockServer::start(|request| {
        let build_token = |token: &str| {
            Response::from_json(
                json!({"access_token": token, "expires_in": 3600, "expires_on": "99999999999"}),
            )
        };
        let [host, authorization] = ["host", "authorization"].map(|name| request.get_header(name));
        let proof = request.find_parameter("client_secret").or(request.find_parameter("client_assertion"));
        match (request.get_path(), proof.as_deref()) {
            (_, Some("wrong")) => {
                Response::new(401, r#"{"error": "invalid_client", "error_description": "AADSTS7000215"}"#)
            }
            (path, Some(token)) if token.contains('.') => {
                let claims = verify_jwt(token);
                assert_eq!(
                    (&claims["aud"], &claims["sub"]),
                    (&json!(format!("https://{host}{path}")), &json!("client"))
                );
                build_token("certificate")
            }
            ("/tenant/oauth2/v2.0/token", Some(proof)) => build_token(&format!("{proof}@{host}")),
            ("/msi", _) => {
                build_token(&format!("msi:{}", request.find_parameter("client_id").unwrap_or_default()))
            }
            ("/oidc", _) => Response::from_json(json!({
                "value": authorization.replace("Bearer ", "github:"),
                "oidcToken": request.find_parameter("serviceConnectionId"),
            })),
            ("/metadata/endpoints", _) => Response::from_json(json!({
                "authentication": {"loginEndpoint": "https://login.stack.test/"}, "suffixes": {"storage": "stack.test"},
            })),
            (path, _) if path.starts_with("/subscriptions/") => Response::from_json(json!({
                "keys": [{"value": "a2V5"}], "properties": {"primaryEndpoints": {"blob": "https://zone.test/"}},
            })),
            _ => Response::new(200, format!("{host} {} {authorization}", request.target)),
        }
    })
}

fn create_workstation(server: &MockServer, variables: &str) -> Workstation {
    let workstation = Workstation::new(server).with_files(FILES).with_variables(variables);
    std::fs::set_permissions(workstation.home.resolve_path("az"), PermissionsExt::from_mode(0o755)).unwrap();
    workstation
}

fn read_blob(workstation: &Workstation, arguments: &str) -> Result<String, String> {
    workstation.read_document(
        "azurerm",
        &format!("storage_account_name = \"a\", container_name = \"c\", key = \"k\"\n{arguments}"),
    )
}

#[test]
fn selects_source_in_terraform_order() {
    let server = start_server();
    let request_url = format!("{}/oidc?a=1", server.url);
    for (variables, arguments, expected) in [
        ("ARM_ACCESS_KEY=a2V5 ARM_SAS_TOKEN=sig=1", "", "a.blob.core.windows.net /c/k SharedKey a:"),
        ("ARM_SAS_TOKEN=?sig=a%2Fb", "", "/c/k?sig=a%2Fb "),
        ("ARM_CLIENT_SECRET=secret ARM_USE_MSI=true", "", "Bearer secret@login.microsoftonline.com"),
        (
            "",
            r#"client_secret_file_path = "token", environment = "china""#,
            "chinacloudapi.cn /c/k Bearer from-file@login.china",
        ),
        (
            "ARM_CLIENT_SECRET=secret",
            r#"metadata_host = "stack.test""#,
            "a.blob.stack.test /c/k Bearer secret@login.stack.test",
        ),
        ("ARM_USE_OIDC=true ARM_OIDC_TOKEN=jwt", "", "Bearer jwt@"),
        (
            &format!("ACTIONS_ID_TOKEN_REQUEST_URL={request_url} ACTIONS_ID_TOKEN_REQUEST_TOKEN=t"),
            "use_oidc = true",
            "Bearer github:t@",
        ),
        (
            &format!("SYSTEM_OIDCREQUESTURI={request_url} SYSTEM_ACCESSTOKEN=t"),
            r#"use_oidc = true, ado_pipeline_service_connection_id = "pipeline""#,
            "Bearer pipeline@",
        ),
        (
            "ARM_CLIENT_ID= AZURE_CLIENT_ID=client AZURE_FEDERATED_TOKEN_FILE=token",
            "use_aks_workload_identity = true",
            "Bearer from-file@",
        ),
        ("ARM_USE_MSI=true ARM_OIDC_TOKEN=jwt", "", "Bearer msi:client"),
        (
            "",
            "",
            "Bearer account get-access-token --scope https://storage.azure.com/.default --tenant tenant",
        ),
        (
            "ARM_SUBSCRIPTION_ID=s",
            r#"resource_group_name = "g", lookup_blob_endpoint = true"#,
            "zone.test /c/k Bearer",
        ),
        ("ARM_USE_AZUREAD=false", r#"resource_group_name = "g""#, "SharedKey a:"),
    ] {
        let workstation = create_workstation(&server, &format!("{PRINCIPAL} {variables}"));
        testsupport::assert_contains(&read_blob(&workstation, arguments).unwrap(), &[expected]);
    }
    let request =
        server.list_requests().into_iter().find(|request| request.target.contains("listKeys")).unwrap();
    assert_eq!(
        request.get_path(),
        "/subscriptions/from-cli/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a/listKeys"
    );
    assert!(request.get_header("authorization").contains("https://management.azure.com/.default"));
}

#[test]
fn certificate_in_pem_signs_assertion() {
    let (server, (key, certificate)) = (start_server(), get_rsa_identity());
    let workstation = create_workstation(&server, &format!("{PRINCIPAL} ARM_CLIENT_SECRET=secret"));
    let workstation = workstation.with_files(&format!("#- client.pem\n{key}{certificate}"));
    assert!(
        read_blob(&workstation, r#"client_certificate_path = "client.pem""#)
            .unwrap()
            .ends_with("Bearer certificate")
    );
}

#[test]
#[ignore = "needs OpenSSL 3"]
fn certificate_in_pkcs12_signs_assertion() {
    let (server, (key, certificate)) = (start_server(), get_rsa_identity());
    let workstation =
        create_workstation(&server, PRINCIPAL).with_files(&format!("#- client.pem\n{key}{certificate}"));
    let format_arguments = |password| {
        format!("client_certificate_path = \"client.pfx\", client_certificate_password = {password:?}")
    };
    for flags in ["", "-legacy"] {
        let script =
            format!("openssl pkcs12 -export -in client.pem -out client.pfx -passout pass:right {flags}");
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(workstation.home.resolve_path(""))
                .status()
                .unwrap()
                .success()
        );
        assert!(read_blob(&workstation, &format_arguments("right")).unwrap().ends_with("Bearer certificate"));
    }
    assert_error(read_blob(&workstation, &format_arguments("wrong")), "invalid password");
}

#[test]
fn failure_of_selected_source_is_an_error() {
    let server = start_server();
    for (variables, expected) in [
        (
            "ARM_CLIENT_SECRET=wrong",
            "the service principal client: the service rejected the credentials (status 401: invalid_client: AADSTS7000215",
        ),
        ("ARM_CLIENT_SECRET=secret ARM_CLIENT_SECRET_FILE_PATH=token", "client_secret differs"),
        ("ARM_TENANT_ID=expired", "Please run 'az login'"),
        ("ARM_USE_CLI=false", "no service principal"),
        ("ARM_USE_AZUREAD=false", "one of access_key"),
        ("ARM_ENVIRONMENT=other", "environment must be"),
    ] {
        assert_error(
            read_blob(&create_workstation(&server, &format!("{PRINCIPAL} {variables}")), ""),
            expected,
        );
    }
    assert_eq!(server.list_requests().len(), 1);
}
