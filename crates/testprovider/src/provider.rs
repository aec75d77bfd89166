//! The state of one provider process, and its log of calls.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use lang::Value;
use parking_lot::Mutex;
use providers::wire::Protocol;
use providers::wire::proto::{self};
use tokio::sync::Notify;
use tonic::Result;

use crate::installation::LaunchOptions;
use crate::object_directory::{Call, ObjectDirectory, append_log};
use crate::rate_limit::RateLimit;
use crate::schema::Schema;
use crate::values::{decode_value, get_string};

/// The state of one process. A call that violates the protocol gets a gRPC error.
pub(crate) struct TestProvider {
    pub(crate) launch: LaunchOptions,
    pub(crate) schema: Schema,
    pub(crate) config: OnceLock<Value>,
    rate_limit: OnceLock<Option<RateLimit>>,
    /// The client allowed deferral when it configured the provider.
    pub(crate) may_defer: AtomicBool,
    pub(crate) has_served_schema: AtomicBool,
    /// Calls received before the log directory was configured.
    early_calls: Mutex<Vec<Call>>,
    stop: Notify,
}

impl TestProvider {
    pub(crate) fn new(launch: LaunchOptions, protocol: Protocol) -> Self {
        let provider = Self {
            schema: Schema::new(protocol, launch.has_computed_block),
            launch,
            config: OnceLock::new(),
            rate_limit: OnceLock::new(),
            may_defer: AtomicBool::new(false),
            has_served_schema: AtomicBool::new(false),
            early_calls: Mutex::default(),
            stop: Notify::new(),
        };
        provider.log_call(build_call("launch", ""));
        provider
    }

    pub(crate) fn config(&self) -> Option<&Value> {
        self.config.get()
    }

    pub(crate) fn get_rate_limit(&self) -> Option<&RateLimit> {
        let config = self.config()?;
        self.rate_limit.get_or_init(|| RateLimit::from_config(config)).as_ref()
    }

    pub(crate) fn get_object_directory(&self) -> Option<ObjectDirectory> {
        get_string(self.config()?, "dir").map(ObjectDirectory::new)
    }

    pub(crate) fn has_object_named(&self, name: &str) -> bool {
        self.get_object_directory()
            .is_some_and(|directory| directory.read_objects().iter().any(|object| object["name"] == name))
    }

    pub(crate) fn log_call(&self, call: Call) {
        let role = self.config().and_then(|config| get_string(config, "role")).unwrap_or_default().to_owned();
        let call = Call { pid: std::process::id(), role, ..call };
        append_log(&self.launch.log, &call);
        let mut pending_calls = self.early_calls.lock();
        pending_calls.push(call);
        if let Some(directory) = self.get_object_directory() {
            pending_calls.drain(..).for_each(|call| append_log(&directory.get_log_path(), &call));
        }
    }

    pub(crate) fn decode_label(&self, meta: Option<proto::DynamicValue>) -> Result<String> {
        Ok(get_string(&decode_value(meta, self.schema.meta.ty())?, "label").unwrap_or_default().to_owned())
    }

    pub(crate) async fn wait_for_stop(&self) {
        self.stop.notified().await;
    }

    pub(crate) async fn stop_provider(&self, _: proto::Empty) -> Result<proto::StopResponse> {
        self.log_call(build_call("stop", ""));
        self.stop.notify_waiters();
        Ok(proto::StopResponse::default())
    }
}

pub(crate) fn build_call(step: &str, type_name: &str) -> Call {
    Call { step: step.to_owned(), type_name: type_name.to_owned(), ..Call::default() }
}
