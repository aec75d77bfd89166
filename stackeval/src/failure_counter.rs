//! Enforces a group's `failure_tolerance`. It does no I/O, so a replayed workflow can use it.

/// Counts the failed deployments of one group against its `failure_tolerance`.
#[derive(Clone, Debug, Default)]
pub struct FailureCounter {
    tolerance: Option<usize>,
    failure_count: usize,
}

impl FailureCounter {
    /// Creates a counter that allows `tolerance` failures, or any number if it is `None`.
    pub fn new(tolerance: Option<usize>) -> Self {
        Self { tolerance, failure_count: 0 }
    }

    /// Counts one failed deployment.
    pub fn record_failure(&mut self) {
        self.failure_count += 1;
    }

    /// Whether more deployments have failed than the tolerance allows, so that no other may start.
    pub fn is_exceeded(&self) -> bool {
        self.tolerance.is_some_and(|tolerance| self.failure_count > tolerance)
    }

    /// The maximum number of deployments that may run concurrently: one more than the failures still allowed,
    /// so that the tolerance is exceeded by at most one.
    pub fn concurrency_limit(&self) -> usize {
        self.tolerance.unwrap_or(usize::MAX).saturating_add(1).saturating_sub(self.failure_count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_lowers_the_concurrency_limit() {
        let mut counter = FailureCounter::new(Some(1));
        for expected in [(2, false), (1, false), (0, true), (0, true)] {
            assert_eq!((counter.concurrency_limit(), counter.is_exceeded()), expected);
            counter.record_failure();
        }
    }
}
