//! A catalog and backend that keep state, history and locks in process memory and perform no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::StoreError;
use super::backend::{Backend, Catalog, Contents, Head, History, Holder, Lock, Record, Run, is_object};

const LOCATION: &str = "memory";

/// A set of in-memory stores. Their content is lost once the catalog and all of its backends are dropped.
#[derive(Default)]
pub struct MemoryCatalog {
    backends: Mutex<BTreeMap<String, Arc<MemoryBackend>>>,
}

struct MemoryBackend {
    location: String,
    data: Arc<Mutex<StoreData>>,
}

#[derive(Default)]
struct StoreData {
    /// The records as of the last commit.
    records: BTreeMap<String, String>,
    /// The commit with serial `n` is at index `n - 1`.
    commits: Vec<Commit>,
    runs: Vec<Run>,
    holder: Option<Holder>,
}

struct Commit {
    head: Head,
    /// The previous body of each written key, in write order.
    undo_log: Vec<Record>,
}

struct MemoryLock {
    location: String,
    data: Arc<Mutex<StoreData>>,
    holder: Holder,
    /// The position of this lock's run in `runs`, which its first commit creates.
    run_index: usize,
}

impl Catalog for MemoryCatalog {
    fn location(&self) -> String {
        LOCATION.into()
    }

    fn list_names(&self) -> Result<Vec<String>, StoreError> {
        let backends = self.backends.lock();
        let written = backends.iter().filter(|(_, backend)| !backend.data.lock().commits.is_empty());
        Ok(written.map(|(name, _)| name.clone()).collect())
    }

    fn get_backend(&self, name: &str) -> Arc<dyn Backend> {
        let create_backend =
            || Arc::new(MemoryBackend { location: format!("{LOCATION}:{name}"), data: Arc::default() });
        self.backends.lock().entry(name.into()).or_insert_with(create_backend).clone()
    }
}

impl Backend for MemoryBackend {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        self.data.lock().read_contents(None)
    }

    fn get_history(&self) -> Result<&dyn History, StoreError> {
        Ok(self)
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        let mut data = self.data.lock();
        if let Some(current_holder) = &data.holder {
            let holder = Some(Box::new(current_holder.clone()));
            return Err(StoreError::Locked { location: self.location(), holder });
        }
        let contents = data.read_contents(None)?;
        data.holder = Some(holder.clone());
        let lock = MemoryLock {
            location: self.location(),
            data: self.data.clone(),
            holder: holder.clone(),
            run_index: data.runs.len(),
        };
        Ok((Box::new(lock), contents))
    }

    fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        Ok(self.data.lock().holder.clone())
    }
}

impl History for MemoryBackend {
    fn read_at(&self, serial: u64) -> Result<Contents, StoreError> {
        self.data.lock().read_contents(Some(serial))
    }

    fn list_runs(&self) -> Result<Vec<Run>, StoreError> {
        Ok(self.data.lock().runs.clone())
    }
}

impl StoreData {
    fn read_contents(&self, serial: Option<u64>) -> Result<Contents, StoreError> {
        let latest = self.commits.len() as u64;
        let serial = serial.unwrap_or(latest);
        let (retained, undone) = usize::try_from(serial)
            .ok()
            .and_then(|commit_count| self.commits.split_at_checked(commit_count))
            .ok_or(StoreError::NoSuchSerial { requested: serial, latest })?;
        let mut records = self.records.clone();
        for record in undone.iter().flat_map(|commit| &commit.undo_log).rev() {
            apply_record(&mut records, record);
        }
        let head = retained.last().map(|commit| commit.head.clone()).unwrap_or_default();
        Ok(Contents { head, records: records.into_iter().collect() })
    }
}

impl Lock for MemoryLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        let mut data = self.data.lock();
        let next_serial = data.commits.len() as u64 + 1;
        if head.serial != next_serial {
            let reason =
                format!("the commit has serial {}, but the next serial is {next_serial}", head.serial);
            return Err(StoreError::unavailable(&self.location, reason));
        }
        let undo_log = records.iter().map(|record| apply_record(&mut data.records, record)).collect();
        data.commits.push(Commit { head: head.clone(), undo_log });
        let changes = records.iter().filter(|record| is_object(record)).count() as u64;
        match data.runs.get_mut(self.run_index) {
            Some(run) => (run.serial, run.changes) = (head.serial, run.changes + changes),
            None => data.runs.push(Run {
                first_serial: head.serial,
                serial: head.serial,
                started: self.holder.acquired_at,
                description: self.holder.description.clone(),
                user_at_host: self.holder.user_at_host.clone(),
                release: head.release.clone(),
                changes,
            }),
        }
        Ok(())
    }
}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        self.data.lock().holder = None;
    }
}

/// Sets or removes one key. Returns the record that reverts the change.
fn apply_record(records: &mut BTreeMap<String, String>, (key, body): &Record) -> Record {
    let previous_body = match body {
        Some(body) => records.insert(key.clone(), body.clone()),
        None => records.remove(key),
    };
    (key.clone(), previous_body)
}
