//! The file of one workspace's write-ahead journal. It exists only while it has an entry that the backend lacks.
//!
//! A frame is the length and the checksum of an encoded [`JournalEntry`], then that entry.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write as _};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use state::backend::files::{create_private_dir, get_parent_directory, ignore_not_found, sync_path};
use state::terraform::{DocumentVersion, JournalEntry, compute_digest};
use state::{State, StoreError, Write};

use super::{Codec, Payload};

/// The name of the directory of all journals of a root module.
pub const JOURNAL_DIRECTORY: &str = "cairn.journal";
const HEADER_BYTES: usize = 16;

/// A journal that this process may append to.
pub(super) struct Journal {
    /// The possible paths, in order of preference.
    paths: [PathBuf; 2],
    codec: Arc<dyn Codec>,
    /// The file, which this process has locked, or `None` if there is no entry yet.
    file: Option<(PathBuf, File)>,
    /// The version to which the first commit applies.
    base: DocumentVersion,
    pub byte_count: u64,
    pub commit_count: usize,
}

/// Reads the entries of the journal at one of `paths`, which another process may be appending to.
pub(super) fn read_entries(paths: &[PathBuf], codec: &dyn Codec) -> Result<Vec<JournalEntry>, StoreError> {
    let Some(path) = paths.iter().find(|path| path.exists()) else { return Ok(Vec::new()) };
    let bytes =
        ignore_not_found(fs::read(path)).map_err(|error| StoreError::unavailable(path.display(), error))?;
    decode_frames(&bytes.unwrap_or_default(), codec, path).map(|(entries, _)| entries)
}

/// Also returns the length of the complete frames. A crash may leave an incomplete one at the end.
fn decode_frames(
    bytes: &[u8],
    codec: &dyn Codec,
    path: &Path,
) -> Result<(Vec<JournalEntry>, usize), StoreError> {
    let (mut entries, mut remaining) = (Vec::new(), bytes);
    while let Some((length, after_length)) = remaining.split_first_chunk()
        && let Some((digest, after_header)) = after_length.split_first_chunk()
        && let Ok(length) = usize::try_from(u64::from_le_bytes(*length))
        && let Some((payload, after_frame)) = after_header.split_at_checked(length)
    {
        if compute_digest(payload) != u64::from_le_bytes(*digest) {
            // After a power failure, the end of a file may read as zeros.
            if after_frame.iter().all(|byte| *byte == 0) {
                break;
            }
            return Err(StoreError::damaged(path.display(), "an entry does not match its checksum"));
        }
        let entry = JournalEntry::from_bytes(&codec.decode_bytes(Payload::Journal, payload.into())?.bytes);
        entries.push(entry.map_err(|reason| StoreError::damaged(path.display(), reason))?);
        remaining = after_frame;
    }
    Ok((entries, bytes.len() - remaining.len()))
}

impl Journal {
    /// Locks and reads the journal of the state at `location`, if it exists. Call [`Journal::reset_entries`] before the
    /// first commit.
    pub fn open(
        paths: [PathBuf; 2],
        codec: Arc<dyn Codec>,
        location: &str,
    ) -> Result<(Self, Vec<JournalEntry>), StoreError> {
        let path = paths.iter().find(|path| path.exists()).cloned();
        let mut journal = Self {
            paths,
            codec,
            file: None,
            base: DocumentVersion::default(),
            byte_count: 0,
            commit_count: 0,
        };
        let Some(path) = path else { return Ok((journal, Vec::new())) };
        let unavailable = |error| StoreError::unavailable(path.display(), error);
        let mut file = File::options().read(true).write(true).open(&path).map_err(unavailable)?;
        // The backend's lock does not exclude a run that skips it.
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(StoreError::lock_held(location, None)),
            result => result.map_err(|error| unavailable(error.into()))?,
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(unavailable)?;
        let (entries, byte_count) = decode_frames(&bytes, &*journal.codec, &path)?;
        file.set_len(byte_count as u64).map_err(unavailable)?;
        journal.byte_count = byte_count as u64;
        journal.commit_count =
            entries.iter().filter(|entry| matches!(entry, JournalEntry::Commit(_))).count();
        journal.file = Some((path, file));
        Ok((journal, entries))
    }

    /// Durably appends one commit.
    pub fn append_commit(&mut self, writes: Vec<Write>) -> Result<(), StoreError> {
        let frame = self.encode_frame(&JournalEntry::Commit(writes))?;
        if self.file.is_some() {
            self.append_frame(&frame, true)?;
        } else {
            self.replace_file(&[self.encode_frame(&JournalEntry::Base(self.base.clone()))?, frame].concat())?;
        }
        self.commit_count += 1;
        Ok(())
    }

    /// Appends the progress of an upload. If that entry is lost, a replay finds the upload's results in the backend.
    pub fn append_marker(&mut self, entry: &JournalEntry) {
        if let Err(error) = self.encode_frame(entry).and_then(|frame| self.append_frame(&frame, false)) {
            tracing::warn!("cannot record an upload in the journal: {error}");
        }
    }

