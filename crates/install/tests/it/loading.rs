//! Loading of local sources.

use std::sync::Arc;

use install::{MAX_MODULE_DEPTH, load_files};
use lang::Value;

use crate::support::{
    Project, Registry, assert_error_contains, block_on, format_diagnostics, format_module,
    format_module_call, get_root_module, join_output_names,
};

#[test]
fn local_source_may_be_outside_root_directory() {
    let project = Project::with_module_call("../home/shared/./net/", "");
    crate::support::write_file(&project.home.join("shared/net/main.tf"), format_module("shared"));
    let configuration = project.load_configuration().unwrap();
    let called = &get_root_module(&configuration).children["m"];
    assert_eq!((&*called.dir, &*join_output_names(called)), ("../home/shared/net", "shared"));
    assert!(!project.dir.join(".cairn").exists());
}

#[test]
fn local_path_is_never_fetched_from_registry() {
    let registry = Registry::start_server();
    let project = Project::new(&[("acme/net/any/main.tf", &format_module("local"))]);
    let services = format!("services = {{ \"modules.v1\" = {:?} }}", registry.format_url("/v1/modules/"));
    project.write_cli_config(&format!("host \"registry.terraform.io\" {{\n{services}\n}}"));
    project.write_file("main.tf", &format_module_call("./acme/net/any", ""));
    assert_eq!(project.load_called_outputs().unwrap(), "local");
    project.write_file("main.tf", &format_module_call("acme/net/any", ""));
    assert_error_contains(project.load_called_outputs(), "Write \"./acme/net/any\"");
    assert!(registry.find_requests("").is_empty());
}

#[test]
fn resolves_sources_relative_to_symlink_target() {
    let project = Project::new(&[
        ("main.tf", &format_module_call("./link", "")),
        ("real/a/main.tf", &format_module_call("../b", "")),
        ("real/b/main.tf", &format_module("beside")),
    ]);
    std::os::unix::fs::symlink("real/a", project.dir.join("link")).unwrap();
    let configuration = project.load_configuration().unwrap();
    assert_eq!(join_output_names(&get_root_module(&configuration).children["m"].children["m"]), "beside");

    std::fs::remove_dir_all(&project.dir).unwrap();
    let reloaded =
        block_on(project.create_installer().load_snapshot(&configuration.snapshot)).into_result().unwrap();
    assert_eq!(reloaded.snapshot, configuration.snapshot);
}

#[test]
fn reports_errors_of_all_directories() {
    let calls = "module \"a\" { source = \"./a\" }\nmodule \"b\" { source = \"./absent\" }\n";
    let errors = format_diagnostics(
        load_files([("main.tf", calls), ("a/x.tf", "output \"o\" {}"), ("a/y.tf", "{")]).errors,
    );
    assert_eq!(errors.lines().count(), 3, "{errors}");
}

#[test]
fn rejects_cyclic_deep_or_exponential_calls() {
    let errors = |files: Vec<(String, String)>| format_diagnostics(load_files(files).errors);
    let file = |level: usize| if level == 0 { "main.tf".to_owned() } else { format!("m{level}/main.tf") };
    let format_next_source = |level: usize| format!("{}/m{}", if level == 0 { "." } else { ".." }, level + 1);
    let build_chain = |depth, text: &dyn Fn(usize) -> String| {
        (0..=depth)
            .map(|level| (file(level), if level < depth { text(level) } else { String::new() }))
            .collect()
    };
    let call_next = |level| format_module_call(&format_next_source(level), "");
    assert_eq!(errors(build_chain(MAX_MODULE_DEPTH, &call_next)), "");
    assert!(errors(build_chain(MAX_MODULE_DEPTH + 1, &call_next)).contains("at most 100 deep"));
    assert!(
        errors(build_chain(40, &|level| call_next(level) + &call_next(level).replace("\"m\"", "\"n\"")))
            .contains("100000 calls")
    );
    assert!(
        errors(vec![(file(0), format_module_call("./m1", "")), (file(1), format_module_call("..", ""))])
            .contains(". → m1 → .")
    );
}

#[test]
fn evaluates_source_from_const_variables() {
    let main = "variable \"kind\" {\n type = string\n const = true\n default = \"a\"\n}\n\
                locals { dir = \"./${var.kind}\" }\nmodule \"m\" { source = local.dir }\n";
    let mut project = Project::new(&[
        ("main.tf", main),
        ("a/main.tf", &format_module("a")),
        ("b/main.tf", &format_module("b")),
    ]);
    assert_eq!(project.load_called_outputs().unwrap(), "a");
    project.options.const_value = Some(Arc::new(|_| Ok(Some(Value::string("b")))));
    assert_eq!(project.load_called_outputs().unwrap(), "b");
    project.write_file("main.tf", &main.replace("const = true", ""));
    assert_error_contains(project.load_called_outputs(), "only const variables");
}
