//! Provider functions, called between attempts of the synchronous evaluator.

use std::cell::RefCell;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use dashmap::DashMap;
use futures::StreamExt;
use lang::{Diagnostic, Diagnostics, Marks, ProviderCall, Span, Type, Value, codec};
use parking_lot::Mutex;
use providers::Plugins;
use sha2::{Digest, Sha256};
use stackaddrs::ProviderSource;

/// Each round resolves one level of nested calls, so only a non-deterministic argument reaches this limit.
const MAX_ROUNDS: usize = 100;
const MAX_CONCURRENT_CALLS: usize = 64;

/// The results of provider functions in one phase.
pub struct ProviderFunctions {
    plugins: Plugins,
    results: DashMap<CallSite, Result<Value, Diagnostics>>,
    expected: BTreeMap<String, String>,
    digests: Mutex<BTreeMap<String, String>>,
}

/// The cache key of a call. It includes `span`, because cached errors refer to it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CallSite {
    source: ProviderSource,
    function: lang::Str,
    arguments: Vec<Value>,
    span: Span,
}

/// The provider function results available to one evaluation attempt.
pub struct Calls<'a> {
    functions: &'a ProviderFunctions,
    missing: RefCell<foldhash::HashMap<CallSite, ProviderCall>>,
}

impl Calls<'_> {
    /// Returns the cached result of `call`. On a cache miss, queues the call and returns an
    /// unknown value; the attempt is then repeated.
    pub fn get_result(&self, source: ProviderSource, call: ProviderCall) -> Result<Value, Diagnostics> {
        let site = CallSite {
            source,
            function: call.function.clone(),
            arguments: call.args.clone(),
            span: call.span.clone(),
        };
        match self.functions.results.get(&site) {
            Some(result) => result.clone(),
            None => {
                self.missing.borrow_mut().insert(site, call);
                Ok(Value::unknown(Type::Dynamic))
            }
        }
    }
}

impl ProviderFunctions {
    /// Creates an empty cache. `expected` holds the digests from the plan during apply, and is otherwise empty.
    pub fn new(plugins: Plugins, expected: BTreeMap<String, String>) -> Self {
        Self { plugins, results: DashMap::new(), expected, digests: Mutex::default() }
    }

    /// Returns the digest of each result, keyed by the digest of its call, for storage in the plan.
    pub fn get_digests(&self) -> BTreeMap<String, String> {
        self.digests.lock().clone()
    }

    /// Repeats `attempt` until it has no cache miss. The calls that one attempt queues run concurrently.
    pub async fn evaluate_with_calls<T>(
        &self,
        attempt: impl Fn(&Calls<'_>) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let mut rounds = 0;
        loop {
            let missing = {
                let calls = Calls { functions: self, missing: RefCell::default() };
                let result = attempt(&calls);
                let missing = calls.missing.into_inner();
                match missing.values().next() {
                    None => return result,
                    Some(call) if rounds == MAX_ROUNDS => {
                        return Err(vec![build_unstable_arguments_error(call)]);
                    }
                    Some(_) => missing,
                }
            };
            rounds += 1;
            let calls = futures::stream::iter(missing).for_each_concurrent(
                MAX_CONCURRENT_CALLS,
                |(site, call)| async move {
                    let result = self.call_function(&site, &call).await;
                    self.results.insert(site, result);
                },
            );
            Box::pin(calls).await;
        }
    }

    async fn call_function(&self, site: &CallSite, call: &ProviderCall) -> Result<Value, Diagnostics> {
        let error = |summary: &str, detail: String| vec![Diagnostic::error(summary, detail).at(&call.span)];
        let plugin = self.plugins.get(&site.source);
        let plugin = plugin
            .ok_or_else(|| error("Provider not installed", format!("{} is not installed.", site.source)))?;
        let value = plugin.call_function(call).await?;
        let arguments = Value::tuple(site.arguments.clone());
        // The plan must not contain even the digest of an ephemeral value.
        if value.is_wholly_known()
            && arguments.is_wholly_known()
            && !arguments.deep_marks().contains(Marks::EPHEMERAL)
        {
            let name = format!("{}::{}", site.source, site.function);
            let (key, actual) = (compute_digest(&name, &arguments), compute_digest(&name, &value));
            if self.expected.get(&key).is_some_and(|expected| *expected != actual) {
                let detail = format!(
                    "{name} returned a different result for the same arguments when this plan was made."
                );
                return Err(error("Provider function returned an inconsistent result", detail));
            }
            self.digests.lock().insert(key, actual);
        }
        Ok(value)
    }
}

fn compute_digest(name: &str, value: &Value) -> String {
    let bytes = codec::msgpack::encode(value, &Type::Dynamic).unwrap_or_default();
    BASE64_STANDARD_NO_PAD.encode(Sha256::new().chain_update(name).chain_update(bytes).finalize())
}

fn build_unstable_arguments_error(call: &ProviderCall) -> Diagnostic {
    let detail =
        "Its arguments differ each time they are evaluated. Put uuid() or bcrypt() in a local value first.";
    Diagnostic::error("Provider function call cannot be completed", detail).at(&call.span)
}
