//! Processes that are started before they are needed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::PluginBinary;
use crate::grpc::Connection;
use crate::process::Lifetime;

/// The maximum number of processes that are started early, as their number is an estimate.
const MAX_SPARE_COUNT: usize = 6;

/// The time after which unused processes show that the estimate was too high.
const EXPIRY_TIMEOUT: Duration = Duration::from_secs(5);

/// Unconfigured processes of one binary, in the order in which they become ready. Dropping this kills them.
#[derive(Default)]
pub(crate) struct Spares(Arc<Mutex<VecDeque<JoinHandle<Option<Connection>>>>>);

impl Spares {
    /// Starts up to `count` processes, and leaves one core free. Errors are ignored, because the next launch reports
    /// them.
    pub async fn start_processes(&self, binary: &PluginBinary, count: usize) {
        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        let permits = Arc::new(Semaphore::new((core_count - 1).max(1)));
        for _ in 0..count.min(MAX_SPARE_COUNT) {
            let (permit, binary) = (permits.clone().acquire_owned().await, binary.clone());
            self.0.lock().push_back(tokio::spawn(async move {
                let _permit = permit;
                Connection::open(&binary, Lifetime::Unbounded).await.ok()
            }));
        }
    }

    pub fn add_process(&self, connection: Connection) {
        self.0.lock().push_back(tokio::spawn(std::future::ready(Some(connection))));
    }

    /// Waits until the next process is ready. Returns `None` if there is none, or if it failed.
    pub async fn take_process(&self) -> Option<Connection> {
        let task = self.0.lock().pop_front()?;
        task.await.ok().flatten().filter(Connection::is_alive)
    }

    /// Kills the processes that are still unused after `EXPIRY_TIMEOUT`.
    pub fn schedule_expiry(&self) {
        let tasks = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            tokio::time::sleep(EXPIRY_TIMEOUT).await;
            tasks.upgrade().iter().for_each(|tasks| tasks.lock().clear());
        });
    }

    /// Kills every process, and waits for those that were ready to exit.
    pub async fn kill_processes(&self) {
        let tasks = std::mem::take(&mut *self.0.lock());
        tasks.iter().for_each(JoinHandle::abort);
        for task in tasks {
            if let Ok(Some(connection)) = task.await {
                connection.kill_process().await;
            }
        }
    }
}
