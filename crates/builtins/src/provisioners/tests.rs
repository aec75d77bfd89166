use std::path::Path;
use std::sync::Mutex;

use lang::{Step, Type};
use tokio_util::sync::CancellationToken;

use super::*;

/// Builds a value of `schema` from `members`, the attributes of an object expression.
pub(super) fn build_arguments(schema: &Block, members: &str) -> Value {
    let given =
        lang::eval_constant(&lang::parse_expression("test", &format!("{{{members}}}")).unwrap()).unwrap();
    schema.to_empty_value().map_children(|step, null| {
        step.select_child(&given)
            .map_or(null.clone(), |value| lang::convert_value(value, &null.ty()).unwrap())
    })
}

/// Runs a provisioner, and returns its output lines and the detail of its error.
pub(super) async fn run_provisioner(
    kind: &str,
    config: &Value,
    connection: &Value,
    dir: &Path,
) -> (Vec<String>, Option<String>) {
    let lines = Mutex::new(Vec::new());
    let collect = |line: &str| lines.lock().unwrap().push(line.to_owned());
    let request = ProvisionRequest {
        type_name: kind,
        config,
        connection,
        object: config,
        base_dir: dir,
        variables: &std::env::vars().collect(),
        on_output: &collect,
        cancel: &CancellationToken::new(),
    };
    let error = dispatch_request(request).await.err();
    (lines.into_inner().unwrap(), error.map(|error| error.detail))
}

fn build_local_config(members: &str) -> Value {
    build_arguments(get_schema("local-exec").unwrap(), members)
}

async fn run_local_exec(config: &Value) -> (Vec<String>, Option<String>) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("sub dir")).unwrap();
    run_provisioner("local-exec", config, &Value::null(Type::Dynamic), dir.path()).await
}

#[tokio::test]
async fn stdout_and_stderr_lines_keep_their_order() {
    let (lines, error) =
        run_local_exec(&build_local_config(r#"command = "echo a; echo b >&2; printf c""#)).await;
    assert_eq!(lines, [r#"Executing: ["/bin/sh" "-c" "echo a; echo b >&2; printf c"]"#, "a", "b", "c"]);
    assert_eq!(error, None);
}

#[tokio::test]
async fn options_are_passed_to_the_command() {
    let members = r#"command = "echo $A $B-; basename \"$PWD\"", environment = {A = "x;y", B = null},
        working_dir = "sub dir", quiet = true, interpreter = ["env", "B=z", "sh", "-c"]"#;
    assert_eq!(
        run_local_exec(&build_local_config(members)).await,
        (vec!["x;y z-".into(), "sub dir".into()], None)
    );
}

#[tokio::test]
async fn failure_reports_exit_status_and_output_tail() {
    let error = run_local_exec(&build_local_config(r#"command = "seq 100000; exit 3""#)).await.1.unwrap();
    assert!(error.contains("exit status: 3") && error.ends_with("100000") && error.len() < 9000, "{error}");
}

#[tokio::test]
async fn error_names_missing_directory_or_interpreter() {
    for members in [r#"working_dir = "absent""#, r#"interpreter = ["absent"]"#] {
        let error =
            run_local_exec(&build_local_config(&format!("command = \"true\", {members}"))).await.1.unwrap();
        assert!(error.contains("absent"), "{error}");
    }
}

#[tokio::test]
async fn a_secret_hides_the_command_and_its_output() {
    let config =
        build_local_config(r#"command = "echo $A | tr a-z A-Z; false", environment = {A = "canary"}"#);
    for marks in [Marks::SENSITIVE, Marks::EPHEMERAL] {
        let result =
            run_local_exec(&config.mark_paths(&[lang::Path(vec![Step::Attr("environment".into())])], marks))
                .await;
        assert!(result.1.is_some() && !format!("{result:?}").to_lowercase().contains("canary"), "{result:?}");
    }
}

#[tokio::test]
async fn cancellation_kills_the_command() {
    let cancel = CancellationToken::new();
    let config = build_local_config(r#"command = "echo started; exec sleep 1000", quiet = true"#);
    let request = ProvisionRequest {
        type_name: "local-exec",
        config: &config,
        connection: &config,
        object: &config,
        base_dir: Path::new("."),
        variables: &std::env::vars().collect(),
        on_output: &|_| cancel.cancel(),
        cancel: &cancel,
    };
    let outcome = dispatch_request(request).await;
    assert!(outcome.unwrap_err().detail.contains("interrupted"));
}

#[test]
fn exactly_one_source_must_be_set() {
    let none = Value::null(Type::Dynamic);
    let errors = |kind, members| {
        validate_arguments(kind, &build_arguments(get_schema(kind).unwrap(), members), &none).len()
    };
    assert_eq!(errors("file", r#"content = "a""#), 0);
    assert_eq!(errors("file", r#"content = "a", source = "b""#), 1);
    assert_eq!(errors("remote-exec", ""), 1);
    assert_eq!(errors("remote-exec", "inline = []"), 0);
}
