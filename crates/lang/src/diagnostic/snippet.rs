//! Decides whether a source line may be quoted. The file may not parse, so this reads only its text.

use std::borrow::Cow;
use std::ops::Range;

use crate::SourceFile;
use crate::secrets::{self, OutputKind};

/// The suffixes of files that contain credentials or variable values.
const SECRET_FILE_SUFFIXES: [&str; 3] = ["cairn.hcl", ".tfvars", ".tfvars.json"];

/// The name suffixes of arguments that take a credential.
const CREDENTIAL_SUFFIXES: [&str; 10] = [
    "password",
    "password_wo",
    "passphrase",
    "secret",
    "secret_string",
    "token",
    "api_key",
    "secret_key",
    "private_key",
    "access_key",
];

/// The arguments and blocks of a sensitive variable or output that do not contain its value.
const METADATA_NAMES: [&str; 9] = [
    "type",
    "description",
    "sensitive",
    "ephemeral",
    "nullable",
    "validation",
    "precondition",
    "condition",
    "error_message",
];

const TOP_LEVEL_KEYWORDS: [&str; 9] =
    ["variable", "output", "resource", "data", "module", "provider", "locals", "component", "stack"];

/// The sorted byte ranges of a file's blocks that declare a secret. In the JSON syntax, that is the whole file.
pub(crate) struct SecretRegions(Vec<Range<usize>>);

impl SecretRegions {
    fn from_file(file: &SourceFile) -> Self {
        let text = &file.text;
        if file.name.ends_with(".json") {
            return Self(Vec::from_iter(declares_secret(text).then_some(0..text.len() + 1)));
        }
        let (mut starts, mut offset) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            starts.extend(is_block_header(line).then_some(offset));
            offset += line.len();
        }
        let ends = starts.iter().copied().skip(1).chain([text.len() + 1]);
        let blocks = starts.iter().zip(ends).map(|(&start, end)| start..end);
        let is_secret = |range: &Range<usize>| {
            let block = &text[range.start..range.end.min(text.len())];
            matches!(split_first_word(block).0, "variable" | "output") && declares_secret(block)
        };
        Self(blocks.filter(is_secret).collect())
    }

    fn contains(&self, offset: usize) -> bool {
        let index = self.0.partition_point(|region| region.end <= offset);
        self.0.get(index).is_some_and(|region| region.contains(&offset))
    }
}

/// Whether the line at the byte `range` of `file` may contain a secret.
pub(super) fn may_contain_secret(file: &SourceFile, range: Range<usize>) -> bool {
    let line = &file.text[range.clone()];
    file.is_secret()
        || SECRET_FILE_SUFFIXES.iter().any(|suffix| file.name.ends_with(suffix))
        || matches!(secrets::redact_text(line, OutputKind::Message), Cow::Owned(_))
        || line.contains("sensitive(\"")
        || assigns_credential(line)
        || ((file.name.ends_with(".json") || may_be_value(line))
            && file.secret_regions.get_or_init(|| SecretRegions::from_file(file)).contains(range.start))
}

/// Whether `line` has a form such as `db_password = "text`.
fn assigns_credential(line: &str) -> bool {
    line.match_indices(['=', ':']).any(|(index, _)| {
        let name = line[..index].trim_end_matches([' ', '\t', '"']).to_ascii_lowercase();
        let value = line[index + 1..].trim_start();
        value.starts_with(['"', '\''])
            && !value.starts_with("\"${")
            && CREDENTIAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
    })
}

/// Whether `text` has `sensitive = true` or `ephemeral = true`, in either syntax.
fn declares_secret(text: &str) -> bool {
    let is_true = |rest: &str| rest.trim_start_matches([' ', '\t', '"', '=', ':']).starts_with("true");
    ["sensitive", "ephemeral"].into_iter().any(|name| text.split(name).skip(1).any(is_true))
}

/// Whether `line`, in the block of a variable or output, may hold its value.
fn may_be_value(line: &str) -> bool {
    let is_metadata = METADATA_NAMES.contains(&split_first_word(line).0) || is_block_header(line);
    let only_refers = line.contains('=') && !line.contains(['"', '\'']) && line.contains('.');
    !only_refers && (!is_metadata || line.contains("default") || line.contains("value ="))
}

fn is_block_header(line: &str) -> bool {
    let (keyword, rest) = split_first_word(line);
    let starts_label = |character: char| matches!(character, '"' | '{') || character.is_alphabetic();
    TOP_LEVEL_KEYWORDS.contains(&keyword) && rest.trim_start().starts_with(starts_label)
}

fn split_first_word(line: &str) -> (&str, &str) {
    let line = line.trim_start_matches([' ', '\t', '\u{feff}']);
    line.split_at(
        line.find(|character: char| !character.is_alphanumeric() && character != '_').unwrap_or(line.len()),
    )
}
