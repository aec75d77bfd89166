//! The sending side of the `scp` protocol. Terraform also requires only `scp` on the host.
//!
//! The receiver acknowledges each header and each file's content with a zero byte, or replies with an error line.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::provisioners::{ProvisionerError, wrap_error};

const DIRECTORY_MODE: u32 = 0o755;
const MAX_ERROR_BYTES: u64 = 4096;

/// Files and directories to send, in order.
pub struct Upload {
    items: Vec<Item>,
    file_mode: u32,
    /// The command-line options of the receiving `scp`.
    pub(super) options: &'static str,
}

enum Item {
    Bytes(&'static str, Vec<u8>),
    File(PathBuf),
    EnterDirectory(PathBuf),
    LeaveDirectory,
}

impl Upload {
    /// Creates an upload of one file, called `name` if the destination is a directory.
    pub fn from_bytes(name: &'static str, content: Vec<u8>, file_mode: u32) -> Self {
        Upload { items: vec![Item::Bytes(name, content)], file_mode, options: "-t" }
    }

    /// Creates an upload of the file or directory `source`, or with `contents_only` of the directory's entries.
    /// Symbolic links are followed.
    pub fn from_path(source: &Path, contents_only: bool, file_mode: u32) -> Result<Self, ProvisionerError> {
        let (mut items, mut open) = (Vec::new(), 0);
        let skipped = usize::from(contents_only || source.file_name().is_none());
        let walk = walkdir::WalkDir::new(source).follow_links(true).min_depth(skipped).sort_by_file_name();
        for entry in walk {
            let entry =
                entry.map_err(config::convert_traversal_error).map_err(wrap_error("read the source"))?;
            let depth = entry.depth() - skipped;
            items.extend((depth..open).map(|_| Item::LeaveDirectory));
            open = depth + usize::from(entry.file_type().is_dir());
            items.push(match entry.file_type() {
                kind if kind.is_dir() => Item::EnterDirectory(entry.into_path()),
                kind if kind.is_file() => Item::File(entry.into_path()),
                _ => {
                    return Err(ProvisionerError::Invalid(format!(
                        "{} is not a file or a directory.",
                        entry.path().display()
                    )));
                }
            });
        }
        items.extend((0..open).map(|_| Item::LeaveDirectory));
        // Without -d, files sent to a directory that does not exist overwrite one another under its name.
        Ok(Upload { items, file_mode, options: if skipped == 1 { "-rdt" } else { "-rt" } })
    }

    pub(super) async fn send_items(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut receiver = Receiver(tokio::io::BufReader::new(stream));
        receiver.send_message(b"").await?;
        for item in &self.items {
            match item {
                Item::Bytes(name, bytes) => {
                    receiver
                        .send_file(self.file_mode, bytes.len() as u64, name.as_ref(), bytes.as_slice())
                        .await?;
                }
                Item::File(path) => {
                    let add_path =
                        |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
                    let file = tokio::fs::File::open(path).await.map_err(add_path)?;
                    receiver
                        .send_file(self.file_mode, file.metadata().await?.len(), get_file_name(path), file)
                        .await?;
                }
                Item::EnterDirectory(path) => {
                    receiver.send_header('D', DIRECTORY_MODE, 0, get_file_name(path)).await?
                }
                Item::LeaveDirectory => receiver.send_message(b"E\n").await?,
            }
        }
        // The receiver closes the last file only on exit, and a script cannot be executed while it is open.
        receiver.0.shutdown().await?;
        tokio::io::copy(&mut receiver.0, &mut tokio::io::sink()).await.map(drop)
    }
}

fn get_file_name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

struct Receiver<S>(S);

impl<S: AsyncBufRead + AsyncWrite + Unpin> Receiver<S> {
    async fn send_file(
        &mut self,
        mode: u32,
        length: u64,
        name: &OsStr,
        content: impl AsyncRead + Unpin,
    ) -> io::Result<()> {
        self.send_header('C', mode, length, name).await?;
        if tokio::io::copy(&mut content.take(length), &mut self.0).await? < length {
            return Err(io::Error::other(format!("{name:?} shrank while it was being sent")));
        }
        self.send_message(b"\0").await
    }

    async fn send_header(&mut self, kind: char, mode: u32, length: u64, name: &OsStr) -> io::Result<()> {
        if name.as_bytes().contains(&b'\n') {
            return Err(io::Error::other(format!("scp cannot send {name:?}, whose name has a line break")));
        }
        self.send_message(
            &[format!("{kind}{mode:04o} {length} ").as_bytes(), name.as_bytes(), b"\n"].concat(),
        )
        .await
    }

    /// Sends `bytes`, and waits for the acknowledgement.
    async fn send_message(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await?;
        let error_message = match self.0.read_u8().await {
            Ok(0) => return Ok(()),
            Ok(1 | 2) => {
                let mut line = Vec::new();
                (&mut self.0).take(MAX_ERROR_BYTES).read_until(b'\n', &mut line).await?;
                String::from_utf8_lossy(&line).trim_end().into()
            }
            Ok(_) => "the user's shell prints something as it starts, which scp cannot work with".to_owned(),
            Err(_) => "scp is not installed on the host, or the connection was lost".to_owned(),
        };
        Err(io::Error::other(error_message))
    }
}
