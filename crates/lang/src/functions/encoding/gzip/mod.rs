//! A gzip encoder, hand-written to produce the same bytes as Terraform's.
//!
//! Any encoder's output would decompress to the same text, but `base64gzip` often supplies a virtual machine's user
//! data, where one changed byte forces replacement. So every choice that RFC 1951 leaves to the encoder matches
//! Terraform's.

mod block;
mod huffman;
mod matcher;

use block::BitWriter;
use matcher::Matcher;

/// The gzip header: no file name, no modification time, unknown operating system.
const HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];

/// An LZ77 token: a literal byte or a back-reference.
#[derive(Clone, Copy)]
enum Token {
    Literal(u8),
    Copy { length: usize, distance: usize },
}

pub fn compress_bytes(input: &[u8]) -> Vec<u8> {
    let mut out = BitWriter::with_prefix(&HEADER);
    Matcher::new(input).emit_blocks(|tokens, block_input| out.write_block(tokens, block_input));
    // Terraform flushes and then closes the stream; each operation writes an empty stored block.
    out.write_stored_block(&[], false);
    out.write_stored_block(&[], true);
    let mut bytes = out.into_bytes();
    bytes.extend(crc32fast::hash(input).to_le_bytes());
    bytes.extend((input.len() as u32).to_le_bytes());
    bytes
}
