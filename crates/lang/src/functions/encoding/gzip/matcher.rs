//! LZ77 matching with hash chains and one byte of lazy matching.

use super::Token;

const WINDOW_BYTES: usize = 1 << 15;
const MIN_MATCH_LENGTH: usize = 4;
const MAX_MATCH_LENGTH: usize = 258;
const HASH_BITS: u32 = 17;
const BLOCK_TOKENS: usize = 1 << 14;
/// The maximum number of hash chain entries that one search visits.
const MAX_CHAIN_LENGTH: usize = 128;
/// A match this long ends the search.
const SUFFICIENT_MATCH_LENGTH: usize = 128;
/// A match this long is emitted without searching at the next position.
const LAZY_MATCH_LIMIT: usize = 16;
/// The maximum distance of a match of `MIN_MATCH_LENGTH`.
const MAX_SHORT_MATCH_DISTANCE: usize = 4096;

pub struct Matcher<'a> {
    input: &'a [u8],
    /// The latest position of each hash.
    chain_heads: Vec<Option<u32>>,
    /// For each position in the window, the previous one with the same hash.
    previous: Vec<Option<u32>>,
    /// The start of Terraform's input buffer, which holds two windows. Earlier input is not available.
    buffer_start: usize,
}

#[derive(Clone, Copy)]
struct Match {
    length: usize,
    distance: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self {
            input,
            chain_heads: vec![None; 1 << HASH_BITS],
            previous: vec![None; WINDOW_BYTES],
            buffer_start: 0,
        }
    }

    /// Calls `write_block` with each block's tokens, and with its input if that is still in the buffer.
    pub fn emit_blocks(mut self, mut write_block: impl FnMut(&[Token], Option<&[u8]>)) {
        let mut tokens = Vec::new();
        let (mut position, mut block_start) = (0, 0);
        let mut current = self.find_longest_match(0, None);
        while let Some(&byte) = self.input.get(position) {
            let next = self.find_longest_match(position + 1, current);
            match current.filter(|current| next.is_none_or(|next| next.length <= current.length)) {
                Some(Match { length, distance }) => {
                    tokens.push(Token::Copy { length, distance });
                    (position + 2..position + length).for_each(|skipped| _ = self.insert_position(skipped));
                    position += length;
                }
                None => {
                    tokens.push(Token::Literal(byte));
                    position += 1;
                }
            }
            if tokens.len() == BLOCK_TOKENS || position == self.input.len() {
                write_block(
                    &tokens,
                    self.input.get(block_start..position).filter(|_| block_start >= self.buffer_start),
                );
                block_start = position;
            }
            current = if matches!(tokens.last(), Some(Token::Literal(_))) {
                next
            } else {
                self.find_longest_match(position, None)
            };
            if block_start == position {
                tokens.clear();
            }
        }
    }

    /// Inserts `position` into its hash chain, and returns the previous head of that chain.
    fn insert_position(&mut self, position: usize) -> Option<usize> {
        let word = u32::from_be_bytes(*self.input.get(position..)?.first_chunk()?);
        let hash = word.wrapping_mul(0x1E35_A7BD) >> (32 - HASH_BITS);
        let earlier = self.chain_heads.get_mut(hash as usize)?.replace(position as u32);
        *self.previous.get_mut(position % WINDOW_BYTES)? = earlier;
        earlier.map(|earlier| earlier as usize)
    }

    /// Inserts `position` and finds its longest match, unless `previous_match`, at the preceding byte, is long enough
    /// to skip the search.
    fn find_longest_match(&mut self, position: usize, previous_match: Option<Match>) -> Option<Match> {
        let buffer_end = self.buffer_start + 2 * WINDOW_BYTES;
        if self.input.len() > buffer_end && position + MIN_MATCH_LENGTH + MAX_MATCH_LENGTH > buffer_end {
            self.buffer_start += WINDOW_BYTES;
        }
        let mut candidate = self.insert_position(position);
        let lookahead = self.input.get(position..self.input.len().min(position + MAX_MATCH_LENGTH))?;
        if previous_match
            .is_some_and(|previous_match| previous_match.length >= LAZY_MATCH_LIMIT.min(lookahead.len()))
        {
            return None;
        }
        let oldest = position.saturating_sub(WINDOW_BYTES).max(self.buffer_start);
        let mut best: Option<Match> = None;
        for _ in 0..MAX_CHAIN_LENGTH {
            let Some(start) = candidate.filter(|start| *start >= oldest) else { break };
            let length = self.input.get(start..)?.iter().zip(lookahead).take_while(|(a, b)| a == b).count();
            let distance = position - start;
            if length > best.map_or(MIN_MATCH_LENGTH - 1, |best| best.length)
                && (length > MIN_MATCH_LENGTH || distance <= MAX_SHORT_MATCH_DISTANCE)
            {
                best = Some(Match { length, distance });
            }
            if length >= SUFFICIENT_MATCH_LENGTH || start == oldest {
                break;
            }
            candidate = self.previous.get(start % WINDOW_BYTES)?.map(|earlier| earlier as usize);
        }
        best
    }
}
