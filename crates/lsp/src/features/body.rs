//! The arguments and blocks that a body accepts, according to the engine's decoders, schemas and callees.

use std::sync::Arc;

use lang::schema::{Block, Nesting};
use lang::{Item, SourceFile, SourceLog, Str, Type};
use providers::ProviderSchema;
use stackaddrs::{Mode, Resource};

use crate::analysis::Resolver;
use crate::document::Document;
use crate::items::find_child;
use crate::language::Language;
use crate::symbols::{Namespace, PROJECT_CALL, get_block_address};

/// Names that the decoders of blocks match only as escapes, or to reject them.
const RESERVED_NAMES: [&str; 2] = ["_", "locals"];

/// An argument or block type that a body accepts.
pub(super) struct BodyMember {
    pub name: Str,
    /// The names of a block's labels; `None` for an argument.
    pub labels: Option<Vec<Str>>,
    pub ty: Type,
    pub is_required: bool,
}

/// A block of a provider's schema.
pub(super) struct SchemaBlock {
    provider: Arc<ProviderSchema>,
    /// `None` for the provider's own configuration.
    resource: Option<(Mode, Str)>,
    root: Arc<Block>,
    /// The types of the nested blocks that lead to it.
    path: Vec<Str>,
}

impl SchemaBlock {
    /// Finds the schema of the innermost of `blocks`, which enclose one another in `document`.
    pub fn from_blocks(resolver: &Resolver<'_>, document: &Document, blocks: &[&Item]) -> Option<Self> {
        let is_check = blocks.first()?.name == "check";
        let (top, nested) = blocks.get(usize::from(is_check)..)?.split_first()?;
        let (label, namespace) = (&top.labels.first()?.0, resolver.get_namespace(document));
        let analysis = resolver.find_analysis(&namespace)?;
        let mode = parse_mode(&top.name);
        let local_name = match mode {
            Some(mode) => {
                let explicit = find_child(top, "provider")
                    .and_then(|item| item.parse_value()?.collect_references().pop());
                explicit.map_or_else(
                    || Resource::new(mode, label.clone(), "").get_implied_provider().into(),
                    |name| name.root,
                )
            }
            None if top.name == "provider" => label.clone(),
            None => return None,
        };
        let provider = analysis.find_provider(&namespace, &local_name)?.clone();
        let root = match mode {
            Some(mode) => provider.get_resource(mode, label)?.block.clone(),
            None => provider.provider().clone(),
        };
        let is_wrapped = mode == Some(Mode::Action) || document.language == Language::Stack;
        let mut nested = nested.iter();
        if is_wrapped {
            nested.next().filter(|block| block.name == "config")?;
        }
        let mut path = Vec::new();
        while let Some(block) = nested.next() {
            if block.name == "dynamic" {
                nested.next().filter(|block| block.name == "content")?;
                path.push(block.labels.first()?.0.clone());
            } else {
                path.push(block.name.clone());
            }
        }
        Some(Self { provider, resource: mode.map(|mode| (mode, label.clone())), root, path })
    }

    pub fn get_block(&self) -> Option<&Block> {
        self.path.iter().try_fold(&*self.root, |block, name| Some(&block.blocks.get(name)?.block))
    }

    /// Returns the provider's description of the member at `names` below this block.
    pub fn find_documentation(&self, names: &[&str]) -> Option<String> {
        let path: Vec<_> = self.path.iter().map(Str::as_str).chain(names.iter().copied()).collect();
        self.provider
            .find_documentation(self.resource.as_ref().map(|(mode, name)| (*mode, name.as_str())), &path)
    }
}

/// Returns the mode of the resources that blocks of type `keyword` declare.
pub(super) fn parse_mode(keyword: &str) -> Option<Mode> {
    [Mode::Managed, Mode::Data, Mode::Ephemeral, Mode::Action]
        .into_iter()
        .find(|mode| mode.keyword() == keyword)
}

