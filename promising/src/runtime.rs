//! The scheduler's primitives: tokio's, or shuttle's in this crate's unit tests.

#[cfg(not(test))]
pub(crate) use real::*;
#[cfg(test)]
pub(crate) use simulated::*;

#[cfg(not(test))]
mod real {
    pub(crate) use parking_lot::Mutex;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicUsize};
    pub(crate) use std::thread_local as task_local;
    pub(crate) use tokio::spawn;
    pub(crate) use tokio::time::sleep;
}

#[cfg(test)]
mod simulated {
    pub(crate) use shuttle::future::spawn;
    pub(crate) use shuttle::sync::atomic::{AtomicBool, AtomicUsize};
    pub(crate) use shuttle::thread_local as task_local;

    #[derive(Default)]
    pub(crate) struct Mutex<T>(shuttle::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn lock(&self) -> shuttle::sync::MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }

    /// A timer may fire at any point of a schedule.
    pub(crate) async fn sleep(_: std::time::Duration) {
        shuttle::future::yield_now().await;
    }
}
