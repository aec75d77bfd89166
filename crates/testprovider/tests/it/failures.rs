//! Provider errors, crashes, and executables that do not implement the plugin protocol.

use std::os::unix::fs::PermissionsExt;

use lang::Value;

use crate::support::*;

async fn replace_executable(fixture: &mut Fixture, script: &str) {
    let executable = fixture.dir.path().join("impostor");
    std::fs::write(&executable, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&executable, std::fs::Permissions::from_mode(0o755)).unwrap();
    fixture.restart_plugins(|binary| binary.executable = executable).await;
}

async fn get_launch_error(script: &str) -> String {
    let mut fixture = Fixture::new();
    replace_executable(&mut fixture, script).await;
    let error = format_errors(&fixture.plugin.get_schema().await.err().unwrap());
    assert_contains(&error, "registry.terraform.io/hashicorp/test could not be started");
    error
}

#[tokio::test]
async fn an_early_exit_shows_its_status_and_stderr() {
    let error = get_launch_error("echo 'no libc' >&2; exit 3").await;
    assert_contains(&error, "exit status: 3");
    assert_contains(&error, "no libc");
}

#[tokio::test]
async fn error_quotes_output_of_non_plugin_executable() {
    assert_contains(&get_launch_error("echo hello; exec sleep 100").await, "printed \"hello\"");
}

#[tokio::test]
async fn a_plugin_must_offer_tls() {
    let script = "unset PLUGIN_CLIENT_CERT; exec plugins/*/*/*/*/*/terraform-provider-*";
    assert_contains(&get_launch_error(script).await, "offers no TLS");
}

#[tokio::test]
async fn plugin_certificate_must_match_handshake() {
    let script = r#"mkfifo said; { read -r line <said; echo "${line%|*}|b3RoZXI"; } &
        exec plugins/*/*/*/*/*/terraform-provider-* >said"#;
    assert_contains(&get_launch_error(script).await, "invalid peer certificate");
}

#[tokio::test]
async fn error_names_missing_executable() {
    let mut fixture = Fixture::new();
    fixture.restart_plugins(|binary| binary.executable.set_file_name("absent")).await;
    assert_contains(
        &format_errors(&fixture.plugin.get_schema().await.err().unwrap()),
        "absent: No such file",
    );
}

#[tokio::test]
async fn a_failed_create_may_or_may_not_return_an_object() {
    let fixture = Fixture::new();
    let lease = fixture.acquire_lease().await;
    for late in [false, true] {
        let reply = fixture
            .create_resource(&lease, &[("fail_on", to_string_value("create")), ("late", Value::bool(late))])
            .await;
        assert!(reply.has_errors() && !reply.is_lost());
        assert_eq!(reply.value.unwrap().object.value.is_null(), !late);
        assert_eq!(fixture.get_object_directory().read_objects().len(), usize::from(late));
    }
}

#[tokio::test]
async fn crash_marks_reply_lost_reports_only_panic_and_allows_later_calls() {
    let fixture = Fixture::new();
    let instance = fixture.create_instance(&[]).await;
    let lease = instance.acquire_lease().await.unwrap();
    let reply = fixture
        .create_resource(&lease, &[("crash_on", to_string_value("create")), ("late", Value::bool(true))])
        .await;
    let error = format_errors(&reply.diagnostics);
    assert!(reply.is_lost() && !error.contains("private log line"), "{error}");
    assert_contains(
        &error,
        "hashicorp/test stopped during ApplyResourceChange: it ended with exit status: 2",
    );
    assert_contains(&error, "panic: requested crash");

    let unsent = plan_create(&lease, "test_resource", &fixture.build_resource_config(&[]).await).await;
    assert!(unsent.has_errors() && !unsent.is_lost());
    unwrap_reply(fixture.create_resource(&instance.acquire_lease().await.unwrap(), &[]).await);
    assert_eq!(
        (fixture.count_calls("configure"), fixture.get_object_directory().read_objects().len()),
        (2, 2)
    );
}

