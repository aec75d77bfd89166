//! Lenient decoders for the encodings in which programs may print a secret.

use std::ops::Range;

/// Returns the value of one digit of an encoding, or `None` for any other byte.
type DigitReader = fn(u8) -> Option<u8>;

/// A shorter run of base64 or hex digits is not decoded.
const MIN_RUN_BYTES: usize = 8;

/// Parses the escape sequence at the start of a text, and returns its decoded unit and length.
type EscapeReader = fn(&[u8]) -> Option<(Unit, usize)>;

enum Unit {
    Byte(u8),
    Character(char),
}

/// A text with one kind of escape sequence decoded.
pub(super) struct Unescaped {
    pub bytes: Vec<u8>,
    /// The offset in the source of each byte, and then the source's length.
    source_offsets: Vec<usize>,
}

impl Unescaped {
    pub fn get_source_range(&self, range: Range<usize>) -> Range<usize> {
        self.source_offsets[range.start]..self.source_offsets[range.end]
    }
}

/// Returns one decoding of `text` for each kind of escape sequence that it contains.
pub(super) fn iter_unescaped_texts(text: &[u8]) -> impl Iterator<Item = Unescaped> {
    let readers: [(u8, EscapeReader); 5] = [
        (b'\\', read_backslash_escape),
        (b'%', read_percent_escape),
        (b'+', read_form_escape),
        (b'&', read_character_reference),
        (b'{', read_template_escape),
    ];
    let applicable = readers.into_iter().filter(move |(marker, _)| text.contains(marker));
    applicable.filter_map(move |(_, read_escape)| decode_escapes(text, read_escape))
}

pub(super) fn decode_percent(text: &[u8]) -> Vec<u8> {
    decode_escapes(text, read_percent_escape).map_or_else(|| text.to_vec(), |unescaped| unescaped.bytes)
}

/// Decodes the sequences that `read_escape` recognizes, or returns `None` if `text` has none.
fn decode_escapes(text: &[u8], read_escape: EscapeReader) -> Option<Unescaped> {
    (0..text.len()).find_map(|offset| read_escape(&text[offset..]))?;
    let (mut bytes, mut source_offsets, mut offset) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = text.get(offset) {
        let (unit, length) = read_escape(&text[offset..]).unwrap_or((Unit::Byte(byte), 1));
        match unit {
            Unit::Byte(byte) => bytes.push(byte),
            Unit::Character(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
        source_offsets.resize(bytes.len(), offset);
        offset += length;
    }
    source_offsets.push(text.len());
    Some(Unescaped { bytes, source_offsets })
}

fn parse_digits(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Parses a backslash escape of JSON, Go, Python, Rust or a shell.
fn read_backslash_escape(text: &[u8]) -> Option<(Unit, usize)> {
    let [b'\\', letter, rest @ ..] = text else { return None };
    let read_hex = |range: Range<usize>| parse_digits(rest.get(range)?, 16);
    let to_unit = |code: u32, length: usize| Some((Unit::Character(char::from_u32(code)?), length));
    match letter {
        b'x' => Some((Unit::Byte(u8::try_from(read_hex(0..2)?).ok()?), 4)),
        b'U' => to_unit(read_hex(0..8)?, 10),
        b'u' if rest.starts_with(b"{") => {
            let end = rest.iter().take(8).position(|byte| *byte == b'}')?;
            to_unit(read_hex(1..end)?, end + 3)
        }
        b'u' => match read_hex(0..4)? {
            high @ 0xd800..0xdc00 => {
                to_unit(0x10000 + ((high & 0x3ff) << 10) + (read_hex(6..10)? & 0x3ff), 12)
            }
            code => to_unit(code, 6),
        },
        _ if !letter.is_ascii_alphanumeric() => Some((Unit::Byte(*letter), 2)),
        _ => {
            let index = b"abtnvfr".iter().position(|control| control == letter)?;
            Some((Unit::Byte(b"\x07\x08\t\n\x0b\x0c\r"[index]), 2))
        }
    }
}

fn read_percent_escape(text: &[u8]) -> Option<(Unit, usize)> {
    let digits = text.strip_prefix(b"%")?.get(..2)?;
    Some((Unit::Byte(u8::try_from(parse_digits(digits, 16)?).ok()?), 3))
}

/// In a query string, `+` is a space.
fn read_form_escape(text: &[u8]) -> Option<(Unit, usize)> {
    if text.starts_with(b"+") { Some((Unit::Byte(b' '), 1)) } else { read_percent_escape(text) }
}

/// Parses an XML or HTML character reference.
fn read_character_reference(text: &[u8]) -> Option<(Unit, usize)> {
    let rest = text.strip_prefix(b"&")?;
    let name = &rest[..rest.iter().take(10).position(|byte| *byte == b';')?];
    let character = match name {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(parse_digits(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(parse_digits(digits, 10)?)?,
        _ => return None,
    };
    Some((Unit::Character(character), name.len() + 2))
}

/// Parses the template escapes `$${` and `%%{`.
fn read_template_escape(text: &[u8]) -> Option<(Unit, usize)> {
    (text.starts_with(b"$${") || text.starts_with(b"%%{")).then(|| (Unit::Byte(text[0]), 2))
}

/// Returns the runs of base64 or hex digits whose decoding satisfies `contains_secret`.
///
/// A run is decoded from each alignment, as it may begin with other text, such as `token_`.
pub(super) fn find_binary_runs(text: &[u8], contains_secret: impl Fn(&[u8]) -> bool) -> Vec<Range<usize>> {
    let (mut ranges, mut decoded) = (Vec::new(), Vec::new());
    let encodings: [(DigitReader, u32, usize); 2] = [(read_base64_digit, 6, 4), (read_hex_digit, 4, 2)];
    for (read_digit, digit_bits, alignment_count) in encodings {
        let mut start = 0;
        for run in text.split(|byte| read_digit(*byte).is_none()) {
            let matches_at = |alignment: usize| {
                pack_bits(run[alignment..].iter().copied().filter_map(read_digit), digit_bits, &mut decoded);
                contains_secret(&decoded)
            };
            if run.len() >= MIN_RUN_BYTES && (0..alignment_count).any(matches_at) {
                let padding = text[start + run.len()..].iter().take(2).take_while(|byte| **byte == b'=');
                ranges.push(start..start + run.len() + padding.count());
            }
            start += run.len() + 1;
        }
    }
    ranges
}

fn pack_bits(digits: impl Iterator<Item = u8>, digit_bits: u32, bytes: &mut Vec<u8>) {
    bytes.clear();
    let (mut buffer, mut bit_count) = (0_u32, 0);
    for digit in digits {
        buffer = buffer << digit_bits | u32::from(digit);
        bit_count += digit_bits;
        if bit_count >= 8 {
            bit_count -= 8;
            bytes.push((buffer >> bit_count) as u8);
        }
    }
}

/// Accepts the standard and the URL-safe alphabet.
fn read_base64_digit(byte: u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    }
}

fn read_hex_digit(byte: u8) -> Option<u8> {
    char::from(byte).to_digit(16).map(|digit| digit as u8)
}
