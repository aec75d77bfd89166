//! Properties of all values, checked on seeded random inputs.

use lang::codec::{json, msgpack};
use lang::{Marks, Number, Refinements, Str, Type, Value, convert_value, is_convertible, unify_types};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn generate_name() -> impl Strategy<Value = Str> {
    prop_oneof![Just("a"), Just("b"), Just("é"), Just("long name with spaces")].prop_map(Str::from)
}

fn generate_type() -> impl Strategy<Value = Type> {
    prop_oneof![Just(Type::Bool), Just(Type::Number), Just(Type::String)].prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(Type::list),
            inner.clone().prop_map(Type::set),
            inner.clone().prop_map(Type::map),
            vec(inner.clone(), 0..3).prop_map(Type::tuple),
            btree_map(generate_name(), inner, 0..3).prop_map(Type::object),
        ]
    })
}

fn generate_number() -> impl Strategy<Value = Number> {
    prop_oneof![
        any::<i64>().prop_map(Number::from),
        "-?[0-9]{1,25}(\\.[0-9]{1,9})?".prop_map(|text| text.parse().unwrap())
    ]
    .prop_filter("sets distinguish 0 from -0, and MessagePack does not", |n| !n.is_zero())
}

fn generate_value_of_type(ty: &Type, with_unknowns: bool) -> BoxedStrategy<Value> {
    let inner = |ty: &Type| generate_value_of_type(ty, with_unknowns);
    let element = ty.element().cloned().unwrap_or(Type::Dynamic);
    let known = match ty {
        Type::Bool => any::<bool>().prop_map(Value::bool).boxed(),
        Type::Number => generate_number().prop_map(Value::number).boxed(),
        Type::List(_) => vec(inner(&element), 0..3)
            .prop_map(move |elements| Value::list(element.clone(), elements))
            .boxed(),
        Type::Set(_) => {
            vec(inner(&element), 0..3).prop_map(move |elements| Value::set(element.clone(), elements)).boxed()
        }
        Type::Map(_) => btree_map(generate_name(), inner(&element), 0..3)
            .prop_map(move |elements| Value::map(element.clone(), elements))
            .boxed(),
        Type::Tuple(types) => types.iter().map(inner).collect::<Vec<_>>().prop_map(Value::tuple).boxed(),
        Type::Object(object) => {
            let attributes = object.attributes().iter().map(|(name, ty)| (Just(name.clone()), inner(ty)));
            attributes.collect::<Vec<_>>().prop_map(Value::object).boxed()
        }
        _ => vec(any::<char>(), 0..6).prop_map(|text| Value::string(String::from_iter(text))).boxed(),
    };
    let mut others = vec![Value::null(ty.clone())];
    if with_unknowns {
        let bounds = Refinements::with_range(Some(1.into()), Some("2.5".parse().unwrap()));
        let refinements = Refinements { prefix: "id-".into(), min_length: 2, max_length: Some(5), ..bounds };
        others.extend([Value::unknown(ty.clone()), Value::refined(ty.clone(), refinements)]);
    }
    prop_oneof![5 => known, 1 => proptest::sample::select(others)].boxed()
}

fn generate_value(with_unknowns: bool) -> impl Strategy<Value = Value> {
    generate_type().prop_flat_map(move |ty| generate_value_of_type(&ty, with_unknowns))
}

