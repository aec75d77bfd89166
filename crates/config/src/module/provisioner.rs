//! `provisioner` and `connection` blocks.

use lang::{Block, Body, BodySpec, Content, Reference};

use super::meta_arguments::split_meta_arguments;
use super::{Provisioner, When};
use crate::Reader;

const PROVISIONER: BodySpec =
    BodySpec::new(&["when", "on_failure"], &[("connection", &[]), ("lifecycle", &[]), ("_", &[])]);

/// Decodes the provisioners of a `resource` or `removed` block, and their shared `connection` block.
pub(super) fn decode_provisioners(
    reader: &mut Reader,
    content: &Content,
) -> (Vec<Provisioner>, Option<Body>) {
    let connection = find_connection(reader, content);
    let provisioners: Vec<_> =
        content.iter_blocks("provisioner").filter_map(|block| decode_provisioner(reader, block)).collect();
    let at_destroy = || provisioners.iter().filter(|provisioner| provisioner.when == When::Destroy);
    let destroy_bodies =
        at_destroy().flat_map(|provisioner| provisioner.connection.iter().chain([&provisioner.body]));
    let shared = connection.iter().filter(|_| at_destroy().next().is_some());
    for reference in destroy_bodies
        .chain(shared)
        .flat_map(Body::collect_references)
        .filter(|reference| !is_available_at_destroy(reference))
    {
        let detail = "A destroy provisioner and its connection may refer only to self, count.index, each.key, \
                      path and terraform. Anything else may be gone by then.";
        reader.report_error(&reference.span, "Invalid reference from destroy provisioner", detail);
    }
    (provisioners, connection)
}

fn find_connection(reader: &mut Reader, content: &Content) -> Option<Body> {
    reader.find_single_block(content, "connection").map(|block| block.body.clone())
}

fn decode_provisioner(reader: &mut Reader, block: &Block) -> Option<Provisioner> {
    let (content, body) = split_meta_arguments(reader, block, &PROVISIONER, &["lifecycle"]);
    let when_choices = [("create", When::Create), ("destroy", When::Destroy)];
    let when = content.expr("when").and_then(|expr| reader.decode_keyword(expr, &when_choices));
    let on_failure_choices = [("continue", true), ("fail", false)];
    let continues =
        content.expr("on_failure").and_then(|expr| reader.decode_keyword(expr, &on_failure_choices));
    Some(Provisioner {
        type_name: block.labels.first()?.clone(),
        when: when.unwrap_or(When::Create),
        continue_on_failure: continues.unwrap_or(false),
        connection: find_connection(reader, &content),
        body,
        span: block.span.clone(),
    })
}

fn is_available_at_destroy(reference: &Reference) -> bool {
    matches!(
        (&*reference.root, reference.get_attr(0).map(|name| &**name)),
        ("self" | "path" | "terraform", _) | ("count", Some("index")) | ("each", Some("key"))
    )
}
