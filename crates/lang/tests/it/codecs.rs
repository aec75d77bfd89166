//! The exact output of the codecs, and the inputs that they reject.

use std::sync::Arc;

use lang::codec::{json, msgpack};
use lang::limits::MAX_VALUE_DEPTH;
use lang::{Type, Value};

use crate::support::eval_value;

fn encode_msgpack(text: &str) -> Vec<u8> {
    let value = eval_value(text);
    msgpack::encode(&value, &value.ty()).unwrap()
}

#[test]
fn numbers_are_encoded_in_narrowest_exact_form() {
    assert_eq!(encode_msgpack("-1"), [0xff]);
    assert_eq!(encode_msgpack("0.5"), b"\xcb\x3f\xe0\0\0\0\0\0\0");
    assert_eq!(encode_msgpack("0.1"), b"\xa30.1");
    assert_eq!(encode_msgpack("9223372036854775808"), b"\xb39223372036854775808");
    assert_eq!(encode_msgpack("1 / 0"), b"\xcb\x7f\xf0\0\0\0\0\0\0");
}

#[test]
fn unknowns_are_encoded_as_extensions() {
    assert_eq!(encode_msgpack("var.unknown_string"), [0xd4, 0, 0]);
    assert_eq!(encode_msgpack(r#""a-${var.unknown_string}""#), b"\xc7\x07\x0c\x82\x01\xc2\x02\xa2a-");
}

#[test]
fn unrecognized_refinements_and_extension_codes_are_skipped() {
    let refined = msgpack::decode(b"\xc7\x07\x0c\x82\x63\x92\x01\x02\x01\xc2", &Type::Bool);
    assert_eq!(refined, Ok(Value::unknown_not_null(Type::Bool)));
    assert_eq!(msgpack::decode(b"\xd5\x07ab", &Type::Bool), Ok(Value::unknown(Type::Bool)));
}

#[test]
fn unrecognized_refinement_may_contain_extension() {
    let refined = msgpack::decode(b"\xc7\x0a\x0c\x82\x63\x81\xa1k\xd4\x00\x00\x01\xc2", &Type::Bool);
    assert_eq!(refined, Ok(Value::unknown_not_null(Type::Bool)));
}

#[test]
fn dynamic_value_is_encoded_with_its_type() {
    assert_eq!(msgpack::encode(&eval_value("true"), &Type::Dynamic).unwrap(), b"\x92\xc4\x06\"bool\"\xc3");
    assert_eq!(msgpack::encode(&eval_value("null"), &Type::Dynamic).unwrap(), [0xc0]);
    assert_eq!(
        json::encode(&eval_value("[1]"), &Type::Dynamic).unwrap(),
        r#"{"value":[1],"type":["tuple",["number"]]}"#
    );
}

#[test]
fn missing_attribute_is_error_in_msgpack_and_null_in_json() {
    let ty = eval_value("{ a = true }").ty();
    assert_eq!(msgpack::decode(&[0x80], &ty).unwrap_err().message, r#"the attribute "a" is required"#);
    assert_eq!(json::decode("{}", &ty), Ok(eval_value("{ a = var.null_bool }")));
    assert_eq!(json::decode(r#"{"b":1}"#, &ty).unwrap_err().message, r#"the attribute "b" is not expected"#);
}

#[test]
fn decoding_error_includes_path() {
    let error = json::decode(r#"{"k":[1,"x"]}"#, &Type::map(Type::list(Type::Number))).unwrap_err();
    assert_eq!(error.to_string(), r#"at ["k"][1]: a number is required"#);
}

#[test]
fn oversized_length_prefix_is_rejected_without_allocating() {
    assert!(msgpack::decode(b"\xdd\xff\xff\xff\xff", &Type::list(Type::Bool)).is_err());
    assert!(msgpack::decode(b"\xdf\xff\xff\xff\xff", &Type::map(Type::Bool)).is_err());
}

#[test]
fn maximum_depth_round_trips_through_every_codec() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(json::decode_untyped(&nested(MAX_VALUE_DEPTH + 1)).is_err());
    assert!(json::decode_untyped(&nested(100_000)).is_err());
    let deep = json::decode_untyped(&nested(MAX_VALUE_DEPTH)).unwrap();
    assert_eq!(
        msgpack::decode(&msgpack::encode(&deep, &Type::Dynamic).unwrap(), &Type::Dynamic).unwrap(),
        deep
    );
    assert_eq!(json::decode(&json::encode(&deep, &Type::Dynamic).unwrap(), &Type::Dynamic).unwrap(), deep);
    for value in [Value::null(deep.ty()), deep] {
        assert_eq!(serde_json::from_str::<Value>(&serde_json::to_string(&value).unwrap()).unwrap(), value);
    }
}

#[test]
fn ephemeral_values_and_capsules_cannot_be_stored() {
    assert!(serde_json::to_string(&eval_value("{ a = [token] }")).is_err());
    assert!(serde_json::to_string(&Value::capsule("handle".into(), Arc::new(1))).is_err());
}
