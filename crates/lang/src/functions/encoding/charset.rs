//! The character encodings of `textencodebase64` and `textdecodebase64`.
//!
//! The name table is hand-written to match Terraform, which uses IANA names: `encoding_rs` uses WHATWG labels, which
//! map `iso-8859-1`, for example, to `windows-1252`.

use encoding_rs::Encoding;
use yore::{CodePage, code_pages};

use crate::functions::error::CallResult;
use crate::functions::table::Arg;

/// A character encoding.
pub enum Charset {
    /// Encodes big-endian with a byte order mark. Decodes by the byte order mark, defaulting to big-endian.
    Utf16,
    Utf16Be,
    Utf16Le,
    MultiByte(&'static Encoding),
    /// The character for each byte value, or `None` if the byte is undefined.
    SingleByte(Vec<Option<char>>),
}

/// The IANA name of each encoding, then its aliases. `cs` followed by the name without `-` and `_` is also accepted.
const NAMES: &[&str] = &[
    "utf-8",
    "utf-16",
    "utf-16be",
    "utf-16le",
    "us-ascii iso-ir-6 ansi_x3.4-1968 ansi_x3.4-1986 iso_646.irv:1991 iso646-us us ibm367 cp367 csascii",
    "iso-8859-1 iso_8859-1 iso_8859-1:1987 iso-ir-100 latin1 l1 ibm819 cp819 csisolatin1",
    "iso-8859-2 iso_8859-2 iso_8859-2:1987 iso-ir-101 latin2 l2 csisolatin2",
    "iso-8859-3 iso_8859-3 iso_8859-3:1988 iso-ir-109 latin3 l3 csisolatin3",
    "iso-8859-4 iso_8859-4 iso_8859-4:1988 iso-ir-110 latin4 l4 csisolatin4",
    "iso-8859-5 iso_8859-5 iso_8859-5:1988 iso-ir-144 cyrillic csisolatincyrillic",
    "iso-8859-6 iso_8859-6 iso_8859-6:1987 iso-ir-127 ecma-114 asmo-708 arabic csisolatinarabic",
    "iso-8859-7 iso_8859-7 iso_8859-7:1987 iso-ir-126 elot_928 ecma-118 greek greek8 csisolatingreek",
    "iso-8859-8 iso_8859-8 iso_8859-8:1988 iso-ir-138 hebrew csisolatinhebrew",
    "iso-8859-9 iso_8859-9 iso_8859-9:1989 iso-ir-148 latin5 l5 csisolatin5",
    "iso-8859-10 iso_8859-10:1992 iso-ir-157 latin6 l6 csisolatin6",
    "iso-8859-13",
    "iso-8859-14 iso_8859-14 iso_8859-14:1998 iso-ir-199 latin8 l8 iso-celtic",
    "iso-8859-15 iso_8859-15 latin-9",
    "iso-8859-16 iso_8859-16 iso_8859-16:2001 iso-ir-226 latin10 l10",
    "windows-874",
    "windows-1250",
    "windows-1251",
    "windows-1252",
    "windows-1253",
    "windows-1254",
    "windows-1255",
    "windows-1256",
    "windows-1257",
    "windows-1258",
    "koi8-r",
    "koi8-u",
    "macintosh mac",
    "ibm437 cp437 437 cspc8codepage437",
    "ibm850 cp850 850 cspc850multilingual",
    "ibm852 cp852 852 cspcp852",
    "ibm855 cp855 855",
    "ibm860 cp860 860",
    "ibm862 cp862 862 cspc862latinhebrew",
    "ibm863 cp863 863",
    "ibm865 cp865 865",
    "ibm866 cp866 866",
    "shift_jis ms_kanji",
    "euc-jp extended_unix_code_packed_format_for_japanese cseucpkdfmtjapanese",
    "iso-2022-jp",
    "euc-kr",
    "gbk cp936 ms936 windows-936",
    "gb18030",
    "big5",
];

impl Charset {
    pub fn from_argument(name: Arg<&str>) -> CallResult<Self> {
        let requested_name = name.trim().to_ascii_lowercase();
        let canonical_name = NAMES.iter().find_map(|names| {
            let canonical_name = names.split(' ').next()?;
            let is_short_form =
                requested_name.strip_prefix("cs") == Some(&canonical_name.replace(['-', '_'], ""));
            (is_short_form || names.split(' ').any(|name| name == requested_name)).then_some(canonical_name)
        });
        canonical_name
            .and_then(Self::from_iana_name)
            .ok_or_else(|| name.build_error("this is not the IANA name of a supported encoding"))
    }

