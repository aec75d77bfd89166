//! Serializes a large set as its ID, and its content once in a table.
//!
//! Sets are fields of derived types, and serde passes no context to a field, so the table is thread-local. Without
//! one, a set is serialized as the array of all its members, as a small set always is.

use std::any::Any;
use std::cell::RefCell;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::{SetId, SharedSet};

thread_local! {
    static WRITER: RefCell<Option<SetWriter>> = const { RefCell::new(None) };
    static READER: RefCell<Option<SetReader>> = const { RefCell::new(None) };
}

/// Collects the large sets that serialized values refer to.
#[derive(Default)]
pub(crate) struct SetWriter {
    written: HashSet<SetId>,
    new_entries: Vec<(String, String)>,
}

impl SetWriter {
    /// Calls `serialize`, which then writes each large set as its ID.
    pub fn run<R>(&mut self, serialize: impl FnOnce() -> R) -> R {
        WRITER.set(Some(std::mem::take(self)));
        let result = serialize();
        *self = WRITER.take().unwrap_or_default();
        result
    }

    /// Returns the ID and JSON of each set first referenced since the previous call.
    pub fn take_entries(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.new_entries)
    }
}

/// Resolves the IDs in deserialized values, and decodes each set once.
#[derive(Default)]
pub(crate) struct SetReader {
    /// The JSON of the sets that are not decoded yet. Removing an entry also prevents cycles.
    entries: HashMap<String, String>,
    decoded: HashMap<String, Box<dyn Any + Send>>,
}

impl SetReader {
    /// Creates a reader of `entries`, which [`SetWriter::take_entries`] returned.
    pub fn new(entries: Vec<(String, String)>) -> Self {
        Self { entries: entries.into_iter().collect(), decoded: HashMap::default() }
    }

    /// Calls `deserialize`, which may then read IDs.
    pub fn run<R>(&mut self, deserialize: impl FnOnce() -> R) -> R {
        READER.set(Some(std::mem::take(self)));
        let result = deserialize();
        *self = READER.take().unwrap_or_default();
        result
    }

    /// Returns the IDs that no deserialized value refers to.
    pub fn into_unreferenced_ids(self) -> impl Iterator<Item = String> {
        self.entries.into_keys()
    }
}

impl<T> SharedSet<T> {
    /// Whether the set is currently serialized as its ID.
    pub(crate) fn is_serialized_as_id(&self) -> bool {
        self.id().is_some() && WRITER.with_borrow(Option::is_some)
    }
}

impl<T: Clone + Ord + Hash + Serialize> Serialize for SharedSet<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(id) = self.id().filter(|_| self.is_serialized_as_id()) else {
            return serializer.collect_seq(self.list_members());
        };
        let format_id = |set: &Self| set.id().map(|id| id.to_string()).unwrap_or_default();
        let mut is_new = |set: &Self| {
            WRITER.with_borrow_mut(|writer| Some(writer.as_mut()?.written.insert(set.id()?))) == Some(true)
        };
        for set in self.list_large_sets(&mut is_new) {
            let subset_ids: Vec<_> = set.subsets().iter().map(format_id).collect();
            let json = serde_json::to_string(&(set.direct_members(), subset_ids));
            let entry = (format_id(set), json.map_err(ser::Error::custom)?);
            WRITER.with_borrow_mut(|writer| writer.as_mut().map(|writer| writer.new_entries.push(entry)));
        }
        serializer.collect_str(&id)
    }
}

impl<'de, T: Clone + Ord + Hash + DeserializeOwned + Send + Sync + 'static> Deserialize<'de>
    for SharedSet<T>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored<T> {
            Id(String),
            Members(Vec<T>),
        }
        match Stored::deserialize(deserializer)? {
            Stored::Id(id) => decode_set(id).ok_or_else(|| de::Error::custom("a set is missing or invalid")),
            Stored::Members(members) => Ok(Self::from_parts(members, Vec::new())),
        }
    }
}

/// Decodes the set `id` after its subsets, without recursion.
fn decode_set<T: Clone + Ord + Hash + DeserializeOwned + Send + Sync + 'static>(
    id: String,
) -> Option<SharedSet<T>> {
    enum Task<T> {
        Parse(String),
        Build(String, Vec<T>, Vec<String>),
    }
    let find_decoded = |id: &String| {
        READER.with_borrow(|reader| reader.as_ref()?.decoded.get(id)?.downcast_ref::<SharedSet<T>>().cloned())
    };
    let mut tasks = vec![Task::Parse(id.clone())];
    while let Some(task) = tasks.pop() {
        match task {
            Task::Parse(id) if find_decoded(&id).is_some() => {}
            Task::Parse(id) => {
                let json = READER.with_borrow_mut(|reader| reader.as_mut()?.entries.remove(&id))?;
                let (members, subset_ids): (Vec<T>, Vec<String>) = serde_json::from_str(&json).ok()?;
                tasks.push(Task::Build(id, members, subset_ids.clone()));
                tasks.extend(subset_ids.into_iter().map(Task::Parse));
            }
            Task::Build(id, members, subset_ids) => {
                let subsets = subset_ids.iter().map(find_decoded).collect::<Option<_>>()?;
                let set = Box::new(SharedSet::from_parts(members, subsets));
                READER.with_borrow_mut(|reader| reader.as_mut().map(|reader| reader.decoded.insert(id, set)));
            }
        }
    }
    find_decoded(&id)
}
