//! Writes a DEFLATE block in the smallest of its three encodings: stored, fixed Huffman or dynamic Huffman.

use super::Token;
use super::huffman::Code;

const END_OF_BLOCK: usize = 256;
/// The order in which the code lengths of the code-length alphabet are written.
const CODE_LENGTH_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// Packs bits into bytes, least significant bit first.
pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u32,
    pending_count: u8,
}

/// A Huffman symbol and the extra bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    index: usize,
    extra: usize,
    extra_count: u8,
}

/// The header of a dynamic Huffman block, which encodes its code lengths.
struct Header {
    literal_count: usize,
    distance_count: usize,
    code: Code,
    /// The number of entries of [`CODE_LENGTH_ORDER`] that are written.
    code_count: usize,
    runs: Vec<Symbol>,
}

impl BitWriter {
    pub fn with_prefix(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), pending: 0, pending_count: 0 }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn write_bits(&mut self, bits: usize, count: u8) {
        self.pending |= (bits as u32) << self.pending_count;
        self.pending_count += count;
        while self.pending_count >= 8 {
            self.bytes.push(self.pending as u8);
            (self.pending, self.pending_count) = (self.pending >> 8, self.pending_count - 8);
        }
    }

    fn write_symbol(&mut self, code: &Code, symbol: Symbol) {
        let (word, length) = code.get_codeword(symbol.index);
        self.write_bits(word as usize, length);
        self.write_bits(symbol.extra, symbol.extra_count);
    }

    pub fn write_stored_block(&mut self, bytes: &[u8], is_final: bool) {
        self.write_bits(is_final.into(), 3);
        self.write_bits(0, (8 - self.pending_count) % 8);
        self.write_bits(bytes.len(), 16);
        self.write_bits(bytes.len() ^ 0xFFFF, 16);
        self.bytes.extend(bytes);
    }

    /// Writes `tokens` with fixed or dynamic codes, or `block_input` as a stored block, whichever is smallest.
    pub fn write_block(&mut self, tokens: &[Token], block_input: Option<&[u8]>) {
        let symbol_pairs: Vec<_> =
            tokens.iter().map(encode_token).chain([(Symbol::from_index(END_OF_BLOCK), None)]).collect();
        let literal_counts = count_frequencies(286, symbol_pairs.iter().map(|pair| pair.0));
        let mut distances: Vec<_> = symbol_pairs.iter().filter_map(|pair| pair.1).collect();
        // A block must have a distance code even if it has no back-references.
        distances.extend(distances.is_empty().then_some(Symbol::from_index(0)));
        let distance_counts = count_frequencies(30, distances.iter().copied());
        let cost =
            |codes: &(Code, Code)| codes.0.count_bits(&literal_counts) + codes.1.count_bits(&distance_counts);

        let (dynamic, fixed) = (
            (Code::from_frequencies(&literal_counts, 15), Code::from_frequencies(&distance_counts, 15)),
            build_fixed_codes(),
        );
        let header = Header::new(&dynamic.0, &dynamic.1);
        let (dynamic_cost, fixed_cost) = (header.count_bits() + cost(&dynamic), cost(&fixed));
        let extra = symbol_pairs
            .iter()
            .map(|pair| pair.0)
            .chain(distances)
            .map(|symbol| usize::from(symbol.extra_count));
        let coded_cost = 3 + dynamic_cost.min(fixed_cost) + extra.sum::<usize>();
        if let Some(bytes) =
            block_input.filter(|bytes| bytes.len() <= 0xFFFF && (bytes.len() + 5) * 8 < coded_cost)
        {
            return self.write_stored_block(bytes, false);
        }
        let (literal_code, distance_code) = if dynamic_cost < fixed_cost {
            self.write_bits(0b100, 3);
            header.write_to(self);
            dynamic
        } else {
            self.write_bits(0b010, 3);
            fixed
        };
        for (literal, distance) in symbol_pairs {
            self.write_symbol(&literal_code, literal);
            distance.into_iter().for_each(|distance| self.write_symbol(&distance_code, distance));
        }
    }
}

