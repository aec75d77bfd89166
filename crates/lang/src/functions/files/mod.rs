//! Functions on paths and files. Each read is recorded in the [`Host`](crate::Host).

pub(crate) mod access_log;
mod glob;
pub mod path;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

pub use self::glob::compile_name_pattern;
use super::TemplateKind;
use super::encoding::encode_base64_bytes;
use super::error::{CallError, CallResult};
use super::file_inputs::record_input;
use super::table::{Arg, Call, Effect, FunctionTable};
use crate::limits::MAX_STRING_BYTES;
use crate::{Str, Type, Value};

pub(super) fn register_functions(table: &mut FunctionTable) {
    table.add_function("abspath", make_absolute_path);
    table.add_function("basename", |path: &str| Str::from(path::get_base_name(path)));
    table.add_function("dirname", path::get_directory);
    table.add_function("file", read_text).with_effect(Effect::ReadsFiles);
    table.add_function("filebase64", read_base64).with_effect(Effect::ReadsFiles);
    table.add_function("fileexists", is_existing_file).with_effect(Effect::ReadsFiles);
    table
        .add_function("fileset", list_matching_files)
        .with_result_type(Type::set(Type::String))
        .with_effect(Effect::ReadsFiles);
    table.add_function("pathexpand", expand_home_directory);
}

pub(super) fn read_text(path: Arg<&str>, call: Call) -> CallResult<String> {
    String::from_utf8(read_bytes(path, call)?).map_err(|_| {
        build_path_error(
            path,
            "the file is not UTF-8 text; filebase64 reads any bytes, and filesha256 hashes them",
        )
    })
}

fn read_base64(path: Arg<&str>, call: Call) -> CallResult<String> {
    Ok(encode_base64_bytes(&read_bytes(path, call)?))
}

fn read_bytes(path: Arg<&str>, call: Call) -> CallResult<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path, call)?
        .take(MAX_STRING_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| build_read_error(path, &error))?;
    if bytes.len() > MAX_STRING_BYTES {
        return Err(
            build_path_error(path, &format!("the file is larger than {MAX_STRING_BYTES} bytes")).into_fatal()
        );
    }
    record_digest(path, call, &bytes)?;
    Ok(bytes)
}

/// Hashes all of `reader` in chunks, so its size is not limited.
pub fn hash_stream<D: Digest>(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let (mut hasher, mut buffer) = (D::new(), vec![0; 1 << 16]);
    while let byte_count @ 1.. = reader.read(&mut buffer)? {
        hasher.update(buffer.split_at(byte_count).0);
    }
    Ok(hasher.finalize().to_vec())
}

pub(super) fn hash_file<D: Digest>(path: Arg<&str>, call: Call) -> CallResult<Vec<u8>> {
    let digest =
        hash_stream::<D>(&mut open_file(path, call)?).map_err(|error| build_read_error(path, &error))?;
    record_digest(path, call, &digest)?;
    Ok(digest)
}

fn open_file(path: Arg<&str>, call: Call) -> CallResult<File> {
    let file = File::open(resolve_path(path, call)?).inspect_err(|_| record_input(call, None));
    file.map_err(|error| build_read_error(path, &error))
}

fn is_existing_file(path: Arg<&str>, call: Call) -> CallResult<bool> {
    let exists = match fs::metadata(resolve_path(path, call)?) {
        Ok(metadata) if metadata.is_file() => true,
        Ok(_) => {
            return Err(build_path_error(path, "this is a directory or a special file, not a regular file"));
        }
        Err(error) if error.kind() == ErrorKind::NotFound => false,
        Err(error) => return Err(build_read_error(path, &error)),
    };
    record_digest(path, call, &[exists.into()])?;
    Ok(exists)
}

/// Returns the paths, relative to `directory`, of the regular files that match `pattern`.
fn list_matching_files(directory: Arg<&str>, pattern: Arg<&str>, call: Call) -> CallResult<Value> {
    check_file_access(call)?;
    let directory = path::normalize_path(&directory);
    let full_pattern = path::normalize_path(&format!("{directory}/{}", *pattern));
    let matches = glob::find_files(call.scope.host().base_dir(), pattern.with_value(&full_pattern))?;
    matches.iter().for_each(|file| call.scope.record_file_read(&call.scope.host().base_dir().join(file)));
    let names: Vec<_> = matches.iter().map(|file| path::compute_relative_path(&directory, file)).collect();
    record_digest(
        pattern.with_value(&format!("{directory}, {}", *pattern)),
        call,
        names.join("\0").as_bytes(),
    )?;
    Ok(Value::set(Type::String, names.into_iter().map(Value::string).collect()))
}

fn make_absolute_path(path: Arg<&str>, call: Call) -> CallResult<String> {
    let absolute = std::path::absolute(call.scope.host().base_dir().join(".").join(*path));
    Ok(path::normalize_path(&absolute.map_err(|error| build_read_error(path, &error))?.to_string_lossy()))
}

/// Replaces a leading `~` in `path` with the home directory.
fn expand_home_directory(path: Arg<&str>) -> CallResult<String> {
    match path.strip_prefix('~') {
        None => Ok(path.value.to_owned()),
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
            let home = std::env::home_dir()
                .ok_or_else(|| path.build_error("the home directory is unknown; set HOME"))?;
            Ok(path::normalize_path(&format!("{}/{rest}", home.display())))
        }
        Some(_) => Err(path.build_error("another user's home directory cannot be expanded")),
    }
}

fn resolve_path(path: Arg<&str>, call: Call) -> CallResult<PathBuf> {
    check_file_access(call)?;
    let resolved = call.scope.host().base_dir().join(path::normalize_path(&expand_home_directory(path)?));
    call.scope.record_file_read(&resolved);
    access_log::record_access(&resolved);
    Ok(resolved)
}

fn check_file_access(call: Call) -> CallResult<()> {
    match call.scope.template_kind() {
        Some(TemplateKind::String) => Err(CallError::new("a template given as a string cannot read files")),
        _ => Ok(()),
    }
}

/// Records the digest of `result` in the host. The key is also a digest, since `path` may be sensitive.
fn record_digest(path: Arg<&str>, call: Call, result: &[u8]) -> CallResult<()> {
    let key = hex::encode(Sha256::digest(format!("{}({})", call.name, *path)));
    let digest = hex::encode(Sha256::digest(result));
    record_input(call, Some(&digest));
    call.scope
        .host()
        .record_read(key, digest)
        .map_err(|message| build_path_error(path, &message).into_fatal())
}

fn build_read_error(path: Arg<&str>, error: &io::Error) -> CallError {
    match error.kind() {
        ErrorKind::NotFound => build_path_error(
            path,
            "there is no such file; this function reads only files that exist before the run",
        ),
        kind => build_path_error(path, &format!("the file cannot be read ({kind})")),
    }
}

fn build_path_error(path: Arg<&str>, message: &str) -> CallError {
    path.build_error(message).with_detail(format!("{:?}", *path))
}
