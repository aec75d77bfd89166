//! Functions that select, concatenate and reorder the elements of lists and tuples.

use super::{build_uniform_collection, find_common_type, get_element_type, get_elements, get_known_length};
use crate::functions::error::{CallError, CallResult};
use crate::functions::table::{
    Arg, FunctionTable, List, MarkPropagation, OrUnknown, Strings, UnknownHandling,
};
use crate::{Kind, Marks, Number, Refinements, Str, Type, Value, limits};

pub fn register_functions(table: &mut FunctionTable) {
    table
        .add_function("chunklist", chunk_list)
        .with_unknowns(UnknownHandling::All)
        .with_marking(MarkPropagation::Top);
    table.add_function("compact", compact_list).with_unknowns(UnknownHandling::None);
    table
        .add_function("concat", concat_sequences)
        .with_unknowns(UnknownHandling::All)
        .with_marking(MarkPropagation::Top);
    table.add_function("distinct", remove_duplicates).with_unknowns(UnknownHandling::All);
    table
        .add_function("element", get_element)
        .with_unknowns(UnknownHandling::All)
        .with_marking(MarkPropagation::Top)
        .allow_null_result();
    table.add_function("flatten", flatten_sequence).with_marking(MarkPropagation::Top);
    table.add_function("one", get_only_element).with_unknowns(UnknownHandling::All).allow_null_result();
    table
        .add_function("reverse", reverse_sequence)
        .with_unknowns(UnknownHandling::All)
        .with_marking(MarkPropagation::Top);
    table
        .add_function("slice", slice_list)
        .with_unknowns(UnknownHandling::All)
        .with_marking(MarkPropagation::Top);
    table.add_function("sort", sort_strings).with_unknowns(UnknownHandling::All);
}

