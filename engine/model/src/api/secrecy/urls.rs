//! Passwords and tokens in URLs. They are secret even where no Secret holds them.

use std::borrow::Cow;
use std::ops::Range;

use super::MASK;

/// A query parameter holds a credential if its name ends in one of these.
const SECRET_PARAMETERS: [&str; 10] = [
    "password",
    "pass",
    "passwd",
    "pwd",
    "token",
    "secret",
    "signature",
    "sig",
    "apikey",
    "api_key",
];
/// The mask as Markdown and XML spell it.
const ESCAPED_MASK: &str = "&lt;masked&gt;";

/// Masks the credentials of every URL in `text`. JSON stays valid JSON.
pub fn mask_url_passwords(text: &str) -> Cow<'_, str> {
    replace_url_passwords(text, |_| MASK.to_owned())
}

/// Passes each credential in a URL through `replace`. The result is borrowed if there is none.
pub(super) fn replace_url_passwords(text: &str, replace: impl Fn(&str) -> String) -> Cow<'_, str> {
    let mut replaced = String::new();
    let mut copied = 0;
    for (position, separator) in text.match_indices("://") {
        let start = position + separator.len();
        let url = until_end_of_url(&text[start..]);
        for range in user_password(&text[..position], url)
            .into_iter()
            .chain(secret_parameters(url))
        {
            let password = &url[range.clone()];
            if start + range.start >= copied && !is_placeholder(password) {
                replaced += &text[copied..start + range.start];
                replaced += &replace(password);
                copied = start + range.end;
            }
        }
    }
    if copied == 0 {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(replaced + &text[copied..])
    }
}

/// A URL ends at white space or a quote, also where JSON has escaped these, and at the next URL.
fn until_end_of_url(text: &str) -> &str {
    let mut is_escaped = false;
    for (position, c) in text.char_indices() {
        if is_escaped && matches!(c, '"' | 'n' | 'r' | 't') {
            return &text[..position - 1];
        }
        if c.is_whitespace() || c == '"' || text[position..].starts_with("://") {
            return &text[..position];
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    text
}

/// The secret part of `user:password@host`. People leave `/` and `@` unescaped in passwords, so both may be in it.
/// `before` ends with the URL's scheme.
fn user_password(before: &str, url: &str) -> Option<Range<usize>> {
    let is_web = before.ends_with("http") || before.ends_with("https");
    let first_at = url.find('@')?;
    let end_of_host = url[first_at..]
        .find(['/', '?', ','])
        .map_or(url.len(), |offset| first_at + offset);
    let end = url[..end_of_host].rfind('@')?;
    let (user, password) = url[..end].split_once(':').unwrap_or((&url[..end], ""));
    if user.contains(['/', '?', '#', '[']) {
        return None;
    }
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    // Only web and OCI URLs have paths with an `@`. In any other URL, `7/x` is a password.
    let is_path = after_digits.starts_with('/') && (is_web || before.ends_with("oci"));
    let is_port = after_digits.len() < password.len()
        && (is_path || after_digits.starts_with(['?', ',', '<']));
    if is_port {
        return None;
    }
    // Git hosts take a token in place of the user's name.
    if password.is_empty() || password == "x-oauth-basic" {
        return is_web.then_some(0..end);
    }
    Some(user.len() + 1..end)
}

fn secret_parameters(url: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for parameter in url.split(['?', '&', ';', '#']) {
        if start > 0
            && let Some((name, value)) = parameter.split_once('=')
            && SECRET_PARAMETERS
                .iter()
                .any(|secret| name.to_ascii_lowercase().ends_with(secret))
        {
            let value_start = start + name.len() + 1;
            ranges.push(value_start..value_start + value.trim_end_matches(['\'', ',', ':']).len());
        }
        start += parameter.len() + 1;
    }
    ranges
}

/// Whether the text only stands for a password, as a mask, a variable or the start of a template does.
fn is_placeholder(text: &str) -> bool {
    let is_variable = (text.starts_with("$(") && text.ends_with(')'))
        || (text.starts_with("${") && text.ends_with('}'));
    text.is_empty()
        || text.starts_with(MASK)
        || text == ESCAPED_MASK
        || text.starts_with("{{")
        || is_variable
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "pull https://bot:s3cret@h/charts failed",
        "pull https://bot:<masked>@h/charts failed"
    )]
    #[case(
        "postgres://app:p/a@ss@db:5432/x@y",
        "postgres://app:<masked>@db:5432/x@y"
    )]
    #[case("postgres://app:7/x@db/app", "postgres://app:<masked>@db/app")]
    #[case(
        "https://h?pass=a#access_token=b",
        "https://h?pass=<masked>#access_token=<masked>"
    )]
    #[case(
        "redis://:123@a,redis://:456@b",
        "redis://:<masked>@a,redis://:<masked>@b"
    )]
    #[case("https://me@corp.test:pw@h", "https://me@corp.test:<masked>@h")]
    #[case("https://ghp_abc@h/r.git", "https://<masked>@h/r.git")]
    #[case(
        "https://h/f?ref=main&private_token=abc: 404",
        "https://h/f?ref=main&private_token=<masked>: 404"
    )]
    #[case(
        r#"{"a":"url: \"https://h?token=x\"\nb: c"}"#,
        r#"{"a":"url: \"https://h?token=<masked>\"\nb: c"}"#
    )]
    fn credentials_are_masked_once(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(mask_url_passwords(text), expected);
        assert_eq!(mask_url_passwords(expected), expected);
    }

    #[rstest]
    #[case("oci://registry:5000/chart@sha256:abc")]
    #[case("ssh://git@h/r.git")]
    #[case("https://h/@scope/a:b@c")]
    #[case("http://[::1]:80/a@b")]
    #[case("postgres://app:$(PASSWORD)@db")]
    #[case(r#"{"url":"http://h:80","mail":"a@b"}"#)]
    #[case("https\\://bot:&lt;masked&gt;@&#8203;h?token=&lt;masked&gt;")]
    fn other_urls_stay(#[case] text: &str) {
        assert_eq!(mask_url_passwords(text), text);
    }
}
