//! Decoding must fail, or return a value of the requested type that can be encoded again.

#![no_main]

use lang::Type;
use lang::codec::msgpack;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let object = Type::object([("a".into(), Type::set(Type::Number)), ("b".into(), Type::Dynamic)]);
    let tuple = Type::tuple([Type::String, Type::Bool, Type::map(Type::list(Type::String))]);
    for ty in [Type::Dynamic, Type::Number, Type::String, Type::list(object), Type::set(tuple)] {
        let Ok(value) = msgpack::decode(bytes, &ty) else { continue };
        value.check_conformance(&ty).expect("a decoded value has the requested type");
        let encoded = msgpack::encode(&value, &ty).expect("a decoded value can be encoded");
        let round_tripped = msgpack::decode(&encoded, &ty).expect("an encoded value can be decoded");
        assert_eq!(round_tripped.ty(), value.ty());
    }
});
