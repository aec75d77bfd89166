//! A project whose state is in memory.

use std::sync::Arc;

use backends::IDENTITY_FILE;
use stackeval::{PlanOptions, Storage};
use state::STATE_DIR;

use crate::support::{Stack, render_resource_component};

#[test]
fn in_memory_state_is_shared_between_projects_and_writes_no_file() {
    let mut stack = Stack::new(&render_resource_component("a", ""));
    stack.storage = Some(Arc::new(Storage::in_memory(stack.directory.resolve_path(""), [].into())));

    let plan = stack.create_plan(&PlanOptions::default()).unwrap();
    stack.apply_plan(&plan).unwrap();
    assert_eq!(stack.list_stored_addresses(), ["component.a.test_resource.this"]);
    stack.assert_no_changes();
    for name in [STATE_DIR, IDENTITY_FILE] {
        assert!(!stack.directory.resolve_path(name).exists(), "{name} exists");
    }
    stack.destroy_all();
}
