//! Parsing with a `ParseCache` gives the result of parsing the whole file.

use std::sync::Arc;

use lang::{Diagnostics, ParseCache, SourceFile, SourceLog, parse_source};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const ORIGINAL: &str = r#"# é
a "x" {
  b = [for k, v in var.m : "${k}%{ if v }!%{ endif }%{ for i in v }${i}%{ endfor }" if !v]
  c { d = (f(1, g...)[*].h[local.i] + -j) }
} // end

/* } */ e {}
locals {
  text = <<E
z {}
E
  map = { k = 1, a.b = x ? y : z }
}
  last { n = null }
"#;

const INSERTIONS: &[&str] = &[
    "", "x", "é", " ", "\n", "\r\n", "{", "}", "}\n", "\"", "(", "#", "/*", "*/", "<<E\n", "\nE\n",
    "k = 1\n", "n {}\n", "n {\n", "\u{feff}",
];

/// Returns the tree with the range and the text of each expression, or the errors.
fn describe_parse(text: &str, log: SourceLog) -> Result<String, Diagnostics> {
    let log = Arc::new(log);
    let body = parse_source(&SourceFile::logged("main.tf", text, &log))?;
    let mut description = format!("{body:?}");
    body.visit_exprs(&mut |expr, _| {
        description += &format!("\n{:?} {}", expr.span.range(), expr.span.text())
    });
    Ok(description)
}

fn check_text(text: &str, cache: &Arc<ParseCache>) {
    let constructors: [fn() -> SourceLog; 2] = [SourceLog::with_syntax_recovery, SourceLog::default];
    for create_log in constructors {
        let actual = describe_parse(text, create_log().with_parse_cache(cache.clone()));
        assert_eq!(actual, describe_parse(text, create_log()), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn edited_text_parses_as_without_a_cache(
        edits in vec((any::<Index>(), select(&[0_usize, 0, 1, 5, 1000][..]), select(INSERTIONS), any::<bool>()), 1..4),
    ) {
        let (cache, mut text) = (Arc::new(ParseCache::default()), ORIGINAL.to_owned());
        prop_assert!(describe_parse(&text, SourceLog::default().with_parse_cache(cache.clone())).is_ok());
        for (index, deleted_length, insertion, is_at_line_start) in edits {
            let offset = text.floor_char_boundary(index.index(text.len() + 1));
            let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
            let start = if is_at_line_start { line_start } else { offset };
            let end = text.floor_char_boundary(start + deleted_length);
            text.replace_range(start..end, insertion);
            check_text(&text, &cache);
        }
    }
}
