//! Recognizes the errors with which a service rejects a request for exceeding its rate limit. The plugin protocol
//! has no error codes, so only the text can be matched.

use lang::Diagnostic;

use crate::Reply;

/// Lowercase error codes and phrases. Each must match whole words, so that names such as `throttling_rate_limit` or
/// `throttled-queue` do not.
const THROTTLING_PHRASES: [&str; 29] = [
    "throttling",
    "throttled",
    "throttlingexception",
    "throttledexception",
    "requestthrottled",
    "requestthrottledexception",
    "ec2throttledexception",
    "requestlimitexceeded",
    "provisionedthroughputexceededexception",
    "slowdown",
    "toomanyrequests",
    "toomanyrequestsexception",
    "ratelimitexceeded",
    "userratelimitexceeded",
    "rate_limit_exceeded",
    "too many requests",
    "rate exceeded",
    "rate limit exceeded",
    "rate limit reached",
    "rate limited",
    "rate-limited",
    "secondary rate limit",
    "quota exceeded for quota metric",
    "error 429",
    "http 429",
    "code 429",
    "status 429",
    "statuscode 429",
    "response 429",
];

impl<T> Reply<T> {
    /// Whether the call failed, and only because its service is throttling requests.
    pub(crate) fn is_throttled(&self) -> bool {
        let mut errors = self.diagnostics.iter().filter(|entry| entry.diagnostic.is_error());
        self.has_errors() && errors.all(|entry| !entry.lost && reports_throttling(&entry.diagnostic))
    }
}

fn reports_throttling(diagnostic: &Diagnostic) -> bool {
    let text = format!("{} {}", diagnostic.summary, diagnostic.detail).to_lowercase();
    let is_separator = |character: char| !character.is_alphanumeric() && !matches!(character, '_' | '-');
    let words: Vec<_> = text.split(is_separator).filter(|word| !word.is_empty()).collect();
    let text = format!(" {} ", words.join(" "));
    THROTTLING_PHRASES.iter().any(|phrase| text.contains(&format!(" {phrase} ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rate_limit_errors_are_throttling() {
        for (detail, expected) in [
            ("operation error IAM: GetRole, api error Throttling: Rate exceeded", true),
            ("api error RequestLimitExceeded: Request limit exceeded.", true),
            ("googleapi: Error 429: Quota exceeded", true),
            ("autorest/azure: Service returned an error. StatusCode=429", true),
            ("403 API rate limit exceeded for user ID 1", true),
            ("throttling_rate_limit must be positive", false),
            ("reading queue (throttled-jobs): AccessDenied", false),
            ("reading rule (429): NotFound", false),
            ("VpcLimitExceeded: The maximum number of VPCs has been reached.", false),
        ] {
            let reply = Reply::<()>::error(Diagnostic::error("Cannot read", detail));
            assert_eq!(reply.is_throttled(), expected, "{detail}");
        }
        assert!(!Reply::<()>::error(Diagnostic::warning("Throttling", "")).is_throttled());
    }
}
