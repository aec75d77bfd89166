//! The size of plans and the order of changes where dependency sets are large enough to be shared.

use std::collections::BTreeSet;

use serde_json::json;
use testsupport::Sandbox;

use crate::{create_module, create_stack, iter_elements, list_calls, record_calls};

/// Longer than the largest set that is stored inline.
const CHAIN_LENGTH: usize = 24;

fn repeat_text(count: usize, format_item: impl Fn(usize) -> String) -> String {
    (0..count).map(format_item).collect()
}

/// Formats resources `r0`, `r1` and so on, each of which reads the previous one.
fn format_chain(length: usize) -> String {
    repeat_text(length, |index| {
        let value =
            index.checked_sub(1).map_or("null".into(), |previous| format!("test_resource.r{previous}.id"));
        format!("resource \"test_resource\" \"r{index}\" {{\nname = \"r{index}\"\nvalue = {value}\n}}\n")
    })
}

fn format_blocks(count: usize) -> String {
    repeat_text(count, |index| format!("resource \"terraform_data\" \"r{index}\" {{}}\n"))
}

fn list_deletes(indices: impl Iterator<Item = usize>) -> Vec<String> {
    indices.map(|index| format!("delete r{index}")).collect()
}

#[track_caller]
fn assert_linear_plan_size(size: usize, create_sandbox: impl Fn(usize) -> Sandbox) {
    let [small, large] = [size, 10 * size].map(|size| {
        let sandbox = create_sandbox(size);
        sandbox.expect_success("plan --out saved");
        sandbox.expect_success("graph saved");
        sandbox.resolve_path("saved").metadata().unwrap().len()
    });
    assert!(large <= 12 * small, "the plan grew from {small} to {large} bytes");
}

#[test]
fn the_plan_of_a_chain_grows_linearly() {
    assert_linear_plan_size(30, |length| {
        Sandbox::new(&repeat_text(length, |index| {
            let input = if index == 0 { "1".into() } else { format!("terraform_data.r{}.id", index - 1) };
            format!("resource \"terraform_data\" \"r{index}\" {{ input = {input} }}\n")
        }))
    });
}

#[test]
fn the_plan_of_depends_on_between_modules_grows_linearly() {
    assert_linear_plan_size(20, |count| {
        let calls =
            "module \"a\" { source = \"./m\" }\nmodule \"b\" {\nsource = \"./m\"\ndepends_on = [module.a]\n}";
        Sandbox::new(&format!("#- main.tf\n{calls}\n#- m/main.tf\n{}", format_blocks(count)))
    });
}

#[test]
fn the_plan_of_nested_modules_grows_linearly() {
    assert_linear_plan_size(6, |depth| {
        let modules = repeat_text(depth, |level| {
            let call = format!("module \"nested\" {{ source = \"../m{}\" }}\n", level + 1);
            format!("#- m{level}/main.tf\n{}{}", format_blocks(2), if level + 1 < depth { &call } else { "" })
        });
        Sandbox::new(&format!("#- main.tf\nmodule \"nested\" {{ source = \"./m0\" }}\n{modules}"))
    });
}

#[test]
fn the_plan_of_instances_that_index_a_stack_grows_linearly() {
    assert_linear_plan_size(10, |count| {
        Sandbox::new(&format!(
            r#"
            #- main.tfcomponent.hcl
            locals {{ keys = toset([for index in range({count}) : "k${{index}}"]) }}
            stack "upstream" {{
              for_each = local.keys
              source   = "./upstream"
            }}
            component "reader" {{
              for_each = local.keys
              source   = "./leaf"
              inputs   = {{ value = stack.upstream[each.key].value }}
            }}
            #- upstream/main.tfcomponent.hcl
            component "leaf" {{
              source = "../leaf"
              inputs = {{ value = "x" }}
            }}
            output "value" {{
              type  = string
              value = component.leaf.value
            }}
            #- leaf/main.tf
            variable "value" {{}}
            output "value" {{ value = var.value }}"#
        ))
    });
}

#[test]
fn the_graph_of_a_chain_of_repeated_calls_has_no_implied_edges() {
    let calls = repeat_text(CHAIN_LENGTH, |index| {
        let value =
            index.checked_sub(1).map_or("1".into(), |previous| format!("module.m{previous}[count.index].id"));
        format!("module \"m{index}\" {{\nsource = \"./m\"\ncount = 2\nvalue = {value}\n}}\n")
    });
    let module = r#"
        variable "value" {}
        resource "terraform_data" "r" { input = var.value }
        output "id" { value = terraform_data.r.id }"#;
    let graph =
        Sandbox::new(&format!("#- main.tf\n{calls}#- m/main.tf{module}")).expect_success("terraform graph");
    let format_node = |index| format!("\"module.m{index}.terraform_data.r\"");
    let expected: BTreeSet<_> = (1..CHAIN_LENGTH)
        .map(|index| format!("{} -> {};", format_node(index), format_node(index - 1)))
        .collect();
    let edges = graph.lines().filter(|line| line.contains("->")).map(|line| line.trim().to_owned());
    assert_eq!(edges.collect::<BTreeSet<_>>(), expected);
}

