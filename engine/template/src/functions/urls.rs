//! Sprig's URL functions. Go's `net/url` normalises almost nothing, unlike a browser's parser.

use percent_encoding::{AsciiSet, percent_decode_str, percent_encode};

use super::Param::{Map, Str};
use super::{Call, Function, fixed};
use crate::error::{Failure, Result};
use crate::go::escape::RESERVED;
use crate::value::{MapType, Value};

const USER: &AsciiSet = &RESERVED
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b';')
    .remove(b'=');
const PATH: &AsciiSet = &USER.remove(b'/').remove(b':').remove(b'@');
const FRAGMENT: &AsciiSet = &PATH
    .remove(b'?')
    .remove(b'!')
    .remove(b'(')
    .remove(b')')
    .remove(b'*');

pub(super) const TABLE: &[Function] = &[
    fixed(&["urlParse"], &[Str], parse),
    fixed(&["urlJoin"], &[Map], join),
];

fn invalid(reason: &str) -> Failure {
    Failure::exec(format!("unable to parse url: {reason}"))
}

/// Splits at the first `separator`, as Go's `strings.Cut` does.
fn cut(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn decode(text: &str) -> Result<Vec<u8>> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(invalid("invalid URL escape"));
    }
    Ok(percent_decode_str(text).collect())
}

fn parse<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let (rest, fragment) = cut(call.text(0)?, '#');
    if rest.bytes().any(|byte| byte.is_ascii_control()) {
        return Err(invalid("invalid control character in URL"));
    }
    let (scheme, rest) = rest
        .split_once(':')
        .filter(|(name, _)| is_scheme(name))
        .unwrap_or(("", rest));
    let (rest, query) = cut(rest, '?');
    if scheme.is_empty() && cut(rest, '/').0.contains(':') {
        return Err(invalid("first path segment in URL cannot contain colon"));
    }
    let (opaque, rest) = if scheme.is_empty() || rest.starts_with('/') {
        ("", rest)
    } else {
        (rest, "")
    };
    let (authority, path) = match rest
        .strip_prefix("//")
        .filter(|after| !scheme.is_empty() || !after.starts_with('/'))
    {
        Some(after) => after.split_at(after.find('/').unwrap_or(after.len())),
        None => ("", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let parts = [
        ("scheme", call.heap.string(scheme.to_ascii_lowercase())?),
        ("host", Value::Str(host)),
        ("hostname", Value::Str(hostname(host)?)),
        ("path", call.heap.string(decode(path)?)?),
        ("query", Value::Str(query)),
        ("opaque", Value::Str(opaque)),
        ("fragment", call.heap.string(decode(fragment)?)?),
        ("userinfo", call.heap.string(userinfo(user)?)?),
    ];
    call.heap.map(MapType::Any, parts).map(Value::Map)
}

fn is_scheme(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn is_host_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.~!$&'()*+,;=:[]<>\"".contains(character)
}

fn hostname(host: &str) -> Result<&str> {
    let (name, port) = match host.strip_prefix('[').map(|after| after.split_once(']')) {
        Some(Some((address, port))) if address.parse::<std::net::Ipv6Addr>().is_ok() => {
            (address, port)
        }
        _ if host.contains(['[', '%']) || host.matches(':').count() > 1 => {
            return Err(Failure::unsupported("this host in a URL"));
        }
        _ => host.split_at(host.find(':').unwrap_or(host.len())),
    };
    let is_port = port
        .strip_prefix(':')
        .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    if !port.is_empty() && !is_port {
        return Err(invalid("invalid port after host"));
    }
    if name.contains(|character: char| character.is_ascii() && !is_host_character(character)) {
        return Err(invalid("invalid character in host name"));
    }
    Ok(name)
}

fn userinfo(text: &str) -> Result<String> {
    if !text.chars().all(|character| {
        character.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(character)
    }) {
        return Err(invalid("invalid userinfo"));
    }
    let parts = text
        .splitn(2, ':')
        .map(|part| Ok(percent_encode(&decode(part)?, USER).to_string()));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(":"))
}

fn join<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let parts = call.map(0)?;
    let part = |key| parts.get(key).map_or(Ok(""), Value::text);
    let scheme = part("scheme")?;
    let host = part("host")?;
    let user = userinfo(part("userinfo")?)?;
    let opaque = part("opaque")?;
    if !host.chars().all(is_host_character) {
        return Err(Failure::unsupported("this host in a URL"));
    }
    let path = match part("path")? {
        "*" => "*".to_owned(),
        path => percent_encode(path.as_bytes(), PATH).to_string(),
    };
    let authority = if user.is_empty() {
        host.to_owned()
    } else {
        format!("{user}@{host}")
    };
    let location = if !opaque.is_empty() {
        opaque.to_owned()
    } else if !host.is_empty() && !path.is_empty() && !path.starts_with('/') {
        format!("//{authority}/{path}")
    } else if !authority.is_empty() || !scheme.is_empty() && !path.is_empty() {
        format!("//{authority}{path}")
    } else if cut(&path, '/').0.contains(':') {
        format!("./{path}")
    } else {
        path
    };
    let fragment = percent_encode(part("fragment")?.as_bytes(), FRAGMENT).to_string();
    let query = part("query")?;
    let mut url = Vec::new();
    if !scheme.is_empty() {
        url.extend([scheme, ":"]);
    }
    url.push(&location);
    if !query.is_empty() {
        url.extend(["?", query]);
    }
    if !fragment.is_empty() {
        url.extend(["#", &fragment]);
    }
    call.heap.string(url.concat())
}
