//! Dependencies between the resource blocks of different components.

use std::collections::{BTreeMap, BTreeSet};

use lang::Str;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stackaddrs::{Component, ConfigResource};

use crate::{SetVisitor, SharedSet};

/// A component's inputs that come from other components, by name: `var.NAME`, a provider slot,
/// `for_each` or `depends_on`.
///
/// Each link names direct dependencies only, so the size is linear along a chain of components.
pub type InputLinks = BTreeMap<Str, InputLink>;

/// The readers and sources of one input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputLink {
    /// The blocks that depend on the input, directly or transitively. `None` means all blocks.
    pub readers: Option<SharedSet<ConfigResource>>,
    /// The upstream components that the input's value is derived from.
    #[serde(serialize_with = "serialize_sources", deserialize_with = "deserialize_sources")]
    pub sources: LinkSources,
    /// A reader is create-before-destroy, which its sources inherit even if it has no instances.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_before_destroy: bool,
}

/// Upstream components with their parts. A large set may have several entries for one component.
pub type LinkSources = SharedSet<(Component, LinkSource)>;

/// The parts of one upstream component that an input is derived from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkSource {
    /// The reference names the component and no particular output.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_whole: bool,
    /// The blocks that the referenced outputs depend on, directly or transitively.
    #[serde(skip_serializing_if = "SharedSet::is_empty")]
    pub blocks: SharedSet<ConfigResource>,
    /// The upstream component's own inputs that those outputs depend on other than through a block.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub inputs: BTreeSet<Str>,
}

impl InputLink {
    /// Adds the readers and sources of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.create_before_destroy |= other.create_before_destroy;
        self.readers = self.readers.as_ref().zip(other.readers.as_ref()).map(|(old, new)| old.union(new));
        self.sources = self.sources.union(&other.sources).merge_duplicates();
    }
}

impl LinkSource {
    /// Adds the blocks and inputs of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.is_whole |= other.is_whole;
        self.blocks = self.blocks.union(&other.blocks);
        self.inputs.extend(other.inputs.iter().cloned());
    }
}

impl LinkSources {
    /// Gives a small set one entry for each component, which is the form that it is stored in.
    pub fn merge_duplicates(self) -> Self {
        if self.id().is_some() { self } else { self.to_map().into_iter().collect() }
    }

    fn to_map(&self) -> BTreeMap<Component, LinkSource> {
        let mut sources = BTreeMap::<_, LinkSource>::new();
        for (component, source) in SetVisitor::default().visit_members(self) {
            let entry = sources.entry(component.clone());
            entry.and_modify(|merged| merged.merge(source)).or_insert_with(|| source.clone());
        }
        sources
    }
}

fn serialize_sources<S: Serializer>(sources: &LinkSources, serializer: S) -> Result<S::Ok, S::Error> {
    if sources.is_serialized_as_id() {
        sources.serialize(serializer)
    } else {
        sources.to_map().serialize(serializer)
    }
}

fn deserialize_sources<'de, D: Deserializer<'de>>(deserializer: D) -> Result<LinkSources, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Map(BTreeMap<Component, LinkSource>),
        Set(LinkSources),
    }
    Ok(match Stored::deserialize(deserializer)? {
        Stored::Map(sources) => sources.into_iter().collect(),
        Stored::Set(sources) => sources,
    })
}
