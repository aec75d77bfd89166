//! Runs the commands shown in the documentation.

use std::path::Path;

use testsupport::{Outcome, Sandbox};

const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read_repository_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY_ROOT).join(path)).unwrap()
}

/// Returns the lines of the `sh` blocks of the page at `path`.
fn list_shell_lines(path: &str) -> Vec<String> {
    let page = read_repository_file(path);
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.flat_map(str::lines).map(str::to_owned).collect()
}

/// Runs the commands of the page at `path` in order, next to a copy of `examples/`. Skips those that CI runs as a
/// step, possibly without optimisation.
fn run_page(path: &str) {
    let (steps, mut lines) = (read_repository_file(".ci/run"), list_shell_lines(path));
    lines.retain(|line| !["\n", " --debug "].iter().any(|end| steps.contains(&format!("step {line}{end}"))));
    assert!(!lines.is_empty(), "{path} has no commands");
    let directory = Path::new(env!("CARGO_BIN_EXE_cairn")).parent().unwrap();
    let sandbox = Sandbox::new("")
        .with_env("PATH", &format!("{}:{}", directory.display(), std::env::var("PATH").unwrap()));
    sandbox.copy_directory("examples", "examples");
    Outcome::from_command(sandbox.build_command("sh").args(["-exc", &lines.join("\n")])).assert_success();
}

#[test]
fn readme_commands_succeed() {
    run_page("README.md");
}

#[test]
fn getting_started_commands_succeed() {
    run_page("docs/getting-started.md");
}

#[test]
fn terragrunt_commands_succeed() {
    run_page("docs/terragrunt.md");
}

#[test]
fn every_command_is_in_the_reference() {
    let page = include_str!("../../docs/commands.md");
    let help = Sandbox::new("").expect_success("--help");
    let listed =
        help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    let missing: Vec<_> =
        listed.filter(|name| *name != "help" && !page.contains(&format!("`{name}"))).collect();
    assert_eq!(missing, [""; 0]);
}
