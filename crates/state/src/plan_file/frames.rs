//! Frames of a plan file: little-endian `u32` counts and length-prefixed byte strings.

use serde::{Deserialize, Serialize};

use crate::record::{CodecError, from_json};

/// Appends frames to a buffer.
pub(super) struct FrameWriter<'b>(pub &'b mut Vec<u8>);

impl FrameWriter<'_> {
    pub fn write_count(&mut self, count: usize) -> Result<(), CodecError> {
        self.0.extend(
            u32::try_from(count)
                .map_err(|_| CodecError::from_reason("a part of it is over 4 GiB"))?
                .to_le_bytes(),
        );
        Ok(())
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<(), CodecError> {
        self.write_count(bytes.len())?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    pub fn write_json(&mut self, value: &impl Serialize) -> Result<(), CodecError> {
        self.write_bytes(crate::record::to_json(value)?.as_bytes())
    }
}

/// Reads frames from the front of a buffer.
pub(super) struct FrameReader<'b>(pub &'b [u8]);

impl<'b> FrameReader<'b> {
    pub fn read_count(&mut self) -> Result<usize, CodecError> {
        let (count, rest) = self.0.split_first_chunk().ok_or_else(build_truncation_error)?;
        self.0 = rest;
        Ok(u32::from_le_bytes(*count) as usize)
    }

    pub fn read_bytes(&mut self) -> Result<&'b [u8], CodecError> {
        let length = self.read_count()?;
        self.0.split_off(..length).ok_or_else(build_truncation_error)
    }

    pub fn read_text(&mut self) -> Result<&'b str, CodecError> {
        decode_text(self.read_bytes()?)
    }

    pub fn read_json<T: Deserialize<'b>>(&mut self) -> Result<T, CodecError> {
        from_json(self.read_text()?)
    }

    /// Reads a count, then calls `read_item` that many times.
    pub fn read_list<T, C: FromIterator<T>>(
        &mut self,
        mut read_item: impl FnMut(&mut Self) -> Result<T, CodecError>,
    ) -> Result<C, CodecError> {
        (0..self.read_count()?).map(|_| read_item(self)).collect()
    }
}

pub(super) fn decode_text(bytes: &[u8]) -> Result<&str, CodecError> {
    str::from_utf8(bytes).map_err(CodecError::from_reason)
}

fn build_truncation_error() -> CodecError {
    CodecError::from_reason("it ends too soon")
}