    fn from_iana_name(name: &str) -> Option<Self> {
        let from_code_page =
            |page: &dyn CodePage| Self::from_byte_mapping(|byte| page.decode(&[byte]).ok()?.chars().next());
        let decode_byte = |encoding: &'static Encoding, byte| {
            encoding.decode_without_bom_handling(&[byte]).0.chars().next()
        };
        Some(match name {
            "utf-16" => Self::Utf16,
            "utf-16be" => Self::Utf16Be,
            "utf-16le" => Self::Utf16Le,
            "us-ascii" => Self::from_byte_mapping(|byte| byte.is_ascii().then_some(byte.into())),
            "iso-8859-1" => Self::from_byte_mapping(|byte| Some(byte.into())),
            "iso-8859-9" => Self::from_byte_mapping(|byte| match byte {
                ..0xA0 => Some(byte.into()),
                _ => decode_byte(encoding_rs::WINDOWS_1254, byte),
            }),
            "ibm437" => from_code_page(&code_pages::CP437),
            "ibm850" => from_code_page(&code_pages::CP850),
            "ibm852" => from_code_page(&code_pages::CP852),
            "ibm855" => from_code_page(&code_pages::CP855),
            "ibm860" => from_code_page(&code_pages::CP860),
            "ibm862" => from_code_page(&code_pages::CP862),
            "ibm863" => from_code_page(&code_pages::CP863),
            "ibm865" => from_code_page(&code_pages::CP865),
            _ => match Encoding::for_label(name.as_bytes())? {
                // WHATWG maps undefined bytes to control characters; Terraform rejects them.
                encoding if encoding.is_single_byte() => Self::from_byte_mapping(|byte| {
                    decode_byte(encoding, byte).filter(|c| c.is_ascii() || !c.is_control())
                }),
                encoding => Self::MultiByte(encoding),
            },
        })
    }

    fn from_byte_mapping(character: impl Fn(u8) -> Option<char>) -> Self {
        Self::SingleByte(
            (0..=u8::MAX).map(|byte| character(byte).filter(|c| *c != char::REPLACEMENT_CHARACTER)).collect(),
        )
    }

    pub fn encode_text(&self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf16 => Self::Utf16Be.encode_text(&format!("\u{feff}{text}")),
            Self::Utf16Be => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Utf16Le => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::MultiByte(encoding) => {
                let (bytes, _, lossy) = encoding.encode(text);
                (!lossy).then(|| bytes.into_owned())
            }
            Self::SingleByte(table) => text
                .chars()
                .map(|c| table.iter().position(|entry| *entry == Some(c))?.try_into().ok())
                .collect(),
        }
    }

    /// Decodes `bytes`. Like Terraform, it treats U+FFFD in the output as invalid input.
    pub fn decode_bytes(&self, bytes: &[u8]) -> Option<String> {
        let (encoding, bytes) = match (self, bytes) {
            (Self::SingleByte(table), _) => {
                return bytes.iter().map(|byte| *table.get(usize::from(*byte))?).collect();
            }
            (Self::Utf16, [0xFF, 0xFE, rest @ ..]) | (Self::Utf16Le, rest) => (encoding_rs::UTF_16LE, rest),
            (Self::Utf16, [0xFE, 0xFF, rest @ ..]) | (Self::Utf16 | Self::Utf16Be, rest) => {
                (encoding_rs::UTF_16BE, rest)
            }
            (Self::MultiByte(encoding), _) => (*encoding, bytes),
        };
        let (text, _) = encoding.decode_without_bom_handling(bytes);
        (!text.contains(char::REPLACEMENT_CHARACTER)).then(|| text.into_owned())
    }
}