#[tokio::test]
async fn a_response_of_the_wrong_type_is_lost() {
    let fixture = Fixture::new();
    let reply = fixture
        .create_resource(&fixture.acquire_lease().await, &[("violate", to_string_value("wrong_type"))])
        .await;
    assert!(reply.is_lost() && reply.value.is_none());
    assert_contains(&format_errors(&reply.diagnostics), "hashicorp/test returned a value that does not fit");
}

#[tokio::test]
async fn a_request_of_the_wrong_type_is_not_sent() {
    let fixture = Fixture::new();
    let reply =
        plan_create(&fixture.acquire_lease().await, "test_resource", &to_string_value("no object")).await;
    assert!(reply.has_errors() && !reply.is_lost());
    assert_eq!(fixture.count_calls("plan"), 0);
}

#[tokio::test]
async fn secrets_of_the_configuration_are_redacted() {
    let fixture = Fixture::new();
    let instance = fixture
        .create_instance(&[
            ("token", to_string_value("s3cr3t-token")),
            ("warn_on", to_string_value("validate,configure")),
        ])
        .await;
    let failure = fixture
        .create_resource(&instance.acquire_lease().await.unwrap(), &[("fail_on", to_string_value("create"))])
        .await;
    let output = format_errors(&[failure.diagnostics, instance.wait_for_validation().await].concat());
    assert_eq!(output.matches("Its token is").count(), 3);
    assert!(!output.contains("s3cr3t"), "{output}");
}

#[tokio::test]
async fn a_failure_to_configure_is_not_retried() {
    let fixture = Fixture::new();
    let instance = fixture.create_instance(&[("fail_on", to_string_value("configure"))]).await;
    for _ in 0..2 {
        assert_contains(
            &format_errors(&instance.acquire_lease().await.err().unwrap()),
            "at the configure step",
        );
    }
    assert_eq!(fixture.count_calls("configure"), 1);
}

#[tokio::test]
async fn an_invalid_configuration_is_reported_instead_of_the_crash_it_causes() {
    let fixture = Fixture::new();
    let instance = fixture
        .create_instance(&[
            ("fail_on", to_string_value("validate")),
            ("crash_on", to_string_value("configure")),
        ])
        .await;
    assert_contains(&format_errors(&instance.acquire_lease().await.err().unwrap()), "at the validate step");
}

#[tokio::test]
async fn violations_reach_the_caller_unchanged() {
    let fixture = Fixture::new();
    let lease = fixture.acquire_lease().await;
    let cases = [
        ("wrong_plan", "value", to_string_value("wrong")),
        ("inconsistent_apply", "value", to_string_value("inconsistent")),
        ("unknown_after_apply", "output", Value::unknown(lang::Type::String)),
        ("keep_write_only", "password", to_string_value("p")),
    ];
    for (rule, attribute, expected) in cases {
        let arguments = [
            ("violate", to_string_value(rule)),
            ("value", to_string_value("v")),
            ("password", to_string_value("p")),
        ];
        assert_eq!(
            unwrap_reply(fixture.create_resource(&lease, &arguments).await).object.value.get(attribute),
            Some(&expected)
        );
    }
}

#[tokio::test]
async fn a_fault_can_depend_on_a_file() {
    let fixture = Fixture::new();
    let lease = fixture.acquire_lease().await;
    let arguments = [("fail_on", to_string_value("create")), ("only_if", to_string_value("broken"))];
    unwrap_reply(fixture.create_resource(&lease, &arguments).await);
    std::fs::write(fixture.dir.path().join("world/broken"), "").unwrap();
    assert!(fixture.create_resource(&lease, &arguments).await.has_errors());
}

#[tokio::test]
async fn provider_with_large_stderr_output_is_not_blocked() {
    let mut fixture = Fixture::new();
    let flood = "head -c 1000000 /dev/zero >&2\nexec plugins/*/*/*/*/*/terraform-provider-*";
    replace_executable(&mut fixture, flood).await;
    unwrap_reply(fixture.create_resource(&fixture.acquire_lease().await, &[]).await);
}
