//! Plans with `changed_only`, which skip unchanged instances.

use stackeval::{Plan, PlanOptions};

use crate::support::{Stack, create_variable, format_changes, render_component, render_resource_component};

fn create_changed_only_options() -> PlanOptions {
    PlanOptions { changed_only: true, ..PlanOptions::default() }
}

fn list_skipped_names(plan: &Plan) -> Vec<String> {
    plan.header.skipped.iter().map(|addr| addr.name.to_string()).collect()
}

#[track_caller]
fn plan_and_list_skipped(stack: &Stack) -> Vec<String> {
    list_skipped_names(&stack.create_plan(&create_changed_only_options()).unwrap())
}

fn create_applied_stack(files: &str) -> Stack {
    let stack = Stack::new(files);
    stack.apply_until_converged();
    stack
}

fn render_stack_with_settings(settings: &str) -> String {
    let provider =
        format!("provider \"test\" \"own\" {{\n config {{\n dir = \"world\"\n {settings}\n }}\n}}\n");
    [
        render_resource_component("a", "").replace("test.main", "test.own"),
        render_resource_component("b", ""),
        provider,
    ]
    .concat()
}

const TOKEN: &str = "variable \"token\" {\n type = string\n ephemeral = true\n}\n";

#[test]
fn an_unchanged_stack_reads_no_remote_object() {
    let output = "output \"b\" {\n type = string\n value = component.b.output\n}\n";
    let stack = create_applied_stack(
        &[
            &render_resource_component("a", ""),
            &render_resource_component("b", "value = component.a.output"),
            output,
        ]
        .concat(),
    );
    let state = stack.read_state();
    let plan = stack.create_plan(&create_changed_only_options()).unwrap();
    assert_eq!(list_skipped_names(&plan), ["a", "b"]);
    assert!(!plan.header.applyable);
    stack.apply_plan(&plan).unwrap();
    assert_eq!((stack.read_state(), stack.list_called_objects("read")), (state, vec![]));
}

#[test]
fn plans_change_that_provider_derives_from_its_environment() {
    let files = r#"
        #- external/main.tf
        resource "test_resource" "r" {
          violate = "unstable_plan"
          only_if = "expired"
        }"#;
    let stack = create_applied_stack(
        &[&render_component("a", "./external", ""), &render_resource_component("b", ""), files].concat(),
    );
    assert_eq!(plan_and_list_skipped(&stack), ["a", "b"]);
    stack.directory.write_files("#- world/expired\nyes");
    let plan = stack.create_plan(&create_changed_only_options()).unwrap();
    assert_eq!(list_skipped_names(&plan), ["b"]);
    assert_eq!(format_changes(&plan), ["Update component.a.test_resource.r"]);
}

#[test]
fn a_changed_input_replans_only_components_whose_inputs_change() {
    let files = |value| {
        let readers = [
            render_resource_component("b", "value = component.a.output"),
            render_resource_component("c", "value = component.a.name"),
        ];
        render_resource_component("a", &format!("value = {value}")) + &readers.concat()
    };
    let stack = create_applied_stack(&files(1));
    stack.directory.write_files(&files(2));
    assert_eq!(plan_and_list_skipped(&stack), ["c"]);
    assert_eq!(stack.converge_with_options(&create_changed_only_options()).unwrap().changes.change, 2);
    assert_eq!(plan_and_list_skipped(&stack), ["a", "b", "c"]);
    stack.assert_no_changes();
}

#[test]
fn an_edit_to_a_child_module_is_detected() {
    let files = "#- outer/main.tf\nmodule \"m\" { source = \"../inner\" }\n#- inner/main.tf\nresource \"test_resource\" \"r\" {}";
    let stack = create_applied_stack(
        &[&render_component("a", "./outer", ""), &render_resource_component("b", ""), files].concat(),
    );
    stack.directory.write_files("#- inner/more.tf\nresource \"test_resource\" \"s\" {}");
    assert_eq!(plan_and_list_skipped(&stack), ["b"]);
}

#[test]
fn a_change_to_a_file_input_is_detected() {
    let files = r#"
        #- reader/main.tf
        resource "test_resource" "r" { value = join(",", [for name in fileset("texts", "*") : file("texts/${name}")]) }
        #- texts/one
        1"#;
    let stack = create_applied_stack(&(render_component("a", "./reader", "") + files));
    assert_eq!(
        (plan_and_list_skipped(&stack), stack.list_called_objects("read")),
        (vec!["a".to_owned()], vec![])
    );
    for edit in ["#- texts/one\n2", "#- texts/two\n2"] {
        stack.directory.write_files(edit);
        assert_eq!(stack.converge_with_options(&create_changed_only_options()).unwrap().changes.change, 1);
    }
}

#[test]
fn a_module_that_reads_the_clock_is_planned() {
    let files = "#- clock/main.tf\nresource \"test_resource\" \"r\" { value = timestamp() }";
    assert!(
        plan_and_list_skipped(&create_applied_stack(&(render_component("a", "./clock", "") + files)))
            .is_empty()
    );
}

