//! Builders for small states, objects and writes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use lang::schema::{Attribute, Block};
use lang::{Type, Value};
use stackaddrs::{InComponent, ObjectAddr, ProviderSlot, ProviderSource};
use state::*;

/// The schema of the fixture objects: one computed `id` attribute.
pub static SCHEMA: LazyLock<Arc<Block>> =
    LazyLock::new(|| Arc::new(Block::of([("id", Attribute::computed(Type::String))])));

/// Builds a value of [`SCHEMA`].
pub fn build_value(id: &str) -> Value {
    Value::object([("id".into(), Value::string(id))])
}

/// Builds an object of [`SCHEMA`].
pub fn build_object(id: &str) -> Object {
    Object {
        provider: ProviderSlot::root(ProviderSource::builtin(), None),
        attributes: Attributes::from_value(&build_value(id), &SCHEMA, 0).unwrap(),
        private: Vec::new(),
        identity: None,
        tainted: false,
        dependencies: [].into(),
        create_before_destroy: false,
        skip_destroy: false,
    }
}

/// Builds the write that sets the object at `addr`, or removes it if `object` is `None`.
pub fn set_object(addr: &str, object: Option<Object>) -> Write {
    let InComponent::<ObjectAddr> { component, item } = addr.parse().unwrap();
    Write::Object(component, item, object.map(Arc::new))
}

/// Builds the write that stores an object with `id` at `addr`.
pub fn put_object(addr: &str, id: &str) -> Write {
    set_object(addr, Some(build_object(id)))
}

/// Builds the write that sets or clears the intent at `addr`.
pub fn set_intent(addr: &str, intent: Option<Intent>) -> Write {
    let InComponent::<ObjectAddr> { component, item } = addr.parse().unwrap();
    Write::Intent(component, item, intent)
}

/// Returns `state` with `writes` applied.
pub fn apply_writes(mut state: State, writes: &[Write]) -> State {
    writes.iter().for_each(|write| state.apply_write(write));
    state
}

/// Formats each object's address, with `?` if it is in doubt and ` < ADDRESS` per dependency. Omits
/// `component.main.`.
pub fn list_objects(state: &State) -> Vec<String> {
    let mut lines = Vec::new();
    for (component, stored) in &state.components {
        for addr in stored.collect_addresses() {
            let mut line = component.qualify_item(addr).to_string().replace("component.main.", "");
            line += if stored.in_doubt.contains_key(addr) { "?" } else { "" };
            for dependency in
                stored.objects.get(addr).iter().flat_map(|object| object.dependencies.list_members())
            {
                line += &format!(" < {dependency}");
            }
            lines.push(line);
        }
    }
    lines
}

/// Reads the permission bits of `path`.
pub fn read_file_mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// Builds an object in which every field is set.
pub fn build_full_object() -> Object {
    let secret = build_value("s\"é\n")
        .mark_paths(&[lang::Path(vec![lang::Step::Attr("id".into())])], lang::Marks::SENSITIVE);
    Object {
        provider: r#"module.m.provider["example.com/a/b"].west"#.parse().unwrap(),
        attributes: Attributes::from_value(&secret, &SCHEMA, 3).unwrap(),
        private: vec![0, 255, 10],
        identity: Some(Identity { version: 2, json: r#"{"id":"i"}"#.into() }),
        tainted: true,
        dependencies: ["data.a.c".parse().unwrap(), "module.m.a.d".parse().unwrap()].into(),
        create_before_destroy: true,
        skip_destroy: true,
    }
}

/// Builds one write of each variant.
pub fn build_full_writes() -> Vec<Write> {
    let values = Values::from([
        ("a".into(), build_value("x").marked(lang::Marks::SENSITIVE)),
        ("n".into(), Value::number(7)),
    ]);
    let dependencies = ["component.other".parse().unwrap()].into();
    let record = ComponentRecord {
        inputs: values.clone(),
        outputs: values.clone(),
        dependencies,
        links: None,
        fingerprint: None,
        sources: Vec::new(),
    };
    vec![
        Write::Root(RootRecord { variables: values.clone(), outputs: values, ..RootRecord::default() }),
        Write::Component(r#"stack.s["k"].component.c"#.parse().unwrap(), Some(record)),
        Write::Component("component.empty".parse().unwrap(), Some(ComponentRecord::default())),
        set_object(
            r#"stack.s["k"].component.c.module.m[0].a.b["x y"] (deposed object 0000abcd)"#,
            Some(build_full_object()),
        ),
        put_object("a.b", "1"),
        set_intent("a.c", Some(Intent::Create)),
    ]
}