/// A list or tuple, known or not.
pub enum OrderedSequence<'a> {
    List(&'a [Value]),
    Tuple(&'a [Value]),
    UnknownList,
    UnknownTuple(&'a [Type]),
    Untyped,
}

impl<'a> OrderedSequence<'a> {
    pub fn from_argument(value: Arg<&'a Value>) -> CallResult<Self> {
        match value.value.kind() {
            Kind::List(elements) => Ok(Self::List(elements)),
            Kind::Tuple(elements) => Ok(Self::Tuple(elements)),
            Kind::Unknown(unknown) => match &unknown.ty {
                Type::List(_) => Ok(Self::UnknownList),
                Type::Tuple(types) => Ok(Self::UnknownTuple(types)),
                Type::Dynamic => Ok(Self::Untyped),
                _ => Err(value.build_type_error("a list or tuple")),
            },
            _ => Err(value.build_type_error("a list or tuple")),
        }
    }
}

/// A `size` of zero returns the whole list as one chunk.
fn chunk_list(List(list): List, size: OrUnknown<Arg<i64>>) -> CallResult<Value> {
    let element_type = get_element_type(list);
    let chunk_type = Type::list(element_type.clone());
    let (Some(elements), Some(size)) = (list.elements(), size.into_known()) else {
        return Ok(Value::unknown(Type::list(chunk_type)));
    };
    let size = usize::try_from(*size).map_err(|_| size.build_error("the size must not be negative"))?;
    let chunks = elements.chunks(if size == 0 { usize::MAX } else { size });
    Ok(Value::list(
        chunk_type,
        chunks.map(|chunk| Value::list(element_type.clone(), chunk.to_vec())).collect(),
    ))
}

fn compact_list(Strings(list): Strings) -> Vec<Str> {
    get_elements(list).iter().filter_map(Value::as_string).filter(|text| !text.is_empty()).cloned().collect()
}

/// Returns a list if all `sequences` are lists with a common type, and a tuple otherwise.
fn concat_sequences(sequences: Vec<Arg<&Value>>) -> CallResult<Value> {
    if sequences.is_empty() {
        return Err(CallError::new("at least one list is required"));
    }
    limits::check_collection(sequences.iter().map(|sequence| get_elements(sequence).len()).sum())?;
    let known = sequences.iter().all(|sequence| sequence.is_known());
    let all_lists = sequences.iter().all(|list| {
        matches!(
            OrderedSequence::from_argument(*list),
            Ok(OrderedSequence::List(_) | OrderedSequence::UnknownList)
        )
    });
    match all_lists.then(|| find_common_type(sequences.iter().map(|list| list.ty()))).flatten() {
        Some(ty) if known => {
            let lists =
                sequences.iter().map(|list| list.convert_to_type(&ty)).collect::<CallResult<Vec<_>>>()?;
            let joined = lists.iter().map(get_elements).collect::<Vec<_>>().concat();
            build_uniform_collection(&ty, joined)
        }
        Some(ty) => Ok(Value::unknown(ty)),
        None => concat_as_tuple(&sequences, known),
    }
}

fn concat_as_tuple(sequences: &[Arg<&Value>], known: bool) -> CallResult<Value> {
    let mut joined = Vec::new();
    for sequence in sequences {
        match OrderedSequence::from_argument(*sequence)? {
            OrderedSequence::List(elements) | OrderedSequence::Tuple(elements) => {
                joined.extend_from_slice(elements)
            }
            OrderedSequence::UnknownTuple(types) => joined.extend(types.iter().cloned().map(Value::unknown)),
            OrderedSequence::UnknownList | OrderedSequence::Untyped => {
                return Ok(Value::unknown(Type::Dynamic));
            }
        }
    }
    let tuple = Value::tuple(joined);
    Ok(if known { tuple } else { Value::unknown(tuple.ty()) })
}

fn remove_duplicates(List(list): List) -> Value {
    if !list.is_wholly_known() {
        return Value::unknown(list.ty());
    }
    let mut seen = foldhash::HashSet::default();
    Value::list(
        get_element_type(list),
        get_elements(list).iter().filter(|element| seen.insert(*element)).cloned().collect(),
    )
}

/// `index` is taken modulo the length of `list`, also when it is negative.
fn get_element(list: Arg<&Value>, index: OrUnknown<Arg<&Number>>) -> CallResult<Value> {
    fn get_item_at_wrapped_index<'t, T>(
        items: &'t [T],
        list: Arg<&Value>,
        index: Arg<&Number>,
    ) -> CallResult<&'t T> {
        let wrapped = index.require_integer()?.checked_rem_euclid(i64::try_from(items.len()).unwrap_or(0));
        wrapped
            .and_then(|index| items.get(usize::try_from(index).ok()?))
            .ok_or_else(|| list.build_error("the list is empty"))
    }
    match (OrderedSequence::from_argument(list)?, index.into_known()) {
        (OrderedSequence::List(elements) | OrderedSequence::Tuple(elements), Some(index)) => {
            get_item_at_wrapped_index(elements, list, index).cloned()
        }
        (OrderedSequence::UnknownTuple(types), Some(index)) => {
            get_item_at_wrapped_index(types, list, index).cloned().map(Value::unknown)
        }
        _ => Ok(Value::unknown(get_element_type(&list))),
    }
}

fn flatten_sequence(sequence: Arg<&Value>) -> CallResult<Value> {
    if sequence.elements().is_none() {
        return Err(sequence.build_type_error("a list, set or tuple"));
    }
    let mut flattener = Flattener { leaves: Vec::new(), marks: Marks::NONE, is_known: true };
    flattener.add_value(&sequence)?;
    Ok(if flattener.is_known { Value::tuple(flattener.leaves) } else { Value::unknown(Type::Dynamic) }
        .with_marks(flattener.marks))
}

struct Flattener {
    leaves: Vec<Value>,
    /// The marks of the flattened sequences.
    marks: Marks,
    is_known: bool,
}

impl Flattener {
    fn add_value(&mut self, value: &Value) -> CallResult<()> {
        let is_unknown_sequence = !value.is_known() && (value.is_untyped() || value.ty().is_sequence());
        if value.elements().is_none() && !is_unknown_sequence {
            self.leaves.push(value.clone());
            return Ok(());
        }
        limits::check_collection(self.leaves.len())?;
        self.marks |= value.marks();
        self.is_known &= value.is_known() && get_known_length(value).is_some();
        get_elements(value).iter().try_for_each(|element| self.add_value(element))
    }
}