#[test]
fn the_fingerprint_covers_provider_settings_but_not_the_phase() {
    let stack = create_applied_stack(&render_stack_with_settings(
        r#"role = terraform.applying ? "admin" : "reader""#,
    ));
    assert_eq!(plan_and_list_skipped(&stack), ["a", "b"]);
    stack.directory.write_files(&render_stack_with_settings(r#"role = "other""#));
    assert_eq!(plan_and_list_skipped(&stack), ["b"]);
}

#[test]
fn the_fingerprint_covers_secrets_with_a_machine_local_key() {
    let stack = Stack::new(&(render_stack_with_settings("token = var.token") + TOKEN));
    let options_with_token = |token| PlanOptions {
        variables: vec![create_variable("token", token)],
        ..create_changed_only_options()
    };
    stack.converge_with_options(&options_with_token("canary")).unwrap();
    assert!(!format!("{:?}", stack.read_state()).contains("canary"));
    assert_eq!(list_skipped_names(&stack.create_plan(&options_with_token("canary")).unwrap()), ["a", "b"]);
    assert_eq!(list_skipped_names(&stack.create_plan(&options_with_token("other")).unwrap()), ["b"]);
    std::fs::remove_dir_all(stack.directory.resolve_path("cache")).unwrap();
    assert_eq!(list_skipped_names(&stack.create_plan(&options_with_token("canary")).unwrap()), ["b"]);
}

#[test]
fn the_fingerprint_ignores_identity_tokens() {
    let deployments = r#"
        #- main.tfdeploy.hcl
        identity_token "cloud" { audience = ["cloud"] }
        deployment "one" { inputs = { token = identity_token.cloud.jwt } }"#;
    let mut stack = Stack::new(&(render_stack_with_settings("token = var.token") + TOKEN + deployments));
    stack.environment = vec![("CAIRN_IDENTITY_TOKEN_cloud".into(), "first".into())];
    stack.apply_until_converged();
    stack.environment[0].1 = "second".into();
    assert_eq!(plan_and_list_skipped(&stack), ["a", "b"]);
}

#[test]
fn a_failed_apply_is_planned_again() {
    let stack = create_applied_stack(&render_resource_component("a", ""));
    stack.directory.write_files(&render_resource_component("a", r#"value = 2, fail_on = "update""#));
    stack.converge_with_options(&create_changed_only_options()).unwrap_err();
    assert_eq!(
        format_changes(&stack.create_plan(&create_changed_only_options()).unwrap()),
        ["Update component.a.test_resource.this"]
    );
}

#[test]
fn drift_is_detected_once_it_is_in_state() {
    let stack = create_applied_stack(&render_resource_component("a", ""));
    std::fs::remove_dir_all(stack.directory.resolve_path("world")).unwrap();
    assert_eq!(plan_and_list_skipped(&stack), ["a"]);
    stack
        .converge_with_options(&crate::support::create_plan_options(stackeval::PlanMode::RefreshOnly))
        .unwrap();
    assert_eq!(
        format_changes(&stack.create_plan(&create_changed_only_options()).unwrap()),
        ["Create component.a.test_resource.this"]
    );
}

#[test]
fn a_replacement_or_a_new_dependency_is_not_skipped() {
    let stack =
        create_applied_stack(&(render_resource_component("a", "") + &render_resource_component("b", "")));
    let replace = vec!["component.a.test_resource.this".into()];
    assert_eq!(
        list_skipped_names(
            &stack.create_plan(&PlanOptions { replace, ..create_changed_only_options() }).unwrap()
        ),
        ["b"]
    );
    let dependent =
        render_component("b", "./thing", "inputs = { name = \"b\" }\n depends_on = [component.a]");
    stack.directory.write_files(&(render_resource_component("a", "") + &dependent));
    assert_eq!(plan_and_list_skipped(&stack), ["a"]);
}

#[test]
fn dependency_order_propagates_through_a_skipped_component() {
    let files = |value| {
        let first = render_resource_component("a", &format!("value = {value}, delay_ms = 100"));
        [
            first,
            render_resource_component("b", "value = component.a.name"),
            render_resource_component("c", &format!("value = \"{value}${{component.b.name}}\"")),
        ]
        .concat()
    };
    let stack = create_applied_stack(&files(1));
    stack.directory.write_files(&files(2));
    assert_eq!(plan_and_list_skipped(&stack), ["b"]);
    stack.converge_with_options(&create_changed_only_options()).unwrap();
    assert_eq!(stack.list_called_objects("updated"), ["a", "c"]);
}

#[test]
fn a_skipped_root_module_keeps_its_outputs() {
    let stack = Stack::from_files("#- main.tf\noutput \"a\" { value = 1 }");
    let outputs = stack.apply_until_converged().outputs;
    assert_eq!(plan_and_list_skipped(&stack), ["main"]);
    assert_eq!(stack.converge_with_options(&create_changed_only_options()).unwrap().outputs, outputs);
}
