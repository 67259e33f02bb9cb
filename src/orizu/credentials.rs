//! Which server, and which token, resolved as the Orizu CLI does. The credentials file is only ever read.

use crate::env::Env;
use crate::error::{Code, Result, refuse};
use crate::flag::SERVER;
use crate::http::{is_loopback, parse_url};
use reqwest::Url;
use serde_json::Value;
use std::path::PathBuf;

const HOSTED: &str = "https://orizu.ai";

fn credentials_file(env: &Env) -> Value {
    let home = || {
        Some(
            PathBuf::from(env.get("HOME").or(env.get("USERPROFILE"))?)
                .join(".config")
                .join("orizu"),
        )
    };
    let folder = env.get("ORIZU_CONFIG_DIR").map(PathBuf::from).or_else(home);
    let text =
        folder.and_then(|folder| std::fs::read_to_string(folder.join("credentials.json")).ok());
    text.and_then(|text| crate::json::parse(&text).ok())
        .unwrap_or_default()
}

/// The environment goes before a resumed run's own server, because its token belongs to the server that it names.
pub fn server(flag: Option<&str>, journaled: Option<&str>, env: &Env) -> Result<Url> {
    let file = credentials_file(env);
    let sources = [
        (&*SERVER.to_string(), flag),
        ("ORIZU_API_URL", env.get("ORIZU_API_URL")),
        ("ORIZU_BASE_URL", env.get("ORIZU_BASE_URL")),
        ("the resumed run's server", journaled),
        (
            "the server in credentials.json",
            file["activeBaseUrl"].as_str().or(file["baseUrl"].as_str()),
        ),
    ];
    let (source, url) = sources
        .into_iter()
        .find_map(|(source, url)| Some((source, url?)))
        .unwrap_or(("", HOSTED));
    let url = parse_url(url)
        .map_err(|problem| Code::InvalidOption.error(format!("{source} {problem}.")))?;
    if url.scheme() != "https" && !is_loopback(&url) {
        refuse!(
            InvalidOption,
            "{source} is {url}, and the token is sent only over HTTPS or to this machine. Use an https:// URL."
        );
    }
    Ok(url)
}

/// The Orizu CLI copies the token file into `ORIZU_TOKEN`, so once that is refused the file has the newer one.
pub fn renewed_token(server: &Url, env: &Env) -> Result<String> {
    match env.get("ORIZU_TOKEN_FILE") {
        Some(path) => cleaned(&read_token_file(path)?, server),
        None => token(server, env),
    }
}

pub fn token(server: &Url, env: &Env) -> Result<String> {
    let token = match (env.get("ORIZU_TOKEN"), env.get("ORIZU_TOKEN_FILE")) {
        (Some(token), _) => token.into(),
        (None, Some(path)) => read_token_file(path)?,
        (None, None) => stored_token(&credentials_file(env), server)
            .unwrap_or_default()
            .into(),
    };
    cleaned(&token, server)
}

fn read_token_file(path: &str) -> Result<String> {
    std::fs::read_to_string(path).map_err(|cause| {
        Code::MissingCredentials.cannot("read", path.as_ref(), cause, "Check ORIZU_TOKEN_FILE.")
    })
}

fn cleaned(token: &str, server: &Url) -> Result<String> {
    match token.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') {
        "" => {
            refuse!(
                MissingCredentials,
                "there is no Orizu token for {server}. Run `orizu login`, or set ORIZU_TOKEN."
            )
        }
        token => Ok(token.into()),
    }
}

fn stored_token<'a>(file: &'a Value, server: &Url) -> Option<&'a str> {
    let is_server = |url: &str| {
        parse_url(url).is_ok_and(|url| {
            url.as_str().trim_end_matches('/') == server.as_str().trim_end_matches('/')
        })
    };
    let listed = file["servers"]
        .as_object()
        .into_iter()
        .flatten()
        .find(|(url, _)| is_server(url))
        .map(|(_, entry)| entry);
    let entry = listed.or(file["baseUrl"]
        .as_str()
        .is_some_and(is_server)
        .then_some(file))?;
    entry["accessToken"].as_str().or(entry["apiKey"].as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(file: &str, flag: Option<&str>) -> Result<(String, String)> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("credentials.json"), file).unwrap();
        let env = Env::from([("ORIZU_CONFIG_DIR", folder.path().to_str().unwrap())]);
        let url = server(flag, None, &env)?;
        Ok((url.to_string(), token(&url, &env)?))
    }

    #[test]
    fn each_version_of_the_file_gives_the_token_of_that_server_alone() {
        let new = r#"{"activeBaseUrl":"https://a.test","servers":{"https://a.test":{"accessToken":"a"},"https://b.test":{"apiKey":"b"}}}"#;
        assert_eq!(
            resolve(new, None).unwrap(),
            ("https://a.test/".into(), "a".into())
        );
        assert_eq!(resolve(new, Some("https://b.test/")).unwrap().1, "b");
        let old = r#"{"baseUrl":"https://a.test","accessToken":"old"}"#;
        assert_eq!(resolve(old, None).unwrap().1, "old");
        assert_eq!(
            resolve(old, Some("https://b.test")).unwrap_err().code,
            Code::MissingCredentials
        );
    }

    #[test]
    fn a_token_never_goes_over_plain_http_to_another_machine() {
        assert!(
            resolve("{}", Some("http://a.test"))
                .unwrap_err()
                .message
                .contains("HTTPS")
        );
    }
}
