//! A plugin that calls a REST API with a token that it never sees: the host adds the header.
//!
//! ```sh
//! toolpen secret set GITHUB_TOKEN --origin https://api.github.com --header 'Authorization: Bearer {}'
//! ```

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolpen_sdk::http::{self, Request};
use toolpen_sdk::{Failure, Json, Result, tool};

toolpen_sdk::plugin!(list_issues, create_issue);

#[derive(Deserialize, Serialize, JsonSchema)]
struct Issue {
    number: u64,
    title: String,
    html_url: String,
}

#[derive(Serialize, JsonSchema)]
struct Issues {
    issues: Vec<Issue>,
}

/// Lists a repository's open issues and pull requests, newest first, 30 to a page.
#[tool(capabilities("net:api.github.com", "secret:GITHUB_TOKEN"))]
fn list_issues(
    /** The repository, as `owner/name`. */
    repo: &str,
    /** Which page. */
    #[arg(default = 1, min = 1)]
    page: u32,
) -> Result<Json<Issues>> {
    let issues = listing(repo, page)?.send()?.error_for_status()?.json()?;
    Ok(Json(Issues { issues }))
}

/// Opens an issue.
#[tool(
    capabilities("net:api.github.com", "secret:GITHUB_TOKEN"),
    approval = "It publishes an issue in your name"
)]
fn create_issue(
    /** The repository, as `owner/name`. */
    repo: &str,
    /** A summary in one line. */
    title: &str,
    /** The details, in Markdown. */
    body: Option<String>,
) -> Result<Json<Issue>> {
    creation(repo, title, body.as_deref())?
        .send()?
        .error_for_status()?
        .json()
        .map(Json)
}

fn listing(repo: &str, page: u32) -> Result<Request> {
    Ok(issues("GET", repo)?.query("page", &page.to_string()))
}

fn creation(repo: &str, title: &str, body: Option<&str>) -> Result<Request> {
    #[derive(Serialize)]
    struct Draft<'a> {
        title: &'a str,
        body: &'a str,
    }
    issues("POST", repo)?.json(&Draft {
        title,
        body: body.unwrap_or_default(),
    })
}

fn issues(method: &str, repo: &str) -> Result<Request> {
    let is_name = |name| !matches!(name, "" | "." | "..") && http::escape(name) == name;
    if !repo
        .split_once('/')
        .is_some_and(|(owner, name)| is_name(owner) && is_name(name))
    {
        return Err(Failure::new(
            "invalid_repo",
            format!("{repo} is not a repository. Write it as owner/name."),
        ));
    }
    let url = format!("https://api.github.com/repos/{repo}/issues");
    Ok(http::request(method, url).header("accept", "application/vnd.github+json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gets_one_page() {
        let expected = http::get("https://api.github.com/repos/acme/site.rs/issues?page=2");
        assert_eq!(
            listing("acme/site.rs", 2),
            Ok(expected.header("accept", "application/vnd.github+json"))
        );
    }

    #[test]
    fn a_new_issue_is_posted_as_json() {
        let expected = http::post("https://api.github.com/repos/acme/site/issues")
            .header("accept", "application/vnd.github+json")
            .header("content-type", "application/json")
            .body(r#"{"title":"A \"bug\"","body":""}"#);
        assert_eq!(creation("acme/site", "A \"bug\"", None), Ok(expected));
    }

    #[test]
    fn a_repository_cannot_name_another_endpoint() {
        for repo in [
            "acme",
            "acme/",
            "../user",
            "acme/site/hooks",
            "acme/site?",
            "acme/%2e%2e",
        ] {
            assert_eq!(listing(repo, 1).unwrap_err().code, "invalid_repo", "{repo}");
        }
    }
}