    /// Discards all entries but the intents of `state`, whose objects the backend has in the version `base`.
    pub fn reset_entries(&mut self, base: DocumentVersion, state: &State) -> Result<(), StoreError> {
        let intents = state.components.iter().flat_map(|(component, stored)| {
            stored
                .in_doubt
                .iter()
                .map(|(addr, intent)| Write::Intent(component.clone(), addr.clone(), Some(*intent)))
        });
        let intents: Vec<_> = intents.collect();
        self.base = base.clone();
        if intents.is_empty() {
            return self.remove_file();
        }
        let frames = [
            self.encode_frame(&JournalEntry::Base(base))?,
            self.encode_frame(&JournalEntry::Commit(intents))?,
        ];
        self.replace_file(&frames.concat())?;
        self.commit_count = 1;
        Ok(())
    }

    /// The journal's path, if it has an entry.
    pub fn get_path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| path.as_path())
    }

    fn encode_frame(&self, entry: &JournalEntry) -> Result<Vec<u8>, StoreError> {
        let bytes = entry.to_bytes().map_err(|error| StoreError::Refused(error.to_string()))?;
        let payload = self.codec.encode_bytes(Payload::Journal, bytes)?;
        let mut frame = Vec::with_capacity(HEADER_BYTES + payload.len());
        frame.extend_from_slice(&(payload.len() as u64).to_le_bytes());
        frame.extend_from_slice(&compute_digest(&payload).to_le_bytes());
        frame.extend_from_slice(&payload);
        Ok(frame)
    }

    fn append_frame(&mut self, frame: &[u8], is_durable: bool) -> Result<(), StoreError> {
        let Some((path, file)) = &self.file else { return Ok(()) };
        let written = file.write_all_at(frame, self.byte_count);
        if let Err(error) = written.and_then(|()| if is_durable { file.sync_data() } else { Ok(()) }) {
            // The next frame overwrites this one, so a failure here leaves only an incomplete last frame.
            let _ = file.set_len(self.byte_count);
            return Err(StoreError::unavailable(path.display(), error));
        }
        self.byte_count += frame.len() as u64;
        Ok(())
    }

    fn replace_file(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        let [preferred, fallback] = self.paths.clone();
        let create = |path: PathBuf| create_file(&path, bytes).map(|file| (path, file));
        let created = match &self.file {
            Some((path, _)) => {
                let staged = path.with_extension("new");
                let replace = |file| {
                    fs::rename(&staged, path)
                        .and_then(|()| sync_path(get_parent_directory(path)))
                        .map(|()| file)
                };
                let file = ignore_not_found(fs::remove_file(&staged))
                    .and_then(|_| create_file(&staged, bytes))
                    .and_then(replace);
                file.map(|file| (path.clone(), file))
            }
            None => create(preferred.clone()).or_else(|error| match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => create(fallback),
                _ => Err(error),
            }),
        };
        self.file = Some(created.map_err(|error| StoreError::unavailable(preferred.display(), error))?);
        self.byte_count = bytes.len() as u64;
        Ok(())
    }

    fn remove_file(&mut self) -> Result<(), StoreError> {
        if let Some(path) = self.get_path() {
            let directory = get_parent_directory(path);
            for file in [path, &get_conflict_path(path)] {
                ignore_not_found(fs::remove_file(file))
                    .map_err(|error| StoreError::unavailable(file.display(), error))?;
            }
            // Other workspaces may still have journals, in which case the directory remains.
            if directory.read_dir().is_ok_and(|entries| entries.count() == 1) {
                let _ =
                    fs::remove_file(directory.join(".gitignore")).and_then(|()| fs::remove_dir(directory));
            }
        }
        (self.file, self.byte_count, self.commit_count) = (None, 0, 0);
        Ok(())
    }
}

/// Returns the path of the state file that holds the results that a replay of the journal at `path` left in doubt.
pub(super) fn get_conflict_path(path: &Path) -> PathBuf {
    path.with_extension("tfstate")
}

/// Durably creates and locks a file that must not exist.
fn create_file(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let directory = get_parent_directory(path);
    let create = || {
        fs::create_dir_all(get_parent_directory(directory))?;
        create_private_dir(directory)?;
        File::options().write(true).create_new(true).mode(0o600).open(path)
    };
    // The run of another workspace may remove the directory while it is empty.
    let mut file = ignore_not_found(create())?.map_or_else(create, Ok)?;
    file.lock()?;
    let synced = file.write_all(bytes).and_then(|()| file.sync_all());
    if let Err(error) =
        synced.and_then(|()| sync_path(directory)).and_then(|()| sync_path(get_parent_directory(directory)))
    {
        // An incomplete file would prevent the next attempt.
        let _ = fs::remove_file(path);
        return Err(error);
    }
    Ok(file)
}
