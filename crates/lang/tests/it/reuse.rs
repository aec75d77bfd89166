//! Reuse of results across evaluations: of file reads, and of operations on large collections.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use lang::secrets::{self, OutputKind, PLACEHOLDER};
use lang::{FileVersion, Host, Marks, Phase, Type, convert_value};

use crate::support::{CountingScope, eval_value};

/// More than the number of operations after which a collection stores a result.
const REPEAT_COUNT: usize = 40;

/// Waits until the metadata of `paths` would show another write.
fn wait_for_versions(paths: &[&Path]) {
    while !paths.iter().all(|path| FileVersion::from_metadata(&path.metadata().unwrap()).is_some()) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that the list `text` is reused and equals `before`, and that it equals `after` once `edit_files` has run.
#[track_caller]
fn assert_follows_edit(text: &str, [before, after]: [&str; 2], edit_files: impl FnOnce(&Path)) {
    let directory = tempfile::tempdir().unwrap();
    let (root, nested) = (directory.path(), directory.path().join("data/nested"));
    fs::create_dir_all(&nested).unwrap();
    fs::write(nested.join("a.json"), "[1]").unwrap();
    fs::write(root.join("target"), "").unwrap();
    symlink("../target", root.join("data/link")).unwrap();
    wait_for_versions(&[root, &root.join("data"), &nested, &root.join("target")]);

    let scope = CountingScope::new(Host::new(root, Phase::Plan, None));
    let expr = lang::parse_expression("test.tf", text).unwrap();
    let [_, stored, reused] = [(); 3].map(|()| lang::eval_expr(&expr, &scope).unwrap());
    assert!(std::ptr::eq(stored.elements().unwrap(), reused.elements().unwrap()), "{text} was not reused");
    assert_eq!(reused.elements(), eval_value(before).elements());
    edit_files(root);
    assert_eq!(lang::eval_expr(&expr, &scope).unwrap().elements(), eval_value(after).elements());
}

#[test]
fn a_file_is_read_again_after_a_write_of_the_same_size() {
    let text = r#"reverse(jsondecode(file("data/nested/a.json")))"#;
    assert_follows_edit(text, ["[1]", "[2]"], |root| {
        fs::write(root.join("data/nested/a.json"), "[2]").unwrap()
    });
}

#[test]
fn a_missing_file_is_read_once_it_exists() {
    for text in [r#"try([file("new")], ["missing"])"#, r#"fileexists("new") ? [file("new")] : ["missing"]"#] {
        assert_follows_edit(text, [r#"["missing"]"#, r#"["x"]"#], |root| {
            fs::write(root.join("new"), "x").unwrap()
        });
    }
}

#[test]
fn a_file_set_follows_new_files() {
    let patterns =
        [("**/b.*", "data/nested/b.json"), ("data/nested/b.json", "data/nested/b.json"), ("new/*", "new/b")];
    for (pattern, path) in patterns {
        assert_follows_edit(
            &format!("concat([1], [for path in fileset(\".\", {pattern:?}) : path])"),
            ["[1]", &format!("[1, {path:?}]")],
            |root| {
                fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
                fs::write(root.join(path), "").unwrap();
            },
        );
    }
}

#[test]
fn a_file_set_follows_the_target_of_a_link() {
    assert_follows_edit(r#"fileset("data", "*")"#, [r#"["link"]"#, "[]"], |root| {
        fs::remove_file(root.join("target")).unwrap();
    });
}

#[test]
fn repeated_conversions_follow_the_type_and_the_marks() {
    let text = "[for number in range(30) : number % 20]";
    let types = [Type::list(Type::String), Type::set(Type::Number), Type::list(Type::Number)];
    let shared = eval_value(text);
    for index in 0..REPEAT_COUNT {
        let (ty, marks) = (&types[index / 2 % types.len()], Marks::from_flags(index % 2 == 0, false));
        let expected = convert_value(&eval_value(text).marked(marks), ty).unwrap();
        assert_eq!(convert_value(&shared.marked(marks), ty).unwrap(), expected);
    }
}

#[test]
fn repeated_set_operations_return_correct_results() {
    let eval_lengths = |call| {
        eval_value(&format!(
            "[for all in [range(30)] : [for n in range({REPEAT_COUNT}) : length({call})]][0]"
        ))
    };
    let eval_expected =
        |below, above| eval_value(&format!("[for n in range({REPEAT_COUNT}) : n < 30 ? {below} : {above}]"));
    assert_eq!(eval_lengths("setintersection(all, [n, 99], all)"), eval_expected(1, 0));
    assert_eq!(eval_lengths("setsubtract([n, 99], all)"), eval_expected(1, 2));
    assert_eq!(eval_lengths("setsubtract(all, [n])"), eval_expected(29, 30));
}

#[test]
fn a_collection_is_registered_again_with_other_marks() {
    let list = eval_value(r#"[for number in range(30) : "Reused-S3cret-${number}!"]"#);
    (0..REPEAT_COUNT).for_each(|_| secrets::register_value(&list.marked(Marks::EPHEMERAL)));
    assert_eq!(secrets::redact_text("Reused-S3cret-29!", OutputKind::Value), "Reused-S3cret-29!");
    secrets::register_value(&list.marked(Marks::SENSITIVE));
    assert_eq!(secrets::redact_text("Reused-S3cret-29!", OutputKind::Value), PLACEHOLDER);
}
