//! `cairn fmt`.

use testsupport::{Outcome, Sandbox};

const UNFORMATTED: &str = "locals {\na=1\n    longer   =\"${var.a}\"\n}\n";
const FORMATTED: &str = "locals {\n  a      = 1\n  longer = var.a\n}\n";

fn create_unformatted_files() -> Sandbox {
    let names =
        ["main.tf", "a.tfcomponent.hcl", "a.tfdeploy.hcl", "inner/main.tf", ".cairn/main.tf", "notes.txt"];
    Sandbox::new(&names.map(|name| format!("#- {name}\n{UNFORMATTED}")).concat())
}

#[test]
fn files_of_every_kind_are_rewritten_and_named() {
    let sandbox = create_unformatted_files();
    assert_eq!(sandbox.expect_success("fmt"), "a.tfcomponent.hcl\na.tfdeploy.hcl\nmain.tf\n");
    assert_eq!(sandbox.read_file("a.tfdeploy.hcl"), FORMATTED);
    assert_eq!(sandbox.expect_success("fmt -recursive"), "inner/main.tf\n");
    sandbox.expect_success("fmt -check -recursive");
}

#[test]
fn check_changes_nothing() {
    let sandbox = create_unformatted_files();
    snapshot!(sandbox.run_cairn("fmt --check --diff main.tf").assert_exit_code(1).stdout);
    assert_eq!(sandbox.read_file("main.tf"), UNFORMATTED);
}

#[test]
fn standard_input_is_filtered() {
    assert_eq!(Sandbox::new("").run_with_input("fmt -", UNFORMATTED).assert_success().stdout, FORMATTED);
}

#[test]
fn an_invalid_file_is_reported_and_the_others_are_formatted() {
    let sandbox = create_unformatted_files();
    sandbox.write_files("#- broken.tf\nlocals {");
    assert!(sandbox.expect_failure("fmt").contains("broken.tf"));
    assert_eq!([sandbox.read_file("broken.tf"), sandbox.read_file("main.tf")], ["locals {\n", FORMATTED]);
}

#[test]
fn the_examples_are_formatted() {
    Sandbox::from_directory("examples").expect_success("fmt --check --diff --recursive");
}

#[test]
#[ignore = "needs terraform"]
fn formatting_of_random_whitespace_matches_terraform() {
    let [cairn_sandbox, terraform_sandbox] = [(); 2].map(|()| Sandbox::from_directory("examples"));
    let mut random = fastrand::Rng::with_seed(1);
    let paths = walkdir::WalkDir::new(cairn_sandbox.get_project_dir())
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "tf"));
    let names: Vec<_> = paths
        .map(|path| path.strip_prefix(cairn_sandbox.get_project_dir()).unwrap().to_str().unwrap().to_owned())
        .collect();
    for name in &names {
        let mut widen =
            |c| if c == ' ' { [" ", "   ", "\t"][random.usize(..3)].into() } else { String::from(c) };
        let scrambled: String = cairn_sandbox.read_file(name).chars().map(&mut widen).collect();
        [&cairn_sandbox, &terraform_sandbox]
            .iter()
            .for_each(|sandbox| std::fs::write(sandbox.resolve_path(name), &scrambled).unwrap());
    }
    assert_ne!(cairn_sandbox.expect_success("fmt --recursive"), "");
    Outcome::from_command(terraform_sandbox.build_command("terraform").args(["fmt", "-recursive"]))
        .assert_success();
    names.iter().for_each(|name| {
        assert_eq!(cairn_sandbox.read_file(name), terraform_sandbox.read_file(name), "{name}")
    });
}
