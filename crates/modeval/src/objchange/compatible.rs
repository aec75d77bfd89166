//! Checks that a later value is compatible with a planned value.

use std::mem::discriminant;

use lang::schema::{Block, Nesting};
use lang::{Kind, PathError, Value};

use super::errors::{ErrorCollector, describe_value, is_any_marked};
use super::set_index::SetIndex;
use super::shape::{Member, ObjectSchema, is_single};

/// Returns the inconsistencies between `planned` and `actual`, which is a final plan or an apply result.
pub(crate) fn check_compatible(block: &Block, planned: &Value, actual: &Value) -> Vec<PathError> {
    let mut errors = ErrorCollector::default();
    compare_values(&mut errors, Schema::Object(ObjectSchema::from_block(block)), planned, actual);
    errors.into_errors()
}

/// Whether `actual` matches every known part of `planned`, without using a schema.
pub(super) fn is_compatible(planned: &Value, actual: &Value) -> bool {
    is_compatible_under_schema(Schema::None, planned, actual)
}

/// The schema of the value being compared.
#[derive(Clone, Copy)]
enum Schema<'s> {
    Object(ObjectSchema<'s>),
    Objects(ObjectSchema<'s>),
    None,
}

fn is_compatible_under_schema(schema: Schema<'_>, planned: &Value, actual: &Value) -> bool {
    let mut errors = ErrorCollector::default();
    compare_values(&mut errors, schema, planned, actual);
    errors.is_empty()
}

fn compare_values(errors: &mut ErrorCollector, schema: Schema<'_>, planned: &Value, actual: &Value) {
    if planned.is_satisfied_by(actual) || (planned.is_null() && actual.is_null()) {
        return;
    }
    match planned.kind() {
        Kind::Unknown(_) => {
            errors.report_error(format!(
                "{} does not satisfy the constraints of the planned unknown value",
                describe_value(actual)
            ));
        }
        kind if planned.length().is_none() || discriminant(kind) != discriminant(actual.kind()) => {
            errors.report_error(format!(
                "was {}, but is now {}",
                describe_value(planned),
                describe_value(actual)
            ));
        }
        Kind::Set(elements) => compare_sets(errors, schema, elements, actual.elements().unwrap_or_default()),
        _ => compare_children(errors, schema, planned, actual),
    }
}

fn compare_children(errors: &mut ErrorCollector, schema: Schema<'_>, planned: &Value, actual: &Value) {
    for (step, planned) in planned.children() {
        let Some(actual) = step.select_child(actual) else {
            errors.report_error(format!("the element {step} was planned, but is missing"));
            continue;
        };
        let member = if let Schema::Object(shape) = schema { shape.get_member(&step) } else { None };
        if member.is_some_and(|member| is_absent_blocks(member, planned, actual)) {
            continue;
        }
        let inner = match (member.and_then(Member::get_nested_schema), schema) {
            (Some((nesting, shape)), _) if is_single(nesting) => Schema::Object(shape),
            (Some((_, shape)), _) => Schema::Objects(shape),
            (None, schema) => schema.get_element_schema(),
        };
        let secret = member.is_some_and(Member::is_secret) || is_any_marked([planned, actual]);
        errors.check_child(step, secret, |errors| compare_values(errors, inner, planned, actual));
    }
    for (step, child) in actual.children().filter(|(step, _)| step.select_child(planned).is_none()) {
        // A saved plan may predate a member of the built-in provider's schema.
        if child.is_null() && matches!(schema, Schema::Object(shape) if shape.get_member(&step).is_some()) {
            continue;
        }
        errors.report_error(format!("the element {step} is present, but was not planned"));
    }
}

/// Legacy providers return null or unknown lists and sets of blocks, which impose no constraint.
fn is_absent_blocks(member: Member<'_>, planned: &Value, actual: &Value) -> bool {
    matches!(member, Member::Blocks(nested) if matches!(nested.nesting, Nesting::List | Nesting::Set))
        && (planned.length().is_none() || actual.length().is_none())
}

impl Schema<'_> {
    fn get_element_schema(self) -> Self {
        if let Schema::Objects(shape) = self { Schema::Object(shape) } else { Schema::None }
    }
}

fn compare_sets(errors: &mut ErrorCollector, schema: Schema<'_>, planned: &[Value], actual: &[Value]) {
    let index = SetIndex::new(planned, actual);
    let matches = |planned, actual| is_compatible_under_schema(schema.get_element_schema(), planned, actual);
    // The index may omit a match, so all elements follow its candidates.
    let has_actual =
        |element| index.iter_actual_candidates(element).chain(actual).any(|other| matches(element, other));
    let has_planned =
        |element| index.iter_planned_candidates(element).chain(planned).any(|other| matches(other, element));
    if !planned.iter().all(has_actual) {
        errors.report_error("a planned element of the set matches none that it now has");
    } else if !actual.iter().all(has_planned) {
        errors.report_error("an element of the set matches none that was planned");
    } else if actual.len() > planned.len() {
        errors.report_error(format!("the set grew from {} elements to {}", planned.len(), actual.len()));
    }
}