/// Returns the members of the innermost of `blocks`, or of the top level of `document`.
pub(super) fn list_members(
    resolver: &Resolver<'_>,
    document: &Document,
    blocks: &[&Item],
) -> Vec<BodyMember> {
    let mut members = Vec::new();
    if let Some(block) =
        SchemaBlock::from_blocks(resolver, document, blocks).as_ref().and_then(SchemaBlock::get_block)
    {
        let attributes =
            block.attributes.iter().filter(|(_, attribute)| attribute.required || attribute.optional);
        members.extend(attributes.map(|(name, attribute)| BodyMember {
            name: name.clone(),
            labels: None,
            ty: attribute.ty.clone(),
            is_required: attribute.required,
        }));
        members.extend(block.blocks.iter().map(|(name, nested)| BodyMember {
            name: name.clone(),
            labels: Some(Vec::from_iter((nested.nesting == Nesting::Map).then(|| "key".into()))),
            ty: Type::Dynamic,
            is_required: nested.min_items > 0,
        }));
        members.extend(
            (!block.blocks.is_empty()).then(|| build_untyped_member("dynamic", Some(vec!["type".into()]))),
        );
    }
    let inputs = find_callee(resolver, document, blocks).and_then(|callee| get_input_type(resolver, &callee));
    match blocks {
        [.., block] if block.name == "dynamic" => {
            members.extend(["for_each", "iterator", "labels"].map(|name| build_untyped_member(name, None)));
            members.push(build_untyped_member("content", Some(Vec::new())));
        }
        [block] if matches!(block.name.as_str(), "component" | "stack" | "deployment") => {
            members.extend(inputs.map(|ty| BodyMember { ty, ..build_untyped_member("inputs", None) }));
        }
        [block] if block.name == "run" => {}
        _ => members.extend(inputs.iter().flat_map(list_attributes)),
    }
    for member in list_built_in_members(document, blocks) {
        if members.iter().all(|known| known.name != member.name) {
            members.push(member);
        }
    }
    members
}

/// Returns the attributes of an object type as arguments.
pub(super) fn list_attributes(ty: &Type) -> Vec<BodyMember> {
    let Type::Object(object) = ty else { return Vec::new() };
    let to_member = |(name, ty): &(Str, Type)| BodyMember {
        name: name.clone(),
        labels: None,
        ty: ty.clone(),
        is_required: !object.is_optional(name),
    };
    object.attributes().iter().map(to_member).collect()
}

/// Returns the module or stack whose variables the innermost of `blocks` sets.
pub(super) fn find_callee(
    resolver: &Resolver<'_>,
    document: &Document,
    blocks: &[&Item],
) -> Option<Namespace> {
    let call = match blocks {
        [] if document.language == Language::Variables => PROJECT_CALL.into(),
        [block] if block.name == "variables" => PROJECT_CALL.into(),
        [block] => get_block_address(block, document.language)?,
        [run, block] if block.name == "variables" => get_block_address(run, document.language)?,
        _ => return None,
    };
    resolver.resolve_call(&resolver.get_namespace(document), &call)
}

fn get_input_type(resolver: &Resolver<'_>, callee: &Namespace) -> Option<Type> {
    resolver.find_analysis(callee)?.get_input_type(callee)
}

/// Decodes the outermost of `blocks` alone, and returns what the decoder expected in the innermost.
fn list_built_in_members(document: &Document, blocks: &[&Item]) -> Vec<BodyMember> {
    let (log, top) = (Arc::new(SourceLog::with_syntax_recovery()), blocks.first());
    let file =
        SourceFile::logged(document.file.name.clone(), top.map_or("", |block| block.span.text()), &log);
    document.language.decode_file(&file, document.directory());
    let block_start =
        top.zip(blocks.last()).map(|(top, inner)| inner.span.range().start - top.span.range().start);
    let items = log.get_expected_items(&file.name, block_start).into_iter();
    let items = items.filter(|item| top.is_none() || !RESERVED_NAMES.contains(&item.name.as_str()));
    items.map(|item| build_untyped_member(&item.name, item.labels)).collect()
}

fn build_untyped_member(name: &str, labels: Option<Vec<Str>>) -> BodyMember {
    BodyMember { name: name.into(), labels, ty: Type::Dynamic, is_required: false }
}