/// Marks about a third of the parts of `value`, selected by the bits of `pattern`.
fn mark_by_pattern(value: &Value, pattern: &mut u64) -> Value {
    let marks = if pattern.is_multiple_of(3) { Marks::SENSITIVE } else { Marks::NONE };
    *pattern = pattern.rotate_left(7);
    value.map_children(|_, child| mark_by_pattern(child, pattern)).with_marks(marks)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn msgpack_round_trips(value in generate_value(true)) {
        for ty in [value.ty(), Type::Dynamic] {
            prop_assert_eq!(&msgpack::decode(&msgpack::encode(&value, &ty)?, &ty)?, &value);
        }
    }

    #[test]
    fn json_round_trips(value in generate_value(false)) {
        for ty in [value.ty(), Type::Dynamic] {
            prop_assert_eq!(&json::decode(&json::encode(&value, &ty)?, &ty)?, &value);
        }
    }

    #[test]
    fn untyped_json_converts_back(value in generate_value(false)) {
        prop_assert_eq!(convert_value(&json::decode_untyped(&json::encode_untyped(&value)?)?, &value.ty())?, value);
    }

    #[test]
    fn stored_form_keeps_types_unknowns_and_marks(value in generate_value(true), mut pattern: u64) {
        let value = mark_by_pattern(&value, &mut pattern);
        prop_assert_eq!(&serde_json::from_str::<Value>(&serde_json::to_string(&value)?)?, &value);
        prop_assert_eq!(&serde_json::from_value::<Value>(serde_json::to_value(&value)?)?, &value);
    }

    #[test]
    fn corrupt_msgpack_is_rejected_or_conforms(value in generate_value(true), offset: prop::sample::Index, byte: u8, dynamic: bool) {
        let ty = if dynamic { Type::Dynamic } else { value.ty() };
        let mut bytes = msgpack::encode(&value, &ty)?;
        prop_assert!(msgpack::decode(&bytes[..offset.index(bytes.len())], &ty).is_err());
        *offset.get_mut(&mut bytes) = byte;
        prop_assert!(msgpack::decode(&bytes, &ty).ok().is_none_or(|decoded| decoded.check_conformance(&ty).is_ok()));
    }

    #[test]
    fn marks_round_trip_through_paths(value in generate_value(true), mut pattern: u64) {
        let marked = mark_by_pattern(&value, &mut pattern);
        prop_assert_eq!(&marked.unmarked_deep(), &value);
        prop_assert_eq!(value.mark_paths(&marked.find_marked_paths(Marks::SENSITIVE), Marks::SENSITIVE), marked);
    }

    #[test]
    fn conversion_yields_target_type_and_is_idempotent(value in generate_value(true), ty in generate_type()) {
        for ty in [Type::list(Type::Dynamic), Type::set(Type::Dynamic), Type::map(Type::Dynamic), ty] {
            if let Ok(converted) = convert_value(&value, &ty) {
                prop_assert!(is_convertible(&value.ty(), &ty));
                converted.check_conformance(&ty)?;
                prop_assert_eq!(convert_value(&converted, &ty)?, converted);
            }
        }
    }

    #[test]
    fn types_convert_to_their_unification(types in vec(generate_type(), 1..4)) {
        if let Some(unified) = unify_types(&types) {
            prop_assert!(types.iter().all(|ty| is_convertible(ty, &unified)));
        }
    }

    #[test]
    fn set_order_does_not_depend_on_input_order(mut elements in generate_type().prop_flat_map(|ty| vec(generate_value_of_type(&ty, false), 0..5))) {
        let forwards = Value::set(Type::Dynamic, elements.clone());
        elements.reverse();
        prop_assert_eq!(Value::set(Type::Dynamic, elements), forwards);
    }

    #[test]
    fn number_text_round_trips(a in generate_number(), b in generate_number()) {
        let quotient = a.to_string().parse::<Number>()?.div(&b)?;
        prop_assert!(quotient.to_string().parse::<Number>()?.cmp_exact(&quotient).is_eq());
    }

    #[test]
    fn float_arithmetic_matches_f64(a in -1e9..1e9f64, b in 1e-9..1e9f64) {
        let (x, y) = (Number::from_f64(a).unwrap(), Number::from_f64(b).unwrap());
        prop_assert_eq!(x.add(&y)?.to_string(), (a + b).to_string());
        prop_assert_eq!(x.sub(&y)?.to_string(), (a - b).to_string());
        prop_assert_eq!(x.div(&y)?.to_string(), (a / b).to_string());
        prop_assert_eq!((x.floor().to_f64(), x.ceil().to_f64()), (a.floor(), a.ceil()));
    }

    #[test]
    fn integer_arithmetic_is_exact(a: i64, b in 1..i64::MAX) {
        let (x, y) = (Number::from_literal(a), Number::from_literal(b));
        let (a, b) = (i128::from(a), i128::from(b));
        prop_assert_eq!([x.add(&y)?, x.sub(&y)?, x.mul(&y)?, x.rem(&y)?], [a + b, a - b, a * b, a % b].map(Number::from));
    }
}
