//! Length-limited Huffman codes.

/// The codeword of each symbol, least significant bit first, and its length. Unused symbols have length zero.
pub struct Code(Vec<(u32, u8)>);

impl Code {
    /// The canonical code with these lengths.
    pub fn from_lengths(lengths: &[u8]) -> Self {
        let mut words: Vec<_> = lengths.iter().map(|length| (0, *length)).collect();
        let mut next: u32 = 0;
        for length in 1..=15 {
            next <<= 1;
            for (bits, _) in words.iter_mut().filter(|word| word.1 == length) {
                *bits = next.reverse_bits() >> (32 - length);
                next += 1;
            }
        }
        Self(words)
    }

    /// Builds the optimal code for the symbol frequencies `counts`, with no codeword longer than `limit` bits.
    pub fn from_frequencies(counts: &[usize], limit: usize) -> Self {
        let mut lengths = vec![0; counts.len()];
        let mut used: Vec<_> =
            counts.iter().copied().zip(&mut lengths).filter(|(count, _)| *count > 0).collect();
        used.sort_by_key(|(count, _)| *count);
        let weights: Vec<_> = used.iter().map(|(count, _)| *count).collect();
        for leaf_count in run_package_merge(&weights, limit) {
            used.iter_mut().take(leaf_count).for_each(|(_, length)| **length += 1);
        }
        Self::from_lengths(&lengths)
    }

    pub fn get_codeword(&self, symbol: usize) -> (u32, u8) {
        self.0.get(symbol).copied().unwrap_or_default()
    }

    /// Returns the codeword lengths, up to the last used symbol.
    pub fn iter_lengths(&self) -> impl Iterator<Item = u8> {
        let count = self.0.iter().rposition(|(_, length)| *length > 0).map_or(0, |last| last + 1);
        self.0.iter().take(count).map(|(_, length)| *length)
    }

    /// Returns the encoded size in bits of symbols with the frequencies `counts`.
    pub fn count_bits(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.0).map(|(count, (_, length))| count * usize::from(*length)).sum()
    }
}

/// The package-merge algorithm: returns, for each depth, the number of sorted `weights` with at least that depth. A
/// package sorts before a leaf of equal weight.
fn run_package_merge(weights: &[usize], limit: usize) -> Vec<usize> {
    if weights.len() <= 2 {
        return vec![weights.len()];
    }
    let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
    for _ in 0..limit.min(weights.len() - 1) {
        let pairs = levels.last().map_or(&[][..], |below| below.as_chunks::<2>().0);
        let packages = pairs.iter().map(|[a, b]| (a.0 + b.0, false));
        let mut level: Vec<_> = packages.chain(weights.iter().map(|weight| (*weight, true))).collect();
        level.sort_unstable();
        levels.push(level);
    }
    let mut needed = 2 * weights.len() - 2;
    let take = |level: &Vec<(usize, bool)>| {
        let leaves = level.iter().take(needed).filter(|(_, is_leaf)| *is_leaf).count();
        needed = 2 * (needed - leaves);
        leaves
    };
    levels.iter().rev().map(take).collect()
}