/// Returns the only element of `sequence`, or null if it is empty.
fn get_only_element(sequence: Arg<&Value>) -> CallResult<Value> {
    let ty = sequence.ty();
    match (get_known_length(&sequence), &ty) {
        _ if !ty.is_sequence() && ty != Type::Dynamic => {
            Err(sequence.build_type_error("a list, set or tuple"))
        }
        (None, _) => Ok(Value::unknown(get_element_type(&sequence))),
        (Some(2..), _) => Err(sequence.build_error("there must be at most one element")),
        (_, Type::Tuple(types)) if !sequence.is_known() => {
            Ok(Value::unknown(types.first().cloned().unwrap_or(Type::Dynamic)))
        }
        _ => Ok(get_elements(&sequence)
            .first()
            .cloned()
            .unwrap_or_else(|| Value::null(get_element_type(&sequence)))),
    }
}

fn reverse_sequence(sequence: Arg<&Value>) -> CallResult<Value> {
    let reversed = || get_elements(&sequence).iter().rev().cloned().collect();
    match (sequence.kind(), sequence.ty()) {
        (Kind::Tuple(_), _) => Ok(Value::tuple(reversed())),
        (Kind::List(_) | Kind::Set(_), _) => Ok(Value::list(get_element_type(&sequence), reversed())),
        (_, Type::Tuple(types)) => Ok(Value::unknown(Type::tuple(types.iter().rev().cloned()))),
        (_, Type::List(element) | Type::Set(element)) => Ok(Value::unknown(Type::List(element))),
        (_, Type::Dynamic) => Ok(Value::unknown(Type::Dynamic)),
        _ => Err(sequence.build_type_error("a list, set or tuple")),
    }
}

fn slice_list(list: Arg<&Value>, start: OrUnknown<Arg<i64>>, end: OrUnknown<Arg<i64>>) -> CallResult<Value> {
    let ordered = OrderedSequence::from_argument(list)?;
    let bound = |index: Option<Arg<i64>>, limit: Option<usize>, message: &str| {
        let within = |index: Arg<i64>| {
            usize::try_from(*index).ok().filter(|index| limit.is_none_or(|limit| *index <= limit))
        };
        index.map(|index| within(index).ok_or_else(|| index.build_error(message))).transpose()
    };
    let length = get_known_length(&list);
    let end = bound(end.into_known(), length, "the end must lie between zero and the length of the list")?;
    let start = bound(start.into_known(), end.or(length), "the start must lie between zero and the end")?;
    Ok(match (ordered, start.zip(end).map(|(start, end)| start..end)) {
        (OrderedSequence::List(items), Some(range)) => {
            Value::list(get_element_type(&list), items.get(range).unwrap_or_default().to_vec())
        }
        (OrderedSequence::Tuple(items), Some(range)) => {
            Value::tuple(items.get(range).unwrap_or_default().to_vec())
        }
        (OrderedSequence::UnknownTuple(items), Some(range)) => {
            Value::unknown(Type::tuple(items.get(range).unwrap_or_default().to_vec()))
        }
        (OrderedSequence::List(_) | OrderedSequence::UnknownList, _) => Value::unknown(list.ty()),
        _ => Value::unknown(Type::Dynamic),
    })
}

fn sort_strings(list: Arg<Strings>) -> CallResult<OrUnknown<Vec<Str>>> {
    if !list.0.is_wholly_known() {
        let refinements = list.0.to_refinements();
        return Ok(OrUnknown::Unknown(Box::new(Refinements::with_length(
            refinements.min_length,
            refinements.max_length,
        ))));
    }
    let mut strings: Vec<_> = list.with_value(list.0).collect_strings()?.into_iter().cloned().collect();
    strings.sort_unstable();
    Ok(OrUnknown::Known(strings))
}
