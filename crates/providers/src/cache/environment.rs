//! The parts of a provider's environment on which its cached responses may depend.

use std::collections::BTreeMap;
use std::ffi::OsString;

use lang::CollectSorted;

/// Variables that a shell or a tracer changes between commands, and that no provider response depends on.
const VOLATILE_NAMES: [&str; 7] = ["_", "LINES", "COLUMNS", "OLDPWD", "PWD", "SHLVL", "TRACEPARENT"];

/// Variables that only Cairn reads.
const OWN_PREFIXES: [&str; 3] = ["CAIRN_", "TF_VAR_", "TF_WORKSPACE"];

const BOOLEAN_VALUES: [&str; 4] = ["0", "1", "false", "true"];

/// How much of the environment a cached response is keyed by.
#[derive(Clone, Copy)]
pub(crate) enum EnvironmentScope {
    /// The names, and the values that are booleans. The plugin SDK reports a required argument as optional if the
    /// variable for its default is set, and feature flags add resource types. Other values, such as a job's id,
    /// change with every run.
    NamesAndFlags,
    /// Every name and value, since a provider's settings take their defaults from variables.
    AllValues,
}

/// The non-empty variables of a provider's environment.
pub(crate) struct EnvironmentKey(BTreeMap<OsString, OsString>);

impl EnvironmentKey {
    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let is_relevant = |(name, value): &(OsString, OsString)| {
            let name = name.to_string_lossy();
            !value.is_empty()
                && !VOLATILE_NAMES.contains(&&*name)
                && !OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        Self(variables.into_iter().filter(is_relevant).collect_sorted())
    }

    /// Encodes every name, and the values that `scope` includes.
    pub(crate) fn encode_variables(&self, scope: EnvironmentScope) -> Vec<u8> {
        let includes_value = |value: &OsString| match scope {
            EnvironmentScope::AllValues => true,
            EnvironmentScope::NamesAndFlags => {
                BOOLEAN_VALUES.iter().any(|boolean| value.eq_ignore_ascii_case(boolean))
            }
        };
        let mut bytes = Vec::new();
        for (name, value) in &self.0 {
            let value = if includes_value(value) { value.as_encoded_bytes() } else { &[] };
            bytes.extend([name.as_encoded_bytes(), b"=", value, b"\0"].concat());
        }
        bytes
    }
}
