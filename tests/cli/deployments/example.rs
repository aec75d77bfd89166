use testsupport::{Sandbox, assert_contains_unwrapped};

#[test]
fn example_readme_commands_succeed() {
    let sandbox = Sandbox::from_directory("examples/deployments");
    let readme = sandbox.read_file("README.md");
    let printed: Vec<_> = readme
        .lines()
        .filter_map(|line| line.strip_prefix("cairn "))
        .map(|line| sandbox.expect_success(line))
        .collect();
    assert_contains_unwrapped(&printed[3], &["10.2.1.10", "10.2.1.11"]);
    assert_eq!(
        sandbox.expect_success("-C app state list -d staging")
            + &sandbox.expect_success("-C network state list -d production"),
        ""
    );
}
