//! Library crates return typed hints, and only the command line words them as commands and flags.

use std::fs;
use std::path::Path;

use testsupport::{Sandbox, assert_contains};

/// `views` renders this command line's output, and the test crates are not part of the library.
const EXEMPT_CRATES: [&str; 3] = ["views", "testprovider", "testsupport"];
/// Files whose flags are arguments of `git`, `az`, `sops` or Terragrunt.
const PROGRAM_CALLERS: [&str; 7] = [
    "terragrunt/src/language/functions/files.rs",
    "terragrunt/src/language/functions/programs.rs",
    "terragrunt/src/stack/changes.rs",
    "terragrunt/src/unit/hooks.rs",
    "cloud/src/azure/identity.rs",
    "fetch/src/packages/git.rs",
    "fetch/src/calls/terraform.rs",
];
/// Substrings of lines that define a file signature or name another program's command.
const EXEMPT_LINES: [&str; 4] =
    ["const MAGIC", "const ENCODED_PLAN_PREFIX", "const FILE_PREFIX", "\"--x-s3\""];

/// Whether `line` has `cairn COMMAND` or `--FLAG`.
fn names_command_or_flag(line: &str) -> bool {
    ["cairn ", "--"].into_iter().flat_map(|prefix| line.match_indices(prefix)).any(|(index, prefix)| {
        !line[..index].ends_with(|previous: char| previous.is_alphanumeric() || "_-".contains(previous))
            && line[index + prefix.len()..].starts_with(|next: char| next.is_ascii_lowercase())
    })
}

/// Returns the lines of `source` that have advice in a string literal. Comments and unit tests are skipped.
fn find_advice(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    // Joining continued lines puts each literal on one line.
    let code: String = code.split("\\\n").map(str::trim_start).collect();
    code.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .filter(|line| !EXEMPT_LINES.iter().any(|exempt| line.contains(exempt)))
        .filter(|line| line.split_once('"').is_some_and(|(_, literals)| names_command_or_flag(literals)))
        .map(|line| line.trim().to_owned())
        .collect()
}

#[test]
fn scanner_finds_commands_and_flags() {
    for source in
        ["\"Run cairn init.\"", "\"Use `cairn \\\n    state migrate`\"", "format!(\"--target={end}\")"]
    {
        assert_eq!(find_advice(source).len(), 1, "{source}");
    }
    assert_eq!(find_advice("// \"cairn init\"\n\"Set url in cairn.hcl\""), [""; 0]);
}

#[test]
fn library_messages_name_no_command_or_flag() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let crates = fs::read_dir(root.join("crates")).unwrap().map(|entry| entry.unwrap().path());
    let crates = crates.chain(["promising", "stackaddrs", "stackeval"].map(|name| root.join(name)));
    let mut violations = Vec::new();
    for directory in crates.filter(|path| !EXEMPT_CRATES.iter().any(|name| path.ends_with(name))) {
        for entry in walkdir::WalkDir::new(directory.join("src")) {
            let path = entry.unwrap().into_path();
            let is_exempt =
                path.ends_with("tests.rs") || PROGRAM_CALLERS.iter().any(|file| path.ends_with(file));
            if path.extension().is_some_and(|extension| extension == "rs") && !is_exempt {
                let lines = find_advice(&fs::read_to_string(&path).unwrap());
                violations.extend(lines.iter().map(|line| format!("{}: {line}", path.display())));
            }
        }
    }
    assert!(violations.is_empty(), "use a `lang::Hint` instead:\n{}", violations.join("\n"));
}

#[test]
fn hint_of_store_error_is_worded_with_global_options() {
    let sandbox = Sandbox::with_test_provider("#- app/main.tf\nlocals {}\n#- app/cairn.identity\ninvalid");
    for command in ["-C app plan", "-C app state list"] {
        assert_contains(&sandbox.expect_failure(command), &["run `cairn -C app state adopt` to write it"]);
    }
}
