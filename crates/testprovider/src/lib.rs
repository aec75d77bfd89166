//! A Terraform provider for tests. It serves plugin protocol 5 or 6 over gRPC with mutual TLS, stores its objects
//! as files, logs its calls, and injects faults on request.
//!
//! [`install_provider`] installs it for `init --plugin-dir`, and [`ObjectDirectory`] reads its objects and call
//! log. The executable is this crate's example: `cargo test --workspace` builds it, and so does `cargo build -p
//! testprovider --examples`.
//!
//! ```hcl
//! provider "test" {
//!   dir = "world"
//! }
//!
//! resource "test_resource" "a" {
//!   name    = "a"
//!   value   = "hello"
//!   fail_on = "update"
//! }
//! ```
//!
//! # Schema
//!
//! Type names start with the last part of the source address, here `test`. Every argument is
//! optional, and a string unless the table says otherwise.
//!
//! | Block | Arguments | Computed |
//! | --- | --- | --- |
//! | provider | `dir`: holds the objects and the log; without it nothing is kept. `role`: logged with each call. `token`: sensitive. | |
//! | `provider_meta` | `label`: logged with each call. | |
//! | `test_resource`, `test_other` | `name` and `trigger` force replacement. `value`, `data` (any type) and `tags` (a map) update in place. `secret` is sensitive, `password` write-only. | `id`: the name and a random suffix, so duplicates are detectable. `output`: `value`, unknown until applied. |
//! | `data.test_data` | `name`, `value`, `secret` | `output`: `value`. `role`: the provider's. |
//! | `ephemeral.test_ephemeral` | `name`, `value`, `renew_ms` (a number) | `token`: `token-` and `value`. |
//! | `action.test_action` | `name`, `value`, `messages` (a list, streamed as progress) | |
//! | `list.test_resource` | `name`. `value` selects the objects that have that value. | |
//!
//! The resources have the blocks `single`, `group`, `list`, `set` and `map`, and in protocol 6 the nested
//! attributes `nested_single`, `nested_list`, `nested_set` and `nested_map`. Each holds `value`, `secret`
//! and the computed `generated`. Their schema is at version 1; version 0 called `value` `old_value`.
//! Their identity is `{ id }` at version 1; version 0 called it `key`. They can be imported by id or
//! identity, and moved from any type that has an `id`.
//!
//! The functions are `echo(value)`, and `join(separator, parts...)`, which rejects the part `"fail"`.
//!
//! # Faults
//!
//! Every block takes these arguments. On the provider they apply to all its calls. Those that end in
//! `_on` list steps, separated by commas: `validate`, `configure`, `read`, `plan`, `create`, `update`,
//! `delete`, `import`, `open`, `renew`, `close`, `invoke` and `list`.
//!
//! | Argument | Effect |
//! | --- | --- |
//! | `block_on` | Blocks the call until it is released. A stop request or a timeout of five minutes ends the wait with an error. |
//! | `release_file` | Releases a blocked call once this file exists in `dir`. See [`ObjectDirectory::create_file`]. |
//! | `release_step` | Releases a blocked call once a later call with this step is logged in `dir`. |
//! | `delay_ms`, `delay_on` | Simulates latency, at every step but `validate` unless steps are given. A stop request ends the wait with an error. A test that needs a call to be in progress uses `block_on` instead. |
//! | `warn_on`, `fail_on` | Reports a warning or an error, which echoes `value`, `secret`, `password` and `token`. |
//! | `crash_on` | Prints a panic and exits. |
//! | `late = true` | A create, update or delete takes effect before its faults do. A failure then returns the object. |
//! | `abandon = true` | With `late`, a failure returns the prior object, as when a service's response never arrives. |
//! | `fail_with` | Replaces the summary of the error that `fail_on` reports. |
//! | `only_if` | Faults happen only while this file exists in `dir`. |
//! | `defer_until` | Defers until an object with this name exists. An unknown provider configuration also defers. |
//! | `violate` | Breaks a rule: `wrong_plan` (changes `value`), `unstable_plan` (plans a new `output` each time), `inconsistent_apply`, `unknown_after_apply`, `wrong_type` (at apply), `keep_write_only`, `null_block_plan`, `null_block_apply` or `no_identity` (in a list). |
//! | `legacy = true` | Sets the flag that makes Cairn tolerate some violations. |
//!
//! # Rate limit
//!
//! These numeric arguments of the provider limit its `read` steps. A rejected read fails with `Throttling: Rate
//! exceeded`, and is logged with the step `throttled`.
//!
//! | Argument | Effect |
//! | --- | --- |
//! | `rate_limit` | The reads per second. |
//! | `rate_burst` | The reads that are allowed at once after a pause. The default is `rate_limit`. |
//! | `max_retries` | How often the provider silently retries a rejected read, with exponential backoff. The default is 0. |

mod calls;
mod computed_blocks;
mod faults;
mod installation;
mod list;
mod object_directory;
mod provider;
mod rate_limit;
mod resource;
mod schema;
mod server;
mod values;

pub use installation::{Options, ProviderInstallation, find_executable, install_provider};
pub use object_directory::{Call, ObjectDirectory};
pub use providers::wire::Protocol;
pub use server::serve_plugin;
