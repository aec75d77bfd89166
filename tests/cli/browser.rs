//! The HTML pages, in Chromium.

use serde_json::json;
use testsupport::Sandbox;

use crate::chromium::Browser;
use crate::drift::create_drifted_deployments;

const COMPONENT_COUNT: usize = 200;

/// Saves a plan that replaces the object of each of 200 components, whose dependencies skip columns at random.
fn save_large_plan() -> Sandbox {
    let mut random = fastrand::Rng::with_seed(7);
    let mut stack = String::from(
        "#- main.tfcomponent.hcl\n\
         required_providers {\nterraform = { source = \"terraform.io/builtin/terraform\" }\n}\n\
         provider \"terraform\" \"this\" {}\n\
         variable \"cidr\" {\ntype = string\ndefault = \"10.0.0.0/16\"\n}\n",
    );
    for index in 0..COMPONENT_COUNT {
        let upstream = match index {
            0 => "var.cidr".into(),
            _ => format!("component.c{}.id, component.c{}.id", random.usize(..index), random.usize(..index)),
        };
        stack += &format!(
            "component \"c{index}\" {{\nsource = \"./module\"\ninputs = {{ upstream = [{upstream}] }}\n\
             providers = {{ terraform = provider.terraform.this }}\n}}\n"
        );
    }
    stack += "#- module/main.tf\nvariable \"upstream\" { type = list(string) }\n\
              resource \"terraform_data\" \"a\" { triggers_replace = var.upstream }\n\
              output \"id\" { value = terraform_data.a.id }";
    let sandbox = Sandbox::new(&stack);
    sandbox.run_apply();
    sandbox.expect_success("plan --var cidr=10.1.0.0/16 --out saved");
    sandbox
}

/// One test, because starting the browser takes longer than any check.
#[test]
#[ignore = "needs Chromium"]
fn pages_work_in_a_browser() {
    let sandbox = save_large_plan();
    let browser = &mut Browser::launch(&sandbox);
    browser.load_page(&sandbox.expect_success("show saved --format html"));
    check_first_screen(browser);
    check_graph_geometry(browser);
    check_keyboard_navigation(browser);
    browser.load_page(&crate::escaping::save_plan_with_payload().expect_success("show saved --format html"));
    check_search_folding_and_escaping(browser);
    browser
        .load_page(&create_drifted_deployments().run_cairn("drift --format html").assert_exit_code(2).stdout);
    check_drift_page(browser);
}

fn check_first_screen(browser: &mut Browser<'_>) {
    let actual = browser.evaluate_script(
        r##"return {
              cause: all("#causes p").map((it) => it.textContent),
              fits: all("#causes")[0].getBoundingClientRect().bottom <= innerHeight,
              beside: all(".destroys summary small").filter((it) => it.textContent.endsWith("var.cidr")).length,
            };"##,
    );
    let cause = "Cause: a new value for var.cidr replaces 200 objects in 200 components";
    assert_eq!(actual, json!({"cause": [cause], "fits": true, "beside": COMPONENT_COUNT}));
}

/// Samples each edge at intervals shorter than a box's height.
fn check_graph_geometry(browser: &mut Browser<'_>) {
    let actual = browser.evaluate_script(
        r#"const boxes = all("svg rect").map((it) => it.getBBox()).map(({ x, y, width, height }) => ({ x, y, width, height }));
           const contains = (box, { x, y }, margin) =>
             x > box.x + margin && x < box.x + box.width - margin && y > box.y - 2 && y < box.y + box.height + 2;
           const edges = all("svg > path");
           const isHidden = (edge) => {
             for (let length = edge.getTotalLength(); length > 0; length -= 20) {
               const { x, y } = edge.getPointAtLength(length);
               if (boxes.some((box) => contains(box, { x, y }, 1))) return true;
             }
           };
           const touches = (edge, end, length) =>
             contains(document.querySelector(`#${edge.dataset[end]} rect`).getBBox(), edge.getPointAtLength(length), -1);
           return {
             boxes: new Set(boxes.map(({ x, y }) => `${x} ${y}`)).size,
             has_long_edges: edges.filter((edge) => edge.getBBox().width > 200).length > 50,
             hidden_edges: edges.filter(isHidden).length,
             detached_edges: edges.filter((it) => !touches(it, "from", 0) || !touches(it, "to", it.getTotalLength())).length,
             overflowing_labels: all("svg text").filter((it) => it.getBBox().width > it.previousSibling.getBBox().width).length,
           };"#,
    );
    let expected = json!({
        "boxes": COMPONENT_COUNT,
        "has_long_edges": true,
        "hidden_edges": 0,
        "detached_edges": 0,
        "overflowing_labels": 0,
    });
    assert_eq!(actual, expected);
}

