//! Replaces the prefix that a long address shares with a recent one by a reference, so that the size of a plan does
//! not grow with the depth of each of its objects.

use super::frames::{FrameReader, FrameWriter};
use crate::record::CodecError;

const KEYWORDS: [&[u8]; 3] = [b"stack", b"component", b"module"];
/// Shorter prefixes are not worth a reference, which takes 12 bytes.
const MIN_PREFIX_LENGTH: usize = 48;
/// Several, since a move or a link alternates between addresses.
const RECENT_ADDRESS_COUNT: usize = 4;

/// Appends `bytes` to `writer` as a sequence of literals, each followed by the offset and length of a range to copy.
pub(super) fn write_compressed(writer: &mut FrameWriter<'_>, bytes: &[u8]) -> Result<(), CodecError> {
    let mut recent_starts = [0; RECENT_ADDRESS_COUNT];
    let (mut written, mut position) = (0, 0);
    while let Some(offset) = bytes[position..].iter().position(|byte| *byte == b'.') {
        let before_dot = &bytes[..position + offset];
        position += offset + 1;
        let before_address = KEYWORDS.iter().find_map(|keyword| before_dot.strip_suffix(*keyword));
        let Some(start) = before_address.filter(|before| !before.ends_with(b".")).map(<[u8]>::len) else {
            continue;
        };
        let measure_prefix =
            |earlier: &usize| (measure_common_prefix(&bytes[*earlier..start], &bytes[start..]), *earlier);
        let (length, source) = recent_starts.iter().map(measure_prefix).max().unwrap_or_default();
        recent_starts.rotate_left(1);
        recent_starts[RECENT_ADDRESS_COUNT - 1] = start;
        if length >= MIN_PREFIX_LENGTH && start >= written {
            writer.write_bytes(&bytes[written..start])?;
            writer.write_count(source)?;
            writer.write_count(length)?;
            (written, position) = (start + length, start + length);
        }
    }
    writer.write_bytes(&bytes[written..])
}

/// Compares whole chunks first, which is several times faster than comparing each byte.
fn measure_common_prefix(left: &[u8], right: &[u8]) -> usize {
    let (mut length, max_length) = (0, left.len().min(right.len()));
    for step in [128, 16, 1] {
        while length + step <= max_length && left[length..length + step] == right[length..length + step] {
            length += step;
        }
    }
    length
}

/// Reverses [`write_compressed`], whose output is all that remains in `reader`.
pub(super) fn read_compressed(reader: &mut FrameReader<'_>) -> Result<Vec<u8>, CodecError> {
    let mut bytes = reader.read_bytes()?.to_vec();
    while !reader.0.is_empty() {
        let (source, length) = (reader.read_count()?, reader.read_count()?);
        if source + length > bytes.len() || bytes.len() + length > u32::MAX as usize {
            return Err(CodecError::from_reason("an address refers to a range outside the file"));
        }
        bytes.extend_from_within(source..source + length);
        bytes.extend_from_slice(reader.read_bytes()?);
    }
    Ok(bytes)
}
