//! HTTP clients, and the waits between tries.

use crate::env::Env;
use crate::error::chain;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

const MAX_BODY_BYTES: usize = 1 << 30;

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    match url {
        Some(url) if url.password().is_some() => {
            Err("has a password in it. Take it out, and use the key's variable")
        }
        Some(url) => Ok(url),
        None => Err("is not a URL. Start it with http:// or https://"),
    }
}

/// One base URL. The client is built on first use, since that fails on a machine with no CA certificates.
pub struct Endpoint {
    pub base: Url,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    extra_certificates: Option<String>,
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub fn new(base: Url, env: &Env) -> Self {
        Self {
            base,
            extra_certificates: env.get("NODE_EXTRA_CA_CERTS").map(String::from),
            client: OnceLock::new(),
        }
    }

    /// `path` is added to the base's own, and the base's query is kept.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url
    }

    pub fn client(&self) -> Result<&Client, String> {
        self.client
            .get_or_init(|| self.build().map_err(|error| chain(&error)))
            .as_ref()
            .map_err(String::clone)
    }

    fn build(&self) -> reqwest::Result<Client> {
        // A redirect would carry the key to another host.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(20))
            .user_agent(concat!("orizu-gepa/", env!("CARGO_PKG_VERSION")));
        if is_loopback(&self.base) {
            builder = builder.no_proxy();
        }
        #[cfg(feature = "tls")]
        if self.base.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        } else if let Some(bundle) = self
            .extra_certificates
            .as_ref()
            .and_then(|path| std::fs::read(path).ok())
        {
            builder = builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&bundle)?);
        }
        builder.build()
    }
}

/// A reply's body, as far as it has come.
pub struct Body {
    response: Response,
    bytes: Vec<u8>,
}

impl Body {
    pub fn new(response: Response) -> Self {
        Self {
            response,
            bytes: Vec::new(),
        }
    }

    /// False at the end.
    pub async fn read_more(&mut self) -> Result<bool, String> {
        let Some(chunk) = self.response.chunk().await.map_err(describe)? else {
            return Ok(false);
        };
        self.bytes.extend_from_slice(&chunk);
        if self.bytes.len() > MAX_BODY_BYTES {
            return Err("the reply is over 1 GiB".into());
        }
        Ok(true)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

pub async fn read_body(response: Response) -> Result<String, String> {
    let mut body = Body::new(response);
    while body.read_more().await? {}
    Ok(body.text())
}

/// An error's text, without the URL, whose query could hold a key.
pub fn describe(error: reqwest::Error) -> String {
    chain(&error.without_url())
}

/// The wait that the server asked for.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let date = || {
        httpdate::parse_http_date(header("retry-after")?)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    seconds("retry-after-ms", 0.001)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(date)
}

/// `first`, doubled for each earlier failure, with jitter so that callers spread out.
pub fn backoff(first: Duration, failures: u32, longest: Duration) -> Duration {
    first
        .saturating_mul(1 << failures.min(16))
        .min(longest)
        .mul_f64(rand::random_range(0.75..=1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)]) -> Option<Duration> {
        let pairs = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        retry_after(&pairs.collect())
    }

    #[test]
    fn reads_each_form_of_retry_after() {
        assert_eq!(
            wait(&[("retry-after", "2"), ("retry-after-ms", "250")]),
            Some(Duration::from_millis(250))
        );
        assert_eq!(
            wait(&[("retry-after", "1.5")]),
            Some(Duration::from_millis(1500))
        );
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(7200));
        assert!(wait(&[("retry-after", &date)]).unwrap() > Duration::from_secs(3600));
        assert_eq!(
            wait(&[("retry-after", "-1"), ("retry-after-ms", "NaN")]),
            None
        );
    }

    #[test]
    fn a_lookalike_host_is_not_loopback() {
        let hosts = [
            "localhost",
            "127.0.0.9",
            "[::1]",
            "localhost.example.com",
            "127.0.0.1.example.com",
        ];
        let loopback =
            hosts.map(|host| is_loopback(&parse_url(&format!("http://{host}")).unwrap()));
        assert_eq!(loopback, [true, true, true, false, false]);
    }
}
