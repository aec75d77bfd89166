//! Checks the committed message types against `proto/`. Set `UPDATE_GENERATED=1` to regenerate them.

use std::fs;
use std::path::Path;

/// Messages whose `bytes` fields are `Bytes`, so that undecoded parts of a schema share the response's buffer.
const ZERO_COPY_MESSAGES: [&str; 7] = [
    "SchemaResponse",
    "IdentitySchemasResponse",
    "Description",
    "Block",
    "NestedBlock",
    "NestedType",
    "Attribute",
];

#[test]
fn committed_code_matches_the_proto_files() {
    let crate_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let output_directory = tempfile::tempdir().unwrap();
    let proto_files = ["plugin.proto", "values.proto", "schema.proto", "calls.proto"];
    prost_build::Config::new()
        .out_dir(output_directory.path())
        .btree_map(["."])
        .bytes(ZERO_COPY_MESSAGES.map(|message| format!(".tfplugin.{message}")))
        .compile_fds(protox::compile(proto_files, [crate_directory.join("proto")]).unwrap())
        .unwrap();

    for file_name in ["plugin.rs", "tfplugin.rs"] {
        let expected = fs::read_to_string(output_directory.path().join(file_name)).unwrap();
        let committed_path = crate_directory.join("src/protocol/generated").join(file_name);
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            fs::write(&committed_path, &expected).unwrap();
        }
        assert!(
            fs::read_to_string(&committed_path).unwrap() == expected,
            "{file_name} is outdated: run `UPDATE_GENERATED=1 cargo test -p providers generated`"
        );
    }
}
