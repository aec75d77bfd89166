//! A saved plan as Markdown and HTML.

use testsupport::Sandbox;

use crate::create_applied_quickstart;

#[test]
fn markdown_is_a_summary_with_folded_diffs() {
    let sandbox = create_applied_quickstart();
    sandbox.expect_success("plan --replace component.database.terraform_data.database --out saved");
    snapshot!(sandbox.expect_success("show saved --format markdown"));
}

#[test]
fn markdown_fits_the_comment_size_limit_and_counts_omitted_changes() {
    let sandbox = Sandbox::new(
        "resource \"terraform_data\" \"a\" {\ncount = 200\ninput = format(\"%0900d\", count.index)\n}",
    );
    sandbox.expect_success("plan --out saved");
    let page = sandbox.expect_success("show saved --format markdown");
    assert!(page.len() <= 65_536);
    let omitted_count = 200 - page.matches("will be created").count();
    assert!(page.contains(&format!("({omitted_count} changes left out")), "{page}");
}

#[test]
fn markdown_puts_destructive_changes_first_when_every_part_is_too_long() {
    let fixture = r#"
        variable "revision" { default = "a" }
        locals { padding = format("%0400d", 0) }
        resource "terraform_data" "added" {
          for_each = toset([for index in range(var.revision == "a" ? 0 : 100) : "é${index}${local.padding}"])
          input    = each.key
        }
        resource "terraform_data" "huge" { triggers_replace = format("%s%099999d", var.revision, 0) }
        resource "terraform_data" "replaced" {
          for_each         = toset([for index in range(100) : "é${index}${local.padding}"])
          triggers_replace = "${var.revision}${each.key}"
        }
        output "huge" { value = format("%s%099999d", var.revision, 0) }
        check "long" {
          assert {
            condition     = var.revision == "a"
            error_message = format("%099999d", 0)
          }
        }"#;
    let sandbox = Sandbox::new(fixture);
    sandbox.run_apply();
    sandbox.expect_success("plan --var revision=b --out saved");
    let page = sandbox.expect_success("show saved --format markdown");
    assert!(page.len() <= 65_536, "the page has {} bytes", page.len());
    let parts =
        ["replaces 101 objects and creates 100", "# terraform_data.huge must be replaced", "(truncated"];
    testsupport::assert_contains(&page, &parts);
    assert!(!page.contains("will be created"), "{page}");
    assert_eq!(page.matches("<details>").count(), page.matches("```\n\n</details>").count());
}

#[test]
fn html_loads_no_external_resources() {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    sandbox.expect_success("plan --out saved");
    let page = sandbox.expect_success("show saved --format html");
    assert!(page.contains("default-src 'none'") && !page.contains("src=") && !page.contains("<link"));
    assert_eq!(page.matches("href=\"").count(), page.matches("href=\"#").count());
}

#[test]
fn one_component_can_be_shown_alone() {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    sandbox.expect_success("plan --out saved");
    let text = sandbox.expect_success("show saved --component component.network");
    assert!(text.contains("3 to add") && !text.contains("database"));
    let document =
        sandbox.run_cairn("show saved --json --component component.network").assert_success().parse_json();
    assert_eq!(
        document,
        sandbox.run_cairn("show saved --json").parse_json()["components"]["component.network"]
    );
    assert_eq!(document["resource_changes"][0]["address"], "terraform_data.network");
}

#[test]
fn a_saved_plan_shows_its_warnings_as_text_in_every_format() {
    let sandbox = Sandbox::new(
        r#"
        variable "replica_count" { default = 1 }
        check "redundancy" {
          assert {
            condition     = var.replica_count > 1
            error_message = "One replica has no failover <script>."
          }
        }"#,
    );
    sandbox.expect_success("plan --out saved");
    for (format, expected) in [("text", "<script>"), ("markdown", r"\<script\>"), ("html", "&lt;script&gt;")]
    {
        let page = sandbox.expect_success(&format!("show saved --format {format}"));
        assert!(page.contains(&format!("One replica has no failover {expected}.")), "{page}");
    }
}