impl Symbol {
    fn from_index(index: usize) -> Self {
        Self { index, extra: 0, extra_count: 0 }
    }

    /// Encodes a length or distance like a float: the `mantissa_bits` bits after the leading one select the symbol,
    /// and the remaining bits are extra bits.
    fn from_scaled_value(first_index: usize, value: usize, mantissa_bits: u32) -> Self {
        let shift = value.max(1).ilog2().saturating_sub(mantissa_bits);
        let index = first_index + ((shift as usize) << mantissa_bits) + (value >> shift);
        Self { index, extra: value & ((1 << shift) - 1), extra_count: shift as u8 }
    }
}

/// Returns the literal/length symbol of `token`, and its distance symbol if it is a back-reference.
fn encode_token(token: &Token) -> (Symbol, Option<Symbol>) {
    match *token {
        Token::Literal(byte) => (Symbol::from_index(byte.into()), None),
        Token::Copy { length, distance } => {
            let length = if length == 258 {
                Symbol::from_index(285)
            } else {
                Symbol::from_scaled_value(257, length - 3, 2)
            };
            (length, Some(Symbol::from_scaled_value(0, distance - 1, 1)))
        }
    }
}

fn count_frequencies(alphabet_size: usize, symbols: impl Iterator<Item = Symbol>) -> Vec<usize> {
    let mut counts = vec![0; alphabet_size];
    for symbol in symbols {
        counts.get_mut(symbol.index).into_iter().for_each(|count| *count += 1);
    }
    counts
}

fn build_fixed_codes() -> (Code, Code) {
    (
        Code::from_lengths(&[&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat()),
        Code::from_lengths(&[5; 30]),
    )
}

impl Header {
    fn new(literals: &Code, distances: &Code) -> Self {
        let lengths: Vec<_> = literals.iter_lengths().chain(distances.iter_lengths()).collect();
        let mut runs = Vec::new();
        for run in lengths.chunk_by(PartialEq::eq) {
            encode_run(&mut runs, run.first().copied().unwrap_or(0).into(), run.len());
        }
        let code =
            Code::from_frequencies(&count_frequencies(CODE_LENGTH_ORDER.len(), runs.iter().copied()), 7);
        let code_count =
            CODE_LENGTH_ORDER.iter().rposition(|index| code.get_codeword(*index).1 > 0).unwrap_or(0).max(3)
                + 1;
        Self {
            literal_count: literals.iter_lengths().count(),
            distance_count: distances.iter_lengths().count(),
            code,
            code_count,
            runs,
        }
    }

    fn count_bits(&self) -> usize {
        let runs =
            self.runs.iter().map(|run| usize::from(self.code.get_codeword(run.index).1 + run.extra_count));
        5 + 5 + 4 + 3 * self.code_count + runs.sum::<usize>()
    }

    fn write_to(&self, out: &mut BitWriter) {
        out.write_bits(self.literal_count - 257, 5);
        out.write_bits(self.distance_count - 1, 5);
        out.write_bits(self.code_count - 4, 4);
        CODE_LENGTH_ORDER
            .iter()
            .take(self.code_count)
            .for_each(|index| out.write_bits(self.code.get_codeword(*index).1.into(), 3));
        self.runs.iter().for_each(|run| out.write_symbol(&self.code, *run));
    }
}

/// Run-length encodes `count` repeats of the code length `length`, longest runs first.
fn encode_run(runs: &mut Vec<Symbol>, length: usize, mut count: usize) {
    if length != 0 {
        runs.push(Symbol::from_index(length));
        count -= 1;
    }
    while count >= 3 {
        let (index, min_repeat, extra_count) = match (length, count) {
            (0, 11..) => (18, 11, 7),
            (0, _) => (17, 3, 3),
            _ => (16, 3, 2),
        };
        let extra = (count - min_repeat).min((1 << extra_count) - 1);
        runs.push(Symbol { index, extra, extra_count });
        count -= min_repeat + extra;
    }
    runs.extend(std::iter::repeat_n(Symbol::from_index(length), count));
}
