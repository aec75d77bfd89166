//! Credential chains and signed requests for AWS, Google Cloud and Azure.
//!
//! Each cloud has a `Client`, built from [`Settings`] that are named like the arguments of Terraform's backends.
//! `reqsign` signs requests and implements most credential sources. The order of the sources is defined here:
//! its own chains try the next source after an error, which could select an unintended identity.
//!
//! Nothing reads the process's environment, and no connection is opened before the first request.

#![warn(missing_docs)]

mod adapter;
pub mod aws;
pub mod azure;
mod bucket_reader;
mod cache;
mod command;
mod crypto;
mod error;
pub mod google;
mod network;
mod request;
mod settings;
mod transport;

pub use bucket_reader::{AnyBucket, BucketReader};
pub use crypto::{compute_md5, compute_sha256};
pub use error::{Error, ServiceError, format_error_chain, format_root_cause};
pub use network::NetworkOptions;
pub use request::{
    Headers, Request, Response, build_request, check_status, encode_path, encode_query, get_header,
};
pub use settings::{Environment, Settings};
pub use transport::{RetryPolicy, Transport};
