//! The lock holder's in-memory state and the records staged for the next commit.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::backend::{Head, Holder, InterruptCheck, Record, WriteSession};
use super::committer::Committer;
use super::recovery::UnsavedResults;
use super::{Store, StoreError};
use crate::record::{self, Encoder};
use crate::version::RELEASE;
use crate::{State, Write};

pub(super) struct Session {
    store: Store,
    committer: Committer,
    /// Includes the staged changes, as do `digests` and `digest`.
    state: Arc<State>,
    digests: HashMap<String, u64>,
    digest: u64,
    /// Maps a canonical key to the stored key, where the two differ.
    stored_keys: HashMap<String, String>,
    /// The sets that nothing refers to. The first commit removes them.
    unreferenced_keys: HashSet<String>,
    encoder: Encoder,
    staged: Vec<Record>,
    failure: Option<UnsavedResults>,
}

impl Session {
    pub fn open(store: &Store, holder: &Holder, interrupt_check: InterruptCheck) -> Result<Self, StoreError> {
        let (lock, contents) = store.backend.try_lock(holder)?;
        let contents = store.verify_contents(contents)?;
        let (state, unreferenced_keys) = store.decode_with_unreferenced_keys(&contents)?;
        let with_digest = |(key, body): (String, String)| {
            let digest = record::hash_record(&key, &body);
            (key, digest)
        };
        let stored_keys = contents
            .records
            .iter()
            .filter_map(|(key, _)| Some((record::find_canonical_key(key)?, key.clone())));
        Ok(Session {
            stored_keys: stored_keys.collect(),
            store: store.clone(),
            committer: Committer::start(store.backend.location(), lock, interrupt_check)?,
            state: Arc::new(state),
            unreferenced_keys: unreferenced_keys.into_iter().collect(),
            digests: contents.records.into_iter().map(with_digest).collect(),
            digest: contents.head.digest,
            encoder: Encoder::default(),
            staged: Vec::new(),
            failure: None,
        })
    }

    fn stage_record(&mut self, (key, body): Record) {
        let key = self.stored_keys.get(&key).cloned().unwrap_or(key);
        self.unreferenced_keys.remove(&key);
        let new = body.as_ref().map(|body| record::hash_record(&key, body));
        let old = match new {
            Some(digest) => self.digests.insert(key.clone(), digest),
            None => self.digests.remove(&key),
        };
        if old != new {
            self.digest = self.digest.wrapping_sub(old.unwrap_or(0)).wrapping_add(new.unwrap_or(0));
            self.staged.push((key, body));
        }
    }

    fn build_next_head(&self) -> Head {
        let State { lineage, serial, .. } = &*self.state;
        Head {
            lineage: if *serial == 0 { uuid::Uuid::new_v4().to_string() } else { lineage.clone() },
            serial: serial + 1,
            digest: self.digest,
            release: RELEASE.into(),
        }
    }

    fn record_failure(&mut self, cause: StoreError) -> &mut UnsavedResults {
        self.failure.get_or_insert_with(|| UnsavedResults::new(cause, &self.store, &self.state))
    }
}

impl WriteSession for Session {
    fn state(&self) -> Arc<State> {
        self.state.clone()
    }

    /// Adds `writes` to the next commit. An encoding error puts the session in the failed state.
    fn stage_writes(&mut self, writes: Vec<Write>) {
        let mut records = Vec::new();
        for write in &writes {
            if let Err(error) = record::encode_write(&mut self.encoder, write, &mut records) {
                self.record_failure(self.store.build_unavailable_error(format_args!("cannot write {error}")));
            }
            let previous_count = self.staged.len();
            records.drain(..).for_each(|record| self.stage_record(record));
            if self.staged.len() > previous_count {
                Arc::make_mut(&mut self.state).apply_write(write);
            }
        }
    }

    /// Commits the staged records to the store or, after a failure, writes them to the recovery file.
    fn commit_staged_writes(&mut self) -> Result<(), StoreError> {
        if !self.staged.is_empty() {
            for key in std::mem::take(&mut self.unreferenced_keys) {
                self.stage_record((key, None));
            }
        }
        let records = Arc::new(std::mem::take(&mut self.staged));
        if self.failure.is_none() && !records.is_empty() {
            let head = self.build_next_head();
            match self.committer.commit_records(&head, &records) {
                Ok(()) => {
                    let state = Arc::make_mut(&mut self.state);
                    (state.lineage, state.serial) = (head.lineage, head.serial);
                }
                Err(cause) => self.record_failure(cause).set_unconfirmed(&records),
            }
        }
        self.failure
            .as_mut()
            .map_or(Ok(()), |unsaved| Err(unsaved.append_records(&self.store, Arc::unwrap_or_clone(records))))
    }

    /// The first commit creates the store, so it runs while providers are starting.
    fn commits_eagerly(&self) -> bool {
        self.state.serial == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Catalog, MemoryCatalog};

    #[test]
    fn record_with_non_canonical_key_is_updated_and_removed() {
        let store = Store::new("default", MemoryCatalog::default().get_backend("default"), Vec::new());
        let holder = Holder::from_current_process("test".into());
        let body = r#"{"inputs":{},"outputs":{},"dependencies":["component.other"]}"#;
        let mut session = Session::open(&store, &holder, Arc::default()).unwrap();
        session.stage_record((r#"component component.app["q\u0301"]"#.into(), Some(body.into())));
        session.commit_staged_writes().unwrap();
        drop(session);

        let mut session = Session::open(&store, &holder, Arc::default()).unwrap();
        let addr = session.state().components.keys().next().unwrap().clone();
        assert_eq!(addr.to_string(), "component.app[\"q\u{301}\"]");
        for (record, expected_count) in [(Some(crate::ComponentRecord::default()), 1), (None, 0)] {
            session.stage_writes(vec![Write::Component(addr.clone(), record)]);
            session.commit_staged_writes().unwrap();
            assert_eq!(store.backend().read_contents().unwrap().records.len(), expected_count);
        }
    }
}
