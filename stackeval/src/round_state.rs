//! Decides whether a deployment needs another plan and apply round. It does no I/O, so a replayed workflow can use it.

/// The maximum number of rounds in one run.
pub const MAX_ROUNDS: usize = 100;

/// The round counter and round digests of one run of a deployment.
#[derive(Clone, Debug, Default)]
pub struct RoundState {
    started_count: usize,
    discarded_count: usize,
    digests: Vec<String>,
}

/// The outcome of a round's apply, which determines whether another round starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum RoundOutcome {
    /// The apply succeeded, nothing is deferred and no `replan` rule passed.
    Converged,
    /// Another round must follow.
    Continue,
    /// The apply failed and no `replan` rule passed.
    Failed,
}

impl RoundState {
    /// Returns the 1-based number of the next round, or `None` once [`MAX_ROUNDS`] have been started.
    pub fn start_round(&mut self) -> Option<usize> {
        (self.started_count < MAX_ROUNDS).then(|| {
            self.started_count += 1;
            self.started_count - self.discarded_count
        })
    }

    /// Records the apply of the current round. `digest` is its [`Round::digest`](crate::Round::digest), and
    /// `replans` is whether a `replan` rule passed.
    pub fn finish_round(&mut self, succeeded: bool, digest: Option<String>, replans: bool) -> RoundOutcome {
        match (succeeded, digest, replans) {
            (true, Some(digest), _) => {
                self.digests.push(digest);
                RoundOutcome::Continue
            }
            // The digest of a failed apply is not recorded, because a retry may plan the same changes.
            (_, _, true) => RoundOutcome::Continue,
            (true, None, false) => RoundOutcome::Converged,
            (false, _, false) => RoundOutcome::Failed,
        }
    }

    /// Records that the current round's plan became outdated. The next round reuses its number, because rules
    /// count only applied rounds; it still counts towards [`MAX_ROUNDS`].
    pub fn discard_round(&mut self) {
        self.discarded_count = self.started_count.min(self.discarded_count + 1);
    }

    /// The number of discarded rounds.
    pub fn discarded_count(&self) -> usize {
        self.discarded_count
    }

    /// The digests of the rounds that were applied successfully and deferred changes.
    pub fn digests(&self) -> &[String] {
        &self.digests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_digests_only_of_successful_rounds() {
        let mut state = RoundState::default();
        assert_eq!(state.finish_round(false, Some("a".into()), true), RoundOutcome::Continue);
        assert_eq!(state.finish_round(true, Some("b".into()), false), RoundOutcome::Continue);
        assert_eq!(state.finish_round(false, Some("c".into()), false), RoundOutcome::Failed);
        assert_eq!(state.finish_round(true, None, true), RoundOutcome::Continue);
        assert_eq!(state.finish_round(true, None, false), RoundOutcome::Converged);
        assert_eq!(state.digests(), ["b"]);
    }

    #[test]
    fn discarded_round_reuses_its_number_and_counts_towards_the_limit() {
        let mut state = RoundState::default();
        assert_eq!(state.start_round(), Some(1));
        state.discard_round();
        assert!(std::iter::from_fn(|| state.start_round()).eq(1..MAX_ROUNDS));
    }
}