fn check_keyboard_navigation(browser: &mut Browser<'_>) {
    // Each step has its keys, a selector for the element that then has the focus, and a condition on that element.
    let steps = [
        ("Tab", "#causes a", "it.textContent == 'component.c0.terraform_data.a'"),
        ("Tab", "table a", "it.textContent == 'component.c0'"),
        ("End", "table a", "it.textContent == 'component.c99'"),
        ("Tab", "svg a", "it.lastChild.textContent == 'component.c0'"),
        ("ArrowRight", "svg a", "all('path.selected').some((edge) => edge.dataset.to == it.id)"),
        ("ArrowLeft", "svg a", "it.lastChild.textContent == 'component.c0'"),
        ("End", "svg a", "it == all('svg a').at(-1) && all('figure')[0].scrollLeft > 0"),
        ("Home Enter", "section", "it.textContent.startsWith('component.c0 ')"),
        ("Tab Enter", "summary", "!it.parentElement.open"),
        ("/ c 1 9 9 . t", "#search", "all('output')[0].value == '1 of 200'"),
        ("Tab Space", "#destructive", "it.checked"),
        ("Tab Tab Enter", "#fold", "all('details[open]').length == 0"),
    ];
    let check_step = |browser: &mut Browser<'_>, (keys, selector, condition): (&str, &str, &str)| {
        browser.press_keys(keys);
        let actual = browser.evaluate_script(&format!(
            "const it = document.activeElement, {{ top, left }} = it.getBoundingClientRect();
             const isVisible = top >= 0 && top < innerHeight && left >= 0 && left < innerWidth;
             return (it.matches('{selector}') && isVisible && {condition}) || it.outerHTML.slice(0, 200);"
        ));
        assert_eq!(actual, true, "after {keys}");
    };
    steps.into_iter().for_each(|step| check_step(browser, step));
    // A link clears the filter that hides its diff, and unfolds it.
    browser.evaluate_script("all('#causes a')[0].focus();");
    let condition = "it.parentElement.open && it.textContent.startsWith('component.c1.')";
    check_step(browser, ("ArrowDown Enter", "summary", condition));
}

fn check_search_folding_and_escaping(browser: &mut Browser<'_>) {
    let actual = browser.evaluate_script(
        r#"const shown = () => all("details").filter((it) => it.checkVisibility()).length;
           const search = (text) => {
             const box = document.getElementById("search");
             box.value = text;
             box.dispatchEvent(new Event("input"));
             return shown();
           };
           const click = (id) => (document.getElementById(id).click(), all("details[open]").length);
           return {
             title: document.title,
             images: document.images.length,
             is_text: document.querySelector("main").textContent.includes("<img src=x"),
             boxes: all("svg rect").length,
             searches: [search("SHOP:2"), search('service["us"]'), search("no such text"), search("")],
             open: [click("fold"), click("unfold")],
             destructive: (click("destructive"), shown()),
           };"#,
    );
    let expected = json!({
        "title": "Plan for deployment default",
        "images": 0,
        "is_text": true,
        "boxes": 4,
        "searches": [1, 1, 0, 6],
        "open": [0, 6],
        "destructive": 4,
    });
    assert_eq!(actual, expected);
}

fn check_drift_page(browser: &mut Browser<'_>) {
    browser.press_keys("/ Tab Space");
    let actual = browser.evaluate_script(
        r#"return [all("td:last-child"), all("details:not([hidden]) summary")]
             .map((elements) => elements.map((it) => it.textContent.trim()));"#,
    );
    let deleted = r#"component.app.test_resource.a["queue"] went missing outside Cairn"#;
    assert_eq!(actual, json!([["drifted", "no drift", "no objects"], [deleted]]));
}