#[test]
fn a_chain_is_destroyed_in_order_after_its_middle_is_forgotten_and_its_blocks_are_removed() {
    let module = create_module(&format_chain(CHAIN_LENGTH));
    module.run_apply();
    let exported = module.run_cairn("state export --show-sensitive").assert_success().parse_json();
    let last = iter_elements(&exported["resources"]).find(|resource| resource["name"] == "r23").unwrap();
    let mut expected: Vec<_> = (0..CHAIN_LENGTH - 1).map(|index| format!("test_resource.r{index}")).collect();
    expected.sort();
    assert_eq!(last["instances"][0]["dependencies"], json!(expected));

    module.expect_success("state rm test_resource.r18 test_resource.r19 test_resource.r20");
    module.write_files("#- main.tf\nlocals {}");
    module.expect_success("plan --out saved");
    let calls = record_calls(&module, &["delete"], || module.expect_success("apply saved"));
    assert_eq!(calls, list_deletes((0..CHAIN_LENGTH).rev().filter(|index| !(18..=20).contains(index))));
}

#[test]
fn a_renamed_component_keeps_the_order_of_its_dependents_objects() {
    let stack = create_stack(&format!(
        "#- main.tfcomponent.hcl\n{}\n#- chain/main.tf\n{}\n{}\n#- reader/main.tf\n{}\n{}",
        r#"component "chain" {
          source    = "./chain"
          providers = { test = provider.test.main }
        }
        component "reader" {
          source    = "./reader"
          inputs    = { id = component.chain.id }
          providers = { test = provider.test.main }
        }"#,
        format_chain(CHAIN_LENGTH),
        "output \"id\" { value = test_resource.r23.id }",
        "variable \"id\" {}",
        "resource \"test_resource\" \"r24\" {\nname = \"r24\"\nvalue = var.id\n}",
    ));
    stack.run_apply();
    stack.replace_text("main.tfcomponent.hcl", "component \"chain\"", "component \"renamed\"");
    stack.replace_text("main.tfcomponent.hcl", "component.chain.id", "\"none\"");
    stack.write_files(
        "#- moved.tfcomponent.hcl\nmoved {\nfrom = component.chain\nto = component.renamed\n}\n\
         #- chain/main.tf\nterraform {\nrequired_providers {\ntest = { source = \"hashicorp/test\" }\n}\n}\n\
         #- reader/main.tf\nvariable \"id\" {}\nterraform {\nrequired_providers {\ntest = { source = \"hashicorp/test\" }\n}\n}",
    );
    stack.run_apply();
    assert_eq!(list_calls(&stack, &["delete"]), list_deletes((0..=CHAIN_LENGTH).rev()));
}

#[test]
fn only_data_with_a_large_set_has_format_2() {
    for (length, expected_format) in [(3, 1), (CHAIN_LENGTH, 2)] {
        let module = create_module(&format_chain(length));
        module.run_apply();
        module.expect_success("plan --out saved");
        let plan = std::fs::read(module.resolve_path("saved")).unwrap();
        assert!(plan.starts_with(format!("cairn plan {{\"format\":{expected_format},").as_bytes()));
        // The last byte of SQLite's `user_version`.
        assert_eq!(
            std::fs::read(module.resolve_path("cairn.state/default.db")).unwrap()[63],
            expected_format
        );
    }
}

#[test]
fn a_reused_subexpression_follows_the_values_of_each_module_instance() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tf
        module "m" {
          count  = 6
          source = "./m"
          items  = [for index in range(70) : { name = "m${count.index}-${index}" }]
        }
        output "names" { value = [for m in module.m : m.names] }
        #- m/main.tf
        variable "items" { type = list(object({ name = string })) }
        resource "terraform_data" "r" {
          count = 4
          input = [
            var.items.*.name[count.index],
            element(var.items[*].name, count.index),
            [for item in var.items : "${item.name}/${count.index}"][count.index],
            [for item in var.items : uuid()][0],
          ]
        }
        output "names" {
          value = {
            last       = slice(terraform_data.r[3].input, 0, 3)
            uuid_count = length(distinct([for r in terraform_data.r : r.input[3]]))
          }
        }"#,
    );
    sandbox.run_apply();
    let expected: Vec<_> = (0..6)
        .map(|index| format!("m{index}-3"))
        .map(|name| json!({"last": [name, name, format!("{name}/3")], "uuid_count": 4}))
        .collect();
    assert_eq!(sandbox.run_cairn("output --json names").assert_success().parse_json(), json!(expected));
}

#[test]
fn a_reused_file_that_changes_during_the_apply_is_an_error() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tf
        module "before" {
          count  = 6
          source = "./m"
        }
        resource "terraform_data" "rewrite" {
          depends_on = [module.before]
          provisioner "local-exec" { command = "echo '[2]' > data.json" }
        }
        module "after" {
          depends_on = [terraform_data.rewrite]
          source     = "./m"
        }
        #- m/main.tf
        resource "terraform_data" "r" { input = jsondecode(file("data.json"))[0] }
        #- data.json
        [1]"#,
    );
    let output = sandbox.expect_failure("apply --auto-approve");
    assert!(output.contains("differs from the one that the plan was made with"), "{output}");
    assert!(!sandbox.expect_success("state list").contains("module.after"));
}
