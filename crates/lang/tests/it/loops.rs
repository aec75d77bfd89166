//! Caching of loop-invariant subexpressions.

use lang::{Host, Phase, Value};

use crate::support::{CountingScope, eval_value, get_corpus_directory};

/// Evaluates `text` in the apply phase, and returns its value and the number of scope lookups.
fn eval_counting_lookups(text: &str) -> (Value, usize) {
    let scope = CountingScope::new(Host::new(get_corpus_directory(), Phase::Apply, None));
    (
        lang::eval_expr(&lang::parse_expression("test.tf", text).unwrap(), &scope).unwrap(),
        scope.lookup_count.get(),
    )
}

#[test]
fn invariant_subexpression_is_evaluated_once() {
    let text = r#"[for key in ["ssh", "ftp", "http"] : contains(keys(var.ports), key)]"#;
    assert_eq!(eval_counting_lookups(text), (eval_value("[true, false, true]"), 1));
}

#[test]
fn subexpression_of_outer_variable_is_evaluated_once_per_outer_iteration() {
    let text = "[for a in [1, 5] : [for b in [10, 20, 30] : b + max(a, var.n)]]";
    assert_eq!(eval_counting_lookups(text), (eval_value("[[13, 23, 33], [15, 25, 35]]"), 2));
}

#[test]
fn cache_hit_propagates_loop_dependencies_to_parent() {
    let text = "[for a in [1, 2] : [for b in [0, 0] : abs([for c in [0, 0] : abs(abs(a) + c)][1])]]";
    assert_eq!(eval_value(text), eval_value("[[1, 1], [2, 2]]"));
}

#[test]
fn try_that_reads_loop_variable_is_not_cached() {
    assert_eq!(eval_value("[for a in [{}, { x = 1 }, {}] : try(a.x, abs(2))]"), eval_value("[2, 1, 2]"));
}

#[test]
fn impure_calls_run_in_every_iteration() {
    for call in ["uuid()", "upper(uuid())", "[for _ in [1] : uuid()][0]", "templatestring(t, {})"] {
        let text =
            format!(r#"[for t in ["$${{uuid()}}"] : length(distinct([for _ in range(5) : {call}]))][0]"#);
        assert_eq!(eval_counting_lookups(&text).0, eval_value("5"), "{call}");
    }
}

#[test]
fn repeated_list_searches_return_correct_results() {
    let eval_searches = |search| {
        eval_value(&format!("[for l in [concat(range(40), range(40))] : [for n in range(40) : {search}]][0]"))
    };
    assert_eq!(eval_searches("index(l, n)"), eval_value("[for n in range(40) : n]"));
    assert_eq!(
        eval_searches("contains(l, n * 1.5)"),
        eval_value("[for n in range(40) : n % 2 == 0 && n < 27]")
    );
    assert_eq!(eval_searches("contains(l, tostring(n))"), eval_value("[for n in range(40) : false]"));
}
