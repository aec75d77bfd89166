//! The CLI configuration is written in HCL 1, which allows a few forms that HCL 2 does not.

/// Converts `text` from HCL 1 to HCL 2. In HCL 1:
///
/// - `dev_overrides { "a/b" = … }` is a block with quoted names, where HCL 2 needs a map.
/// - Blocks may nest on one line.
/// - `${` is literal text.
pub(super) fn convert_to_hcl2(text: &str) -> String {
    let mut converted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(token) = find_first_token(rest) {
        rest = &rest[token.len()..];
        match token {
            "{" => {
                if converted.trim_end().ends_with("dev_overrides") {
                    converted.push('=');
                }
                let line = rest.lines().next().unwrap_or_default().trim();
                let needs_newline = !line.is_empty() && !line.starts_with(['#', '/', '}']);
                converted.push_str(if needs_newline { "{\n" } else { "{" });
            }
            "}" => {
                let precedes_identifier =
                    rest.trim_start_matches([' ', '\t']).starts_with(char::is_alphabetic);
                let needs_newline = !converted.trim_end_matches([' ', '\t']).ends_with(['\n', '{']);
                converted.push_str(if needs_newline { "\n}" } else { "}" });
                converted.extend(precedes_identifier.then_some('\n'));
            }
            quoted if quoted.starts_with('"') => {
                converted.push_str(&quoted.replace("${", "$${").replace("%{", "%%{"))
            }
            other => converted.push_str(other),
        }
    }
    converted
}

/// Returns the string literal, comment or single character at the start of `text`.
fn find_first_token(text: &str) -> Option<&str> {
    let first = text.chars().next()?;
    let end = match first {
        '"' => {
            let mut is_escaped = true;
            let is_closing = |c: char| {
                let closes = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            };
            text.find(is_closing).map(|index| index + 1)
        }
        _ if first == '#' || text.starts_with("//") => text.find('\n'),
        _ if text.starts_with("/*") => text.find("*/").map(|index| index + 2),
        _ => Some(first.len_utf8()),
    };
    Some(&text[..end.unwrap_or(text.len())])
}
