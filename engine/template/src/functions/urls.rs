//! Sprig's URL functions. Go's `net/url` normalises almost nothing, unlike a browser's parser.

use percent_encoding::{AsciiSet, percent_decode_str, percent_encode};

use super::Param::{Map, Str};
use super::{Call, Function, fixed};
use crate::error::{Fault, Outcome};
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

fn invalid(why: &str) -> Fault {
    Fault::exec(format!("unable to parse url: {why}"))
}

fn cut(text: &str, mark: char) -> (&str, &str) {
    text.split_once(mark).unwrap_or((text, ""))
}

fn decode(text: &str) -> Outcome<Vec<u8>> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(invalid("invalid URL escape"));
    }
    Ok(percent_decode_str(text).collect())
}

fn parse<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let (rest, fragment) = cut(c.text(0)?, '#');
    if rest.contains(|c: char| c.is_ascii_control()) {
        return Err(invalid("invalid control character in URL"));
    }
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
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
        ("scheme", c.heap.string(scheme.to_ascii_lowercase())?),
        ("host", Value::Str(host)),
        ("hostname", Value::Str(hostname(host)?)),
        ("path", c.heap.string(decode(path)?)?),
        ("query", Value::Str(query)),
        ("opaque", Value::Str(opaque)),
        ("fragment", c.heap.string(decode(fragment)?)?),
        ("userinfo", c.heap.string(userinfo(user)?)?),
    ];
    c.heap.map(MapType::Any, parts).map(Value::Map)
}

fn is_host_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.~!$&'()*+,;=:[]<>\"".contains(c)
}

fn hostname(host: &str) -> Outcome<&str> {
    let (name, port) = match host.strip_prefix('[').map(|after| after.split_once(']')) {
        Some(Some((address, port))) if address.parse::<std::net::Ipv6Addr>().is_ok() => {
            (address, port)
        }
        _ if host.contains(['[', '%']) || host.matches(':').count() > 1 => {
            return Err(Fault::unsupported("this host in a URL"));
        }
        _ => host.split_at(host.find(':').unwrap_or(host.len())),
    };
    if !port.is_empty()
        && !port
            .strip_prefix(':')
            .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return Err(invalid("invalid port after host"));
    }
    if name.contains(|c: char| c.is_ascii() && !is_host_character(c)) {
        return Err(invalid("invalid character in host name"));
    }
    Ok(name)
}

fn userinfo(text: &str) -> Outcome<String> {
    if !text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(c))
    {
        return Err(invalid("invalid userinfo"));
    }
    let parts = text
        .splitn(2, ':')
        .map(|part| Ok(percent_encode(&decode(part)?, USER).to_string()));
    Ok(parts.collect::<Outcome<Vec<_>>>()?.join(":"))
}

fn join<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let parts = c.map(0)?;
    let part = |key| parts.get(key).map_or(Ok(""), Value::text);
    let (scheme, host, user, opaque) = (
        part("scheme")?,
        part("host")?,
        userinfo(part("userinfo")?)?,
        part("opaque")?,
    );
    if !host.chars().all(is_host_character) {
        return Err(Fault::unsupported("this host in a URL"));
    }
    let path = match part("path")? {
        "*" => "*".to_owned(),
        path => percent_encode(path.as_bytes(), PATH).to_string(),
    };
    let marked = |before: &str, text: &str, after: &str| {
        if text.is_empty() {
            String::new()
        } else {
            [before, text, after].concat()
        }
    };
    let authority = marked("", &user, "@") + host;
    let location = match () {
        () if !opaque.is_empty() => opaque.to_owned(),
        () if !host.is_empty() && !path.is_empty() && !path.starts_with('/') => {
            format!("//{authority}/{path}")
        }
        () if !authority.is_empty() || !scheme.is_empty() && !path.is_empty() => {
            format!("//{authority}{path}")
        }
        () if cut(&path, '/').0.contains(':') => format!("./{path}"),
        () => path,
    };
    let fragment = percent_encode(part("fragment")?.as_bytes(), FRAGMENT).to_string();
    c.heap.string(
        [
            marked("", scheme, ":"),
            location,
            marked("?", part("query")?, ""),
            marked("#", &fragment, ""),
        ]
        .concat(),
    )
}
