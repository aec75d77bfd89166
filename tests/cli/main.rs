//! The command line, through the binary. `INSTA_UPDATE=always cargo test --test cli` rewrites the snapshots.

#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

/// Compares `$text` with the snapshot named after the test, after masking nondeterministic values.
macro_rules! snapshot {
    ($text:expr) => {
        insta::with_settings!({filters => $crate::NONDETERMINISTIC_PATTERNS.to_vec(), omit_expression => true}, {
            insta::assert_snapshot!($text)
        })
    };
}

mod apply_output;
mod browser;
mod causes;
mod chromium;
mod commands;
mod contract;
mod deployments;
mod diffs;
mod drift;
mod errors;
mod escaping;
mod fmt;
mod formats;
mod generated_files;
mod hints;
mod input_errors;
mod json;
mod lsp;
mod maintenance;
mod manual;
mod plans;
mod store_errors;
#[cfg(feature = "opentelemetry")]
mod telemetry;
mod terraform_output;
mod testing;
mod unclaimed;
mod why;
mod wiring;

const NONDETERMINISTIC_PATTERNS: [(&str, &str); 4] = [
    // The serial depends on how writes were batched.
    (r"(?m)^State\\?: .*\n\n?", ""),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "ID"),
    (r"-[0-9a-f]{8,}\b", "-ID"),
    (r"after \d+s", "after 0s"),
];

/// Keeps the test provider's objects in `world/`.
const PROVIDER: &str = r#"provider "test" { dir = "world" }"#;

/// Applies `fixture` as a root module with the test provider.
fn create_applied_module(fixture: &str) -> testsupport::Sandbox {
    let sandbox = testsupport::Sandbox::with_test_provider(&format!("#- provider.tf\n{PROVIDER}"));
    sandbox.write_files(fixture);
    sandbox.run_apply();
    sandbox
}

/// Applies a copy of `examples/quickstart`.
fn create_applied_quickstart() -> testsupport::Sandbox {
    let sandbox = testsupport::Sandbox::from_directory("examples/quickstart");
    sandbox.run_apply();
    sandbox
}

/// Sets an attribute of the test provider's only object, or deletes the object if `change` is `None`.
fn introduce_drift(sandbox: &testsupport::Sandbox, change: Option<(&str, &str)>) {
    let [mut object] = sandbox.get_provider_data().read_objects().try_into().unwrap();
    let path = sandbox.get_provider_data().get_object_path(object["id"].as_str().unwrap());
    let Some((name, value)) = change else { return std::fs::remove_file(path).unwrap() };
    object[name] = value.into();
    std::fs::write(path, object.to_string()).unwrap();
}
